package abtest

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// The reasons that a figure may not exist.
var (
	ErrEmpty        = errors.New("a variant has no values")
	ErrTooFew       = errors.New("too few players have a value")
	ErrConstant     = errors.New("the values do not vary")
	ErrZeroBaseline = errors.New("a lift or ratio would divide by zero")
)

// An Interval is a confidence interval: its lower limit, then its upper.
type Interval [2]float64

// Moments describe a sample well enough for the tests on means.
type Moments struct {
	N    int
	Mean float64
	// Variance divides by N-1. It is exactly 0 for equal values and for fewer than two.
	Variance float64
}

// Describe returns the moments of x.
func Describe(x []float64) Moments {
	if len(x) == 0 {
		return Moments{}
	}
	// Summing equal values such as 1/3 would leave a variance made of rounding.
	if !slices.ContainsFunc(x, func(v float64) bool { return v != x[0] }) {
		return Moments{N: len(x), Mean: x[0]}
	}
	mean, variance := stat.MeanVariance(x, nil)
	return Moments{N: len(x), Mean: mean, Variance: variance}
}

// squaredError is the variance of the mean.
func (m Moments) squaredError() float64 { return m.Variance / float64(m.N) }

// Quantile interpolates in a sorted, non-empty sample as R's default (type 7)
// does, so that the median of an even count is the mean of the middle two.
func Quantile(sorted []float64, p float64) float64 {
	whole, fraction := math.Modf(p * float64(len(sorted)-1))
	i := int(whole)
	if fraction == 0 {
		return sorted[i]
	}
	return sorted[i] + fraction*(sorted[i+1]-sorted[i])
}

// An Estimate is a figure that is close to normal, with its standard error.
type Estimate struct{ Value, SE float64 }

// Interval returns the fixed-sample interval at a confidence level such as 0.95.
func (e Estimate) Interval(level float64) Interval { return e.within(normalLimit(level)) }

// P returns the two-sided, fixed-sample p-value against zero. SE must be positive.
func (e Estimate) P() float64 { return 2 * distuv.UnitNormal.CDF(-math.Abs(e.Value/e.SE)) }

func (e Estimate) within(standardErrors float64) Interval {
	return Interval{e.Value - standardErrors*e.SE, e.Value + standardErrors*e.SE}
}

func normalLimit(level float64) float64 { return distuv.UnitNormal.Quantile((1 + level) / 2) }

func square(x float64) float64 { return x * x }

func sorted(x []float64) []float64 {
	if !slices.IsSorted(x) {
		x = slices.Clone(x)
		Sort(x)
	}
	return x
}
