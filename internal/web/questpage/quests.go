// Package questpage shows what came of each quest, what the director has learned of it, and why some are never shown.
package questpage

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/internal/funnel"
	"github.com/questlog/questlog/internal/web/backend"
	"github.com/questlog/questlog/internal/web/ui"
)

// Pages builds the Quests page.
type Pages struct{ *backend.Backend }

const (
	// questsRead bounds the rows held in memory, and questsListed those of a table.
	questsRead   = 50_000
	questsListed = 2000
)

// questFilter is the type and the board that the page is about. Either may be empty, for all.
type questFilter struct{ questType, board string }

// allows reports whether the filter lets a quest of the catalog through.
func (f questFilter) allows(q bandit.Quest) bool {
	return (f.questType == "" || string(q.Type) == f.questType) && (f.board == "" || q.OnBoard(f.board))
}

// keeps reports whether the filter lets a row of quest_funnels through.
func (f questFilter) keeps(row funnelRow) bool {
	return (f.questType == "" || row.Type == f.questType) && (f.board == "" || row.Board == f.board)
}

// funnelKey has whichever parts its rows are grouped by.
type funnelKey struct {
	ID    string `ch:"quest"`
	Type  string `ch:"quest_type"`
	Board string `ch:"board"`
}

// funnelRow is one or more rows of quest_funnels.
type funnelRow struct {
	funnelKey
	Shown     uint64    `ch:"shown"`
	Accepted  uint64    `ch:"accepted"`
	Finished  uint64    `ch:"submitted"`
	Abandoned uint64    `ch:"abandoned"`
	Expired   uint64    `ch:"expired"`
	ShownTo   uint64    `ch:"shown_to"`
	EndedBy   uint64    `ch:"ended_by"`
	LastShown time.Time `ch:"last_shown_at"`
}

// add takes a quest's players from its busiest board, as some may have seen it on several.
func (f *funnelRow) add(other funnelRow) {
	f.Shown, f.Accepted, f.Finished = f.Shown+other.Shown, f.Accepted+other.Accepted, f.Finished+other.Finished
	f.Abandoned, f.Expired = f.Abandoned+other.Abandoned, f.Expired+other.Expired
	f.ShownTo, f.EndedBy = max(f.ShownTo, other.ShownTo), max(f.EndedBy, other.EndedBy)
}

// funnels is some grouped rows, and the query that would give them.
type funnels struct {
	query backend.Query
	rows  []funnelRow
}

// group adds up the rows that the filter keeps by a key, the most shown first. The view is read once, for all the tables of the page.
func (f questFilter) group(all []funnelRow, columns, keys string, keyOf func(funnelRow) funnelKey) *funnels {
	grouped, places := &funnels{query: f.query(columns, keys)}, map[funnelKey]int{}
	for _, row := range all {
		if !f.keeps(row) {
			continue
		}
		key := keyOf(row)
		if _, met := places[key]; !met {
			places[key], grouped.rows = len(grouped.rows), append(grouped.rows, funnelRow{funnelKey: key})
		}
		grouped.rows[places[key]].add(row)
	}
	slices.SortFunc(grouped.rows, func(a, b funnelRow) int {
		return cmp.Or(cmp.Compare(b.Shown, a.Shown), cmp.Compare(a.ID, b.ID), cmp.Compare(a.Type, b.Type), cmp.Compare(a.Board, b.Board))
	})
	return grouped
}

func (f questFilter) query(columns, keys string) backend.Query {
	var conditions []string
	if f.questType != "" {
		conditions = append(conditions, "quest_type = {type:String}")
	}
	if f.board != "" {
		conditions = append(conditions, "board = {board:String}")
	}
	where := ""
	if conditions != nil {
		where = "\nWHERE " + strings.Join(conditions, " AND ")
	}
	return backend.NewQuery(fmt.Sprintf(`
SELECT %s,
    sum(shown) AS Shown, sum(accepted) AS Accepted, sum(submitted) AS Finished, sum(abandoned) AS Abandoned, sum(expired) AS Expired,
    Accepted / Shown AS Acceptance, Finished / nullIf(Finished + Abandoned + Expired, 0) AS Completion
FROM quest_funnels%s
GROUP BY %s
ORDER BY Shown DESC, %[3]s
LIMIT %d`, columns, where, keys, questsRead), "type", f.questType, "board", f.board)
}

func (f questFilter) byQuest(all []funnelRow) *funnels {
	return f.group(all, "quest AS Id, quest_type AS Type", "Id, Type", func(row funnelRow) funnelKey { return funnelKey{ID: row.ID, Type: row.Type} })
}

