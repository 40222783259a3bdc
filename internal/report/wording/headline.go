package wording

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/internal/display"
)

// headline gives the verdict in a few short sentences: any harm, then what is shown, and then what is open. The judgements are in order of standing.
func (r *Report) headline(judgements []*judgement) string {
	shown, likely := r.harmsToLead(judgements)
	var sentences []string
	switch {
	case r.ControlAssumed:
	case r.Verdict.Outcome == abtest.Worse && !r.IsHoldout():
		return fmt.Sprintf("Worse: keep %s. %s.", r.Control, firstTwo(shown))
	case r.Verdict.Outcome != abtest.Worse:
		if shown != nil {
			sentences = append(sentences, "Harm: "+firstTwo(shown)+".")
		}
		if likely != nil {
			sentences = append(sentences, "Likely harm: "+firstTwo(likely)+".")
		}
	}
	sentences = append(sentences, r.outcomeSentence(judgements))
	if len(judgements) > 0 && r.Verdict.Outcome != abtest.Worse {
		sentences = append(sentences, judgements[0].hiddenByCaps()...)
		// Halving and doubling are too much to leave to the summary.
		if large := judgements[0].largeChanges(); large != nil && math.Abs(logRatio(r.JudgedOf(large[0], judgements[0].variant))) >= math.Ln2 {
			sentences = append(sentences, "Check this: "+judgements[0].move(large[0], r.JudgedOf(large[0], judgements[0].variant))+".")
		}
	}
	return strings.Join(sentences, " ")
}

// hiddenByCaps has a sentence for each of the verdict's metrics whose plain values deny what its capped ones are taken to show.
func (j *judgement) hiddenByCaps() (sentences []string) {
	for _, name := range j.Verdict.Metrics() {
		m := j.Metrics[name]
		if m == nil || m.Cap == nil {
			continue
		}
		c, control := m.Comparisons[j.variant], m.Variants[j.Control].Mean
		if c.Difference == nil || c.Judged.Estimate == nil || control == nil {
			continue
		}
		plain, g := *c.Difference, j.Guardrails[name]
		reversed := name == j.Verdict.Primary && (j.Reason == analysis.CapDoubtful || c.Judged.Change == analysis.Improved && c.Judged.Evidence.Gain(plain) < 0)
		if !reversed && (g.Safety != abtest.Safe || c.Judged.Evidence.Gain(plain) >= -g.Margin) {
			continue
		}
		whole := &analysis.Judged{Baseline: control, Estimate: &plain}
		if *control != 0 {
			whole.Lift = new(plain / math.Abs(*control))
		}
		var total float64
		for _, s := range m.Variants {
			total += s.Sum
		}
		cut := ""
		if share := m.Cap.Removed / total; m.Ratio == nil && share > 0 && share <= 1 {
			cut = fmt.Sprintf(" The cap takes %s of the total from %s.", roughPercent(share), display.Plural(m.Cap.Players, "player"))
		}
		sentences = append(sentences, fmt.Sprintf("Check this: with no cap, %s.%s", j.move(name, whole), cut))
	}
	return sentences
}

func firstTwo(clauses []string) string {
	if len(clauses) > 2 {
		return fmt.Sprintf("%s; %s; and %d more", clauses[0], clauses[1], len(clauses)-2)
	}
	return strings.Join(clauses, "; ")
}

// harmsToLead words the harm that is shown and that is likely. Of the metrics that the verdict
// does not rest on, it leaves small losses and the counts of quests to the summary.
func (r *Report) harmsToLead(judgements []*judgement) (shown, likely []string) {
	var others []string
	for _, j := range slices.Backward(judgements) {
		for _, name := range r.MetricOrder {
			judged, comparison := r.JudgedOf(name, j.variant), r.Metrics[name].Comparisons[j.variant]
			switch harmed := slices.Contains(j.Harmed, name) && judged.Estimate != nil; {
			case harmed && (name == r.Verdict.Primary || j.Guardrails[name].Safety == abtest.Breached):
				shown = append(shown, j.move(name, judged))
			case harmed && !r.Metrics[name].OfQuests && !r.Verdict.RestsOn(name) && math.Abs(logRatio(judged)) >= analysis.DefaultMaxLoss:
				others = append(others, j.move(name, judged))
			case slices.Contains(j.LikelyHarmed, name) && comparison.SoFar != nil && !judged.Reading.LikelyLost:
				likely = append(likely, "so far, "+j.move(name, comparison.SoFar))
			case slices.Contains(j.LikelyHarmed, name):
				likely = append(likely, j.move(name, judged))
			case j.Reason == analysis.Fades && name == r.Verdict.Primary:
				likely = append(likely, fmt.Sprintf("from day %d after assignment, %s", comparison.Fades.From, j.move(name, comparison.Fades.Judged)))
			}
		}
	}
	return append(shown, others...), likely
}

