package questpage

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/questlog/questlog/api/adminapi"
	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/bandit/goal"
	"github.com/questlog/questlog/bandit/model"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/internal/web/backend"
	"github.com/questlog/questlog/internal/web/ui"
)

// qualities shows what the learner holds of each quest of the catalog.
func (s *Pages) qualities(r *http.Request, catalog *bandit.Catalog, filter questFilter) *ui.Panel {
	p := &ui.Panel{ID: "quality", Title: "What the director has learned",
		Note: "The chances for a player drawn at random, with 95% intervals. Unlike the rates above, they do not depend on who was shown the quest."}
	l, err := s.DialLearner(r)
	if err != nil {
		return s.Fail(r.Context(), p, err)
	}
	defer l.Close()
	var answer adminapi.Qualities
	if err := l.Call(r.Context(), http.MethodGet, "/v1/quests", nil, &answer); err != nil {
		return s.Fail(r.Context(), p, backend.LearnerError(err))
	}
	p.Points = []display.Point{goalPoint(answer.Goal)}
	withEffects := slices.ContainsFunc(answer.Quests, func(q adminapi.Quality) bool { return q.Effect != nil })
	qualities := slices.DeleteFunc(answer.Quests, func(q adminapi.Quality) bool {
		row, _ := catalog.Quest(q.Quest)
		return !q.Known || !filter.allows(row)
	})
	if len(qualities) == 0 {
		p.Note, p.Empty = "", "It has learned nothing yet about these quests."
		return p
	}
	// Those that are clearly worse for the goal than the rest come first.
	slices.SortStableFunc(qualities, func(a, b adminapi.Quality) int {
		return cmp.Or(cmp.Compare(harm(answer.Goal, b.AgainstUsual), harm(answer.Goal, a.AgainstUsual)), cmp.Compare(b.Accept.Mean, a.Accept.Mean))
	})
	p.Table = display.NewTable("").With(display.Filed, "Id").With(display.Words, "Quest", "Type").
		With(display.Figures, "Accepts").With(display.Filed, "Accepts low", "Accepts high").With(display.Drawn, "").
		With(display.Figures, "Then finishes").With(display.Filed, "Finishes low", "Finishes high").With(display.Drawn, "")
	if withEffects {
		p.Table.With(display.Figures, "Effect on the goal").With(display.Filed, "Effect low", "Effect high").
			With(display.Figures, "Against the average quest").With(display.Filed, "Against low", "Against high")
	}
	p.Table.With(display.Words, "Suits")
	p.Table.Source, p.Table.Sortable = "From the learner: GET /v1/quests", true
	for _, q := range qualities[:min(len(qualities), questsListed)] {
		row, _ := catalog.Quest(q.Quest)
		names := []display.Cell{display.Text(string(q.Quest)), questCell(catalog, string(q.Quest)), display.Text(string(row.Type))}
		cells := slices.Concat(names, chanceCells(&q.Accept), chanceCells(q.Finish))
		if withEffects {
			cells = slices.Concat(cells, effectCells(answer.Goal, q.Effect), effectCells(answer.Goal, q.AgainstUsual))
		}
		p.Table.Row(append(cells, suitsCell(q.Suits))...)
	}
	return p
}

// goalPoint says what adaptive is aiming at.
func goalPoint(g adminapi.Goal) display.Point {
	aim, effect := "raise "+g.Name, "what taking it on, finished or not, adds to "+g.Name
	switch {
	case g.Name == goal.Finished:
		return display.Point{Tone: display.Neutral, Text: "The goal is that quests are finished."}
	case g.Name == goal.Stay:
		aim, effect = "keep players playing", "what taking it on, finished or not, adds to the chance that the player is kept"
	case g.LowerIsBetter:
		aim = "lower " + g.Name
	}
	if !g.Steering {
		return display.Point{Tone: display.Doubt, Text: fmt.Sprintf("The goal is to %s, but %s. Meanwhile adaptive aims at quests finished.", aim, g.Why)}
	}
	return display.Point{Tone: display.Good, Text: fmt.Sprintf("The goal is to %s. A quest's effect is %s, as learned from %s.", aim, effect, display.Plural(g.Boards, "board"))}
}

// harm returns the least harm that an effect does, if its whole interval is on the wrong side, and otherwise 0.
func harm(g adminapi.Goal, effect *goal.Interval) float64 {
	switch {
	case effect == nil:
		return 0
	case g.LowerIsBetter:
		return max(effect.Low, 0)
	}
	return max(-effect.High, 0)
}

func effectCells(g adminapi.Goal, effect *goal.Interval) []display.Cell {
	if effect == nil {
		return []display.Cell{display.Figure(nil, display.Number), {}, {}}
	}
	write := display.Signed(display.Number)
	if g.Name == goal.Stay {
		write = display.Points
	}
	mean := display.Figure(&effect.Mean, write).Over(strings.TrimSuffix(write(effect.Low), " points") + " to " + strings.TrimSuffix(write(effect.High), " points"))
	if harm(g, effect) > 0 {
		mean = mean.Toned(display.Bad)
	}
	return []display.Cell{mean, display.Figure(&effect.Low, display.Number), display.Figure(&effect.High, display.Number)}
}

func chanceCells(c *model.Chance) []display.Cell {
	if c == nil {
		return []display.Cell{display.Figure(nil, display.Percent), {}, {}, {}}
	}
	return []display.Cell{
		display.Figure(&c.Mean, display.WholePercent).Over(display.WholePercent(c.Low) + " to " + display.WholePercent(c.High)),
		display.Figure(&c.Low, display.Number), display.Figure(&c.High, display.Number), display.Interval(c.Low, c.Mean, c.High),
	}
}

func suitsCell(suits []model.Suit) display.Cell {
	if len(suits) == 0 {
		return display.Cell{Detail: "No group stands out"}
	}
	groups := make([]string, len(suits))
	for i, suit := range suits {
		groups[i] = fmt.Sprintf("%s %s (%.1f times the odds)", suit.Field, suit.Value, suit.Odds)
	}
	return display.Prose(strings.Join(groups, "; "))
}
