package abtest

import "math"

// Bounds gives a metric's always-valid interval, whose two ends may spend different error rates.
type Bounds struct {
	// worst is the end that says how large a loss is possible, and best the one that shows a loss by crossing zero.
	worst, best Sequential
	// maxLoss is a guardrail's, or 0.
	maxLoss float64
}

// maxForecast is more players than any game has.
const maxForecast = 1e12

// A boundary gives the distance to one end of an interval, in standard errors, for a number of players.
type boundary func(players float64) float64

// worstEnd returns the boundary of the worst end. The spread is the standard error times the root of the players.
//
// A guardrail's margin may take far more players to resolve than were planned, or far fewer. So half its error
// rate goes to a second boundary, which is tightest where the margin is 3.5 standard errors, and the nearer counts.
func (b Bounds) worstEnd(spread, margin float64) boundary {
	if margin == 0 {
		return b.worst.limit
	}
	planned := Sequential{Alpha: b.worst.Alpha / 2, Planned: b.worst.Planned}
	fitted := Sequential{Alpha: b.worst.Alpha / 2, Planned: int(min(square(3.5*spread/margin), maxForecast)) + 1}
	return func(players float64) float64 { return min(planned.limit(players), fitted.limit(players)) }
}

// growth returns by what factor the players must grow for the distance to shrink to a part of what it is.
func (limit boundary) growth(part float64, players int) float64 {
	factor, wanted := 1.0, part*limit(float64(players))
	for factor < maxForecast && limit(factor*float64(players)) > wanted*math.Sqrt(factor) {
		factor *= 1.01
	}
	return factor
}

// A Change is what an interval establishes about a metric.
type Change string

// The changes. Gained and Lost go by the metric's direction, so fewer crashes is a gain.
const (
	Gained  Change = "gained"
	Lost    Change = "lost"
	Unclear Change = "unclear"
)

// A Reading is a metric's interval, and what it establishes.
type Reading struct {
	// CI is of the difference. It is nil if the players are too few, or all have one value.
	CI     *Interval
	Change Change

	// worst and best are the ends of CI, as gains.
	worst, best float64
	// limit gave worst.
	limit boundary
}

// Read returns the interval. Each end is as far out as Welch's standard error puts it, or
// as the chance of who fell on which side does, whichever is further.
func (b Bounds) Read(e Evidence) Reading {
	if !e.readable() || e.Difference.SE == 0 {
		return Reading{Change: Unclear}
	}
	n, up := float64(e.Observations), e.Gain(1)
	r := Reading{Change: Unclear, limit: b.worstEnd(e.Difference.SE*math.Sqrt(n), b.maxLoss*math.Abs(e.Baseline))}
	r.worst = e.Gain(e.Difference.Value) - e.reach(r.limit(n), up)
	r.best = e.Gain(e.Difference.Value) + e.reach(b.best.limit(n), -up)
	r.CI = &Interval{min(e.Gain(r.worst), e.Gain(r.best)), max(e.Gain(r.worst), e.Gain(r.best))}
	switch {
	case r.best < 0:
		r.Change = Lost
	case r.worst > 0 && e.Smallest >= MinPlayers:
		r.Change = Gained
	}
	return r
}

// halfWidth is the mean distance from the estimate to the interval's ends.
func (r Reading) halfWidth() float64 { return (r.best - r.worst) / 2 }

// Differ reports whether the variant is shown to do something else among one set of players than among another.
func (b Bounds) Differ(one, other Evidence) bool {
	if one.Difference.Value < other.Difference.Value {
		one, other = other, one
	}
	if min(one.Smallest, other.Smallest) < MinPlayers {
		return false
	}
	z := b.best.limit(float64(one.Observations + other.Observations))
	reach := math.Hypot(one.reach(z, 1), other.reach(z, -1))
	return reach > 0 && one.Difference.Value-other.Difference.Value > reach
}
