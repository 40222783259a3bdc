package bandit

import (
	"slices"

	"github.com/questlog/questlog/bandit/lottery"
	"github.com/questlog/questlog/bandit/model"
	"github.com/questlog/questlog/quest"
)

// choice is the working memory for one board. It is reused from board to board.
type choice struct {
	*Director
	player  *Player
	model   *Model
	request Request

	// weights has that of each quest, or 0 if it may not be drawn. available counts those of each type that may be shown.
	weights   []float64
	available []int
	// pins lists the quests that the board must have. Their weights are 0.
	pins []int
	mix  []int

	// The board is drawn from exploit, but for a share of boards that are drawn from explore.
	exploit, explore lottery.Lottery
	exploreShare     float64

	// For the policies.
	odds, exploreOdds, worths []float64
	usualWorth                float64
	appraisal                 model.Appraisal
	ucb                       ucb
}

func newChoice(d *Director) *choice {
	quests, types := d.catalog.Len(), len(d.types)
	return &choice{
		Director: d, weights: make([]float64, quests), odds: make([]float64, quests), worths: make([]float64, quests),
		exploreOdds: make([]float64, quests), available: make([]int, types), mix: make([]int, types),
	}
}

// ofType returns the part of a list, with an entry for each quest that can be shown, that is of type t.
func (d *Director) ofType(list []float64, t int) []float64 { return list[d.starts[t]:d.starts[t+1]] }

// allow sets out the quests that may be shown.
func (c *choice) allow() {
	if c.request.Eligible == nil {
		copy(c.weights, c.onBoard)
	} else {
		clear(c.weights)
		for _, id := range c.request.Eligible {
			if i, ok := c.catalog.Position(id); ok {
				c.weights[i] = c.onBoard[i]
			}
		}
	}
	c.forbid(c.request.Exclude...)
	c.forbid(c.request.Active...)
	if c.request.Active == nil {
		c.forbidHeld()
	}
	c.catalog.RuleOut(c.weights, c.player, c.request.Context, c.request.Time)
	for t := range c.available {
		c.available[t] = countAllowed(c.ofType(c.weights, t))
	}
}

func countAllowed(weights []float64) (n int) {
	for _, w := range weights {
		if w > 0 {
			n++
		}
	}
	return n
}

func (c *choice) forbid(ids ...quest.ID) {
	for _, id := range ids {
		if i, ok := c.catalog.Position(id); ok {
			c.weights[i] = 0
		}
	}
}

// forbidHeld rules out what the player holds. Beyond this board's limit, the endings of its oldest must have gone unreported.
func (c *choice) forbidHeld() {
	own := 0
	for _, h := range slices.Backward(c.player.Held()) {
		if h.Board == c.rules.Name {
			own++
		}
		if h.Board != c.rules.Name || own <= c.rules.MaxActive {
			c.forbid(h.Quest)
		}
	}
}

// shape is that of a board with at most limit quests of a type.
func (c *choice) shape(limit int) lottery.Shape {
	size := min(c.rules.Size, sum(c.available))
	return lottery.Shape{Starts: c.starts, Size: size, Limit: min(limit, size), Pinned: c.pins}
}

// appraise returns the appraisal for the request in hand, which it makes once.
func (c *choice) appraise() *model.Appraisal {
	if r := &c.request; !c.appraisal.Ready() {
		c.appraisal.Reset(c.model, c.catalog, c.player, model.Situation{
			Board: c.rules.Name, Time: r.Time, Context: r.Context, Goals: r.Goals, Prefetch: r.Prefetch, Held: c.player.HeldFrom(c.rules.Name, r.Active),
		})
	}
	return &c.appraisal
}

// chance returns a probability over both lotteries.
func (c *choice) chance(in func(*lottery.Lottery) float64) float64 {
	chance := in(&c.exploit)
	if c.exploreShare > 0 {
		chance += c.exploreShare * (in(&c.explore) - chance)
	}
	return min(chance, 1)
}

func (c *choice) availability() map[quest.Type]int {
	available := make(map[quest.Type]int, len(c.available))
	for t, n := range c.available {
		if n > 0 {
			available[c.types[t]] = n
		}
	}
	return available
}

func sum[N int | float64](values []N) N {
	var total N
	for _, v := range values {
		total += v
	}
	return total
}

// zeroed returns n zeros, in s's memory if they fit.
func zeroed[T any](s []T, n int) []T {
	s = slices.Grow(s[:0], n)[:n]
	clear(s)
	return s
}
