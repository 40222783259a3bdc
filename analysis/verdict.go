package analysis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/questlog/questlog/abtest"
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
			c.Judged.Change = Untrusted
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
		guardrails = append(guardrails, abtest.Guardrail{Evidence: evidence(name), MaxLoss: b.goals.maxLoss[name]})
	}
	return b.rule.Judge(evidence(b.Verdict.Primary), guardrails...)
}

func (b *builder) judgeVariant(variant string) *VariantVerdict {
	r, primary := b.readings[variant], b.JudgedOf(b.Verdict.Primary, variant)
	rule := b.applyRule(func(name string) abtest.Evidence { return b.JudgedOf(name, variant).Evidence })
	v := &VariantVerdict{
		Outcome: rule.Outcome, Reason: rule.Reason, CI: primary.CI, Days: r.days(), Detectable: rule.Detectable,
		Harmed: b.harmedBy(variant), Guardrails: map[string]GuardrailVerdict{},
	}
	if r.until != b.study.own.until {
		v.Until = OptionalTime(r.window.Until)
	}
	for i, name := range b.Verdict.Guardrails {
		g := b.guard(name, variant, rule.Guardrails[i])
		if g.Safety == abtest.Unsettled {
			g.MorePlayers = b.morePlayers(v, rule.Guardrails[i].Growth)
		}
		v.Guardrails[name] = g
	}

	switch _, useless := b.Failures(); {
	case v.Reason == abtest.GuardrailHarmed:
	case primary.Change == Higher || primary.Change == Lower:
		v.Outcome, v.Reason = Withheld, abtest.PrimaryMoved
	case useless != nil && v.Outcome != abtest.Worse:
		v.Outcome = Withheld
	case v.Outcome == abtest.Better && r.timed() < len(r.players) && v.Days < b.Verdict.MinDays:
		v.Outcome, v.Reason = abtest.TooEarly, BeforeMinDays
	case v.Reason == abtest.FewPlayers && len(b.people.players) == 0: // there is no rate of arrival to go by
		v.MorePlayers = new(roundUp(float64(abtest.MinPlayers * len(b.Variants))))
	case v.Outcome == abtest.TooEarly:
		v.MorePlayers = b.morePlayers(v, rule.Growth)
	}
	return v
}

func (b *builder) guard(name, variant string, rule abtest.GuardrailVerdict) GuardrailVerdict {
	g := GuardrailVerdict{Safety: rule.Safety, MaxLoss: b.goals.maxLoss[name]}
	switch judged := b.JudgedOf(name, variant); {
	case judged.LiftCI != nil && judged.Evidence.LowerIsBetter:
		g.PossibleLoss = new(max(judged.LiftCI[1], 0))
	case judged.LiftCI != nil:
		g.PossibleLoss = new(max(-judged.LiftCI[0], 0))
	case g.Safety == abtest.Safe:
		g.PossibleLoss = new(0.0)
	}
	return g
}

// morePlayers turns a factor of growth into players of all variants. It is nil if there is no telling, or the variant gets no more.
func (b *builder) morePlayers(v *VariantVerdict, growth float64) *int {
	if growth == 0 || v.Until != nil {
		return nil
	}
	counts, players := b.Players, 0
	if b.Paired {
		counts = b.Orders
	}
	for _, n := range counts {
		players += n
	}
	return new(roundUp(float64(players) * (growth - 1)))
}

// harmedBy lists the metrics and then the questions that a variant is shown to make worse.
func (b *builder) harmedBy(variant string) []string {
	harmed := []string{}
	for _, name := range b.MetricOrder {
		if b.JudgedOf(name, variant).Change == Harmed {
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
	order := []abtest.Outcome{abtest.Better, Withheld, abtest.TooEarly, abtest.Worse}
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
			v.MorePlayers = own.MorePlayers
		}
		for _, name := range own.Harmed {
			if !slices.Contains(v.Harmed, name) {
				v.Harmed = append(v.Harmed, name)
			}
		}
	}
	if v.Outcome == abtest.TooEarly && best.Reason != abtest.Undecided && best.Reason != abtest.FewPlayers {
		v.MorePlayers = best.MorePlayers // the others cannot settle whether to ship the one that is ahead
	}
}
