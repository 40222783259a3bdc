package analysis

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/metric"
)

// ProvisionalFor is how long after an experiment's end its players' events may still be on their way.
const ProvisionalFor = 48 * time.Hour

func (b *builder) judge() {
	v := &b.Verdict
	v.Variants, v.Harmed = map[string]*VariantVerdict{}, []string{}
	v.Provisional = b.End != nil && !b.End.After(b.ComputedAt) && b.ComputedAt.Sub(*b.End) < ProvisionalFor
	if b.Untrusted() {
		b.withholdChanges()
	} else {
		b.compareSlices()
	}
	if v.Withholding = b.withholding(); v.Withholding != "" {
		v.Outcome = Withheld
		return
	}
	for _, variant := range b.contenders {
		v.Variants[variant] = b.judgeVariant(variant)
	}
	b.Standing = slices.SortedStableFunc(slices.Values(b.contenders), b.byStanding)
	b.decide()
}

// withholding returns why no variant can be judged, or nothing.
func (b *builder) withholding() string {
	primary := b.study.metrics.Find(b.Verdict.Primary)
	waiting := primary.Wait() > 0 && b.people.timed() < len(b.people.players)
	switch failed, _ := b.Failures(); {
	case failed != nil:
		return fmt.Sprintf("%s failed (%s), so the variants' players may differ in more than their variant.", plural(len(failed), "health check"), strings.Join(failed, ", "))
	case len(b.Variants) < 2:
		return "the experiment has fewer than two variants to compare."
	case b.study.Failed[primary.Name] != "" || len(b.people.players) > 0 && !waiting && (b.Metrics[primary.Name] == nil || b.Metrics[primary.Name].Edges == nil):
		return fmt.Sprintf("no player has a value for %s. To judge by another metric, set primary in the config or use --primary.", primary.Name)
	}
	return b.doubtOverFlaws()
}

// withholdChanges takes back every claim that a variant moved something.
func (b *builder) withholdChanges() {
	for name := range b.Metrics {
		b.withholdChangesOf(name)
	}
	for _, byVariant := range b.Surveys {
		for _, variant := range b.Treatments() {
			byVariant[variant].Judged.Change = Untrusted
		}
	}
}

func (b *builder) withholdChangesOf(name string) {
	all := []*Metric{b.Metrics[name]}
	for _, segment := range b.Segments {
		all = append(all, segment.Metrics[name])
	}
	for _, m := range all {
		for _, c := range m.Comparisons {
			c.Judged.Change, c.Fades, c.SoFar = Untrusted, nil, nil
		}
	}
}

// JudgedOf returns a variant's difference in a metric, which is empty if no player has the metric.
func (r *Result) JudgedOf(metric, variant string) *Judged {
	if m := r.Metrics[metric]; m != nil {
		return m.Comparisons[variant].Judged
	}
	return &Judged{Change: FewPlayers}
}

// applyRule judges a variant by the evidence that it is given for each metric.
func (b *builder) applyRule(evidence func(metric string) abtest.Evidence) abtest.Verdict {
	var guardrails []abtest.Guardrail
	for _, name := range b.Verdict.Guardrails {
		guardrails = append(guardrails, abtest.Guardrail{Evidence: evidence(name), Margin: b.marginOf(name, evidence(name).Level)})
	}
	return b.rule.Judge(evidence(b.Verdict.Primary), guardrails...)
}

