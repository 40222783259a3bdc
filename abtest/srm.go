package abtest

import (
	"errors"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"
)

// MismatchLevel is the p-value below which a split is taken to be broken.
const MismatchLevel = 0.001

// ErrUnweighted means that a variant has players although its weight is zero.
// That is a mismatch with no finite statistic.
var ErrUnweighted = errors.New("a variant with no weight has players")

// A SplitTest is the result of SampleRatio.
type SplitTest struct {
	ChiSquare, P float64
	DF           int
	Mismatch     bool
}

// SampleRatio tests the number of players in each variant against the variants'
// relative weights, as R's chisq.test does. An empty variant counts unless it weighs nothing.
func SampleRatio(players []int, weights []float64) (SplitTest, error) {
	var total float64
	for _, n := range players {
		total += float64(n)
	}
	if total == 0 {
		return SplitTest{}, ErrEmpty
	}
	test := SplitTest{DF: -1, P: 1}
	perWeight := total / floats.Sum(weights)
	for i, n := range players {
		switch {
		case weights[i] > 0:
			expected := weights[i] * perWeight
			test.ChiSquare += (float64(n) - expected) * (float64(n) - expected) / expected
			test.DF++
		case n > 0:
			return SplitTest{Mismatch: true}, ErrUnweighted
		}
	}
	if test.DF > 0 {
		test.P = distuv.ChiSquared{K: float64(test.DF)}.Survival(test.ChiSquare)
	}
	test.Mismatch = test.P < MismatchLevel
	return test, nil
}
