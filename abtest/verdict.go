package abtest

import "math"

// An Outcome is the answer to "should we ship it?".
type Outcome string

// The outcomes. NoDifference claims that the variant neither gains nor loses as much as the Lift, and TooEarly claims nothing.
const (
	Better       Outcome = "better"
	Worse        Outcome = "worse"
	NoDifference Outcome = "no_difference"
	TooEarly     Outcome = "too_early"
)

// A Reason says which part of the rule decided the outcome.
type Reason string

// The reasons.
const (
	PrimaryMoved      Reason = "primary_moved"      // the primary metric's interval excludes zero
	GuardrailHarmed   Reason = "guardrail_harmed"   // a guardrail is Breached
	GuardrailDoubtful Reason = "guardrail_doubtful" // the primary metric gained, but a guardrail is not yet Safe
	WithinLift        Reason = "within_lift"        // at the horizon, the primary metric's interval rules out such a gain and such a loss
	Undecided         Reason = "undecided"          // the primary metric's interval includes zero
	FewPlayers        Reason = "few_players"        // a side is below MinPlayers
	NoVariation       Reason = "no_variation"       // every player has the same value
)

// The shares of a variant's error rate. Half is for a gain in the primary metric. The other half is for a loss, in which
// any guardrails take a part. A guardrail's safety is another kind of error, and has nearly all of the rate to itself.
const (
	harmShare   = 0.2
	safetyShare = 0.95
)

// A Rule decides experiments that are looked at again and again, after Schultzberg, Ankargren and
// Frånberg (2024): ship only if the goal is shown to be better, and every guardrail not to be much worse.
//
// When no variant differs from the control, the chance that any is ever called better or worse is at most Alpha. So is the chance that
// one is ever called better while it loses more of a guardrail than it may, or no different while it gains or loses the Lift.
type Rule struct {
	Alpha float64
	// Lift is the smallest gain worth finding, as a share of the primary metric. The horizon is where that would be shown,
	// unless Planned is the players, of a variant and the control together, to put it at. Both must be fixed before the data are seen.
	Lift    float64
	Planned int
	// Comparisons counts the variants other than the control. They share Alpha equally.
	Comparisons int
	// Guardrails counts the guardrails.
	Guardrails int
}

// spending returns an end with a part of one variant's share of Alpha.
func (r Rule) spending(part float64, s *shape) end {
	return end{part * r.Alpha / float64(max(r.Comparisons, 1)), s}
}

// Primary returns the bounds of the primary metric.
func (r Rule) Primary() Bounds {
	loss := 0.5
	if r.Guardrails > 0 {
		loss -= harmShare
	}
	return Bounds{worst: r.spending(0.5, anyEffect), best: r.spending(loss, anyEffect), planned: r.Planned, lift: r.Lift}
}

// Guardrail returns the bounds of a guardrail. Any one of them can show harm, so they share the
// error rate at that end. All of them must be safe, so at the other end they need not.
func (r Rule) Guardrail(m Margin) Bounds {
	harm := harmShare / float64(max(r.Guardrails, 1))
	if m.EitherWay {
		harm /= 2
	}
	return Bounds{worst: r.spending(safetyShare, noEffect), best: r.spending(harm, nil), planned: r.Planned, margin: &m}
}

// Among returns the bounds for each of several figures that decide nothing, and share the error rate.
func (r Rule) Among(figures int) Bounds {
	each := r.spending(0.5/float64(max(figures, 1)), nil)
	return Bounds{worst: each, best: each, planned: r.Planned}
}

// A Guardrail is the evidence on a metric that must not be much worse.
type Guardrail struct {
	Evidence
	Margin
}

// tolerated returns the loss that is no breach even if it is shown. A Margin's Amount adds nothing to its Share there.
func (g Guardrail) tolerated() float64 {
	if g.Share > 0 {
		return g.Share * math.Abs(g.Baseline)
	}
	return g.Amount
}

// Safety is how a guardrail stands against its margin.
type Safety string

// The kinds of safety.
const (
	Safe      Safety = "safe"      // the interval rules out a loss beyond the margin
	Breached  Safety = "breached"  // the interval shows a loss, and the estimate is beyond the margin
	Unsettled Safety = "unsettled" // neither
)

// A GuardrailVerdict is the rule's answer for one guardrail.
type GuardrailVerdict struct {
	Reading
	Safety Safety
	// LikelyBreached says that it would be, by a test with a single look.
	LikelyBreached bool
	// Growth is the factor by which the players must grow to settle it. It is 1 if it is settled, and 0 if there is no telling.
	Growth float64
}

// A Verdict is the rule's answer for one variant.
type Verdict struct {
	Outcome    Outcome
	Reason     Reason
	Primary    Reading
	Guardrails []GuardrailVerdict
	// Growth is the factor by which the players must grow before a verdict can be expected.
	// It is 1 when there is a verdict, and 0 if there is no telling.
	Growth float64
}

