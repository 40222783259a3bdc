package wording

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
		finding, harms, changes := j.finding(), j.listHarms(), j.listLargeChanges()
		j.Summary = strings.Join(slices.Concat([]string{finding}, harms, changes), " ")
		sentences = append(sentences, j.Summary)
		r.findings = append(r.findings, display.Point{Tone: r.toneOf(j.Outcome), Text: finding})
		for _, harm := range harms {
			r.harms = append(r.harms, display.Point{Tone: display.Bad, Text: harm})
		}
		for _, change := range changes {
			r.harms = append(r.harms, display.Point{Tone: display.Doubt, Text: change})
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
	var assumed, eitherWay []string
	for _, name := range r.Verdict.Metrics() {
		m := r.Metrics[name]
		if m == nil {
			continue
		}
		if m.Cap != nil {
			lifted := !slices.ContainsFunc(r.Standing, func(variant string) bool { tail := r.JudgedOf(name, variant).Tail; return tail == nil || !tail.Counted })
			if sentence := describeCap(name, m); !lifted && r.capMatters(name) {
				say("%s", sentence)
			} else if !lifted {
				r.Warnings = append(r.Warnings, sentence)
			}
		}
		if m.Assumed && !r.ControlAssumed {
			assumed = append(assumed, map[bool]string{false: "higher ", true: "lower "}[m.LowerIsBetter]+name)
		}
		if !m.Directed && name != r.Verdict.Primary {
			eitherWay = append(eitherWay, name)
		}
	}
	if eitherWay != nil {
		say("A change either way in %s counts as a loss: to say which way is better, set its lower_is_better in the config.", display.List(eitherWay))
	}
	if r.Unit != "" {
		say("Each %s counts as one.", r.Unit)
	}
	if i := slices.IndexFunc(r.Fields, func(name string) bool { return strings.HasPrefix(name, analysis.EventField) }); i >= 0 && r.Breakdowns == nil &&
		slices.ContainsFunc(judgements, func(j *judgement) bool { return j.guardrailsThatAre(abtest.Breached) != nil }) {
		say("To see which events a harm lies in, use --by with a field of theirs: %s.", analysis.FirstFew(r.Fields[i:]))
	}
	if assumed != nil {
		say("That takes %s to be better: if not, set lower_is_better in the config.", display.List(assumed))
	}
	for _, interaction := range r.Interactions {
		say("%s", interaction.Summary)
	}
	return sentences
}

func describeCap(name string, m *analysis.Metric) string {
	var clauses []string
	if lowered := m.Cap.Players - m.Cap.Raised; lowered > 0 {
		clauses = append(clauses, fmt.Sprintf("caps %s at %s for %s", name, scaleOf(m).value(m.Cap.High), display.Plural(lowered, "player")))
	}
	if m.Cap.Raised > 0 {
		clauses = append(clauses, fmt.Sprintf("has the %s of %s raised to %s", name, display.Plural(m.Cap.Raised, "player"), scaleOf(m).value(*m.Cap.Low)))
	}
	return "The verdict " + strings.Join(clauses, ", and ") + "."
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
	sentences := append(j.reasoning(), j.details()...)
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
		place := "level with"
		if j.JudgedOf(name, j.variant).Change == analysis.Improved {
			place = "ahead of"
		}
		say("%s is %s %s, after %s of %d: %s.", j.variant, place, j.Control, display.Plural(j.Days, "day"), j.Verdict.MinDays, primary)
		sentences = append(sentences, j.costs()...)
	case analysis.CapDoubtful:
		say("For %s, %s, but its plain values differ by more than the lift.", j.variant, primary)
	case analysis.SpendersDoubtful:
		say("Do not ship %s yet, though %s.", j.variant, primary)
		say("A few large spenders can bring most of a game's takings, and too few have been seen to tell what %s does to them.", j.variant)
	case analysis.Fades, analysis.NumeratorDoubtful, analysis.HarmedSoFar:
		say("Do not ship %s yet, though %s.", j.variant, primary)
	case abtest.WithinLift:
		say("%s is no different from %s: %s.", j.variant, j.Control, primary)
	case abtest.Undecided:
		if say("For %s, %s.", j.variant, primary); needs(j.Forecast) != "" {
			say("If that stays, about %s would settle it.", needs(j.Forecast))
		}
	case abtest.FewPlayers:
		groups, counted, e := "each of", "players", j.JudgedOf(name, j.variant).Evidence
		if e.Units > 0 {
			counted = "units (" + j.Unit + ")"
		}
		if j.Paired {
			groups = "each order of"
		}
		say("A verdict needs at least %d %s with a value for %s in %s %s and %s, and one has %d.", e.Least(), counted, name, groups, j.variant, j.Control, e.Smallest)
	case abtest.NoVariation:
		say("Every player of %s and %s has the same %s, so there is nothing to test.", j.variant, j.Control, name)
	}
	return sentences
}

