package analysis

import "github.com/questlog/questlog/abtest"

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
		outcome = append(outcome, valuesAt(players.byVariant[name], values.raw)...)
		before = append(before, valuesAt(players.byVariant[name], values.earlier)...)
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
