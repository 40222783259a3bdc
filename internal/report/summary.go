package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/internal/display"
)

// A judgement is the verdict on one variant.
type judgement struct {
	*Report
	variant string
	*analysis.VariantVerdict
}

// wordContrasts says where a variant's effect is shown to depend on a slice, or on another experiment.
func (r *Report) wordContrasts() {
	primary := r.Verdict.Primary
	write := func(effect float64) string { return scaleOf(r.Metrics[primary]).difference(effect) }
	for i, x := range r.Interactions {
		summary := fmt.Sprintf("What %s does to %s depends on the experiment %s: %s with %s, and %s with %s. The verdict is for the two as they are now mixed.",
			x.Variant, primary, x.Experiment, write(x.Effects[0]), x.Among[0], write(x.Effects[1]), x.Among[1])
		r.Interactions[i].Summary, r.Warnings = summary, append(r.Warnings, summary)
		r.Health = append(r.Health, analysis.Check{Name: "interaction:" + x.Experiment + ":" + x.Variant, Status: analysis.Warned, Summary: summary})
	}
	var sentences []string
	for _, variant := range r.Variants {
		if x, shown := r.SegmentContrasts[variant]; shown {
			sentences = append(sentences, fmt.Sprintf("What %s does to %s depends on %s: %s where that is %s, and %s where it is %s.",
				variant, primary, r.By, write(x.Effects[0]), x.Among[0], write(x.Effects[1]), x.Among[1]))
		}
	}
	if r.SegmentContrasts != nil {
		r.SegmentsSummary = cmp.Or(strings.Join(sentences, " "), fmt.Sprintf("No variant's effect on %s is shown to depend on %s.", primary, r.By))
	}
}

// headline gives the verdict in a sentence. The judgements are in order of standing.
func (r *Report) headline(judgements []*judgement) string {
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
	case v.Outcome == abtest.TooEarly && v.MorePlayers != nil:
		return fmt.Sprintf("Too early to tell: it needs about %s.", display.Plural(*v.MorePlayers, "more player"))
	case v.Outcome == abtest.TooEarly && leaders != nil && judgements[0].Reason == analysis.BeforeMinDays:
		return fmt.Sprintf("Too early to tell: it must run for %s.", display.Plural(v.MinDays, "day"))
	case v.Outcome == abtest.TooEarly:
		return "Too early to tell."
	case r.ControlAssumed:
		j := judgements[0]
		metric := j.decidedBy()
		return fmt.Sprintf("%s is %s than %s on %s.", j.variant, side(r.JudgedOf(metric, j.variant)), r.Control, metric)
	case r.IsHoldout() && v.Outcome == abtest.Better:
		return fmt.Sprintf("Better: the changes add up to a gain in %s, against the players held out.", v.Primary)
	case r.IsHoldout():
		return fmt.Sprintf("Worse: the changes add up to a loss in %s, against the players held out.", judgements[0].decidedBy())
	case v.Outcome == abtest.Better:
		return fmt.Sprintf("Better: %s beat %s on %s.", display.List(leaders), r.Control, v.Primary)
	}
	return fmt.Sprintf("Worse: keep %s.", r.Control)
}

// summarise words the verdict: the best variant and what it costs, then the others, then what is still unknown.
func (r *Report) summarise() {
	r.wordContrasts()
	v := &r.Verdict
	var judgements []*judgement
	for _, variant := range r.Standing {
		judgements = append(judgements, &judgement{r, variant, v.Variants[variant]})
	}
	v.Headline = r.headline(judgements)
	sentences := []string{v.Headline}
	for _, j := range judgements {
		finding, harms := j.finding(), j.listHarms()
		j.Summary = strings.Join(append([]string{finding}, harms...), " ")
		sentences = append(sentences, j.Summary)
		r.findings = append(r.findings, display.Point{Tone: r.toneOf(j.Outcome), Text: finding})
		for _, harm := range harms {
			r.harms = append(r.harms, display.Point{Tone: display.Bad, Text: harm})
		}
	}
	for _, caveat := range r.listCaveats(judgements) {
		sentences = append(sentences, caveat)
		r.caveats = append(r.caveats, display.Point{Tone: display.Neutral, Text: caveat})
	}
	v.Summary = strings.Join(sentences, " ")
}

