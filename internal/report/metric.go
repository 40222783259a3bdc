package report

import (
	"maps"
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/abtest"
)

// ratios gives the totals behind each rate that is also pooled.
var ratios = map[string][2]string{
	"acceptance_rate": {"quests_accepted", "quests_shown"},
	"completion_rate": {"quests_submitted", "quests_accepted"},
	"abandon_rate":    {"quests_abandoned", "quests_accepted"},
}

func (b *builder) measure(c cohort, missing *gaps) map[string]*Metric {
	metrics := map[string]*Metric{}
	for _, name := range b.MetricOrder {
		m := measurement{builder: b, cohort: c, name: name, missing: missing, byRow: b.people.spread(b.people.metrics[name])}
		metrics[name] = m.metric()
	}
	return metrics
}

// measurement works out one metric for one cohort.
type measurement struct {
	*builder
	cohort  cohort
	name    string
	byRow   []float64
	missing *gaps
}

func (m measurement) present(err error) bool { return m.missing.present(m.name, err) }

func (m measurement) metric() *Metric {
	samples := m.cohort.samples(m.byRow)
	metric := &Metric{
		Boolean: !m.people.metrics[m.name].numeric, LowerIsBetter: m.definition.analysis.LowerIsBetter(m.name),
		Edges: edges(samples), Variants: map[string]*Summary{}, Comparisons: map[string]*Comparison{},
	}
	if metric.Edges == nil {
		m.present(errNoValues)
	}
	for _, variant := range m.Variants {
		metric.Variants[variant] = m.summarise(samples[variant], metric.Edges)
	}
	for _, variant := range m.treatments() {
		if m.Paired {
			metric.Comparisons[variant] = m.comparePairs(variant)
		} else {
			metric.Comparisons[variant] = m.compare(samples[variant], samples[m.Control], metric.Boolean)
		}
	}
	adjustComparisons(metric.Comparisons)
	m.pool(metric)
	if m.Paired {
		var err error
		metric.OrderEffect, _, err = m.cohort.firstLessSecond(m.byRow).signedRank()
		metric.OrderEffect.Holm = metric.OrderEffect.P
		m.present(err)
		return metric
	}
	m.cuped(metric)
	if m.name == m.Verdict.Primary || slices.Contains(m.Verdict.Guardrails, m.name) {
		for variant, comparison := range metric.Comparisons {
			comparison.Timeline = m.timeline(variant)
		}
	}
	return metric
}

func (m measurement) summarise(sorted, edges []float64) *Summary {
	s := &Summary{N: len(sorted), Sum: floats.Sum(sorted)}
	if s.N == 0 {
		m.present(abtest.ErrEmpty)
		return s
	}
	moments := abtest.Describe(sorted)
	quantile := func(p float64) *float64 { return new(abtest.Quantile(sorted, p)) }
	s.Mean, s.Min, s.Q1, s.Median, s.Q3, s.Max = &moments.Mean, quantile(0), quantile(0.25), quantile(0.5), quantile(0.75), quantile(1)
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
	p := m.cohort.pairs(m.byRow, variant, m.Control)
	c := &Comparison{AlwaysValid: new(Effect)}
	var err error
	if c.SignedRank, _, err = p.signedRank(); c.SignedRank.Pairs > 0 {
		c.Difference = new(abtest.Describe(p.all()).Mean)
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

func (b *builder) alwaysValid(e abtest.Estimate, n int) *Effect {
	return &Effect{Estimate: &e.Value, CI: new(b.sequential.Interval(e, n)), P: new(b.sequential.P(e, n))}
}

// adjustComparisons applies Holm's method to each kind of test.
func adjustComparisons(comparisons map[string]*Comparison) {
	var ranks, means, shares []*Significance
	for _, variant := range slices.Sorted(maps.Keys(comparisons)) {
		c := comparisons[variant]
		if c.SignedRank != nil {
			ranks = append(ranks, &c.SignedRank.Significance)
			continue
		}
		ranks, means = append(ranks, &c.MannWhitney.Significance), append(means, &c.Welch.Significance)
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

// timeline repeats the always-valid interval for ever more of the players, in the order that they joined.
func (m measurement) timeline(variant string) []Point {
	const points = 20
	x, y := m.cohort.byVariant[variant], m.cohort.byVariant[m.Control]
	joined := slices.Concat(x, y)
	slices.SortStableFunc(joined, func(a, b *unit) int { return a.assignedAt.Compare(b.assignedAt) })
	if len(joined) == 0 || joined[0].tableOnly {
		return nil
	}
	var timeline []Point
	for i := 1; i <= points; i++ {
		at := joined[(len(joined)*i-1)/points].assignedAt
		by := func(units []*unit) abtest.Moments {
			n := sort.Search(len(units), func(i int) bool { return units[i].assignedAt.After(at) })
			return abtest.Describe(valuesOf(units[:n], m.byRow))
		}
		mx, my := by(x), by(y)
		if d, err := abtest.Difference(mx, my); err == nil && (timeline == nil || at.After(timeline[len(timeline)-1].Time)) {
			timeline = append(timeline, Point{Time: at, Players: mx.N + my.N, Difference: d.Value, CI: m.sequential.Interval(d, mx.N+my.N)})
		}
	}
	return timeline
}
