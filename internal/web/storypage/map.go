package storypage

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/internal/web/backend"
	"github.com/questlog/questlog/internal/web/ui"
	"github.com/questlog/questlog/irl/story/check"
	"github.com/questlog/questlog/irl/storymap"
)

// How many passages a map may be asked to draw, and how many links it gets for each.
const (
	fewPassages, usualPassages, manyPassages = 25, 70, 150
	linksForEach                             = 2
)

// mapView lays out the map that a job made or, if job is empty, one made from the story's file.
type mapView struct {
	*storymap.Summary
	story, job string
	// asked is how many passages the visitor wants drawn.
	asked string
}

func (m mapView) passagesDrawn() int {
	if n, err := strconv.Atoi(m.asked); err == nil {
		return min(max(n, fewPassages), manyPassages)
	}
	return usualPassages
}

func (m mapView) fields() []ui.Field {
	if len(m.Passages) <= fewPassages {
		return nil
	}
	f := ui.Field{Name: "passages", Label: "Passages on the map", Value: strconv.Itoa(m.passagesDrawn())}
	for _, n := range []int{fewPassages, usualPassages, manyPassages} {
		f.Choices = append(f.Choices, ui.Choice{Value: strconv.Itoa(n), Label: fmt.Sprint("Up to ", n)})
	}
	return []ui.Field{f}
}

// table selects some columns from each item of a list in the stored map.
func (m mapView) table(columns, list string) *display.Table {
	if m.job == "" {
		return &display.Table{Source: "From the story's file"}
	}
	sql := "SELECT " + columns + "\nFROM training_runs\nARRAY JOIN " + list + " AS item\nWHERE story = {story:String} AND job = {job:String}"
	return display.NewTable(backend.NewQuery(sql, "story", m.story, "job", m.job).String())
}

func (m mapView) panels() []*ui.Panel {
	if m.Players == nil {
		return []*ui.Panel{m.drawing(), m.missed(), m.traps()}
	}
	return append(append([]*ui.Panel{{ID: "flow", Tiles: m.tiles()}, m.drawing()}, ui.SideBySide(m.quits(), m.missed())...), m.traps())
}

func (m mapView) tiles() []ui.Tile {
	p := m.Players
	share := func(label string, n int) ui.Tile {
		return ui.Tile{Label: label, Value: display.Figure(display.Ratio(n, p.Finished+p.Quit), display.WholePercent).Text, Detail: display.Commas(n) + " of the " + display.Commas(p.Finished+p.Quit) + " that are over"}
	}
	return []ui.Tile{
		{Label: "Playthroughs", Value: display.Commas(p.Traces), Detail: display.Commas(p.Open) + " may still go on"},
		share("Reach an ending", p.Finished), share("Quit", p.Quit),
		{Label: "Parts that nobody sees", Value: display.Commas(m.Totals.Unseen + m.Totals.Unreachable), Detail: display.Commas(m.Totals.Unreachable) + " cannot be reached"},
	}
}

func (m mapView) drawing() *ui.Panel {
	most := m.passagesDrawn()
	cut := m.Busiest(most, linksForEach*most)
	p := &ui.Panel{ID: "map", Title: "Map", Map: &ui.DrawnMap{Passages: cut.Passages, Links: cut.Links}, Note: "No player has been counted on it yet."}
	if m.Players != nil {
		p.Map.Traces, p.Note = m.Players.Traces, "Each share is of all playthroughs, and a link is as wide as its share. One that nobody took is drawn only if it leads where nobody came."
	}
	for _, assumption := range m.Assumptions {
		p.Points = append(p.Points, display.Point{Tone: display.Doubt, Text: assumption})
	}
	if len(cut.Passages) < m.Totals.Passages || len(cut.Links) < len(m.Links) {
		p.Note += fmt.Sprintf(" These are the busiest %s, and %d of the %s.", display.Plural(len(cut.Links), "link"), len(cut.Passages), display.Plural(m.Totals.Passages, "passage"))
	}
	if m.Players != nil {
		p.Map.Links = slices.DeleteFunc(cut.Links, func(l storymap.Link) bool { return l.Traces == 0 && cut.Passages[l.To].Arrived > 0 })
	}
	p.Table = m.table(`JSONExtractString(item, 'name') AS Passage, JSONExtractInt(item, 'arrived') AS Came,
    JSONExtractInt(item, 'quit') AS Quit, JSONExtractInt(item, 'ended') AS Ended`, "JSONExtractArrayRaw(story_map, 'passages')").
		With(display.Words, "Passage").With(display.Figures, "Came", "Quit", "Ended")
	p.Table.Sortable = true
	for _, passage := range m.Passages {
		p.Table.Row(display.Prose(passage.Name), display.Whole(passage.Arrived), display.Whole(passage.Quit), display.Whole(passage.Ended))
	}
	return p
}