// listCaveats returns what a reader must know of the verdict as a whole. A cap that changes little is only noted.
func (r *Report) listCaveats(judgements []*judgement) (sentences []string) {
	say := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	if r.Verdict.Provisional {
		say("This is provisional until %s, as late events may still come in.", display.Time(r.End.Add(analysis.ProvisionalFor)))
	}
	if len(judgements) == 0 || r.counted() == 0 {
		return sentences
	}
	if r.Verdict.Outcome == abtest.TooEarly && r.End != nil && r.End.Before(r.ComputedAt) {
		say("The experiment has ended, so it would have to run again.")
	}
	if r.Shipped != nil {
		say("Everyone else gets the experiments that are running, and what was shipped: %s.", strings.Join(r.Shipped, ", "))
	}
	if r.ControlAssumed {
		say("No variant is named as the control, so %s stands in: to choose one, use --control.", r.Control)
	}
	if r.Unguarded != nil {
		say("Nothing guards %s, which the game does not send.", display.List(r.Unguarded))
	}
	var assumed []string
	for _, name := range r.Verdict.Metrics() {
		m := r.Metrics[name]
		if m == nil {
			continue
		}
		if m.Cap != nil {
			sentence := fmt.Sprintf("The verdict caps %s at %s for %s.", name, scaleOf(m).value(m.Cap.High), display.Plural(m.Cap.Players, "player"))
			if r.capMatters(name) {
				say("%s", sentence)
			} else {
				r.Warnings = append(r.Warnings, sentence)
			}
		}
		if m.Assumed && !r.ControlAssumed {
			direction := "higher"
			if m.LowerIsBetter {
				direction = "lower"
			}
			assumed = append(assumed, direction+" "+name)
		}
	}
	if assumed != nil {
		say("That takes %s to be better: if not, set lower_is_better in the config.", display.List(assumed))
	}
	for _, interaction := range r.Interactions {
		say("%s", interaction.Summary)
	}
	return sentences
}

// capMatters reports whether capping a metric could have moved a difference by a quarter of its standard error.
func (r *Report) capMatters(metric string) bool {
	return slices.ContainsFunc(r.Standing, func(variant string) bool {
		e := r.JudgedOf(metric, variant).Evidence
		return r.Metrics[metric].Cap.Removed > float64(e.Smallest)*e.Difference.SE/4
	})
}

// decidedBy returns the first guardrail that the variant breaches, or else the primary metric.
func (j *judgement) decidedBy() string {
	if breached := j.guardrailsThatAre(abtest.Breached); breached != nil {
		return breached[0]
	}
	return j.Verdict.Primary
}

func (j *judgement) guardrailsThatAre(safety abtest.Safety) (names []string) {
	for _, name := range j.Verdict.Guardrails {
		if j.Guardrails[name].Safety == safety {
			names = append(names, name)
		}
	}
	return names
}

// finding says what the variant did to the primary metric and to the guardrails.
func (j *judgement) finding() string {
	sentences := j.reasoning()
	if j.Until != nil {
		sentences = append(sentences, fmt.Sprintf("That counts both sides' events before %s, when %s was stopped or changed.", display.Time(*j.Until), j.variant))
	}
	return strings.Join(sentences, " ")
}

func (j *judgement) reasoning() (sentences []string) {
	say := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	name := j.Verdict.Primary
	primary, standing := j.change(name), string(j.Outcome)
	if j.ControlAssumed || j.Outcome == analysis.Withheld {
		standing = side(j.JudgedOf(j.decidedBy(), j.variant))
	}
	switch j.Reason {
	case abtest.PrimaryMoved:
		say("%s is %s than %s: %s.", j.variant, standing, j.Control, primary)
		if j.Outcome == abtest.Better {
			sentences = append(sentences, j.costs()...)
		}
	case abtest.GuardrailHarmed:
		var breaches []string
		for _, guardrail := range j.guardrailsThatAre(abtest.Breached) {
			breaches = append(breaches, "the guardrail "+j.change(guardrail))
		}
		say("%s is %s than %s: %s.", j.variant, standing, j.Control, strings.Join(breaches, "; and "))
		if j.CI != nil {
			say("That decides it, whatever else moved: %s.", primary)
		}
	case abtest.GuardrailDoubtful:
		say("Do not ship %s yet: %s.", j.variant, primary)
		sentences = append(sentences, j.costs()...)
	case analysis.BeforeMinDays:
		say("%s is ahead of %s, after %s of %d: %s.", j.variant, j.Control, display.Plural(j.VariantVerdict.Days, "day"), j.Verdict.MinDays, primary)
		sentences = append(sentences, j.costs()...)
	case abtest.Undecided:
		say("For %s, %s.", j.variant, primary)
		if j.MorePlayers != nil {
			say("About %s would settle it, if the difference is at least %s.", display.Plural(*j.MorePlayers, "more player"), scaleOf(j.Metrics[name]).size(j.Detectable))
		}
	case abtest.FewPlayers:
		groups := "each of"
		if j.Paired {
			groups = "each order of"
		}
		say("A verdict needs at least %d players with a value for %s in %s %s and %s, and one has %d.",
			abtest.MinPlayers, name, groups, j.variant, j.Control, j.JudgedOf(name, j.variant).Evidence.Smallest)
	case abtest.NoVariation:
		say("Every player of %s and %s has the same %s, so there is nothing to test.", j.variant, j.Control, name)
	}
	return sentences
}

