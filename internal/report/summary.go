package report

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/internal/display"
)

// headline gives the verdict in a sentence. The judgements are in order of standing.
func (b *builder) headline(judgements []*judgement) string {
	v := &b.Verdict
	var leaders []string
	for _, j := range judgements {
		if j.Outcome == v.Outcome {
			leaders = append(leaders, j.variant)
		}
	}
	_, useless := b.failures()
	switch {
	case v.Outcome == Withheld && useless != nil:
		return fmt.Sprintf("No verdict: the guardrail %s cannot be measured, so nothing can be shown to be safe.", display.List(useless))
	case v.Outcome == Withheld:
		return fmt.Sprintf("No verdict: %s moved, but nobody has said which way is better. In the config, set primary: %[1]s if higher is better, or metrics: {%[1]s: {lower_is_better: true}} if lower is.", v.Primary)
	case v.Outcome == abtest.TooEarly && v.MorePlayers != nil:
		return fmt.Sprintf("Too early to tell: it needs about %s.", display.Plural(*v.MorePlayers, "more player"))
	case v.Outcome == abtest.TooEarly && leaders != nil && judgements[0].Reason == BeforeMinDays:
		return fmt.Sprintf("Too early to tell: it must run for %s.", display.Plural(v.MinDays, "day"))
	case v.Outcome == abtest.TooEarly:
		return "Too early to tell."
	case b.ControlAssumed:
		j := judgements[0]
		metric := j.decidedBy()
		return fmt.Sprintf("%s is %s than %s on %s.", j.variant, side(b.judgedOf(metric, j.variant)), b.Control, metric)
	case b.isHoldout() && v.Outcome == abtest.Better:
		return fmt.Sprintf("Better: the changes add up to a gain in %s, against the players held out.", v.Primary)
	case b.isHoldout():
		return fmt.Sprintf("Worse: the changes add up to a loss in %s, against the players held out.", judgements[0].decidedBy())
	case v.Outcome == abtest.Better:
		return fmt.Sprintf("Better: %s beat %s on %s.", display.List(leaders), b.Control, v.Primary)
	}
	return fmt.Sprintf("Worse: keep %s.", b.Control)
}

// summarise words the verdict: the best variant and what it costs, then the others, then what is still unknown.
func (b *builder) summarise(judgements []*judgement) {
	v := &b.Verdict
	sentences := []string{v.Headline}
	for _, j := range judgements {
		finding, harms := j.finding(), j.harms()
		j.Summary = strings.Join(append([]string{finding}, harms...), " ")
		v.Variants[j.variant] = j.VariantVerdict
		sentences = append(sentences, j.Summary)
		v.findings = append(v.findings, display.Point{Tone: b.toneOf(j.Outcome), Text: finding})
		for _, harm := range harms {
			v.harms = append(v.harms, display.Point{Tone: display.Bad, Text: harm})
		}
	}
	for _, caveat := range b.caveats(judgements) {
		sentences = append(sentences, caveat)
		v.caveats = append(v.caveats, display.Point{Tone: display.Neutral, Text: caveat})
	}
	v.Summary = strings.Join(sentences, " ")
}

