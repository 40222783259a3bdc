package analysis

import (
	"maps"
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/metric"
)

// measurement works out one metric for one group.
type measurement struct {
	*builder
	players group
	// parts counts the slices that the players were cut into, and is 1 for all of them.
	parts int
	name  string
	// values is by variant.
	values  map[string]*values
	missing *gaps
}

func (m measurement) present(err error) bool { return m.missing.present(m.name, err) }

func (m measurement) metric() *Metric {
	samples := map[string][]float64{}
	for _, variant := range m.Variants {
		samples[variant] = m.players[variant].sample(m.values[variant].raw, variant)
	}
	own, direction := m.values[m.Control], m.direction(m.name)
	figures := &Metric{
		Boolean: own.boolean, Share: own.share, Cap: own.cap, Percentile: own.Percentile, OfQuests: own.OfQuests,
		Directed: direction != metric.Unstated, LowerIsBetter: direction == metric.Lower, Assumed: direction != own.Direction,
		Edges: edges(samples), Variants: map[string]*Summary{}, Comparisons: map[string]*Comparison{},
	}
	if own.Kind == metric.Ratio {
		figures.Ratio = own.Ratio
	}
	if figures.Edges == nil {
		m.present(errNoValues)
	}
	for _, variant := range m.Variants {
		figures.Variants[variant] = m.summarise(variant, samples[variant], figures.Edges)
	}
	for _, variant := range m.Treatments() {
		var c *Comparison
		switch {
		case own.overAll():
			c = m.compareOverAll(variant)
		case m.Paired:
			c = m.comparePairs(variant)
		default:
			control := samples[m.Control]
			if m.readings[variant] != m.people {
				control = m.players[variant].sample(m.values[variant].raw, m.Control)
			}
			c = m.compare(samples[variant], control, own.boolean)
			m.allowForPhases(c, variant)
			c.CUPED = m.cuped(variant)
		}
		m.judgeComparison(c, variant)
		figures.Comparisons[variant] = c
	}
	adjustComparisons(slices.Collect(maps.Values(figures.Comparisons)))
	m.pool(figures)
	if m.Paired {
		var err error
		figures.OrderEffect, _, err = m.players[m.Control].firstLessSecond(own.raw).signedRank()
		figures.OrderEffect.Holm = figures.OrderEffect.P
		m.present(err)
	}
	return figures
}

// compareOverAll compares a ratio or a percentile. The classical tests are of players' own values, and would answer another question.
func (m measurement) compareOverAll(variant string) *Comparison {
	c, players := &Comparison{AlwaysValid: new(Effect), TestsPoolPhases: len(m.Splits) > 1}, m.players[variant]
	numbers, _ := players.linear(m.values[variant], asTheyAre, variant, m.Control)
	if e := m.evidenceOf(players, numbers, variant); e.Observations > 0 {
		if c.Difference = &e.Difference.Value; e.Difference.SE > 0 {
			c.AlwaysValid = m.alwaysValid(e.Difference, e.Observations)
		}
	}
	return c
}

// allowForPhases replaces the difference with one that compares only players who were assigned under the same weights, and counts units as one.
func (m measurement) allowForPhases(c *Comparison, variant string) {
	if len(m.players[variant].splits) == 1 && m.Unit == "" {
		return
	}
	strata := m.players[variant].strata(m.values[variant].raw, variant, m.Control)
	if c.TestsPoolPhases = len(strata) > 1; !c.TestsPoolPhases && m.Unit == "" {
		return
	}
	c.Difference, c.AlwaysValid = nil, new(Effect)
	e := abtest.Independent(strata...)
	if e.Observations == 0 {
		m.present(errNoSharedWeights)
		return
	}
	if c.Difference = &e.Difference.Value; e.Difference.SE > 0 {
		c.AlwaysValid = m.alwaysValid(e.Difference, e.Observations)
	}
}

func (m measurement) summarise(variant string, sorted, edges []float64) *Summary {
	s := &Summary{N: len(sorted), Sum: floats.Sum(sorted)}
	if s.N == 0 {
		m.present(abtest.ErrEmpty)
		return s
	}
	moments := abtest.Describe(sorted)
	quantile := func(p float64) *float64 { return new(abtest.Quantile(sorted, p)) }
	s.Mean, s.Min, s.Q1, s.Median, s.Q3, s.Max = &moments.Mean, quantile(0), quantile(0.25), quantile(0.5), quantile(0.75), quantile(1)
	if c, v := m.players[variant], m.values[variant]; v.overAll() {
		s.Mean = c.overAll(v, variant)
	}
	if s.N > 1 {
		s.SD = new(math.Sqrt(moments.Variance))
	} else {
		m.present(abtest.ErrTooFew)
	}
	for _, edge := range edges[1 : len(edges)-1] {
		below := sort.SearchFloat64s(sorted, edge)
		s.Histogram, sorted = append(s.Histogram, below), sorted[below:]
	}
	s.Histogram = append(s.Histogram, len(sorted))
	return s
}

