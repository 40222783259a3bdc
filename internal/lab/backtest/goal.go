package backtest

import (
	"math"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/bandit/goal"
	"github.com/questlog/questlog/quest"
)

// shift sums, for each of the catalog's quests, how many more accepts the model expects from the director's boards than from the logged ones.
type shift struct {
	accepts []float64
	// own weighs each by how far the quest's effect on that player differed from its usual one.
	own, scratch []float64
}

func (s *shift) add(b *Backtest, state *bandit.Player, odds bandit.Odds, logged *quest.Board) {
	if b.Effects == nil {
		return
	}
	if s.accepts == nil {
		n := len(odds.Shown)
		s.accepts, s.own, s.scratch = make([]float64, n), make([]float64, n), make([]float64, n)
	}
	clear(s.scratch)
	b.Effects.AddOwn(s.scratch, 1, b.catalog, state)
	show := func(position int, chance float64) {
		s.accepts[position] += chance * odds.Accepted[position]
		s.own[position] += chance * odds.Accepted[position] * s.scratch[position]
	}
	for position, chance := range odds.Shown {
		show(position, chance)
	}
	for _, o := range logged.Offers {
		if position, ok := b.catalog.Position(o.Quest); ok {
			show(position, -1)
		}
	}
}

// goalChange returns what one of the director's boards adds to the goal, in place of a logged one.
// The quests' intervals are added up, as their errors go together, and so the result is wider than 95%.
func (b *Backtest) goalChange(src *source) *goal.Interval {
	if src.shift.accepts == nil {
		return nil
	}
	var mean, margin float64
	for _, q := range b.census.Model().Qualities(b.catalog) {
		position, _ := b.catalog.Position(q.Quest)
		effect, finish := b.Effects.Of(q.Quest), 1.0 // where no endings are reported, the effects are of accepts
		if q.Finish != nil {
			finish = q.Finish.Mean
		}
		if effect != nil {
			mean += (src.shift.accepts[position]*effect.Mean + finish*src.shift.own[position]) / src.total.boards
			margin += math.Abs(src.shift.accepts[position]) * (effect.High - effect.Mean) / src.total.boards
		}
	}
	return &goal.Interval{Mean: mean, Low: mean - margin, High: mean + margin}
}