// caveats returns what a reader must know of the verdict as a whole. A cap that changes little is only noted.
func (b *builder) caveats(judgements []*judgement) (sentences []string) {
	say := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	if b.Verdict.Provisional {
		say("This is provisional until %s, as late events may still come in.", display.Time(b.End.Add(provisionalFor)))
	}
	if len(judgements) == 0 || len(b.people.units) == 0 {
		return sentences
	}
	if b.Verdict.Outcome == abtest.TooEarly && b.End != nil && b.End.Before(b.ComputedAt) {
		say("The experiment has ended, so it would have to run again.")
	}
	if b.Shipped != nil {
		say("Everyone else gets the experiments that are running, and what was shipped: %s.", strings.Join(b.Shipped, ", "))
	}
	if b.ControlAssumed {
		say("No variant is named as the control, so %s stands in: to choose one, use --control.", b.Control)
	}
	if b.goals.dropped != nil {
		say("Nothing guards %s, which the game does not send.", display.List(b.goals.dropped))
	}
	var assumed []string
	for _, name := range b.Verdict.metrics() {
		m := b.Metrics[name]
		if m == nil {
			continue
		}
		if m.Cap != nil {
			sentence := fmt.Sprintf("The verdict caps %s at %s for %s.", name, scaleOf(m).value(m.Cap.High), display.Plural(m.Cap.Players, "player"))
			if b.capMatters(name) {
				say("%s", sentence)
			} else {
				b.warn("%s", sentence)
			}
		}
		if m.Directed && !b.directionStated(name) && !b.ControlAssumed {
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
	for _, interaction := range b.Interactions {
		say("%s", interaction.Summary)
	}
	return sentences
}

// capMatters reports whether capping a metric could have moved a difference by a quarter of its standard error.
func (b *builder) capMatters(metric string) bool {
	return slices.ContainsFunc(b.contenders, func(variant string) bool {
		e := b.judgedOf(metric, variant).evidence
		return b.Metrics[metric].Cap.removed > float64(e.Smallest)*e.Difference.SE/4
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
	if j.ControlAssumed || j.Outcome == Withheld {
		standing = side(j.judgedOf(j.decidedBy(), j.variant))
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
	case BeforeMinDays:
		say("%s is ahead of %s, after %s of %d: %s.", j.variant, j.Control, display.Plural(j.readings[j.variant].days(), "day"), j.Verdict.MinDays, primary)
		sentences = append(sentences, j.costs()...)
	case abtest.Undecided:
		say("For %s, %s.", j.variant, primary)
		if j.MorePlayers != nil {
			say("About %s would settle it, if the difference is at least %s.", display.Plural(*j.MorePlayers, "more player"), scaleOf(j.Metrics[name]).size(j.rule.Detectable))
		}
	case abtest.FewPlayers:
		groups := "each of"
		if j.Paired {
			groups = "each order of"
		}
		say("A verdict needs at least %d players with a value for %s in %s %s and %s, and one has %d.",
			abtest.MinPlayers, name, groups, j.variant, j.Control, j.judgedOf(name, j.variant).evidence.Smallest)
	case abtest.NoVariation:
		say("Every player of %s and %s has the same %s, so there is nothing to test.", j.variant, j.Control, name)
	}
	return sentences
}

// costs says how much of each guardrail may have been lost.
func (j *judgement) costs() (sentences []string) {
	say := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	for _, name := range j.Verdict.Guardrails {
		g, judged := j.Guardrails[name], j.judgedOf(name, j.variant)
		allowed := display.ShortPercent(g.MaxLoss)
		switch {
		case g.Safety == abtest.Safe && *g.PossibleLoss == 0:
			say("The guardrail %s is no worse.", name)
		case g.Safety == abtest.Safe:
			say("The guardrail %s is at most %s worse, within the %s allowed.", name, display.Percent(*g.PossibleLoss), allowed)
		case judged.Estimate == nil:
			say("The guardrail %s has not been observed yet.", name)
		case judged.Change == FewPlayers:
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

// harms has a sentence for each thing that the variant is shown to make worse, unless that decided its outcome.
func (j *judgement) harms() (sentences []string) {
	for _, name := range j.MetricOrder {
		told := j.Guardrails[name].Safety == abtest.Breached || name == j.Verdict.Primary
		if !told && j.judgedOf(name, j.variant).Change == Harmed {
			sentences = append(sentences, fmt.Sprintf("Under %s, %s.", j.variant, j.change(name)))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(j.Surveys)) {
		if answers := j.Surveys[name][j.variant].Judged; answers.Change == Harmed {
			sentences = append(sentences, fmt.Sprintf("Under %s, players answer the question %s less happily: agreement is %s.", j.variant, name, describeChange(answers, amounts)))
		}
	}
	return sentences
}

// change says how far the variant moved a metric.
func (j *judgement) change(metric string) string {
	judged := j.judgedOf(metric, j.variant)
	if judged.Estimate == nil {
		return metric + " has no values"
	}
	return metric + " is " + describeChange(judged, scaleOf(j.Metrics[metric]))
}

// describeChange words a difference, as "up 5.0 points (+12.5%), from 40.0% to 45.0%, likely by +2.1 to +7.9 points".
func describeChange(j *Judged, s scale) string {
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

func side(j *Judged) string {
	if j.evidence.Difference.Value < 0 {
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

func scaleOf(m *Metric) scale {
	if m.Share {
		return shares
	}
	return amounts
}

// size writes a positive difference with no sign.
func (s scale) size(d float64) string { return strings.TrimPrefix(s.difference(d), "+") }