// edges returns round bin edges that cover all but the outer 1% of each variant, or nil if there are no values.
func edges(samples map[string][]float64) []float64 {
	const bins = 20
	low, high, whole := math.Inf(1), math.Inf(-1), true
	for _, sorted := range samples {
		if n := len(sorted); n > 0 {
			low, high = min(low, sorted[n/100]), max(high, sorted[n-1-n/100])
			whole = whole && !slices.ContainsFunc(sorted, func(v float64) bool { return v != math.Trunc(v) })
		}
	}
	if low > high {
		return nil
	}
	// The floor keeps the edges distinct where the values are large and close together.
	rough := max((high-low)/bins, 1e-9*max(math.Abs(low), math.Abs(high)), 1e-100)
	if whole || low == high {
		rough = max(rough, 1)
	}
	// The width is 1, 2, 5 or 10 times a power of ten. Dividing by its inverse gives 0.15 and not 0.15000000000000002.
	exponent := int(math.Floor(math.Log10(rough)))
	steps := []float64{1, 2, 5, 10}
	step := steps[min(sort.SearchFloat64s(steps, rough/math.Pow10(exponent)), len(steps)-1)]
	edge := func(i float64) float64 {
		return i * step * math.Pow10(max(exponent, 0)) / math.Pow10(max(-exponent, 0))
	}
	first := math.Floor(low / edge(1))
	edges := []float64{edge(first), edge(first + 1)}
	for edges[len(edges)-1] <= high {
		edges = append(edges, edge(first+float64(len(edges))))
	}
	return edges
}

func (m measurement) compare(x, y []float64, boolean bool) *Comparison {
	mx, my := abtest.Describe(x), abtest.Describe(y)
	c := &Comparison{Welch: new(Welch), Lift: new(Effect), AlwaysValid: new(Effect)}
	if mx.N > 0 && my.N > 0 {
		c.Difference = new(mx.Mean - my.Mean)
	}
	var err error
	c.MannWhitney, _, err = mannWhitney(x, y)
	m.present(err)
	if t, err := abtest.Welch(mx, my, level); m.present(err) {
		c.Welch = &Welch{T: &t.T, DF: &t.DF, SE: &t.Difference.SE, Significance: Significance{P: &t.P}, CI: &t.CI}
		c.AlwaysValid = m.alwaysValid(t.Difference, mx.N+my.N)
	}
	if lift, err := abtest.Lift(mx, my); m.present(err) {
		c.Lift = effect(lift)
	}
	if boolean {
		c.Proportions = new(Proportions)
		if t, err := abtest.Proportions(mx, my, level); m.present(err) {
			c.Proportions = &Proportions{ChiSquare: &t.ChiSquare, Significance: Significance{P: &t.P}, CI: &t.CI}
		}
		return c
	}
	c.HodgesLehmann = new(HodgesLehmann)
	if shift, err := abtest.HodgesLehmann(x, y, level); m.present(err) {
		if c.HodgesLehmann = (&HodgesLehmann{&shift.Estimate, shift.CI}); shift.CI == nil {
			m.present(errNoShiftCI)
		}
	}
	return c
}

func mannWhitney(x, y []float64) (*MannWhitney, abtest.RankTest, error) {
	result := new(MannWhitney)
	test, err := abtest.RankSum(x, y)
	if len(x) > 0 && len(y) > 0 {
		result.W = &test.Statistic
	}
	if err == nil {
		result.P, result.Exact = &test.P, test.Exact
	}
	return result, test, err
}

func (m measurement) comparePairs(variant string) *Comparison {
	players, raw := m.players[variant], m.values[variant].raw
	p := players.pairs(raw, variant, m.Control)
	c := &Comparison{AlwaysValid: new(Effect)}
	var err error
	if c.SignedRank, _, err = p.signedRank(); c.SignedRank.Pairs > 0 {
		c.Difference = new(abtest.Describe(p.all()).Mean)
		control := abtest.Describe(players.pairsOf(raw, variant, m.Control, underControl).all()).Mean
		c.PairMeans = &PairMeans{Variant: control + *c.Difference, Control: control}
	}
	if e := abtest.Crossover(p...); e.Difference.SE > 0 {
		c.AlwaysValid = m.alwaysValid(e.Difference, e.Observations)
	} else if err == nil {
		err = errOneOrder
	}
	m.present(err)
	return c
}

func effect(e abtest.Estimate) *Effect {
	return &Effect{Estimate: &e.Value, CI: new(e.Interval(level)), P: new(e.P())}
}

func (m measurement) alwaysValid(e abtest.Estimate, n int) *Effect {
	test := abtest.Sequential{Alpha: alpha / float64(m.parts), Planned: m.PlannedPlayers}
	return &Effect{Estimate: &e.Value, CI: new(test.Interval(e, n)), P: new(test.P(e, n))}
}

// adjustComparisons applies Holm's method to each kind of test.
func adjustComparisons(comparisons []*Comparison) {
	var ranks, means, shares []*Significance
	for _, c := range comparisons {
		if c.SignedRank != nil {
			ranks = append(ranks, &c.SignedRank.Significance)
		}
		if c.Welch != nil {
			ranks, means = append(ranks, &c.MannWhitney.Significance), append(means, &c.Welch.Significance)
		}
		if c.Proportions != nil {
			shares = append(shares, &c.Proportions.Significance)
		}
	}
	holm(ranks)
	holm(means)
	holm(shares)
}

// holm adjusts the tests that have a p-value.
func holm(tests []*Significance) {
	tests = slices.DeleteFunc(tests, func(s *Significance) bool { return s.P == nil })
	p := make([]float64, len(tests))
	for i, test := range tests {
		p[i] = *test.P
	}
	for i, adjusted := range abtest.Holm(p) {
		tests[i].Holm = &adjusted
	}
}
