package report

import (
	"math"
	"slices"
	"sort"
	"time"

	"github.com/questlog/questlog/abtest"
)

// A cohort is some of one reading's players: all of them, or a slice.
type cohort struct {
	*reading
	byVariant map[string][]*unit
	// careers holds each player's units in the order played. Only a paired report has more than one.
	careers [][]*unit
}

// A group is the same players in each variant's reading. Variants that share a reading share a cohort.
type group map[string]*cohort

func (b *builder) group(has func(*reading, *unit) bool) group {
	g, made := group{}, map[*reading]*cohort{}
	for variant, r := range b.readings {
		if made[r] == nil {
			made[r] = b.cohort(r, those(r.units, func(u *unit) bool { return has(r, u) }))
		}
		g[variant] = made[r]
	}
	return g
}

func (b *builder) cohort(r *reading, units []*unit) *cohort {
	c := &cohort{reading: r, byVariant: map[string][]*unit{}}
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

func (b *builder) playersOf(g group) map[string]int {
	counts := map[string]int{}
	for _, name := range b.Variants {
		counts[name] = len(g[name].byVariant[name])
	}
	return counts
}

// joinedBy returns the cohort without the players who joined after a time. It is not for a paired report.
func (c *cohort) joinedBy(t time.Time) *cohort {
	earlier := &cohort{reading: c.reading, byVariant: map[string][]*unit{}}
	for name, units := range c.byVariant {
		earlier.byVariant[name] = units[:sort.Search(len(units), func(i int) bool { return units[i].assignedAt.After(t) })]
	}
	return earlier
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

// sample returns a variant's values, sorted.
func (c *cohort) sample(byRow []float64, variant string) []float64 {
	values := valuesOf(c.byVariant[variant], byRow)
	slices.Sort(values)
	return values
}

// strata returns the values of a variant and the control, by the weights that their players were assigned under.
func (c *cohort) strata(byRow []float64, variant, control string) []abtest.Stratum {
	side := func(name string) [][]float64 {
		if len(c.splits) == 1 {
			return [][]float64{valuesOf(c.byVariant[name], byRow)}
		}
		bySplit := make([][]float64, len(c.splits))
		for _, u := range c.byVariant[name] {
			if v := byRow[u.row]; !math.IsNaN(v) {
				bySplit[c.splitOf[u.row]] = append(bySplit[c.splitOf[u.row]], v)
			}
		}
		return bySplit
	}
	var strata []abtest.Stratum
	x, y := side(variant), side(control)
	for i := range x {
		if len(x[i])+len(y[i]) > 0 {
			strata = append(strata, abtest.Stratum{Variant: x[i], Control: y[i]})
		}
	}
	return strata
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

func (c *cohort) pairs(byRow []float64, variant, control string) pairs {
	return c.pairsOf(byRow, variant, control, func(x, y float64) float64 { return x - y })
}

// pairsOf is pairs with any figure of a player's two values in place of their difference.
func (c *cohort) pairsOf(byRow []float64, variant, control string, figure func(x, y float64) float64) pairs {
	var p pairs
	for _, career := range c.careers {
		i := slices.IndexFunc(career, func(u *unit) bool { return u.variant == variant })
		j := slices.IndexFunc(career, func(u *unit) bool { return u.variant == control })
		if i < 0 || j < 0 {
			continue
		}
		if x, y := byRow[career[i].row], byRow[career[j].row]; !math.IsNaN(x + y) {
			p.add(i, j, figure(x, y))
		}
	}
	return p
}

// underControl is the figure of a pair that gives the control's value.
func underControl(_, y float64) float64 { return y }

// firstLessSecond pairs each player's first variant with their second, whichever they were.
func (c *cohort) firstLessSecond(byRow []float64) pairs {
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