func (b *builder) judgeVariant(variant string) *VariantVerdict {
	r, primary := b.readings[variant], b.JudgedOf(b.Verdict.Primary, variant)
	rule := b.applyRule(func(name string) abtest.Evidence { return b.JudgedOf(name, variant).Evidence })
	v := &VariantVerdict{
		Outcome: rule.Outcome, Reason: rule.Reason, CI: primary.CI, Days: r.days(), Horizon: horizonOf(primary),
		LikelyHarmed: []string{}, Guardrails: map[string]GuardrailVerdict{},
	}
	if r.until != b.study.own.until {
		v.Until = OptionalTime(r.window.Until)
	}
	if primary.Change == Unclear && rule.Primary.LikelyLost && rule.Outcome != abtest.NoDifference && b.direction(b.Verdict.Primary) != metric.Unstated {
		v.LikelyHarmed = append(v.LikelyHarmed, b.Verdict.Primary)
	}
	slowest := b.Verdict.Primary
	for i, name := range b.Verdict.Guardrails {
		g := rule.Guardrails[i]
		if g.Safety == abtest.Safe && b.harmedSoFar(name, variant) {
			if g.Safety, g.Growth = abtest.Unsettled, 0; rule.Reason == abtest.PrimaryMoved && primary.Change == Improved {
				v.Outcome, v.Reason, rule.Growth = abtest.TooEarly, HarmedSoFar, 0
			}
		}
		if v.Guardrails[name] = b.guard(name, variant, g); g.Safety == abtest.Unsettled && g.Growth == rule.Growth {
			slowest = name
		}
		if g.Safety == abtest.Unsettled && (g.LikelyBreached || b.harmedSoFar(name, variant)) {
			v.LikelyHarmed = append(v.LikelyHarmed, name)
		}
	}
	v.Harmed = b.harmedBy(variant, v.Guardrails)

	claims := v.Outcome == abtest.Better || v.Outcome == abtest.NoDifference
	spending, spendersGrowth := b.awaitSpenders(variant)
	switch _, useless := b.Failures(); {
	case v.Reason == abtest.GuardrailHarmed:
	case primary.Change == Higher || primary.Change == Lower:
		v.Outcome, v.Reason = Withheld, abtest.PrimaryMoved
	case useless != nil && v.Outcome != abtest.Worse:
		v.Outcome = Withheld
	case (claims || primary.Change == Improved) && b.Metrics[b.Verdict.Primary].Comparisons[variant].Fades != nil:
		v.Outcome, v.Reason = abtest.TooEarly, Fades
	case primary.Change == Improved && b.numeratorInDoubt(variant):
		v.Outcome, v.Reason = abtest.TooEarly, NumeratorDoubtful
	case v.Outcome == abtest.NoDifference && b.capHidesLift(variant):
		v.Outcome, v.Reason = abtest.TooEarly, CapDoubtful
	case v.Outcome == abtest.Better && spendersGrowth > 1:
		v.Outcome, v.Reason, v.Forecast = abtest.TooEarly, SpendersDoubtful, b.forecast(variant, spending, spendersGrowth)
		v.Instead = nil // no other lift would settle it sooner
		if v.MoreDays != nil {
			*v.MoreDays = max(*v.MoreDays, b.Verdict.MinDays-v.Days)
		}
	case claims && r.timed() < len(r.players) && v.Days < b.Verdict.MinDays:
		v.Outcome, v.Reason, v.MoreDays = abtest.TooEarly, BeforeMinDays, new(b.Verdict.MinDays-v.Days)
	case v.Reason == abtest.FewPlayers && len(b.people.players) == 0: // there is no rate of arrival to go by
		v.MorePlayers = new(roundUp(float64(abtest.MinPlayers * len(b.Variants))))
	case v.Outcome == abtest.TooEarly:
		if v.Forecast = b.forecast(variant, slowest, rule.Growth); v.MoreDays != nil && v.Reason == abtest.GuardrailDoubtful {
			*v.MoreDays = max(*v.MoreDays, b.Verdict.MinDays-v.Days)
		}
	}
	return v
}

func horizonOf(j *Judged) *Horizon {
	if j.Reading.Progress == 0 {
		return nil
	}
	return &Horizon{Players: roundUp(math.Round(float64(j.Evidence.Observations) / j.Reading.Progress)), Progress: j.Reading.Progress}
}

func (b *builder) guard(name, variant string, rule abtest.GuardrailVerdict) GuardrailVerdict {
	judged := b.JudgedOf(name, variant)
	margin, baseline := b.marginOf(name, judged.Evidence.Level), math.Abs(judged.Evidence.Baseline)
	g := GuardrailVerdict{Safety: rule.Safety, Margin: margin.Of(judged.Evidence), EitherWay: margin.EitherWay, Horizon: horizonOf(judged)}
	if g.InPoints = margin.Amount > margin.Share*baseline; !g.InPoints {
		g.MaxLoss = &margin.Share
	} else if baseline > 0 {
		g.MaxLoss = new(g.Margin / baseline)
	}
	// worst returns the largest loss in an interval.
	worst := func(ci *abtest.Interval) float64 {
		if margin.EitherWay {
			return max(-ci[0], ci[1])
		}
		return max(-judged.Evidence.Gain(ci[0]), -judged.Evidence.Gain(ci[1]), 0)
	}
	if judged.CI != nil {
		g.WorstCase = worst(judged.CI)
	}
	switch {
	case judged.LiftCI != nil:
		g.PossibleLoss = new(worst(judged.LiftCI))
	case g.Safety == abtest.Safe && judged.CI == nil:
		g.PossibleLoss = new(0.0)
	}
	if g.Safety == abtest.Unsettled {
		g.Forecast = b.forecast(variant, name, rule.Growth)
	}
	return g
}

