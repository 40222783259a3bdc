package bandit

import "github.com/questlog/questlog/quest"

// choice is the working memory for one board. It is reused from board to board.
type choice struct {
	catalog *Catalog
	rules   Rules

	player  *Player
	model   *Model
	request Request

	weights   []float64 // of each quest; 0 if it may not be shown
	available []int     // of each type
	mix       []int

	// The board is drawn from exploit, but for a share of boards that are drawn from explore.
	exploit, explore lottery
	exploreShare     float64
	shown            []float64

	// For the policies.
	appraisal appraisal
	odds      []float64
	logOdds   [][stages]float64
	ucb       ucb
}

func newChoice(catalog *Catalog, rules Rules) *choice {
	return &choice{
		catalog:   catalog,
		rules:     rules,
		weights:   make([]float64, catalog.Len()),
		available: make([]int, len(catalog.types)),
		mix:       make([]int, len(catalog.types)),
	}
}

// ofType returns the part of a list, with an entry for each quest that can be shown, that is of type t.
func (c *Catalog) ofType(list []float64, t int) []float64 { return list[c.starts[t]:c.starts[t+1]] }

// mixChance returns the probability that the board has c.mix.
func (c *choice) mixChance() float64 {
	chance := (1 - c.exploreShare) * c.exploit.mixes.probability(c.mix)
	if c.exploreShare > 0 {
		chance += c.exploreShare * c.explore.mixes.probability(c.mix)
	}
	return min(chance, 1)
}

// chances returns the probability that each quest is on the board, or 0 for the types that are not wanted.
func (c *choice) chances(wanted func(t int) bool) []float64 {
	c.shown = zeroed(c.shown, len(c.weights))
	for t := range c.available {
		if !wanted(t) {
			continue
		}
		c.exploit.addChances(c.shown, t, 1-c.exploreShare)
		if c.exploreShare > 0 {
			c.explore.addChances(c.shown, t, c.exploreShare)
		}
	}
	return c.shown
}

func (c *choice) availability() map[quest.Type]int {
	available := make(map[quest.Type]int, len(c.available))
	for t, n := range c.available {
		if n > 0 {
			available[c.catalog.types[t]] = n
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