// Judge gives the verdict on one variant. It is worse if the primary metric is shown to be worse or a
// guardrail is breached. It is better if the primary metric is shown to be better and every guardrail is safe.
// Failing both, it is no different once the horizon is reached and a gain and a loss of the Lift are ruled out.
func (r Rule) Judge(primary Evidence, guardrails ...Guardrail) Verdict {
	v := Verdict{Outcome: TooEarly, Primary: r.Primary().Read(primary), Growth: 1}
	standing, settled, unforeseeable := map[Safety]bool{}, 1.0, false
	for _, g := range guardrails {
		one := r.guard(g)
		v.Guardrails, standing[one.Safety] = append(v.Guardrails, one), true
		settled, unforeseeable = max(settled, one.Growth), unforeseeable || one.Growth == 0
	}
	switch {
	case standing[Breached]:
		v.Outcome, v.Reason = Worse, GuardrailHarmed
	case v.Primary.Change == Lost:
		v.Outcome, v.Reason = Worse, PrimaryMoved
	case v.Primary.Change == Gained && !standing[Unsettled]:
		v.Outcome, v.Reason = Better, PrimaryMoved
	case v.Primary.Change == Gained && unforeseeable:
		v.Reason, v.Growth = GuardrailDoubtful, 0
	case v.Primary.Change == Gained:
		v.Reason, v.Growth = GuardrailDoubtful, settled
	case v.Primary.withinLift:
		v.Outcome, v.Reason = NoDifference, WithinLift
	case !primary.Enough():
		v.Reason, v.Growth = FewPlayers, primary.growthToMinimum()
	case v.Primary.CI == nil:
		v.Reason, v.Growth = NoVariation, 0
	default:
		if v.Reason, v.Growth = Undecided, r.growthToSettle(primary, v.Primary); v.Growth > 0 && v.Primary.gain > 2*primary.Difference.SE {
			v.Growth = max(v.Growth, settled)
		}
	}
	return v
}

// growthToSettle returns the factor at which the primary metric's difference, if it stays, is shown or is shown to be within the
// Lift. One that is within two standard errors may be all noise, and is expected to be settled by the horizon.
func (r Rule) growthToSettle(e Evidence, now Reading) float64 {
	limit, reach := now.limit, now.gain-now.worst
	if now.gain < 0 {
		limit, reach = now.lossLimit, now.best-now.gain
	}
	size, lift, unit := math.Abs(now.gain), r.Lift*math.Abs(e.Baseline), reach/limit(1)
	noisy := size < 2*e.Difference.SE && now.Progress < 1
	return limit.growth(func(distance, factor float64) bool {
		return distance*unit <= size || factor*now.Progress >= 1 && (distance*unit <= lift-size || noisy && r.Planned == 0)
	})
}

func (r Rule) guard(g Guardrail) GuardrailVerdict {
	v := GuardrailVerdict{Reading: r.Guardrail(g.Margin).Read(g.Evidence), Safety: Unsettled, Growth: 1}
	margin := g.Of(g.Evidence)
	v.LikelyBreached = v.LikelyLost && v.gain < -g.tolerated()
	switch {
	case v.Change == Lost && v.gain < -g.tolerated():
		v.Safety = Breached
	case !g.Enough():
		v.Growth = g.growthToMinimum()
	case v.CI == nil || v.withinMargin: // with no interval, every player has the same value
		v.Safety = Safe
	case v.LikelyBreached:
		unit := (v.best - v.gain) / v.lossLimit(1)
		v.Growth = v.lossLimit.growth(func(distance, _ float64) bool { return distance*unit <= -v.gain })
	case margin == 0:
		v.Growth = 0
	default:
		// Within two standard errors the estimate may be all noise, so plan for a metric that has not moved, and for
		// no less than its horizon. A gain beyond that is counted on in part.
		reach, noise, likely := v.gain-v.worst, 2*g.Difference.SE, 0.0
		if v.gain > noise {
			likely = v.gain - noise*noise/v.gain
		}
		room, unit := min(margin+likely, 0.8*reach), reach/v.limit(1)
		if v.LikelyLost {
			room = max(v.gain+margin, reach/4)
		}
		v.Growth = v.limit.growth(func(distance, _ float64) bool { return distance*unit <= room })
		if likely == 0 && r.Planned == 0 && v.Progress > 0 {
			v.Growth = max(v.Growth, 1/v.Progress)
		}
	}
	return v
}

func (e Evidence) growthToMinimum() float64 {
	if e.Smallest == 0 {
		return 0
	}
	return float64(e.Least()) / float64(e.Smallest)
}

// RatioMisleads reports whether a gain in a ratio may be no gain at all, given the evidence of its parts, each with the ratio's direction.
// It may if the numerator is likely to have lost. It may too if the denominator has, unless the numerator is safe within a share of it.
func (r Rule) RatioMisleads(numerator, denominator Evidence, maxLoss float64) bool {
	if numerator.LikelyLost(singleLook) {
		return true
	}
	return denominator.LikelyLost(1.645) && (numerator.LikelyLost(1) || r.guard(Guardrail{numerator, Margin{Share: maxLoss}}).Safety != Safe)
}