// Quests shows the quests of one type and board, or of all.
func (s *Pages) Quests(r *http.Request) *ui.Page {
	ctx, cfg := r.Context(), s.Config.Current()
	filter := questFilter{r.URL.Query().Get("type"), r.URL.Query().Get("board")}
	p := &ui.Page{Section: "quests", Title: "Quests", Lead: "What came of every quest that was shown, staff left out."}
	if err := s.AwaitFacts(ctx); err != nil {
		return s.FailPage(ctx, p, err)
	}
	all, at, err := backend.FetchCached[funnelRow](ctx, s.Backend, backend.NewQuery(fmt.Sprint("SELECT * FROM quest_funnels ORDER BY shown DESC, quest, quest_type, board LIMIT ", questsRead)))
	if err != nil {
		return s.FailPage(ctx, p, err)
	}
	everything, peers, quests := questFilter{}.byQuest(all), questFilter{board: filter.board}.byQuest(all), filter.byQuest(all)
	types := filter.group(all, "quest_type AS Type", "Type", func(row funnelRow) funnelKey { return funnelKey{Type: row.Type} })
	boards := questFilter{questType: filter.questType}.group(all, "board AS Board", "Board", func(row funnelRow) funnelKey { return funnelKey{Board: row.Board} })
	if len(everything.rows) == 0 {
		return p.Add(&ui.Panel{
			ID: "no-quests", Title: "No board has been shown yet",
			Note: "Ask for boards with POST /v1/proposals, or send quest_proposal events for boards that your game draws itself. Then say what the player did:",
			Code: `{"id":"e1","type":"quest_accept","time":"2027-01-09T18:04:11Z","player":"p1","quest":"kill-wolves"}`,
		})
	}
	p.Lead += " Counted " + display.Time(at) + "."
	if len(all) == questsRead {
		p.Lead += " Only the " + display.Commas(questsRead) + " most shown are counted."
	}
	p.Fields = []ui.Field{ui.Picker("type", "Type", filter.questType, "All types", everything.names(func(f funnelRow) string { return f.Type }))}
	if len(boards.rows) > 1 || filter.board != "" {
		p.Fields = append(p.Fields, ui.Picker("board", "Board", filter.board, "All boards", boards.names(func(f funnelRow) string { return f.Board })))
	}

	if len(quests.rows) == 0 {
		p.Add(&ui.Panel{ID: "quests", Title: "By quest", Empty: "No quest of this type has been shown on this board. Pick another above, or all of them."})
	} else {
		p.Add(&ui.Panel{ID: "funnel", Tiles: types.tiles()}, quests.questPanel(peers.marks(), cfg.Catalog))
		byType := types.chartPanel("types", "Type", func(f funnelRow) display.Cell {
			return display.Linked(f.Type, ui.Link("quests", "type", f.Type, "board", filter.board))
		})
		byBoard := boards.chartPanel("boards", "Board", func(f funnelRow) display.Cell {
			return display.Linked(f.Board, ui.Link("quests", "type", filter.questType, "board", f.Board))
		})
		if len(boards.rows) == 1 {
			byBoard = nil
		}
		p.Add(ui.SideBySide(byType, byBoard)...)
	}
	if cfg.Catalog != nil {
		p.Add(s.qualities(r, cfg.Catalog, filter), s.unshown(ctx, cfg.Catalog, filter, everything.rows))
	}
	return p
}

func (f *funnels) names(of func(funnelRow) string) (names []string) {
	for _, row := range f.rows {
		names = append(names, of(row))
	}
	slices.Sort(names)
	names = slices.Compact(names)
	return names[:min(len(names), questsListed)]
}

func (f *funnels) tiles() []ui.Tile {
	var sum funnelRow
	for _, row := range f.rows {
		sum.add(row)
	}
	part := func(label string, n, of uint64, what string) ui.Tile {
		return ui.Tile{Label: label, Value: display.Commas(n), Detail: display.Figure(display.Ratio(n, of), display.Percent).Text + " of " + what}
	}
	ended := sum.Finished + sum.Abandoned + sum.Expired
	return []ui.Tile{
		{Label: "Shown", Value: display.Commas(sum.Shown), Detail: "Places on boards"}, part("Accepted", sum.Accepted, sum.Shown, "those shown"),
		part("Finished", sum.Finished, ended, "those ended"), part("Abandoned", sum.Abandoned, ended, "those ended"), part("Expired", sum.Expired, ended, "those ended"),
	}
}

var funnelColumns = []string{"Shown", "Accepted", "Finished", "Abandoned", "Expired", "Acceptance", "Completion"}

