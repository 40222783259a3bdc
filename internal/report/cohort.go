package report

import (
	"math"
	"slices"

	"github.com/questlog/questlog/abtest"
)

// A cohort is some of the counted players: all of them, or a segment.
type cohort struct {
	byVariant map[string][]*unit
	// careers holds each player's units in the order played. Only a paired report has more than one.
	careers [][]*unit
}

func (b *builder) cohort(units []*unit) cohort {
	c := cohort{byVariant: map[string][]*unit{}}
	for _, name := range b.Variants {
		c.byVariant[name] = nil
	}
	place := map[string]int{}
	for i, u := range units {
		c.byVariant[u.variant] = append(c.byVariant[u.variant], u)
		if at, ok := place[u.player]; ok {
			c.careers[at] = append(c.careers[at], u)
			continue
		}
		if b.Paired {
			place[u.player] = len(c.careers)
		}
		c.careers = append(c.careers, units[i:i+1:i+1])
	}
	return c
}

func (c cohort) players() map[string]int {
	counts := map[string]int{}
	for name, units := range c.byVariant {
		counts[name] = len(units)
	}
	return counts
}

// valuesOf returns the units' values, in order, without those that have none.
func valuesOf(units []*unit, byRow []float64) []float64 {
	values := make([]float64, 0, len(units))
	for _, u := range units {
		if v := byRow[u.row]; !math.IsNaN(v) {
			values = append(values, v)
		}
	}
	return values
}

// samples returns each variant's values, sorted.
func (c cohort) samples(byRow []float64) map[string][]float64 {
	samples := map[string][]float64{}
	for name, units := range c.byVariant {
		samples[name] = valuesOf(units, byRow)
		slices.Sort(samples[name])
	}
	return samples
}

// pairs holds variant less control for each player who has a value under both, by which came first.
type pairs struct{ variantFirst, controlFirst []float64 }

func (c cohort) pairs(byRow []float64, variant, control string) pairs {
	var p pairs
	for _, career := range c.careers {
		x := slices.IndexFunc(career, func(u *unit) bool { return u.variant == variant })
		y := slices.IndexFunc(career, func(u *unit) bool { return u.variant == control })
		if x < 0 || y < 0 {
			continue
		}
		switch d := byRow[career[x].row] - byRow[career[y].row]; {
		case math.IsNaN(d):
		case x < y:
			p.variantFirst = append(p.variantFirst, d)
		default:
			p.controlFirst = append(p.controlFirst, d)
		}
	}
	return p
}

// firstLessSecond pairs each player's first variant with their second, whichever they were.
func (c cohort) firstLessSecond(byRow []float64) pairs {
	var p pairs
	for _, career := range c.careers {
		if len(career) > 1 {
			if d := byRow[career[0].row] - byRow[career[1].row]; !math.IsNaN(d) {
				p.variantFirst = append(p.variantFirst, d)
			}
		}
	}
	return p
}

func (p pairs) all() []float64 { return slices.Concat(p.variantFirst, p.controlFirst) }

func (p pairs) signedRank() (*SignedRank, abtest.RankTest, error) {
	differences := p.all()
	result := &SignedRank{Pairs: len(differences), VariantFirst: len(p.variantFirst)}
	if len(differences) == 0 {
		return result, abtest.RankTest{}, errNoPairs
	}
	slices.Sort(differences)
	test, err := abtest.SignedRank(differences)
	result.V, result.MedianDifference = &test.Statistic, new(abtest.Quantile(differences, 0.5))
	if err == nil {
		result.P, result.Exact = &test.P, test.Exact
	}
	return result, test, err
}

// evidence is what the verdict rule reads from one metric.
func (b *builder) evidence(c cohort, byRow []float64, variant string) abtest.Evidence {
	if !b.Paired {
		return abtest.Independent(valuesOf(c.byVariant[variant], byRow), valuesOf(c.byVariant[b.Control], byRow))
	}
	p := c.pairs(byRow, variant, b.Control)
	return abtest.Crossover(p.variantFirst, p.controlFirst)
}
