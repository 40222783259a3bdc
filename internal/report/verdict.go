package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/questlog/questlog/abtest"
)

func (b *builder) judge(c cohort) {
	v := &b.Verdict
	v.Variants = map[string]VariantVerdict{}
	if reason := b.withholding(); reason != "" {
		v.Outcome, v.Summary = Withheld, "No verdict: "+reason
		return
	}
	names := append([]string{v.Primary}, v.Guardrails...)
	values := make([][]float64, len(names))
	for i, name := range names {
		values[i] = b.people.spread(b.people.metrics[name])
	}
	// A variant that has no players and is owed none is not part of the test.
	contenders := slices.DeleteFunc(slices.Clone(b.treatments()), func(name string) bool {
		return len(c.careers) > 0 && b.Players[name] == 0 && b.SampleRatio.Expected[name] == 0
	})
	rule := abtest.Rule{Sequential: b.sequential, Comparisons: len(contenders)}
	manyPlaces := slices.ContainsFunc(c.careers, func(career []*unit) bool { return len(career) > 2 })
	outcomes := map[abtest.Outcome][]string{}
	for _, variant := range contenders {
		j := judgement{builder: b, variant: variant, names: names, players: len(c.careers), manyPlaces: manyPlaces}
		for i, name := range names {
			e := b.evidence(c, values[i], variant)
			e.LowerIsBetter = b.definition.analysis.LowerIsBetter(name)
			j.evidence = append(j.evidence, e)
		}
		one := j.explain(rule.Judge(j.evidence[0], j.evidence[1:]...))
		v.Variants[variant], outcomes[one.Outcome] = one, append(outcomes[one.Outcome], variant)
		if one.MorePlayers != nil && (v.MorePlayers == nil || *one.MorePlayers < *v.MorePlayers) {
			v.MorePlayers = one.MorePlayers
		}
	}

	switch winners := outcomes[abtest.Better]; {
	case winners != nil:
		v.Outcome, v.MorePlayers = abtest.Better, nil
		v.Summary = fmt.Sprintf("Better: %s beat %s on %s.", strings.Join(winners, " and "), b.Control, v.Primary)
	case outcomes[Withheld] != nil:
		v.Outcome, v.MorePlayers = Withheld, nil
		v.Summary = fmt.Sprintf("No verdict: %s moved, but nobody has said which way is better. In the config, set primary: %[1]s if higher is better, or metrics: {%[1]s: {lower_is_better: true}} if lower is.", v.Primary)
	case outcomes[abtest.TooEarly] == nil && len(contenders) > 0:
		v.Outcome, v.Summary = abtest.Worse, fmt.Sprintf("Worse: keep %s.", b.Control)
	default:
		v.Outcome, v.Summary = abtest.TooEarly, "Too early to tell."
		if v.MorePlayers != nil {
			v.Summary = fmt.Sprintf("Too early to tell: it needs about %s.", count(*v.MorePlayers, "more player"))
		}
		if b.End != nil && b.End.Before(b.ComputedAt) {
			v.Summary += " The experiment has ended, so it would have to run again."
		}
	}
}

// withholding returns why there can be no verdict, or nothing.
func (b *builder) withholding() string {
	var failed []string
	for _, check := range b.Health {
		if check.Status == Failed {
			failed = append(failed, check.Name)
		}
	}
	switch {
	case failed != nil:
		return fmt.Sprintf("%s failed (%s), so the variants' players may differ in more than their variant.", count(len(failed), "health check"), strings.Join(failed, ", "))
	case len(b.Variants) < 2:
		return "the experiment has fewer than two variants to compare."
	case len(b.people.units) > 0 && !b.people.metrics[b.Verdict.Primary].hasValues():
		return fmt.Sprintf("no player has a value for %s. To judge by another metric, set primary in the config or use --primary.", b.Verdict.Primary)
	}
	return ""
}

// judgement puts the rule's answer for one variant into words.
type judgement struct {
	*builder
	variant string
	// names and evidence have the primary metric, then the guardrails.
	names    []string
	evidence []abtest.Evidence
	players  int
	// manyPlaces marks a crossover in which a player played more than two variants.
	manyPlaces bool
}

