package report

import (
	"math"

	"github.com/questlog/questlog/abtest"
)

// cuped adds the comparisons adjusted for each player's previous 14 days, if those vary.
func (m measurement) cuped(metric *Metric) {
	earlier := m.people.earlier[m.name]
	if !earlier.hasValues() {
		return
	}
	past := m.people.spread(earlier)
	var outcome, before, known []float64
	bounds := map[string][2]int{}
	for _, variant := range m.Variants {
		start := len(outcome)
		for _, u := range m.cohort.byVariant[variant] {
			if math.IsNaN(m.byRow[u.row]) {
				continue
			}
			x := math.NaN()
			if u.before >= 0 {
				x = past[u.before]
			}
			if math.IsNaN(x) && earlier.zeroIfAbsent {
				x = 0
			}
			if outcome, before = append(outcome, m.byRow[u.row]), append(before, x); !math.IsNaN(x) {
				known = append(known, x)
			}
		}
		bounds[variant] = [2]int{start, len(outcome)}
	}
	// A player with no earlier rate is given the mean, and so is not adjusted.
	mean := abtest.Describe(known).Mean
	for i, x := range before {
		if math.IsNaN(x) {
			before[i] = mean
		}
	}
	adjusted, theta, err := abtest.CUPED(outcome, before)
	variance := abtest.Describe(outcome).Variance
	if err != nil || variance == 0 {
		return
	}
	moments := func(variant string) abtest.Moments {
		return abtest.Describe(adjusted[bounds[variant][0]:bounds[variant][1]])
	}
	reduction := 1 - abtest.Describe(adjusted).Variance/variance
	for _, variant := range m.treatments() {
		result := &CUPED{Theta: theta, VarianceReduction: reduction}
		if t, err := abtest.Welch(moments(variant), moments(m.Control), level); m.present(err) {
			result.Effect = Effect{Estimate: &t.Difference.Value, CI: &t.CI, P: &t.P}
		}
		metric.Comparisons[variant].CUPED = result
	}
}