func (m mapView) quits() *ui.Panel {
	p := &ui.Panel{ID: "quits", Title: "Where players quit"}
	if len(m.Players.Quits) == 0 {
		p.Empty = "No playthrough has stopped short of an ending."
		return p
	}
	p.Note = "The rate is of those who came there, with its 95% interval."
	p.Table = m.table(`JSONExtractString(item, 'place') AS Place, JSONExtractInt(item, 'quit') AS Quit, JSONExtractInt(item, 'arrived') AS Came, Quit / Came AS Rate,
    JSONExtractFloat(item, 'quit_ci', 1) AS Low, JSONExtractFloat(item, 'quit_ci', 2) AS High`, "JSONExtractArrayRaw(story_map, 'players', 'quits')").
		With(display.Words, "Place").With(display.Figures, "Quit", "Came", "Rate").With(display.Filed, "Low", "High").With(display.Drawn, "")
	for _, q := range m.Players.Quits {
		rate, low, high := display.Ratio(q.Quit, q.Arrived), q.QuitCI[0], q.QuitCI[1]
		p.Table.Row(display.Prose(q.Place).Over(strings.Trim(strings.TrimPrefix(q.Name(), q.Place), " ()")), display.Whole(q.Quit), display.Whole(q.Arrived),
			display.Figure(rate, display.WholePercent).Over(display.WholePercent(low)+" to "+display.WholePercent(high)),
			display.Figure(&low, display.Percent), display.Figure(&high, display.Percent), display.Interval(low, *rate, high))
	}
	return p
}

// missed lists what no player can reach, what none has seen, and what all pass over.
func (m mapView) missed() *ui.Panel {
	p := &ui.Panel{ID: "unseen", Title: "What nobody sees"}
	t := m.table(`JSONExtractString(item.2, 'place') AS Place, JSONExtractString(item.2, 'kind') AS Kind, JSONExtractString(item.2, 'text') AS Text, item.1 AS Finding,
    JSONExtractInt(item.2, 'players') AS "Came near"`, `arrayConcat(
    arrayMap(part -> ('Not seen', part), JSONExtractArrayRaw(story_map, 'players', 'unseen')),
    arrayMap(part -> ('Offered, never taken', part), JSONExtractArrayRaw(story_map, 'players', 'untaken')),
    arrayMap(part -> ('Cannot be reached', part), JSONExtractArrayRaw(story_map, 'unreachable')))`).
		With(display.Words, "Place").With(display.Filed, "Kind", "Text").With(display.Words, "Finding").With(display.Figures, "Came near")
	type finding struct {
		check.Content
		words string
	}
	var findings []finding
	list := func(words string, parts []check.Content) {
		for _, part := range parts {
			findings = append(findings, finding{part, words})
		}
	}
	if m.Players != nil {
		list("Not seen", m.Players.Unseen)
		list("Offered, never taken", m.Players.Untaken)
	}
	list("Cannot be reached", m.Unreachable)
	slices.SortStableFunc(findings, func(a, b finding) int { return storymap.ByPlayers(a.Content, b.Content) })
	for _, f := range findings {
		what := strings.ReplaceAll(string(f.Kind), "_", " ")
		if f.Text != "" {
			what += ": " + display.Shorten(f.Text, 120)
		}
		t.Row(display.Prose(f.Place).Over(what), display.Text(string(f.Kind)), display.Text(f.Text), display.Text(f.words), display.Whole(f.Players))
	}
	if m.Players != nil {
		p.Note = "First is what most playthroughs came near: they were offered it, or were in a passage that leads to it."
	}
	if found := m.Totals.Unseen + m.Totals.Untaken + m.Totals.Unreachable; len(t.Rows) < found {
		p.Note += fmt.Sprintf(" These are %d of %s. questlog check lists them all.", len(t.Rows), display.Commas(found))
	} else if m.Coverage.Stopped {
		p.Note += " The search was cut short: questlog check goes further, and may find more."
	}
	switch p.Note = strings.TrimSpace(p.Note); {
	case t.Rows != nil:
		p.Table = t
	case m.Players == nil:
		return nil
	default:
		p.Note, p.Empty = "", "Players have seen every part that the check reached."
	}
	return p
}

func (m mapView) traps() *ui.Panel {
	if len(m.Traps) == 0 {
		return nil
	}
	t := m.table(`JSONExtractString(item, 'place') AS Place, JSONExtractString(item, 'message') AS Trap,
    arrayStringConcat(JSONExtract(item, 'route', 'Array(String)'), ' > ') AS "To get there"`, "JSONExtractArrayRaw(story_map, 'traps')").
		With(display.Words, "Place", "Trap", "To get there")
	for _, trap := range m.Traps {
		t.Row(display.Prose(trap.Place), display.Prose(trap.Message).Toned(display.Bad), display.Prose(strings.Join(trap.Route, " > ")))
	}
	return &ui.Panel{ID: "traps", Title: "Traps", Note: "From " + display.Plural(m.Totals.Traps, "place") + ", no ending can be reached.", Table: t}
}
