package abtest

import (
	"math"
	"sort"

	"gonum.org/v1/gonum/stat/distuv"
)

// A boundary gives the distance to one end of an interval, in standard errors, once the players have grown by some factor.
type boundary func(growth float64) float64

// maxGrowth is more than any game can.
const maxGrowth = 1e12

// growth returns the least factor at which the distance, in present standard errors, is near enough. It is 0 if none is.
// The distance never grows, so once it is near enough it must stay so.
func (limit boundary) growth(near func(distance, factor float64) bool) float64 {
	const step = 1.01
	steps := int(math.Log(maxGrowth) / math.Log(step))
	least := sort.Search(steps, func(i int) bool {
		factor := math.Pow(step, float64(i))
		return near(limit(factor)/math.Sqrt(factor), factor)
	})
	if least == steps {
		return 0
	}
	return math.Pow(step, float64(least))
}

// An end is how one end of an interval spends its chance of error.
type end struct {
	// alpha is the chance that it ever passes the truth.
	alpha float64
	// shape is nil to spend it all on a Sequential.
	*shape
}

// A shape spends most of the error around a horizon. Before that, it is O'Brien and Fleming's boundary of c/√t standard
// errors, where t is the progress. After it the interval keeps its width, so that nothing lapses for the horizon having passed.
// A part goes to a Sequential, which is the nearer for a large effect long before, and for a small one long after.
type shape struct {
	// sequential is that part, and tail the normal tail beyond c. Both are shares of alpha. The tail was found by integrating the
	// chance that a Brownian motion, watched without a break, ever crosses either boundary. It holds for an alpha from 0.0005 to 0.05.
	sequential, tail float64
}

var (
	// anyEffect is for a difference that may be of any size, and noEffect for a guardrail, which is expected not to move.
	anyEffect = &shape{sequential: 0.2, tail: 0.32}
	noEffect  = &shape{sequential: 0.1, tail: 0.35}
)

const (
	// A horizon is where a distance is c and this many standard errors. That gives it an 80% chance of being shown by a little after.
	beyondLimit = 0.75
	// beyondBothLimits is the same for a distance that must be ruled out on both sides.
	beyondBothLimits = 1.25
	// A shape's Sequential is tightest at this many players, or units.
	tightestPlayers, tightestUnits = 700, 100
)

// limit returns c.
func (e end) limit() float64 { return -distuv.UnitNormal.Quantile(e.tail * e.alpha) }

// boundary returns the end's for some evidence, given the progress towards each of some horizons, which share the error.
func (e end) boundary(evidence Evidence, planned int, progress ...float64) boundary {
	n, early := float64(evidence.Observations), Sequential{Alpha: 2 * e.alpha, Planned: planned} // which spends its Alpha on two sides
	var c float64
	if e.shape != nil && progress != nil {
		early, c = Sequential{Alpha: 2 * e.alpha * e.sequential, Planned: tightestPlayers}, end{e.alpha / float64(len(progress)), e.shape}.limit()
	} else {
		progress = nil
	}
	if evidence.Units > 0 {
		n, early.Planned = float64(evidence.Units), tightestUnits
	}
	return func(growth float64) float64 {
		z := early.limit(growth * n)
		for _, t := range progress {
			z = min(z, c*math.Sqrt(max(growth*t, 1/(growth*t))))
		}
		return z
	}
}
