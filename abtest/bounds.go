package abtest

import "math"

// Bounds gives a metric's always-valid interval, whose two ends may spend different error rates.
type Bounds struct {
	// worst is the end that says how large a loss is possible, and best the one that shows a loss by crossing zero.
	worst, best end
	// planned is the Rule's, and lift is set for the primary metric.
	planned int
	lift    float64
	// margin is a guardrail's.
	margin *Margin
}

// A Margin is the loss that a guardrail is allowed: the larger of a share of the control's value, and an amount.
type Margin struct {
	Share, Amount float64
	// EitherWay counts a rise and a fall alike as losses.
	EitherWay bool
}

// Of returns the margin in the metric's units.
func (m Margin) Of(e Evidence) float64 { return max(m.Share*math.Abs(e.Baseline), m.Amount) }

// RareMargin returns the amount that a guardrail of yes or no may lose by default, if that is more than a share of its rate. A rare one
// would need millions of players to settle the share. This takes about as many as a metric whose standard deviation equals its mean.
func RareMargin(rate, share float64, wanted bool) float64 {
	const most = 0.005
	rate = min(max(rate, 0), 1)
	amount := min(share*math.Sqrt(rate*(1-rate)), most)
	if wanted {
		return min(amount, rate/4)
	}
	return amount
}

// horizons returns the progress towards each, or nil for bounds that have none.
func (b Bounds) horizons(e Evidence) []float64 {
	if b.worst.shape == nil {
		return nil
	}
	distance, beyond := b.lift*math.Abs(e.Level), beyondLimit
	if b.margin != nil {
		if distance = max(b.margin.Share*math.Abs(e.Level), b.margin.Amount); b.margin.EitherWay {
			beyond = beyondBothLimits
		}
	}
	// The spread of both sides together sets it, so that it does not follow the difference.
	own, planned := square(distance/(b.worst.limit()+beyond)/e.pooledSE()), float64(e.Observations)/float64(max(b.planned, 1))
	switch {
	case b.planned > 0 && b.margin != nil && own > 0 && 3*own < planned: // it may yet be run for as long as the guardrail needs
		return []float64{planned, own}
	case b.planned > 0:
		return []float64{planned}
	case own > 0:
		return []float64{own}
	}
	return nil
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
	// LikelyLost says that a test with a single look would show a loss. It has no error rate over many.
	LikelyLost bool
	// Progress is the share of the players that the horizon takes who are there, or 0 if there is none.
	Progress float64

	// gain is the estimate, and worst and best the ends of CI, all as gains. limit gave worst, and lossLimit best.
	gain, worst, best float64
	limit, lossLimit  boundary
	// withinLift and withinMargin say that it rules out such a gain and such a loss, and such a loss.
	withinLift, withinMargin bool
}

// singleLook is the limit of a test at 5% that is made once.
const singleLook = 1.96

// Read returns the interval. Each end is as far out as Welch's standard error puts it, or
// as the chance of who fell on which side does, whichever is further.
func (b Bounds) Read(e Evidence) Reading {
	e = b.orient(e)
	r := Reading{Change: Unclear, gain: e.Gain(e.Difference.Value)}
	if !e.readable() || e.Difference.SE == 0 {
		return r
	}
	horizons, up := b.horizons(e), e.Gain(1)
	if horizons != nil {
		r.Progress = horizons[0]
	}
	r.limit, r.lossLimit = b.worst.boundary(e, b.planned, horizons...), b.best.boundary(e, b.planned, horizons...)
	r.worst, r.best = r.gain-e.reach(r.limit(1), up)*b.widening(e, -up), r.gain+e.reach(r.lossLimit(1), -up)
	r.CI = &Interval{min(e.Gain(r.worst), e.Gain(r.best)), max(e.Gain(r.worst), e.Gain(r.best))}
	r.LikelyLost = e.LikelyLost(singleLook)
	switch {
	case r.best < 0:
		r.Change = Lost
	case r.worst > 0 && e.Enough():
		r.Change = Gained
	}
	lift := b.lift * math.Abs(e.Baseline)
	r.withinLift = r.Progress >= 1 && e.Enough() && r.worst > -lift && r.best < lift
	if b.margin != nil && e.Enough() && r.worst >= -b.margin.Of(e) {
		r.withinMargin = !b.margin.EitherWay || r.gain+e.reach(r.limit(1), -up)*b.widening(e, up) <= b.margin.Of(e)
	}
	return r
}

// widening returns the factor for the end that bounds a guardrail's rise (direction 1) or its fall (−1). A margin that is a share
// moves with the control's mean, so away from zero the variant is compared with 1 + Share times that mean, and times its error.
func (b Bounds) widening(e Evidence, direction float64) float64 {
	if b.margin == nil || direction*e.Baseline <= 0 || b.margin.Of(e) == b.margin.Amount {
		return 1
	}
	return math.Sqrt(1 + e.controlPart*(square(1+b.margin.Share)-1))
}

// orient takes the way that a guardrail has moved for the bad one, if both are.
func (b Bounds) orient(e Evidence) Evidence {
	if b.margin != nil && b.margin.EitherWay {
		e.LowerIsBetter = e.Difference.Value > 0
	}
	return e
}

// Differ reports whether the variant is shown to do something else among one set of players than among another.
func (b Bounds) Differ(one, other Evidence) bool {
	if one.Difference.Value < other.Difference.Value {
		one, other = other, one
	}
	if !one.Enough() || !other.Enough() {
		return false
	}
	z := b.best.boundary(Evidence{Observations: one.Observations + other.Observations, Units: one.Units + other.Units}, b.planned)(1)
	reach := math.Hypot(one.reach(z, 1), other.reach(z, -1))
	return reach > 0 && one.Difference.Value-other.Difference.Value > reach
}

// CapMisleads reports whether what capped values show may be the cap's doing, so that the whole values must be read instead.
// The tail is the evidence of what the cap cut off each player.
func (b Bounds) CapMisleads(capped, whole, tail Evidence) bool {
	capped = b.orient(capped)
	r, cut := b.Read(capped), tail.Difference
	// A claim that the difference is on one side of a value falls if the tail takes it across, or is likely to take it a quarter of the way.
	undermined := func(value float64) bool {
		distance := capped.Difference.Value - value
		against := -cut.Value * math.Copysign(1, distance)
		return against >= math.Abs(distance) || against >= math.Abs(distance)/4 && against > 1.645*cut.SE
	}
	lift := b.lift * math.Abs(capped.Baseline)
	switch {
	case r.Change != Unclear && undermined(0), r.Change != Lost && b.Read(whole).Change == Lost:
		return true
	case r.withinMargin:
		margin := b.margin.Of(capped)
		return undermined(capped.Gain(-margin)) || b.margin.EitherWay && undermined(capped.Gain(margin))
	}
	return r.Change == Unclear && r.withinLift && (undermined(lift) || undermined(-lift))
}
