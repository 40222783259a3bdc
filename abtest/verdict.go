package abtest

import (
	"cmp"
	"math"
)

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
	GuardrailHarmed   Reason = "guardrail_harmed"   // a guardrail's interval lies on its bad side
	GuardrailDoubtful Reason = "guardrail_doubtful" // the primary metric gained, but a guardrail may be falling
	Undecided         Reason = "undecided"          // the primary metric's interval includes zero
	FewPlayers        Reason = "few_players"        // a group is below MinPlayers
	Skewed            Reason = "skewed"             // a group is too small for the metric's skew
	NoVariation       Reason = "no_variation"       // every player has the same value
)

// guardrailShare is the part of the error rate that the guardrails may spend.
const guardrailShare = 0.1

// A Rule decides experiments that are looked at again and again. When no variant
// differs from the control, the chance that any is ever called better or worse,
// on any metric, is at most Alpha.
type Rule struct {
	Sequential
	// Comparisons counts the variants other than the control. They share Alpha equally.
	Comparisons int
}

// A Verdict is the rule's answer for one variant.
type Verdict struct {
	Outcome Outcome
	Reason  Reason
	// Guardrail is the index of the guardrail that the reason speaks of, or -1.
	Guardrail int
	// ByRanks says that the guardrail's ranks put it in doubt, and its mean did not.
	ByRanks bool
	// CI is the primary metric's always-valid interval at its share of Alpha.
	// It is nil while the estimate cannot be read as normal.
	CI *Interval
	// Growth is the factor by which the players must grow before a verdict can be
	// expected. It is 1 when there is a verdict, or when more players would not help.
	Growth float64
	// Detectable is the difference that Growth would reveal, or 0 if there is no estimate yet.
	Detectable float64
}

// Judge gives the verdict on one variant. It is worse if the primary metric or a
// guardrail is shown to be worse. It is better if the primary metric is shown to
// be better and no guardrail is even in doubt.
func (r Rule) Judge(primary Evidence, guardrails ...Evidence) Verdict {
	test, guard := r.Sequential, r.Sequential
	test.Alpha /= float64(max(r.Comparisons, 1))
	if len(guardrails) > 0 {
		// Only one side of a guardrail's interval can give a verdict.
		guard.Alpha = 2 * guardrailShare * test.Alpha / float64(len(guardrails))
		test.Alpha *= 1 - guardrailShare
	}

	v := Verdict{Outcome: TooEarly, Guardrail: -1, Growth: 1}
	if v.Reason, _ = primary.shortfall(); v.Reason == "" {
		v.CI = new(test.Interval(primary.Difference, primary.Observations))
	}
	for i, g := range guardrails {
		if g.shown(guard) == Worse {
			v.Outcome, v.Reason, v.Guardrail = Worse, GuardrailHarmed, i
			return v
		}
	}
	outcome := primary.shown(test)
	if outcome == TooEarly {
		v.Reason = cmp.Or(v.Reason, Undecided)
		v.Growth, v.Detectable = primary.outlook(test)
		return v
	}
	for i, g := range guardrails {
		if outcome == Better && (g.meanFalls() || g.ranksFall()) {
			v.Reason, v.Guardrail, v.ByRanks = GuardrailDoubtful, i, !g.meanFalls()
			v.Growth, v.Detectable = g.outlook(guard)
			return v
		}
	}
	v.Outcome, v.Reason = outcome, PrimaryMoved
	return v
}

// shown returns what one metric's always-valid interval establishes.
func (e Evidence) shown(test Sequential) Outcome {
	if reason, _ := e.shortfall(); reason != "" || test.P(e.Difference, e.Observations) >= test.Alpha {
		return TooEarly
	}
	if e.gain(e.Difference.Value) > 0 {
		return Better
	}
	return Worse
}

// outlook returns the growth at which the present difference would be shown. One
// near zero never would, so it plans for no less than a quarter of the half-width.
func (e Evidence) outlook(test Sequential) (growth, difference float64) {
	_, growth = e.shortfall()
	if e.Difference.SE == 0 {
		return growth, 0
	}
	z := max(math.Abs(e.Difference.Value)/e.Difference.SE, test.limit(float64(e.Observations))/4)
	return max(growth, test.growth(z, e.Observations)), z * e.Difference.SE
}
