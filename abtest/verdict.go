package abtest

import "math"

// An Outcome is the answer to "should we ship it?".
type Outcome string

// The outcomes. Only Better and Worse are claims about the variant.
const (
	Better   Outcome = "better"
	Worse    Outcome = "worse"
	TooEarly Outcome = "too_early"
)

// A Reason says which part of the rule decided the outcome.
type Reason string

// The reasons.
const (
	PrimaryMoved      Reason = "primary_moved"      // the primary metric's interval excludes zero
	GuardrailHarmed   Reason = "guardrail_harmed"   // a guardrail is Breached
	GuardrailDoubtful Reason = "guardrail_doubtful" // the primary metric gained, but a guardrail is not yet Safe
	Undecided         Reason = "undecided"          // the primary metric's interval includes zero
	FewPlayers        Reason = "few_players"        // a side is below MinPlayers
	NoVariation       Reason = "no_variation"       // every player has the same value
)

// guardrailShare is the part of the error rate that the guardrails may spend on showing harm.
const guardrailShare = 0.1

// A Rule decides experiments that are looked at again and again, after Schultzberg, Ankargren and
// Frånberg (2024): ship only if the goal is shown to be better, and every guardrail not to be much worse.
//
// When no variant differs from the control, the chance that any is ever called better or worse is at most
// Alpha. So is the chance that one is ever called better while it loses more of a guardrail than it may.
type Rule struct {
	Sequential
	// Comparisons counts the variants other than the control. They share Alpha equally.
	Comparisons int
	// Guardrails counts the guardrails.
	Guardrails int
}

// spending returns a test with a part of one variant's share of Alpha.
func (r Rule) spending(part float64) Sequential {
	return Sequential{Alpha: part * r.Alpha / float64(max(r.Comparisons, 1)), Planned: r.Planned}
}

// Primary returns the bounds of the primary metric.
func (r Rule) Primary() Bounds {
	if r.Guardrails == 0 {
		return r.Among(1)
	}
	test := r.spending(1 - guardrailShare)
	return Bounds{worst: test, best: test}
}

// Guardrail returns the bounds of a guardrail. Any one of them can show harm, so they share the
// error rate at that end. All of them must be safe, so at the other end they need not.
// The parts are doubled because a Sequential spends its Alpha on two sides.
func (r Rule) Guardrail(maxLoss float64) Bounds {
	return Bounds{worst: r.spending(2 * (1 - guardrailShare)), best: r.spending(2 * guardrailShare / float64(max(r.Guardrails, 1))), maxLoss: maxLoss}
}

// Among returns the bounds for each of several figures that decide nothing, and share the error rate.
func (r Rule) Among(figures int) Bounds {
	test := r.spending(1 / float64(max(figures, 1)))
	return Bounds{worst: test, best: test}
}

// A Guardrail is the evidence on a metric that must not be much worse.
type Guardrail struct {
	Evidence
	// MaxLoss is the share of the control's value that may be lost.
	MaxLoss float64
}

// Margin is the loss that is allowed, in the metric's units.
func (g Guardrail) Margin() float64 { return g.MaxLoss * math.Abs(g.Baseline) }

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
	// Detectable is the difference in the primary metric that Growth would reveal, or 0.
	Detectable float64
}

// Judge gives the verdict on one variant. It is worse if the primary metric is shown to be worse or a
// guardrail is breached. It is better if the primary metric is shown to be better and every guardrail is safe.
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
	case primary.Smallest < MinPlayers:
		v.Reason, v.Growth = FewPlayers, primary.growthToMinimum()
	case v.Primary.CI == nil:
		v.Reason, v.Growth = NoVariation, 0
	default:
		// A difference near zero would never be shown, so plan for no less than a quarter of the half-width.
		v.Reason, v.Detectable = Undecided, max(math.Abs(primary.Difference.Value), v.Primary.halfWidth()/4)
		v.Growth = v.Primary.limit.growth(v.Detectable/v.Primary.halfWidth(), primary.Observations)
		if primary.Gain(primary.Difference.Value) > 0 {
			v.Growth = max(v.Growth, settled)
		}
	}
	return v
}

func (r Rule) guard(g Guardrail) GuardrailVerdict {
	v := GuardrailVerdict{Reading: r.Guardrail(g.MaxLoss).Read(g.Evidence), Safety: Unsettled, Growth: 1}
	gain, margin := g.Gain(g.Difference.Value), g.Margin()
	switch {
	case v.Change == Lost && gain < -margin:
		v.Safety = Breached
	case g.Smallest < MinPlayers:
		v.Growth = g.growthToMinimum()
	case v.CI == nil || v.worst >= -margin: // with no interval, every player has the same value
		v.Safety = Safe
	case margin == 0:
		v.Growth = 0
	default:
		// Within two standard errors the estimate may be all noise, so plan for a metric that has not moved.
		// A gain beyond that is counted on in part.
		reach, noise, likely := gain-v.worst, 2*g.Difference.SE, 0.0
		if gain > noise {
			likely = gain - noise*noise/gain
		}
		room := min(margin+likely, 0.8*reach)
		if v.Change == Lost {
			room = max(gain+margin, reach/4)
		}
		v.Growth = v.limit.growth(room/reach, g.Observations)
	}
	return v
}

func (e Evidence) growthToMinimum() float64 {
	if e.Smallest == 0 {
		return 0
	}
	return MinPlayers / float64(e.Smallest)
}
