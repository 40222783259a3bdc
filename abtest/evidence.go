package abtest

import (
	"math"
	"slices"
)

const (
	// MinPlayers is the fewest players a side from which a variant is called better, or a guardrail safe.
	MinPlayers = 20
	// minCanary is the fewest on the smaller side that give an interval, once both together have twice MinPlayers.
	minCanary = 5
)

// A Stratum is the values of players who were assigned under the same weights.
type Stratum struct{ Variant, Control []float64 }

// Evidence is what one metric says about one variant against the control.
type Evidence struct {
	// Difference is variant less control, with Welch's standard error. That is 0 when the data give none.
	Difference Estimate
	// Baseline is the control's mean, over the players that Difference compares and with the same weights.
	Baseline float64
	// Observations counts the values behind it, on both sides.
	Observations int
	// Smallest is the size of the smaller side. A crossover with more than two orders
	// gives the size of side in which a player would weigh as much as its heaviest does.
	Smallest int
	// LowerIsBetter marks a metric such as crashes.
	LowerIsBetter bool

	// chance is how the error of Difference follows from who fell on which side. A crossover has none.
	chance assignmentError
	// skew is the skewness of a crossover's estimate.
	skew float64
}

// Independent gathers the evidence from one value per player. Players are compared only within
// their stratum, and the strata's differences are averaged with weights n₁n₂/(n₁ + n₂).
// A stratum with an empty side says nothing.
func Independent(strata ...Stratum) Evidence {
	var (
		e                  Evidence
		variants           int
		total              float64
		variance, together float64
	)
	for _, s := range strata {
		x, y := Describe(s.Variant), Describe(s.Control)
		if x.N == 0 || y.N == 0 {
			continue
		}
		nx, ny, d := float64(x.N), float64(y.N), x.Mean-y.Mean
		weight := nx * ny / (nx + ny)
		e.Observations, variants, total = e.Observations+x.N+y.N, variants+x.N, total+weight
		e.Difference.Value += weight * d
		e.Baseline += weight * y.Mean
		e.chance.add(s, x, y)

		both := ((nx-1)*x.Variance + (ny-1)*y.Variance + weight*d*d) / (nx + ny - 1)
		together += weight * both
		if x.N == 1 || y.N == 1 { // one player gives no variance
			variance += weight * both
		} else {
			variance += weight * weight * (x.squaredError() + y.squaredError())
		}
	}
	if total == 0 {
		return e
	}
	if variance == 0 {
		// Each side may hold one value and still differ from the other, as none
		// against all. The spread of both together is the one to expect by chance.
		variance = together
	}
	e.Smallest, e.chance.divisor = min(variants, e.Observations-variants), total
	e.Difference, e.Baseline = Estimate{e.Difference.Value / total, math.Sqrt(variance) / total}, e.Baseline/total
	if e.Difference.SE <= rounding*math.Abs(e.Baseline) {
		e.Difference = Estimate{}
	}
	return e
}

// Adjusted is Independent after CUPED has taken out what each player's earlier value predicts. It also
// returns the share of the variance that this removed. The earlier values are in the places of the outcomes.
//
// It does not adjust for a gain of under a twentieth, nor where the sides already differed before
// (p < 0.001): the variant had then reached those players earlier, as in a restarted experiment.
func Adjusted(outcomes, earlier []Stratum) (e Evidence, reduction float64) {
	const leastReduction, imbalance = 0.05, 0.001
	plain, before := Independent(outcomes...), Independent(earlier...).Difference
	if plain.Difference.SE == 0 || before.SE == 0 || before.P() < imbalance {
		return plain, 0
	}
	values, _, err := CUPED(flatten(outcomes), flatten(earlier))
	if err != nil {
		return plain, 0
	}
	adjusted := make([]Stratum, len(outcomes))
	for i, s := range outcomes {
		adjusted[i].Variant, values = values[:len(s.Variant)], values[len(s.Variant):]
		adjusted[i].Control, values = values[:len(s.Control)], values[len(s.Control):]
	}
	e = Independent(adjusted...)
	e.Baseline = plain.Baseline
	reduction = 1 - square(e.Difference.SE/plain.Difference.SE)
	if reduction < leastReduction || e.Difference.SE == 0 {
		return plain, 0
	}
	return e, reduction
}

func flatten(strata []Stratum) []float64 {
	var sides [][]float64
	for _, s := range strata {
		sides = append(sides, s.Variant, s.Control)
	}
	return slices.Concat(sides...)
}

// readable reports whether there are players enough for an interval.
func (e Evidence) readable() bool {
	if e.chance.divisor == 0 {
		return e.Smallest >= MinPlayers
	}
	return e.Smallest >= minCanary && e.Observations >= 2*MinPlayers
}

// reach returns how far the estimate may lie above the truth (direction 1) or below it (−1),
// with the chance that a normal estimate has of lying z standard errors that way.
func (e Evidence) reach(z, direction float64) float64 {
	// The skew's term is the leading one of Cornish and Fisher's for a t statistic.
	normal := z * (1 + e.skew*z/3) * e.Difference.SE
	return max(normal, e.chance.reach(z, direction))
}

// Gain turns a change in the metric into one where more is better.
func (e Evidence) Gain(change float64) float64 {
	if e.LowerIsBetter {
		return -change
	}
	return change
}