func (j judgement) explain(v abtest.Verdict) VariantVerdict {
	out := VariantVerdict{Outcome: v.Outcome, Reason: v.Reason, CI: v.CI}
	if v.Outcome == abtest.TooEarly && v.Reason != abtest.NoVariation {
		more := float64(j.players) * (v.Growth - 1)
		if j.evidence[0].Smallest == 0 { // there is no rate of arrival to go by
			more = float64(abtest.MinPlayers * len(j.Variants))
		}
		out.MorePlayers = new(roundUp(more))
	}
	primary := j.change(0)
	if v.CI != nil {
		primary += ", likely between " + signed(&v.CI[0]) + " and " + signed(&v.CI[1])
	}
	more := "more players"
	if out.MorePlayers != nil {
		more = count(*out.MorePlayers, "more player")
	}

	if j.guessed && !j.definition.directed(j.names[0]) && (v.Reason == abtest.PrimaryMoved || v.Reason == abtest.GuardrailDoubtful) {
		return VariantVerdict{
			Outcome: Withheld, Reason: abtest.PrimaryMoved, CI: v.CI,
			Summary: fmt.Sprintf("%s is %s than %s: %s.", j.variant, side(j.evidence[0].Difference.Value), j.Control, primary),
		}
	}

	switch v.Reason {
	case abtest.PrimaryMoved:
		out.Summary = fmt.Sprintf("%s is %s than %s: %s.", j.variant, v.Outcome, j.Control, primary) + j.assumption(0)
		for i := 1; i < len(j.names) && v.Outcome == abtest.Better; i++ {
			if j.evidence[i].Difference.SE > 0 {
				out.Summary += fmt.Sprintf(" The guardrail %s, which shows no harm so far.", j.change(i))
			}
		}
	case abtest.GuardrailHarmed:
		out.Summary = fmt.Sprintf("%s is worse than %s: the guardrail %s.", j.variant, j.Control, j.change(1+v.Guardrail)) + j.assumption(1+v.Guardrail)
		if v.CI != nil {
			out.Summary += fmt.Sprintf(" That decides it, whatever else moved (%s).", primary)
		}
	case abtest.GuardrailDoubtful:
		if g := j.evidence[1+v.Guardrail]; v.ByRanks {
			out.Summary = fmt.Sprintf("Do not ship %s yet: %s, but the guardrail %s ranks %s (a typical shift of %s, p = %s). Its mean does not show that, and may need about %s to settle.",
				j.variant, primary, j.names[1+v.Guardrail], side(g.Ranks.Z), signed(new(g.RankShift())), pValue(&g.Ranks.P), more)
			break
		}
		out.Summary = fmt.Sprintf("Do not ship %s yet: %s, but the guardrail %s, which may be real. About %s would tell.", j.variant, primary, j.change(1+v.Guardrail), more)
	case abtest.Undecided:
		out.Summary = fmt.Sprintf("For %s, %s. About %s would show a difference of %s.", j.variant, primary, more, number(&v.Detectable))
	case abtest.FewPlayers:
		if j.manyPlaces {
			out.Summary = fmt.Sprintf("Too few players have a value for %s in some orders of %s and %s. Expect to need about %s in all.", j.names[0], j.variant, j.Control, more)
			break
		}
		groups := "each of " + j.variant + " and " + j.Control
		if j.Paired {
			groups = "each order of " + j.variant + " and " + j.Control
		}
		out.Summary = fmt.Sprintf("A verdict needs at least %d players with a value for %s in %s, and one has %d. Expect to need about %s in all.", abtest.MinPlayers, j.names[0], groups, j.evidence[0].Smallest, more)
	case abtest.Skewed:
		out.Summary = fmt.Sprintf("%s is too skewed to judge %s with %d players on the smaller side. It needs about %s, or an even split.", j.names[0], j.variant, j.evidence[0].Smallest, more)
	case abtest.NoVariation:
		out.Summary = fmt.Sprintf("Every player of %s and %s has the same %s, so there is nothing to test.", j.variant, j.Control, j.names[0])
	}
	return out
}

// assumption owns up to reading a studio's own goal as one to raise, where the config does not say.
func (j judgement) assumption(i int) string {
	if j.definition.directed(j.names[i]) {
		return ""
	}
	return fmt.Sprintf(" That takes higher %s to be better: if it is not, set its lower_is_better in the config.", j.names[i])
}

func side(difference float64) string {
	if difference < 0 {
		return "lower"
	}
	return "higher"
}

// change says how far a metric moved, as "playtime_minutes is down 51.4 (-19.6%)".
func (j judgement) change(i int) string {
	d, direction := j.evidence[i].Difference.Value, "up"
	if d < 0 {
		direction = "down"
	}
	text := fmt.Sprintf("%s is %s %s", j.names[i], direction, number(new(math.Abs(d))))
	if m := j.Metrics[j.names[i]]; m != nil && m.Comparisons[j.variant].Lift != nil && m.Comparisons[j.variant].Lift.Estimate != nil {
		text += " (" + percent(m.Comparisons[j.variant].Lift.Estimate) + ")"
	}
	return text
}

// roundUp keeps two significant digits of a forecast, and gives at least 1.
func roundUp(n float64) int {
	n = min(max(n, 1), 1e15)
	unit := math.Pow10(max(int(math.Log10(n))-1, 0))
	return int(math.Ceil(n/unit) * unit)
}
