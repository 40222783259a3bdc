package report

import (
	"math"

	"github.com/questlog/questlog/abtest"
)

// earlierValues returns each row's value in its previous 14 days, or nil if no player has one. A row with
// no outcome has none. A player with no earlier rate is given the mean, and so is not adjusted.
func (r *reading) earlierValues(metric string, outcomes []float64) []float64 {
	earlier := r.earlier[metric]
	if !earlier.hasValues() {
		return nil
	}
	past, byRow := r.spread(earlier), r.spread(nil)
	measured := those(r.units, func(u *unit) bool { return !math.IsNaN(outcomes[u.row]) })
	for _, u := range measured {
		if u.before >= 0 {
			byRow[u.row] = past[u.before]
		}
	}
	var fill float64
	if !earlier.zeroIfAbsent {
		fill = abtest.Describe(valuesOf(measured, byRow)).Mean
	}
	for _, u := range measured {
		if math.IsNaN(byRow[u.row]) {
			byRow[u.row] = fill
		}
	}
	return byRow
}

// cuped returns Welch's test of the raw values, adjusted for each player's previous 14 days. It is nil if those do not vary.
func (m measurement) cuped(variant string) *CUPED {
	players, values := m.players[variant], m.values[variant]
	if values.earlier == nil {
		return nil
	}
	var outcome, before []float64
	bounds := map[string][2]int{}
	for _, name := range m.Variants {
		start := len(outcome)
		outcome = append(outcome, valuesOf(players.byVariant[name], values.raw)...)
		before = append(before, valuesOf(players.byVariant[name], values.earlier)...)
		bounds[name] = [2]int{start, len(outcome)}
	}
	adjusted, theta, err := abtest.CUPED(outcome, before)
	variance := abtest.Describe(outcome).Variance
	if err != nil || variance == 0 {
		return nil
	}
	moments := func(name string) abtest.Moments { return abtest.Describe(adjusted[bounds[name][0]:bounds[name][1]]) }
	result := &CUPED{Theta: theta, VarianceReduction: 1 - abtest.Describe(adjusted).Variance/variance}
	if t, err := abtest.Welch(moments(variant), moments(m.Control), level); m.present(err) {
		result.Effect = Effect{Estimate: &t.Difference.Value, CI: &t.CI, P: &t.P}
	}
	return result
}
