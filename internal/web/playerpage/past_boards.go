package playerpage

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/internal/web/backend"
	"github.com/questlog/questlog/internal/web/ui"
)

const boardsListed = 100

// offersSQL puts beside each offer what was logged with its board. A prefetched board was logged before it was seen.
var offersSQL = `
SELECT dense_rank() OVER (ORDER BY offers.time, logged.offset, offers.proposal) AS Number, offers.time AS Time, offers.board AS Board,
    offers.director AS Director, offers.proposal AS Proposal, offers.position AS Position, offers.quest AS Quest, offers.quest_type AS Type,
    offers.propensity AS Propensity, offers.fate AS Fate, JSONExtractRaw(logged.extra, 'quests', offers.position, 'reason') AS reason,
    JSONExtractRaw(logged.extra, 'context') AS context, JSONExtract(logged.extra, 'goals', 'Array(String)') AS goals,
    JSONExtractRaw(logged.extra, 'eligible') AS eligible, JSONExtract(logged.extra, 'exclude', 'Array(String)') AS exclude
FROM (SELECT * FROM quest_offers WHERE player = {account:String}) AS offers
ASOF LEFT JOIN (
    SELECT JSONExtractString(extra, 'proposal') AS proposal, JSONExtractString(extra, 'director') AS director, time, offset, extra
    FROM events
    WHERE player IN ({ids}) AND type = 'quest_proposal'
) AS logged ON offers.proposal = logged.proposal AND offers.director = logged.director AND offers.time >= logged.time
QUALIFY dense_rank() OVER (ORDER BY offers.time DESC, logged.offset DESC, offers.proposal DESC) <= ` + fmt.Sprint(boardsListed) + `
ORDER BY Number DESC, Position`

type offerRow struct {
	Number     uint64    `ch:"Number"`
	Time       time.Time `ch:"Time"`
	Board      string    `ch:"Board"`
	Director   string    `ch:"Director"`
	Proposal   string    `ch:"Proposal"`
	Position   uint32    `ch:"Position"`
	Quest      string    `ch:"Quest"`
	Type       string    `ch:"Type"`
	Propensity *float64  `ch:"Propensity"`
	Fate       string    `ch:"Fate"`
	Reason     string    `ch:"reason"`
	Context    string    `ch:"context"`
	Goals      []string  `ch:"goals"`
	Eligible   string    `ch:"eligible"`
	Exclude    []string  `ch:"exclude"`
}

// swatchOf colours a type by its place among the beliefs, after the control's grey.
func swatchOf(questType string, beliefs []bandit.Belief) int {
	return display.Swatch(1 + slices.IndexFunc(beliefs, func(b bandit.Belief) bool { return string(b.Type) == questType }))
}

var fates = map[string]display.Point{
	"ignored": {Text: "Ignored"}, "active": {Tone: display.Neutral, Text: "Held"}, "submitted": {Tone: display.Good, Text: "Finished"},
	"abandoned": {Tone: display.Bad, Text: "Abandoned"}, "expired": {Tone: display.Doubt, Text: "Expired"},
	"lapsed": {Tone: display.Neutral, Text: "Accepted; no ending reported"},
}

func (o offerRow) about() []string {
	about := []string{fmt.Sprintf("The %s board, drawn by %s.", o.Board, cmp.Or(o.Director, "the game"))}
	few := func(names []string) string { return display.Shorten(display.List(names), 160) }
	if words := contextWords(o.Context); words != "" {
		about = append(about, words)
	}
	if len(o.Goals) > 0 {
		about = append(about, "The player was after "+few(o.Goals)+".")
	}
	var eligible []string
	if json.Unmarshal([]byte(o.Eligible), &eligible) == nil && len(eligible) > 0 {
		about = append(about, fmt.Sprintf("The game allowed only %s: %s.", display.Plural(len(eligible), "quest"), few(eligible)))
	}
	if len(o.Exclude) > 0 {
		about = append(about, "The game ruled out "+few(o.Exclude)+".")
	}
	return about
}