// logRatio is that of the variant's value to the control's. It is infinite from or to nothing.
func logRatio(j *analysis.Judged) float64 {
	if j.Lift == nil {
		return math.Inf(1)
	}
	return math.Log(max(1+*j.Lift, 0))
}

// move words a change in brief, as "new raises gold by 12%".
func (j *judgement) move(metric string, judged *analysis.Judged) string {
	verb, s := "raises", scaleOf(j.Metrics[metric])
	if *judged.Estimate < 0 {
		verb = "lowers"
	}
	if judged.Lift == nil || j.Metrics[metric].Share {
		return fmt.Sprintf("%s %s %s from %s to %s", j.variant, verb, metric, s.value(*judged.Baseline), s.value(after(judged)))
	}
	return fmt.Sprintf("%s %s %s by %s", j.variant, verb, metric, roughPercent(math.Abs(*judged.Lift)))
}

// roughPercent has a decimal only below 10%.
func roughPercent(share float64) string {
	if math.Abs(share) < 0.1 {
		return display.Percent(share)
	}
	return display.WholePercent(share)
}

func (r *Report) outcomeSentence(judgements []*judgement) string {
	v := &r.Verdict
	var leaders []string
	for _, j := range judgements {
		if j.Outcome == v.Outcome {
			leaders = append(leaders, j.variant)
		}
	}
	_, useless := r.Failures()
	switch {
	case v.Withholding != "":
		return "No verdict: " + v.Withholding
	case v.Outcome == analysis.Withheld && useless != nil:
		return fmt.Sprintf("No verdict: the guardrail %s cannot be measured, so nothing can be shown to be safe.", display.List(useless))
	case v.Outcome == analysis.Withheld:
		return fmt.Sprintf("No verdict: %s moved, but nobody has said which way is better. In the config, set primary: %[1]s if higher is better, or metrics: {%[1]s: {lower_is_better: true}} if lower is.", v.Primary)
	case r.unmetField != "":
		return "Nobody has been enrolled: " + r.unmetField
	case v.Outcome == abtest.TooEarly && leaders == nil:
		return "Too early to tell."
	case v.Outcome == abtest.TooEarly:
		return judgements[max(slices.Index(r.Standing, v.Awaited), 0)].whatIsOpen()
	case v.Outcome == abtest.NoDifference:
		return fmt.Sprintf("No difference: under %s, a gain or a loss of %s in %s is ruled out.", display.List(leaders), display.ShortPercent(v.Lift), v.Primary)
	case r.ControlAssumed:
		j := judgements[0]
		metric := j.decidedBy()
		return fmt.Sprintf("%s is %s than %s on %s.", j.variant, side(r.JudgedOf(metric, j.variant)), r.Control, metric)
	case r.IsHoldout() && v.Outcome == abtest.Better:
		return fmt.Sprintf("Better: the changes add up to a gain in %s, against the players held out.", v.Primary)
	case r.IsHoldout():
		return fmt.Sprintf("Worse: the changes add up to a loss in %s, against the players held out.", judgements[0].decidedBy())
	}
	return fmt.Sprintf("Better: %s beat %s on %s.", display.List(leaders), r.Control, v.Primary)
}

