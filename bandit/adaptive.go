package bandit

import (
	"math"
	"math/rand/v2"
)

// adaptive's settings. They are read when choosing, so stored state does not depend on them.
const (
	// sharpness is the power to which a type's believed rate is raised to give its odds.
	sharpness = 6
	// exploration is the share of boards whose mix is drawn without regard to beliefs.
	exploration = 0.02
	// leastOdds is the lowest odds of a type beside the favourite. To the power
	// MaxSize it is still short of underflow.
	leastOdds = 1e-8
	// A quest refused or abandoned on one of the last refusalMemory boards has its
	// weight multiplied by refusalPenalty each time.
	refusalMemory  = 3
	refusalPenalty = 0.02
	// A type that was on the last board, with none of it kept, has its odds multiplied
	// by restPenalty. Types that are believed alike then take turns, and a favourite stays.
	restPenalty = 0.3
)

// adaptive draws a mix with odds Π rate(type)^(sharpness·count), from the player's
// believed rate for each type.
type adaptive struct{ maxPerType int }

func (a adaptive) plan(c *choice, h *history, pop *Population) mixes {
	b := &c.blend
	b.rates = zeroed(b.rates, len(c.available))
	tastes, habit, best := h.tastesNow(), pop.habit(), 0.0
	for t, questType := range c.catalog.types {
		if c.available[t] > 0 {
			taste := tastes.of(questType)
			b.rates[t] = habit.expect(taste.signs(), pop.Rate(questType))
			best = max(best, b.rates[t])
		}
	}

	limit := a.limit(c)
	b.keen.reset(len(c.available), c.size)
	b.even.reset(len(c.available), c.size)
	for t, available := range c.available {
		odds := max(math.Pow(b.rates[t]/best, sharpness), leastOdds)
		if len(h.taught) > 0 && h.taught[len(h.taught)-1].refusedAll(c.catalog.types[t]) {
			odds *= restPenalty
		}
		keen, even := b.keen.factor(t), b.even.factor(t)
		keen[0], even[0] = 1, 1
		for n := 1; n <= min(available, limit); n++ {
			keen[n], even[n] = keen[n-1]*odds, 1
		}
	}
	b.keen.normalise()
	b.even.normalise()

	// This moves quests within their type, so the mix's probability stays exact.
	for _, board := range h.taught[max(len(h.taught)-refusalMemory, 0):] {
		for _, o := range board.offers {
			if !o.kept() {
				c.scale(o.Quest, refusalPenalty)
			}
		}
	}
	return b
}

// refusedAll reports whether the board r showed a type, and none of it was kept.
func (r *record) refusedAll(questType QuestType) bool {
	shown := false
	for i := range r.offers {
		if o := &r.offers[i]; o.Type == questType {
			if o.kept() {
				return false
			}
			shown = true
		}
	}
	return shown
}

// limit returns maxPerType, raised as far as it takes to fill the board.
func (a adaptive) limit(c *choice) int {
	for limit := a.maxPerType; ; limit++ {
		places := 0
		for _, available := range c.available {
			places += min(available, limit)
		}
		if places >= c.size {
			return limit
		}
	}
}

// blend draws from keen, except for a share of boards on which every allowed mix is
// as likely as any other. Those keep every type in sight, and let a backtest judge
// other directors from adaptive's log.
type blend struct {
	keen, even product
	rates      []float64
}

func (b *blend) draw(mix []int, rng *rand.Rand) {
	if rng.Float64() < exploration {
		b.even.draw(mix, rng)
	} else {
		b.keen.draw(mix, rng)
	}
}

func (b *blend) probability(mix []int) float64 {
	return exploration*b.even.probability(mix) + (1-exploration)*b.keen.probability(mix)
}