// costs says how much of each guardrail may have been lost.
func (j *judgement) costs() (sentences []string) {
	say := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	for _, name := range j.Verdict.Guardrails {
		g, judged := j.Guardrails[name], j.JudgedOf(name, j.variant)
		allowed := display.ShortPercent(g.MaxLoss)
		switch {
		case g.Safety == abtest.Safe && *g.PossibleLoss == 0:
			say("The guardrail %s is no worse.", name)
		case g.Safety == abtest.Safe:
			say("The guardrail %s is at most %s worse, within the %s allowed.", name, display.Percent(*g.PossibleLoss), allowed)
		case judged.Estimate == nil:
			say("The guardrail %s has not been observed yet.", name)
		case judged.Change == analysis.FewPlayers:
			say("Too few players have a value for the guardrail %s.", name)
		case g.PossibleLoss == nil:
			say("The guardrail %s, and the control has none to allow a share of.", j.change(name))
		default:
			say("The guardrail %s could still be %s worse, where %s is allowed: so far it is %s.", name, display.Percent(*g.PossibleLoss), allowed, display.Signed(display.Percent)(*judged.Lift))
		}
		if g.MorePlayers != nil {
			say("About %s would settle that.", display.Plural(*g.MorePlayers, "more player"))
		}
	}
	return sentences
}

// listHarms has a sentence for each thing that the variant is shown to make worse, unless that decided its outcome.
func (j *judgement) listHarms() (sentences []string) {
	for _, name := range j.MetricOrder {
		told := j.Guardrails[name].Safety == abtest.Breached || name == j.Verdict.Primary
		if !told && j.JudgedOf(name, j.variant).Change == analysis.Harmed {
			sentences = append(sentences, fmt.Sprintf("Under %s, %s.", j.variant, j.change(name)))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(j.Surveys)) {
		if answers := j.Surveys[name][j.variant].Judged; answers.Change == analysis.Harmed {
			sentences = append(sentences, fmt.Sprintf("Under %s, players answer the question %s less happily: agreement is %s.", j.variant, name, describeChange(answers, amounts)))
		}
	}
	return sentences
}

// change says how far the variant moved a metric.
func (j *judgement) change(metric string) string {
	judged := j.JudgedOf(metric, j.variant)
	if judged.Estimate == nil {
		return metric + " has no values"
	}
	return metric + " is " + describeChange(judged, scaleOf(j.Metrics[metric]))
}

// describeChange words a difference, as "up 5.0 points (+12.5%), from 40.0% to 45.0%, likely by +2.1 to +7.9 points".
func describeChange(j *analysis.Judged, s scale) string {
	d := *j.Estimate
	text := "up " + s.size(d)
	if d < 0 {
		text = "down " + s.size(-d)
	}
	if j.Lift != nil {
		text += " (" + display.Signed(display.Percent)(*j.Lift) + ")"
	}
	after := *j.Baseline + d
	if math.Abs(after) < 1e-12*math.Abs(d) {
		after = 0
	}
	if text += fmt.Sprintf(", from %s to %s", s.value(*j.Baseline), s.value(after)); d == 0 {
		text = "level, at " + s.value(after)
	}
	if j.CI != nil {
		text += ", likely by " + display.Between(j.CI, s.difference)
	}
	return text
}

func side(j *analysis.Judged) string {
	if j.Evidence.Difference.Value < 0 {
		return "lower"
	}
	return "higher"
}

// scale is how a metric's values and differences are written.
type scale struct{ value, difference func(float64) string }

var (
	amounts = scale{display.Number, display.Signed(display.Number)}
	shares  = scale{display.Percent, display.Points}
)

func scaleOf(m *analysis.Metric) scale {
	if m.Share {
		return shares
	}
	return amounts
}

// size writes a positive difference with no sign.
func (s scale) size(d float64) string { return strings.TrimPrefix(s.difference(d), "+") }
