package analysis

import (
	"math"
	"slices"
	"sort"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/analysis/enrol"
)

// A cohort is some of one reading's players, by their places: all of them, or a slice.
type cohort struct {
	*reading
	byVariant map[string][]int32
	// people counts them, and careers has each one's places in the order played. Only a crossover has careers.
	people  int
	careers [][]int32
}

// A group is the same players in each variant's reading. Variants that share a reading share a cohort.
type group map[string]*cohort

// groups deals the players into some groups, or into none for -1.
func (b *builder) groups(n int, into func(r *reading, place int) int) []group {
	groups, made := make([]group, n), map[*reading][]*cohort{}
	for i := range groups {
		groups[i] = group{}
	}
	for variant, r := range b.readings {
		if made[r] == nil {
			made[r] = b.cohorts(r, n, into)
		}
		for i, c := range made[r] {
			groups[i][variant] = c
		}
	}
	return groups
}

func (b *builder) cohorts(r *reading, n int, into func(r *reading, place int) int) []*cohort {
	cohorts, places := make([]*cohort, n), make([][]int32, n*len(b.Variants))
	for i := range cohorts {
		cohorts[i] = &cohort{reading: r, byVariant: map[string][]int32{}}
	}
	careerOf := map[*enrol.Turns]int{}
	for place, p := range r.players {
		i := into(r, place)
		if i < 0 {
			continue
		}
		c, own := cohorts[i], &places[i*len(b.Variants)+int(r.variantOf[place])]
		if *own = append(*own, int32(place)); !b.Paired {
			c.people++
		} else if at, known := careerOf[p.Turns]; known {
			c.careers[at] = append(c.careers[at], int32(place))
		} else {
			careerOf[p.Turns], c.careers, c.people = len(c.careers), append(c.careers, []int32{int32(place)}), c.people+1
		}
	}
	for i, own := range places {
		cohorts[i/len(b.Variants)].byVariant[b.Variants[i%len(b.Variants)]] = own
	}
	return cohorts
}

func (b *builder) playersOf(g group) map[string]int {
	counts := map[string]int{}
	for _, name := range b.Variants {
		counts[name] = len(g[name].byVariant[name])
	}
	return counts
}

// joinedBy returns the cohort without the players who joined after a time. It is not for a crossover.
func (c *cohort) joinedBy(time int64) *cohort {
	earlier := &cohort{reading: c.reading, byVariant: map[string][]int32{}}
	for name, places := range c.byVariant {
		earlier.byVariant[name] = places[:sort.Search(len(places), func(i int) bool { return c.players[places[i]].Start > time })]
	}
	return earlier
}

// valuesAt returns the values at some places, in order, without those that are NaN.
func valuesAt(places []int32, all []float64) []float64 {
	values := make([]float64, 0, len(places))
	for _, place := range places {
		if v := all[place]; !math.IsNaN(v) {
			values = append(values, v)
		}
	}
	return values
}

// present returns the values that are not NaN, in their own memory if that is all of them.
func present(all []float64) []float64 {
	if !slices.ContainsFunc(all, math.IsNaN) {
		return all
	}
	return slices.DeleteFunc(slices.Clone(all), math.IsNaN)
}

// sample returns a variant's values, sorted.
func (c *cohort) sample(all []float64, variant string) []float64 {
	values := valuesAt(c.byVariant[variant], all)
	abtest.Sort(values)
	return values
}

// bySplit returns the places of a variant's players, by the weights that they were assigned under.
func (c *cohort) bySplit(variant string) [][]int32 {
	if len(c.splits) == 1 {
		return [][]int32{c.byVariant[variant]}
	}
	places := make([][]int32, len(c.splits))
	for _, place := range c.byVariant[variant] {
		places[c.splitOf[place]] = append(places[c.splitOf[place]], place)
	}
	return places
}

// strata returns the values of a variant and the control, by the weights that their players were assigned under.
func (c *cohort) strata(all []float64, variant, control string) []abtest.Stratum {
	var strata []abtest.Stratum
	x, y := c.bySplit(variant), c.bySplit(control)
	for i := range x {
		s := abtest.Stratum{Variant: valuesAt(x[i], all), Control: valuesAt(y[i], all), VariantUnits: c.unitsAt(x[i], all), ControlUnits: c.unitsAt(y[i], all)}
		if len(s.Variant)+len(s.Control) > 0 {
			strata = append(strata, s)
		}
	}
	return strata
}

// unitsAt returns the units of the players whose values valuesAt does, or nil if there are none.
func (r *reading) unitsAt(places []int32, all []float64) (units []int32) {
	if r.units == nil || len(places) == 0 {
		return nil
	}
	units = make([]int32, 0, len(places))
	for _, place := range places {
		if hasValue(all[place]) {
			units = append(units, r.units[place])
		}
	}
	return units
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

func (c *cohort) pairs(all []float64, variant, control string) pairs {
	return c.pairsOf(all, variant, control, func(x, y float64) float64 { return x - y })
}

// pairsOf is pairs with any figure of a player's two values in place of their difference.
func (c *cohort) pairsOf(all []float64, variant, control string, figure func(x, y float64) float64) pairs {
	var p pairs
	for _, career := range c.careers {
		i := slices.IndexFunc(career, func(place int32) bool { return c.players[place].Variant == variant })
		j := slices.IndexFunc(career, func(place int32) bool { return c.players[place].Variant == control })
		if i < 0 || j < 0 {
			continue
		}
		if x, y := all[career[i]], all[career[j]]; !math.IsNaN(x + y) {
			p.add(i, j, figure(x, y))
		}
	}
	return p
}

// underControl is the figure of a pair that gives the control's value.
func underControl(_, y float64) float64 { return y }

// firstLessSecond pairs each player's first variant with their second, whichever they were.
func (c *cohort) firstLessSecond(all []float64) pairs {
	var p pairs
	for _, career := range c.careers {
		if len(career) > 1 {
			p.add(0, 1, all[career[0]]-all[career[1]])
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