// harmedSoFar reports whether a guardrail is likely to be breached among all players, of whom some have their window open.
func (b *builder) harmedSoFar(name, variant string) bool {
	m := b.Metrics[name]
	if m == nil || m.Comparisons[variant].SoFar == nil {
		return false
	}
	e := m.Comparisons[variant].SoFar.Evidence
	return b.rule.Judge(abtest.Evidence{}, abtest.Guardrail{Evidence: e, Margin: b.marginOf(name, e.Level)}).Guardrails[0].LikelyBreached
}

// capHidesLift reports whether the primary metric's plain values differ by the lift, under a cap that the studio has not set.
func (b *builder) capHidesLift(variant string) bool {
	m := b.Metrics[b.Verdict.Primary]
	_, set := b.design.Caps[b.Verdict.Primary]
	c := m.Comparisons[variant]
	return !set && m.Cap != nil && c.Difference != nil && math.Abs(*c.Difference) >= b.Verdict.Lift*math.Abs(c.Judged.Evidence.Baseline)
}

// numeratorInDoubt reports whether the primary metric is a ratio whose gain may be no more than a loss in its denominator.
func (b *builder) numeratorInDoubt(variant string) bool {
	m := b.Metrics[b.Verdict.Primary]
	if m.Ratio == nil {
		return false
	}
	part, whole := b.JudgedOf(m.Ratio[0], variant).Evidence, b.JudgedOf(m.Ratio[1], variant).Evidence
	part.LowerIsBetter, whole.LowerIsBetter = m.LowerIsBetter, m.LowerIsBetter
	return b.rule.RatioMisleads(part, whole, DefaultMaxLoss)
}

// harmedBy lists the metrics and then the questions that a variant is shown to make worse.
func (b *builder) harmedBy(variant string, guardrails map[string]GuardrailVerdict) []string {
	harmed := []string{}
	for _, name := range b.MetricOrder {
		if b.JudgedOf(name, variant).Change == Harmed || guardrails[name].Safety == abtest.Breached {
			harmed = append(harmed, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(b.Surveys)) {
		if b.Surveys[name][variant].Judged.Change == Harmed && !slices.Contains(harmed, name) {
			harmed = append(harmed, name)
		}
	}
	return harmed
}

// byStanding puts the better variants first and the worse last, and among equals those that gain most.
func (b *builder) byStanding(x, y string) int {
	order := []abtest.Outcome{abtest.Better, Withheld, abtest.TooEarly, abtest.NoDifference, abtest.Worse}
	rank := func(variant string) int { return slices.Index(order, b.Verdict.Variants[variant].Outcome) }
	gain := func(variant string) float64 {
		e := b.JudgedOf(b.Verdict.Primary, variant).Evidence
		return e.Gain(e.Difference.Value)
	}
	return cmp.Or(rank(x)-rank(y), cmp.Compare(gain(y), gain(x)))
}

// decide gives the experiment the outcome of the variant that stands best.
func (b *builder) decide() {
	v := &b.Verdict
	if v.Outcome = abtest.TooEarly; len(b.Standing) == 0 {
		return
	}
	best := v.Variants[b.Standing[0]]
	if v.Outcome = best.Outcome; v.Outcome == abtest.Better {
		v.Winner = b.Standing[0]
	}
	for _, variant := range b.Standing {
		own := v.Variants[variant]
		if v.Outcome == abtest.TooEarly && own.MorePlayers != nil && (v.MorePlayers == nil || *own.MorePlayers < *v.MorePlayers) {
			v.Forecast, v.Awaited = own.Forecast, variant
		}
		for _, name := range own.Harmed {
			if !slices.Contains(v.Harmed, name) {
				v.Harmed = append(v.Harmed, name)
			}
		}
	}
	if v.Outcome == abtest.TooEarly && best.Reason != abtest.Undecided && best.Reason != abtest.FewPlayers {
		v.Forecast, v.Awaited = best.Forecast, b.Standing[0] // the others cannot settle whether to ship the one that is ahead
	}
}
