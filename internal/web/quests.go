package web

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/quest"
)

const (
	// questsRead bounds the funnels held in memory, and questsListed the rows of a page.
	questsRead   = 50_000
	questsListed = 2000
	// A quest is marked if its rate is below weakShare of the rest of its type's,
	// at a false discovery rate of weakLevel over all quests.
	weakShare = 0.7
	weakLevel = 0.05
)

var funnelsQuery = newQuery(`
SELECT quest, quest_type, shown, accepted, submitted, abandoned, shown_to, ended_by
FROM quest_funnels
ORDER BY shown DESC, quest, quest_type
LIMIT ` + fmt.Sprint(questsRead))

// funnel is what came of the showings of a quest, or of several added up.
type funnel struct {
	Quest     string `ch:"quest"`
	Type      string `ch:"quest_type"`
	Shown     uint64 `ch:"shown"`
	Accepted  uint64 `ch:"accepted"`
	Submitted uint64 `ch:"submitted"`
	Abandoned uint64 `ch:"abandoned"`
	// ShownTo counts the players who saw it, and EndedBy those who submitted or abandoned it.
	ShownTo uint64 `ch:"shown_to"`
	EndedBy uint64 `ch:"ended_by"`
}

// counted is every quest's funnel at some time.
type counted struct {
	funnels []funnel
	at      time.Time
}

func (f *funnel) add(other funnel) {
	f.Shown, f.Accepted = f.Shown+other.Shown, f.Accepted+other.Accepted
	f.Submitted, f.Abandoned = f.Submitted+other.Submitted, f.Abandoned+other.Abandoned
	f.ShownTo, f.EndedBy = f.ShownTo+other.ShownTo, f.EndedBy+other.EndedBy
}

// rate is so many successes in so many tries, by so many players.
type rate struct{ successes, tries, players uint64 }

// moments counts each player once: one who refuses a quest fifty times is not fifty opinions.
func (r rate) moments() abtest.Moments {
	return abtest.Moments{N: int(r.players), Mean: float64(r.successes) / float64(r.tries)}
}

// steps are the two ways in which a quest can do badly.
var steps = []struct {
	fault, verb string
	rate        func(funnel) rate
}{
	{"Seldom accepted", "accepted", func(f funnel) rate { return rate{f.Accepted, f.Shown, f.ShownTo} }},
	{"Often abandoned", "finished", func(f funnel) rate { return rate{f.Submitted, f.Submitted + f.Abandoned, f.EndedBy} }},
}

// weakQuests returns a mark for each funnel, which is blank unless it does much worse than the rest of its type.
func weakQuests(funnels []funnel, types map[string]*funnel) []display.Cell {
	type test struct {
		quest int
		mark  display.Cell
	}
	var tests []test
	var p []float64
	for _, step := range steps {
		for i, f := range funnels {
			own, all := step.rate(f), step.rate(*types[f.Type])
			rest := rate{all.successes - own.successes, all.tries - own.tries, all.players - own.players}
			x, y := own.moments(), rest.moments()
			result, err := abtest.Proportions(x, y, 1-weakLevel)
			// The test is an approximation that needs a few of each outcome to be expected.
			if err != nil || float64(x.N)*min(y.Mean, 1-y.Mean) < 1 && x.N < abtest.MinPlayers {
				continue
			}
			t := test{quest: i}
			if x.Mean < weakShare*y.Mean {
				t.mark = display.Text(step.fault).Toned(display.Bad).Over(fmt.Sprintf("%s %s; the rest of its type, %s", display.WholePercent(x.Mean), step.verb, display.WholePercent(y.Mean)))
			}
			t.mark.Prose = true
			tests, p = append(tests, t), append(p, result.P)
		}
	}
	marks := make([]display.Cell, len(funnels))
	for i, adjusted := range abtest.BenjaminiHochberg(p) {
		if t := tests[i]; adjusted < weakLevel && marks[t.quest].Text == "" {
			marks[t.quest] = t.mark
		}
	}
	return marks
}

func (s *Site) quests(r *http.Request) *page {
	ctx, catalog := r.Context(), s.config.Current().Catalog
	p := &page{Section: "quests", Title: "Quests", Lead: "What came of every quest that was shown, staff left out."}
	all, err := s.funnels.get(ctx, "", func() (counted, error) {
		now := time.Now()
		funnels, err := fetch[funnel](ctx, s.store, funnelsQuery)
		return counted{funnels, now}, err
	})
	if err != nil {
		return s.failPage(ctx, p, err)
	}
	funnels := all.funnels
	if len(funnels) == 0 {
		return p.add(&panel{
			ID: "no-quests", Title: "No board has been shown yet",
			Note: "Ask for boards with POST /v1/proposals, or send quest_proposal events for boards that your game draws itself. Then say what the player did:",
			Code: `{"id":"e1","type":"quest_accept","time":"2027-01-09T18:04:11Z","player":"p1","quest":"kill-wolves"}`,
		})
	}
	p.Lead += " Counted " + display.Moment(all.at).Text + " UTC."
	if len(funnels) == questsRead {
		p.Lead += " Only the " + display.Commas(questsRead) + " most shown are counted."
	}
	funnels = withUnshown(funnels, catalog)
	types := map[string]*funnel{}
	for _, f := range funnels {
		if types[f.Type] == nil {
			types[f.Type] = &funnel{Type: f.Type}
		}
		types[f.Type].add(f)
	}
	names, only := slices.Sorted(maps.Keys(types)), r.URL.Query().Get("type")
	p.Fields = []field{{Name: "type", Label: "Type", Value: only, Choices: append([]choice{{"", "All types"}}, choices(names[:min(len(names), questsListed)]...)...)}}

	var total funnel
	var rows [][]display.Cell
	for i, mark := range weakQuests(funnels, types) {
		if f := funnels[i]; only == "" || f.Type == only {
			total.add(f)
			name := display.Text(f.Quest)
			if title := questTitle(catalog, f.Quest); title != f.Quest {
				name = display.Text(title).Over(f.Quest)
			}
			name.Prose = true
			rows = append(rows, slices.Concat([]display.Cell{display.Text(f.Quest), name, display.Text(f.Type)}, f.cells(), []display.Cell{mark}))
		}
	}
	p.add(&panel{ID: "funnel", Tiles: total.tiles()})
	if only == "" {
		p.add(typeFunnels(types))
	}
	return p.add(questFunnels(rows))
}

