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

// pairs holds variant less control for each player who has a value under both, by where they met the two.
type pairs []abtest.Order

func (p *pairs) add(variantAt, controlAt int, difference float64) {
	if math.IsNaN(difference) {
		return
	}
	i := slices.IndexFunc(*p, func(o abtest.Order) bool { return o.Variant == variantAt && o.Control == controlAt })
	if i < 0 {
		i, *p = len(*p), append(*p, abtest.Order{Variant: variantAt, Control: controlAt})
	}
	(*p)[i].Differences = append((*p)[i].Differences, difference)
}

func (c cohort) pairs(byRow []float64, variant, control string) pairs {
	var p pairs
	for _, career := range c.careers {
		x := slices.IndexFunc(career, func(u *unit) bool { return u.variant == variant })
		y := slices.IndexFunc(career, func(u *unit) bool { return u.variant == control })
		if x >= 0 && y >= 0 {
			p.add(x, y, byRow[career[x].row]-byRow[career[y].row])
		}
	}
	return p
}

// firstLessSecond pairs each player's first variant with their second, whichever they were.
func (c cohort) firstLessSecond(byRow []float64) pairs {
	var p pairs
	for _, career := range c.careers {
		if len(career) > 1 {
			p.add(0, 1, byRow[career[0].row]-byRow[career[1].row])
		}
	}
	return p
}

func (p pairs) all() (differences []float64) {
	for _, o := range p {
		differences = append(differences, o.Differences...)
	}
	return differences
}

func (p pairs) signedRank() (*SignedRank, abtest.RankTest, error) {
	differences := p.all()
	result := &SignedRank{Pairs: len(differences)}
	for _, o := range p {
		if o.Variant < o.Control {
			result.VariantFirst += len(o.Differences)
		}
	}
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
	return abtest.Crossover(c.pairs(byRow, variant, b.Control)...)
}