// ratioParts returns those of the primary metric, if it is a ratio.
func (j *judgement) ratioParts() []string {
	return cmp.Or(j.Metrics[j.Verdict.Primary], new(analysis.Metric)).Ratio
}

// details says what lies behind the figures of the verdict's metrics.
func (j *judgement) details() (sentences []string) {
	say := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	if parts := j.ratioParts(); parts != nil && j.CI != nil {
		say("Of its parts, %s; and %s.", j.change(parts[0]), j.change(parts[1]))
	}
	for _, name := range j.Verdict.Metrics() {
		m := j.Metrics[name]
		if m == nil {
			continue
		}
		c, s := m.Comparisons[j.variant], scaleOf(m)
		switch tail := c.Judged.Tail; {
		case tail != nil && tail.Counted:
			say("In %s the largest spenders went the other way from the rest. With a cap the difference would be %s, so they count in full. If they are bots, list them under excluded.", name, s.difference(tail.Capped))
		case tail != nil:
			say("In %s the largest spenders went the other way from the rest: without its cap, the difference is %s.", name, s.difference(tail.Whole))
		}
		if c.Fades != nil && j.Outcome != abtest.Worse {
			say("From day %d after assignment, %s is %s.", c.Fades.From, name, describeChange(c.Fades.Judged, s))
		}
		if c.SoFar != nil && slices.Contains(j.LikelyHarmed, name) && c.SoFar.Estimate != nil {
			say("So far, with some players' windows still open, the guardrail %s is %s.", name, describeChange(c.SoFar, s))
		}
	}
	return sentences
}

// costs says how much of each guardrail may have been lost.
func (j *judgement) costs() (sentences []string) {
	say := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	for _, name := range j.Verdict.Guardrails {
		g, judged := j.Guardrails[name], j.JudgedOf(name, j.variant)
		possible, allowed := j.lossOf(name, display.Percent)
		switch {
		case g.Safety == abtest.Safe && g.WorstCase == 0:
			say("The guardrail %s is no worse.", name)
		case g.Safety == abtest.Safe:
			say("The guardrail %s is at most %s worse, within the %s allowed.", name, possible, allowed)
		case judged.Estimate == nil:
			say("The guardrail %s has not been observed yet.", name)
		case judged.Change == analysis.FewPlayers:
			say("Too few players have a value for the guardrail %s.", name)
		case g.Margin == 0 && g.PossibleLoss == nil:
			say("The guardrail %s, and the control has none to allow a share of.", j.change(name))
		case g.InPoints || judged.Lift == nil:
			say("The guardrail %s could still be %s worse, where %s are allowed: so far it is %s.", name, possible, allowed, shares.difference(*judged.Estimate))
		default:
			say("The guardrail %s could still be %s worse, where %s is allowed: so far it is %s.", name, possible, allowed, display.Signed(display.Percent)(*judged.Lift))
		}
		if needs(g.Forecast) != "" {
			say("About %s would settle that.", needs(g.Forecast))
		}
	}
	return sentences
}

// listHarms has a sentence for each thing that the variant is shown to make worse, unless that decided its outcome.
func (j *judgement) listHarms() (sentences []string) {
	for _, name := range j.MetricOrder {
		told := j.Guardrails[name].Safety == abtest.Breached || name == j.Verdict.Primary || slices.Contains(j.ratioParts(), name)
		if !told && j.JudgedOf(name, j.variant).Change == analysis.Harmed {
			sentences = append(sentences, fmt.Sprintf("Under %s, %s.", j.variant, j.change(name)))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(j.Surveys)) {
		if answers := j.Surveys[name][j.variant].Judged; answers.Change == analysis.Harmed {
			sentences = append(sentences, fmt.Sprintf("Under %s, players answer the question %q less happily: agreement is %s.", j.variant, name, describeChange(answers, amounts)))
		}
	}
	return sentences
}

// listLargeChanges has a sentence for each of the largest changes in metrics that have no direction.
func (j *judgement) listLargeChanges() (sentences []string) {
	const most = 5
	names := j.largeChanges()
	for _, name := range names[:min(len(names), most)] {
		sentences = append(sentences, fmt.Sprintf("Under %s, %s.", j.variant, j.change(name)))
	}
	if len(names) > most {
		sentences = append(sentences, fmt.Sprintf("It moves %s too.", analysis.FirstFew(names[most:])))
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
	if text += fmt.Sprintf(", from %s to %s", s.value(*j.Baseline), s.value(after(j))); d == 0 {
		text = "level, at " + s.value(after(j))
	}
	if j.CI != nil {
		text += ", likely by " + display.Between(j.CI, s.difference)
	}
	return text
}

// after returns the control's value with the difference.
func after(j *analysis.Judged) float64 {
	if value := *j.Baseline + *j.Estimate; math.Abs(value) >= 1e-12*math.Abs(*j.Estimate) {
		return value
	}
	return 0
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