// withUnshown adds the catalog's quests that no one has been shown.
func withUnshown(funnels []funnel, catalog *bandit.Catalog) []funnel {
	if catalog == nil {
		return funnels
	}
	shown := map[string]bool{}
	for _, f := range funnels {
		shown[f.Quest] = true
	}
	funnels = slices.Clone(funnels)
	for _, q := range catalog.Quests() {
		if !shown[string(q.ID)] {
			funnels = append(funnels, funnel{Quest: string(q.ID), Type: string(q.Type)})
		}
	}
	return funnels
}

// questTitle falls back on the id for a quest that has no title.
func questTitle(catalog *bandit.Catalog, id string) string {
	if catalog == nil {
		return id
	}
	q, _ := catalog.Quest(quest.ID(id))
	return cmp.Or(q.Title, id)
}

func (f funnel) tiles() []tile {
	of := func(part, total uint64, what string) string {
		return display.Figure(display.Ratio(part, total), display.Percent).Text + " of those " + what
	}
	return []tile{
		{Label: "Shown", Value: display.Commas(f.Shown), Detail: "Places on boards"},
		{Label: "Accepted", Value: display.Commas(f.Accepted), Detail: of(f.Accepted, f.Shown, "shown")},
		{Label: "Submitted", Value: display.Commas(f.Submitted), Detail: of(f.Submitted, f.Accepted, "accepted")},
		{Label: "Abandoned", Value: display.Commas(f.Abandoned), Detail: of(f.Abandoned, f.Accepted, "accepted")},
	}
}

var funnelColumns = []string{"Shown", "Accepted", "Submitted", "Abandoned", "Acceptance", "Completion"}

func (f funnel) cells() []display.Cell {
	share := func(part, total uint64) display.Cell {
		c := display.Figure(display.Ratio(part, total), display.Percent)
		c.Span = display.ShareBar(display.Ratio(part, total))
		return c
	}
	return []display.Cell{display.Whole(f.Shown), display.Whole(f.Accepted), display.Whole(f.Submitted), display.Whole(f.Abandoned), share(f.Accepted, f.Shown), share(f.Submitted, f.Accepted)}
}

func typeFunnels(types map[string]*funnel) *panel {
	const mostDrawn = 30
	c := &display.Chart{Kind: display.Stacked, About: "What came of the showings of each type", Percent: true, Series: []display.Series{
		{Name: "Submitted", Swatch: display.Swatch(1)}, {Name: "Abandoned", Swatch: display.Swatch(2)}, {Name: "Held or expired", Swatch: display.Swatch(3)}, {Name: "Ignored", Swatch: display.Swatch(0)},
	}}
	t := display.NewTable("-- Added up by quest_type:\n"+funnelsQuery.String()).With(display.Words, "Type").With(display.Figures, funnelColumns...)
	t.Sortable = true
	ordered := slices.SortedFunc(maps.Values(types), func(a, b *funnel) int { return cmp.Or(cmp.Compare(b.Shown, a.Shown), cmp.Compare(a.Type, b.Type)) })
	for i, f := range ordered[:min(len(ordered), questsListed)] {
		t.Row(append([]display.Cell{display.Linked(f.Type, link("quests", "type", f.Type))}, f.cells()...)...)
		if i < mostDrawn {
			c.Labels = append(c.Labels, f.Type)
			for j, part := range []uint64{f.Submitted, f.Abandoned, f.Accepted - f.Submitted - f.Abandoned, f.Shown - f.Accepted} {
				c.Series[j].Y = append(c.Series[j].Y, display.Ratio(part, f.Shown))
			}
		}
	}
	return &panel{ID: "types", Title: "By type", Note: "What came of each showing, with the most shown type first.", Charts: []*display.Chart{c}, Table: t}
}

// questFunnels lists rows that end in a mark, the marked ones first.
func questFunnels(rows [][]display.Cell) *panel {
	unmarked := func(row []display.Cell) int {
		if row[len(row)-1].Text == "" {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(rows, func(a, b []display.Cell) int { return unmarked(a) - unmarked(b) })
	marked := len(rows)
	for _, row := range rows {
		marked -= unmarked(row)
	}
	p := &panel{ID: "quests", Title: "By quest", Note: fmt.Sprintf(
		"%s of %s marked. A quest is marked when it is accepted or finished less than %s as often as the rest of its type, by more than chance explains.",
		display.Commas(marked), display.Plural(len(rows), "quest"), display.WholePercent(weakShare))}
	if len(rows) > questsListed {
		p.Note += " The first " + display.Commas(questsListed) + " are listed: choose a type to see others."
	}
	p.Table = display.NewTable(funnelsQuery.String()).With(display.Filed, "Id").With(display.Words, "Quest", "Type").With(display.Figures, funnelColumns...).With(display.Words, "Against its type").
		Minor("Type", "Shown", "Accepted", "Submitted", "Abandoned", "Completion")
	p.Table.Rows, p.Table.Sortable = rows[:min(len(rows), questsListed)], true
	return p
}