// whatIsOpen says what is known of a variant that is too early, and what would settle the rest.
func (j *judgement) whatIsOpen() string {
	var known string
	name := j.Verdict.Primary
	primary := j.JudgedOf(name, j.variant)
	switch j.Reason {
	case analysis.BeforeMinDays:
		return fmt.Sprintf("Too early to tell: it must run for %s.", display.Plural(j.Verdict.MinDays, "day"))
	case analysis.Fades:
		known = fmt.Sprintf("over all days %s, but the latest are worse", j.move(name, primary))
	case analysis.NumeratorDoubtful:
		known = fmt.Sprintf("%s, but that may be no more than a change in %s, as %s is not shown to hold", j.move(name, primary), j.Metrics[name].Ratio[1], j.Metrics[name].Ratio[0])
	case analysis.HarmedSoFar:
		known = j.move(name, primary) + ", but the players whose window is still open are doing worse"
	case analysis.SpendersDoubtful:
		known = j.move(name, primary) + ", but a few large spenders could still undo that"
	case analysis.CapDoubtful:
		known = name + " is level only with its cap. List any bots under excluded, or set its cap"
	case abtest.GuardrailDoubtful:
		known = j.move(name, primary) + ", but " + j.possibleLosses()
	case abtest.Undecided:
		if known = fmt.Sprintf("%s moves %s by %s", j.variant, name, display.Between(primary.CI, scaleOf(j.Metrics[name]).difference)); primary.LiftCI != nil {
			known = fmt.Sprintf("%s moves %s by %s", j.variant, name, display.Between(primary.LiftCI, display.Signed(roughPercent)))
		}
		if primary.Tail != nil {
			known += ", and the largest spenders went the other way from the rest"
		}
	default:
		if needs := needs(j.Forecast); needs != "" {
			return "Too early to tell: it needs about " + needs + "."
		}
		return "Too early to tell."
	}
	return strings.TrimSpace("Too early to tell: " + known + ". " + j.outlook(j.Forecast))
}

// possibleLosses words the guardrails that are not settled.
func (j *judgement) possibleLosses() string {
	var losses, unknown []string
	for _, name := range j.guardrailsThatAre(abtest.Unsettled) {
		if j.JudgedOf(name, j.variant).CI == nil {
			unknown = append(unknown, name)
		} else {
			possible, _ := j.lossOf(name, roughPercent)
			losses = append(losses, possible+" in "+name)
		}
	}
	if losses == nil {
		return "too little is known of " + display.List(unknown)
	}
	return "a loss of " + strings.Join(losses, ", or ") + " is not ruled out"
}

// lossOf words a guardrail's possible loss and its margin: as shares of the control's value, or in points.
func (j *judgement) lossOf(name string, percent func(float64) string) (possible, allowed string) {
	g := j.Guardrails[name]
	if g.InPoints || g.PossibleLoss == nil || g.MaxLoss == nil {
		return shares.size(g.WorstCase), shares.size(g.Margin)
	}
	return percent(*g.PossibleLoss), display.ShortPercent(*g.MaxLoss)
}

// needs words a forecast in days or, failing that, in players. It is empty if there is no telling.
func needs(f analysis.Forecast) string {
	switch {
	case f.MoreDays != nil && *f.MoreDays > 730:
		return display.Plural(*f.MoreDays/365, "more year")
	case f.MoreDays != nil:
		return display.Plural(*f.MoreDays, "more day")
	case f.MorePlayers != nil:
		return display.Plural(*f.MorePlayers, "more player")
	}
	return ""
}

// outlook says what it would take to settle something or, where that is out of reach, what could be settled instead.
func (j *judgement) outlook(f analysis.Forecast) string {
	other := f.Instead
	if other == nil {
		if needs(f) == "" {
			return ""
		}
		return "It needs about " + needs(f) + "."
	}
	setting, takes := "max_loss", display.Plural(other.Days, "more day")
	if other.Metric == j.Verdict.Primary {
		setting = "lift"
	}
	if other.Days == 0 {
		takes = display.Plural(other.Players, "more player")
	}
	return fmt.Sprintf("That would take about %s, but %s could settle a %s of %s.", needs(f), takes, setting, display.ShortPercent(other.Share))
}

// largeChanges lists, the largest first, the metrics with no direction that the variant is shown to move by a tenth or more.
func (j *judgement) largeChanges() (names []string) {
	size := func(name string) float64 { return math.Abs(logRatio(j.JudgedOf(name, j.variant))) }
	for _, name := range j.MetricOrder {
		change, told := j.JudgedOf(name, j.variant).Change, j.Verdict.RestsOn(name) || slices.Contains(j.ratioParts(), name)
		if (change == analysis.Higher || change == analysis.Lower) && !told && size(name) >= math.Log(1.1) {
			names = append(names, name)
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(size(b), size(a)) })
	return names
}
