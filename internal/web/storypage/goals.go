package storypage

import (
	"slices"
	"strings"

	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/internal/trainer"
	"github.com/questlog/questlog/internal/web/ui"
	"github.com/questlog/questlog/irl"
)

// goals lists what the players of a model are after, and where they give it up. If it has no goals, it gives those of all players, if they have any.
func (v modelsView) goals(m trainer.Model) *ui.Panel {
	if len(m.Pursuits) == 0 {
		i := slices.IndexFunc(v.models, func(m trainer.Model) bool { return m.GroupBy == irl.ByNone && len(m.Pursuits) > 0 })
		if i < 0 {
			return nil
		}
		m = v.models[i]
	}
	p := &ui.Panel{ID: "goals", Title: "What players are after: " + m.Group}
	p.Note = "Worked out from what they did, not counted. The next three figures are shares of their attempts at each goal."
	p.Table = v.table(selection{
		columns: `JSONExtractString(item, 'goal') AS Goal, JSONExtractFloat(item, 'share') AS "After it", JSONExtractFloat(item, 'reached') AS "Reach it",
    JSONExtractFloat(item, 'gave_up') AS "Give it up", JSONExtractFloat(item, 'quit') AS Quit, JSONExtractString(item, 'places', 1, 'place') AS "Most stop in"`,
		each: "JSONExtractArrayRaw(model, 'pursuits') AS item", only: &m,
	}).With(display.Words, "Goal").With(display.Figures, "After it", "Reach it", "Give it up", "Quit").With(display.Words, "Most stop in")
	p.Table.Sortable = true
	for _, pursuit := range m.Pursuits {
		row := []display.Cell{display.Prose(pursuit.Goal)}
		for _, share := range []*float64{&pursuit.Share, &pursuit.Reached, &pursuit.GaveUp, &pursuit.Quit} {
			row = append(row, display.Figure(share, display.WholePercent))
		}
		var where display.Cell
		if places := pursuit.Places; len(places) > 0 {
			shares := []string{display.WholePercent(places[0].Share) + " of attempts"}
			for _, other := range places[1:] {
				shares = append(shares, display.WholePercent(other.Share)+" in "+other.Place)
			}
			where = display.Prose(places[0].Place).Over(strings.Join(shares, "; "))
		}
		p.Table.Row(append(row, where)...)
	}
	return p
}
