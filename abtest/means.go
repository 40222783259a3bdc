package abtest

import (
	"math"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// rounding is the share of a mean below which R takes its error for "data are essentially constant".
const rounding = 10 * 0x1p-52

// Difference estimates the mean of x less the mean of y, for independent samples.
func Difference(x, y Moments) (Estimate, error) {
	if err := enough(x, y); err != nil {
		return Estimate{}, err
	}
	e := Estimate{Value: x.Mean - y.Mean, SE: math.Sqrt(x.squaredError() + y.squaredError())}
	if e.SE <= rounding*max(math.Abs(x.Mean), math.Abs(y.Mean)) {
		return Estimate{}, ErrConstant
	}
	return e, nil
}

func enough(x, y Moments) error {
	switch min(x.N, y.N) {
	case 0:
		return ErrEmpty
	case 1:
		return ErrTooFew
	}
	return nil
}

// A TTest is the result of Welch's test.
type TTest struct {
	Difference Estimate
	T, DF, P   float64
	CI         Interval
}

// Welch compares two means without assuming equal variances, as R's t.test does.
func Welch(x, y Moments, level float64) (TTest, error) {
	d, err := Difference(x, y)
	if err != nil {
		return TTest{}, err
	}
	share := x.squaredError() / (x.squaredError() + y.squaredError())
	df := 1 / (share*share/float64(x.N-1) + (1-share)*(1-share)/float64(y.N-1))
	dist := distuv.StudentsT{Sigma: 1, Nu: df}
	t := d.Value / d.SE
	return TTest{Difference: d, T: t, DF: df, P: 2 * dist.CDF(-math.Abs(t)), CI: d.within(dist.Quantile((1 + level) / 2))}, nil
}

// A ProportionTest is the result of Proportions.
type ProportionTest struct {
	Difference, ChiSquare, P float64
	CI                       Interval
}

// Proportions compares two samples of zeros and ones as R's
// prop.test(correct = FALSE) does: a pooled test and an unpooled interval.
func Proportions(x, y Moments, level float64) (ProportionTest, error) {
	if x.N == 0 || y.N == 0 {
		return ProportionTest{}, ErrEmpty
	}
	nx, ny := float64(x.N), float64(y.N)
	pooled := (nx*x.Mean + ny*y.Mean) / (nx + ny)
	if pooled == 0 || pooled == 1 {
		return ProportionTest{}, ErrConstant
	}
	d := x.Mean - y.Mean
	null := Estimate{d, math.Sqrt(pooled * (1 - pooled) * (1/nx + 1/ny))}
	ci := Estimate{d, math.Sqrt(x.Mean*(1-x.Mean)/nx + y.Mean*(1-y.Mean)/ny)}.Interval(level)
	return ProportionTest{
		Difference: d,
		ChiSquare:  d * d / (null.SE * null.SE),
		P:          null.P(),
		CI:         Interval{max(ci[0], -1), min(ci[1], 1)},
	}, nil
}

// Lift estimates the change from y's mean to x's as a share of y's, by the delta
// method: Var = s²x/(nx·μy²) + s²y·μx²/(ny·μy⁴). It is positive when x is larger,
// even on a negative baseline.
func Lift(x, y Moments) (Estimate, error) {
	if _, err := Difference(x, y); err != nil {
		return Estimate{}, err
	}
	ratio, base := x.Mean/y.Mean, math.Abs(y.Mean)
	lift := Estimate{(x.Mean - y.Mean) / base, math.Sqrt(x.squaredError()+ratio*ratio*y.squaredError()) / base}
	switch {
	case lift.SE == 0: // x is all zeros, and the method sees no doubt in −100%
		return Estimate{}, ErrConstant
	case !(lift.SE < math.MaxFloat64/100):
		return Estimate{}, ErrZeroBaseline
	}
	return lift, nil
}

// CUPED removes from each outcome the part that the player's value before the
// experiment predicts (Deng et al. 2013): y − θ(x − mean x), with θ = cov(y, x)/var(x).
// Pass the players of all variants together.
func CUPED(outcome, before []float64) (adjusted []float64, theta float64, err error) {
	prior := Describe(before)
	if prior.Variance == 0 {
		return nil, 0, ErrConstant
	}
	theta = stat.Covariance(outcome, before, nil) / prior.Variance
	adjusted = make([]float64, len(outcome))
	for i, y := range outcome {
		adjusted[i] = y - theta*(before[i]-prior.Mean)
	}
	return adjusted, theta, nil
}