func (f funnelRow) cells() []display.Cell {
	return []display.Cell{
		display.Whole(f.Shown), display.Whole(f.Accepted), display.Whole(f.Finished), display.Whole(f.Abandoned), display.Whole(f.Expired),
		display.Share(display.Ratio(f.Accepted, f.Shown)), display.Share(display.Ratio(f.Finished, f.Finished+f.Abandoned+f.Expired)),
	}
}

// chartPanel draws what came of the showings in each row.
func (f *funnels) chartPanel(id, key string, name func(funnelRow) display.Cell) *ui.Panel {
	const mostDrawn = 30
	c := &display.Chart{Kind: display.Stacked, About: "What came of the showings, by " + strings.ToLower(key), Percent: true, Series: []display.Series{
		{Name: "Finished", Swatch: display.Swatch(1)}, {Name: "Abandoned", Swatch: display.Swatch(2)}, {Name: "Expired", Swatch: display.Swatch(4)},
		{Name: "Not ended", Swatch: display.Swatch(3)}, {Name: "Ignored", Swatch: display.Swatch(0)},
	}}
	t := display.NewTable(f.query.String()).With(display.Words, key).With(display.Figures, funnelColumns...)
	t.Sortable = true
	for i, row := range f.rows[:min(len(f.rows), questsListed)] {
		t.Row(append([]display.Cell{name(row)}, row.cells()...)...)
		if i < mostDrawn {
			c.Labels = append(c.Labels, name(row).Text)
			for j, part := range []uint64{row.Finished, row.Abandoned, row.Expired, row.Accepted - row.Finished - row.Abandoned - row.Expired, row.Shown - row.Accepted} {
				c.Series[j].Y = append(c.Series[j].Y, display.Ratio(part, row.Shown))
			}
		}
	}
	return &ui.Panel{ID: id, Title: "By " + strings.ToLower(key), Note: "What came of each showing, the most shown first.", Charts: []*display.Chart{c}, Table: t}
}

// questKey tells apart the rows of a quest that was shown under two types.
type questKey struct{ id, questType string }

// marks words the marks of the quests that have any.
func (f *funnels) marks() map[questKey]display.Cell {
	quests := make([]funnel.Funnel, len(f.rows))
	for i, r := range f.rows {
		quests[i] = funnel.Funnel{Type: r.Type, Shown: r.Shown, Accepted: r.Accepted, Finished: r.Finished, Abandoned: r.Abandoned, Expired: r.Expired, ShownTo: r.ShownTo, EndedBy: r.EndedBy}
	}
	cells := map[questKey]display.Cell{}
	for i, marks := range funnel.Marks(quests) {
		var faults, details []string
		for _, m := range marks {
			peers := "other quests"
			if m.OfType {
				peers = "its type"
			}
			faults = append(faults, string(m.Fault))
			details = append(details, fmt.Sprintf("%s, and %s %s", display.WholePercent(m.Rate), peers, display.WholePercent(m.Peers)))
		}
		if marks != nil {
			cells[questKey{f.rows[i].ID, f.rows[i].Type}] = display.Prose(strings.Join(faults, "; ")).Toned(display.Bad).Over(strings.Join(details, "; "))
		}
	}
	return cells
}

// questPanel lists quests, the marked ones first.
func (f *funnels) questPanel(marks map[questKey]display.Cell, catalog *bandit.Catalog) *ui.Panel {
	var marked, others [][]display.Cell
	for _, r := range f.rows {
		mark, isMarked := marks[questKey{r.ID, r.Type}]
		row := slices.Concat([]display.Cell{display.Text(r.ID), questCell(catalog, r.ID), display.Text(r.Type)}, r.cells(), []display.Cell{mark})
		if isMarked {
			marked = append(marked, row)
		} else {
			others = append(others, row)
		}
	}
	p := &ui.Panel{ID: "quests", Title: "By quest", Note: fmt.Sprintf(
		"%s of %s marked, for being accepted or finished less than %s as often as their peers, by more than chance explains. Completion is of those that ended.",
		display.Commas(len(marked)), display.Plural(len(f.rows), "quest"), display.WholePercent(funnel.WeakShare))}
	if len(f.rows) > questsListed {
		p.Note += " The first " + display.Commas(questsListed) + " are listed: choose a type to see others."
	}
	p.Table = display.NewTable(f.query.String()).With(display.Filed, "Id").With(display.Words, "Quest", "Type").With(display.Figures, funnelColumns...).With(display.Words, "Marks")
	p.Table.Rows, p.Table.Sortable = append(marked, others...)[:min(len(f.rows), questsListed)], true
	return p
}

// questCell gives a quest's title over its id.
func questCell(catalog *bandit.Catalog, id string) display.Cell {
	if title := ui.QuestTitle(catalog, id); title != id {
		return display.Prose(title).Over(id)
	}
	return display.Prose(id)
}