// pastBoards shows a person's latest boards and, if their director logged any, the chances that it gave.
func (s *Pages) pastBoards(ctx context.Context, ids personIDs, beliefs []bandit.Belief) (boards, chances *ui.Panel) {
	p := &ui.Panel{ID: "boards", Title: "Boards", Note: "Newest first, each quest with the reason that was logged when it was drawn."}
	if err := s.AwaitFacts(ctx); err != nil {
		return s.Fail(ctx, p, err), nil
	}
	q := ids.query(offersSQL)
	offers, err := backend.Fetch[offerRow](ctx, s.Store, q)
	if err != nil {
		return s.Fail(ctx, p, err), nil
	}
	if len(offers) == 0 {
		p.Note, p.Empty = "", "This player has not been shown a board."
		return p, nil
	}
	if offers[0].Number > boardsListed {
		p.Note += fmt.Sprintf(" These are the latest %d.", boardsListed)
	}
	catalog := s.Config.Current().Catalog
	p.Table = display.NewTable(q.String()).With(display.Figures, "Number").With(display.Words, "Time", "Board", "Director", "Quest", "Type").
		With(display.Figures, "Propensity", "Expected").With(display.Words, "Fate").With(display.Filed, "Why", "Title", "Proposal", "Position")
	for i, o := range offers {
		if i == 0 || o.Number != offers[i-1].Number {
			p.Boards = append(p.Boards, ui.PastBoard{Number: o.Number, Time: display.Moment(o.Time).Text, About: o.about()})
		}
		reason := bandit.ParseReason([]byte(o.Reason))
		c := ui.Card{
			Quest: o.Quest, Title: ui.QuestTitle(catalog, o.Quest), Type: o.Type, Swatch: swatchOf(o.Type, beliefs),
			Lines: []string{reason.String()}, Fate: fates[o.Fate].Text, Tone: fates[o.Fate].Tone,
		}
		board := &p.Boards[len(p.Boards)-1]
		board.Cards = append(board.Cards, c)
		p.Table.Row(display.Whole(o.Number), display.Moment(o.Time), display.Text(o.Board), display.Text(o.Director), display.Text(o.Quest), display.Text(o.Type),
			display.Figure(o.Propensity, display.Percent), display.Figure(o.expected(), display.WholePercent), display.Text(o.Fate),
			display.Text(reason.String()), display.Text(c.Title), display.Text(o.Proposal), display.Whole(int(o.Position)))
	}
	return p, chancesPanel(offers, beliefs)
}

// expected is the chance of an accept that was logged with the offer, if any was.
func (o offerRow) expected() *float64 {
	if reason := bandit.ParseReason([]byte(o.Reason)); reason.Cause == bandit.CauseScore {
		return &reason.Chance
	}
	return nil
}

// chancesPanel draws, for each of the types shown most, the highest chance that was logged on each board.
func chancesPanel(offers []offerRow, beliefs []bandit.Belief) *ui.Panel {
	lines := map[string]*display.Series{}
	for _, o := range slices.Backward(offers) {
		chance := o.expected()
		if chance == nil {
			continue
		}
		if lines[o.Type] == nil {
			lines[o.Type] = &display.Series{Name: o.Type, Swatch: swatchOf(o.Type, beliefs)}
		}
		line := lines[o.Type]
		if last := len(line.X) - 1; last >= 0 && line.X[last] == float64(o.Number) {
			line.Y[last] = new(max(*line.Y[last], *chance))
		} else {
			line.X, line.Y = append(line.X, float64(o.Number)), append(line.Y, chance)
		}
	}
	if len(lines) == 0 || offers[0].Number == 1 {
		return nil
	}
	c := &display.Chart{Kind: display.Lines, About: "The chance of an accept that was logged for each type", Percent: true, Zero: true, Across: "Board"}
	busiest := slices.SortedFunc(maps.Values(lines), func(a, b *display.Series) int { return cmp.Or(len(b.X)-len(a.X), strings.Compare(a.Name, b.Name)) })
	for _, line := range busiest[:min(len(busiest), display.Swatches-1)] {
		c.Series = append(c.Series, *line)
	}
	return &ui.Panel{ID: "chances", Title: "How the director's view moved", Charts: []*display.Chart{c},
		Note: "The chance of an accept that it logged for its best quest of each type. The boards' table has them, under Expected."}
}
