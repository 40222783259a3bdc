package abtest

import (
	"errors"
	"math"
	"slices"
)

const (
	// MinPlayers is the fewest players in a group from which a variance is trusted.
	MinPlayers = 20
	// maxSkew bounds the skewness of an estimate that is read as normal. The two
	// tails beyond z grow by about cosh(skew·z³/3), or half as much again at z = 3.1.
	maxSkew = 0.1
	// doubtLevel is the fixed-sample p-value at which a falling guardrail holds up a win.
	doubtLevel = 0.05
)

// Evidence is what one metric says about one variant against the control.
type Evidence struct {
	// Difference is variant less control. Its SE is 0 when the data give no estimate.
	Difference Estimate
	// Observations counts the values behind it, on both sides.
	Observations int
	// Smallest is the size of the smaller group. A crossover with more than two orders
	// gives the size of group in which a player would weigh as much as its heaviest does.
	Smallest int
	// Skew is the skewness of the estimate, which shrinks as the root of the players.
	Skew float64
	// Ranks is the rank test of the same values; its Z is 0 when there is none.
	Ranks RankTest
	// LowerIsBetter marks a metric such as crashes.
	LowerIsBetter bool

	// ranked holds the two samples behind Ranks.
	ranked [2][]float64
}

// Independent gathers the evidence from one value per player.
func Independent(variant, control []float64) Evidence {
	e := contrast(variant, control)
	e.rank(variant, control)
	return e
}

func (e *Evidence) rank(x, y []float64) {
	e.ranked = [2][]float64{x, y}
	e.Ranks, _ = RankSum(x, y) // without a test, the ranks raise no doubt
}

// RankShift returns the Hodges-Lehmann shift that goes with Ranks, or 0 if there is none.
func (e Evidence) RankShift() float64 {
	shift, _ := HodgesLehmann(e.ranked[0], e.ranked[1], 1-doubtLevel)
	return shift.Estimate
}

func contrast(x, y []float64) Evidence {
	e := Evidence{Observations: len(x) + len(y), Smallest: min(len(x), len(y))}
	mx, my := Describe(x), Describe(y)
	d, err := Difference(mx, my)
	if errors.Is(err, ErrConstant) {
		// Each side may hold one value and still differ from the other, as none
		// against all. The spread of both together is the one to expect by chance.
		mx.Variance = Describe(slices.Concat(x, y)).Variance
		my.Variance = mx.Variance
		d, err = Difference(mx, my)
	}
	if err != nil {
		return e
	}
	// Where nothing changed both sides share one skew, and equal groups cancel it.
	nx, ny := float64(len(x)), float64(len(y))
	e.Difference = d
	e.Skew = math.Abs(skewness(x, y)*(1/(nx*nx)-1/(ny*ny))) / math.Pow(1/nx+1/ny, 1.5)
	return e
}

// skewness pools the groups, each about its own mean. A small group alone seldom
// holds the rare large values that make a metric skewed.
func skewness(groups ...[]float64) float64 {
	var n, squares, cubes float64
	for _, group := range groups {
		mean := Describe(group).Mean
		for _, v := range group {
			d := v - mean
			n, squares, cubes = n+1, squares+d*d, cubes+d*d*d
		}
	}
	if squares == 0 {
		return 0
	}
	return cubes / n / math.Pow(squares/n, 1.5)
}

// shortfall returns why the estimate cannot yet be read as normal, and the factor
// by which the players must grow until it can. The reason is empty when it can.
func (e Evidence) shortfall() (Reason, float64) {
	size, skew := MinPlayers/float64(max(e.Smallest, 1)), e.Skew*e.Skew/(maxSkew*maxSkew)
	switch {
	case size > 1:
		return FewPlayers, size
	case e.Difference.SE == 0:
		return NoVariation, 1
	case skew > 1:
		return Skewed, skew
	}
	return "", 1
}

// gain turns a change in the metric into one where more is better.
func (e Evidence) gain(change float64) float64 {
	if e.LowerIsBetter {
		return -change
	}
	return change
}

// meanFalls reports whether the fixed-sample test of the mean sees the metric getting worse.
func (e Evidence) meanFalls() bool {
	return e.gain(e.Difference.Value) < 0 && e.Difference.P() < doubtLevel
}

// ranksFall reports whether the rank test does.
func (e Evidence) ranksFall() bool { return e.gain(e.Ranks.Z) < 0 && e.Ranks.P < doubtLevel }
