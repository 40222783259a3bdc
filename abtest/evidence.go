package abtest

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

const (
	// MinPlayers is the fewest players a side from which a variant is called better, or a guardrail safe.
	MinPlayers = 20
	// minCanary is the fewest on the smaller side that give an interval, once both together have twice MinPlayers.
	minCanary = 5
)

// A Stratum is the values of players who were assigned under the same weights.
type Stratum struct {
	Variant, Control []float64
	// Unless they are nil, these number the unit that each player was assigned with, from 0. All strata have them, or none.
	VariantUnits, ControlUnits []int32
}

// Evidence is what one metric says about one variant against the control.
type Evidence struct {
	// Difference is variant less control, with Welch's standard error. That is 0 when the data give none.
	Difference Estimate
	// Baseline is the control's mean, over the players that Difference compares and with the same weights.
	Baseline float64
	// Level is the mean of both sides together.
	Level float64
	// Observations counts the values behind it, on both sides.
	Observations int
	// Units counts those that they were assigned in, or is 0. If not, Smallest counts units too.
	Units int
	// Smallest is the size of the smaller side. A crossover with more than two orders
	// gives the size of side in which a player would weigh as much as its heaviest does.
	Smallest int
	// LowerIsBetter marks a metric such as crashes.
	LowerIsBetter bool

	// controlPart is the share of the variance of Difference that comes from the control. A crossover has none.
	controlPart float64
	// freedom is the degrees of freedom among Units.
	freedom float64
	// chance is how the error of Difference follows from who fell on which side. A crossover has none.
	chance assignmentError
	// skew is the skewness of a crossover's estimate.
	skew float64
}

// Independent gathers the evidence from one value per player. Players are compared only within
// their stratum, and the strata's differences are averaged with weights n₁n₂/(n₁ + n₂).
// A stratum with an empty side says nothing.
func Independent(strata ...Stratum) Evidence {
	if len(strata) > 0 && (strata[0].VariantUnits != nil || strata[0].ControlUnits != nil) {
		return ofUnits(strata)
	}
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
		e.Level += weight * (y.Mean + d*nx/(nx+ny))
		e.chance.add(s, x, y)

		both := ((nx-1)*x.Variance + (ny-1)*y.Variance + weight*d*d) / (nx + ny - 1)
		together += weight * both
		if x.N == 1 || y.N == 1 { // one player gives no variance
			variance += weight * both
		} else {
			variance += weight * weight * (x.squaredError() + y.squaredError())
			e.controlPart += weight * weight * y.squaredError()
		}
	}
	if total == 0 {
		return e
	}
	if variance == 0 {
		// Each side may hold one value and still differ from the other, as none
		// against all. The spread of both together is the one to expect by chance.
		variance = together
	} else {
		e.controlPart /= variance
	}
	e.Smallest, e.chance.divisor, e.Level = min(variants, e.Observations-variants), total, e.Level/total
	e.Difference, e.Baseline = Estimate{e.Difference.Value / total, math.Sqrt(variance) / total}, e.Baseline/total
	if e.Difference.SE <= rounding*math.Abs(e.Baseline) {
		e.Difference = Estimate{}
	}
	return e
}

// Adjusted is Independent after CUPED has taken out what a value from before each player's assignment predicts. It also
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
	adjusted := slices.Clone(outcomes)
	for i, s := range outcomes {
		adjusted[i].Variant, values = values[:len(s.Variant)], values[len(s.Variant):]
		adjusted[i].Control, values = values[:len(s.Control)], values[len(s.Control):]
	}
	e = Independent(adjusted...)
	e.Baseline, e.Level = plain.Baseline, plain.Level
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
		return e.Enough()
	}
	return e.Smallest >= minCanary && cmp.Or(e.Units, e.Observations) >= 2*e.Least()
}

// Least returns the Smallest side from which a variant is called better, or a guardrail safe.
func (e Evidence) Least() int {
	if e.Units > 0 {
		return MinUnits
	}
	return MinPlayers
}

// Enough reports whether both sides are that large.
func (e Evidence) Enough() bool { return e.Smallest >= e.Least() }

// SetBaseline gives a crossover's evidence the control's mean.
func (e *Evidence) SetBaseline(mean float64) { e.Baseline, e.Level = mean, mean+e.Difference.Value/2 }

// pooledSE is the standard error if both sides have the same spread.
func (e Evidence) pooledSE() float64 {
	if _, _, variance := e.chance.cumulants(0); variance > 0 {
		return math.Sqrt(variance) / e.chance.divisor
	}
	return e.Difference.SE
}

// LikelyLost reports whether a test with one look, and a limit of z standard errors, shows a loss.
func (e Evidence) LikelyLost(z float64) bool {
	loss := -e.Gain(e.Difference.Value)
	return e.readable() && e.Difference.SE > 0 && loss > z*e.Difference.SE && loss > e.reach(z, e.Gain(-1))
}

// Resolvable returns about the least lift or margin, in the metric's units, whose horizon is at some factor times the players.
func (e Evidence) Resolvable(growth float64) float64 {
	return e.reach(end{0.025, anyEffect}.limit()+beyondLimit, e.Gain(1)) / math.Sqrt(growth)
}

// reach returns how far the estimate may lie above the truth (direction 1) or below it (−1),
// with the chance that a normal estimate has of lying z standard errors that way.
func (e Evidence) reach(z, direction float64) float64 {
	if e.freedom > 0 {
		z = -distuv.StudentsT{Sigma: 1, Nu: e.freedom}.Quantile(distuv.UnitNormal.CDF(-z))
	}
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
