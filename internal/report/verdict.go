package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/internal/display"
)

// provisionalFor is how long after an experiment's end its players' events may still be on their way.
const provisionalFor = 48 * time.Hour

// A judgement is the rule's answer for one variant, and what the report makes of it.
type judgement struct {
	*builder
	variant string
	rule    abtest.Verdict
	VariantVerdict
}

func (b *builder) judge() {
	v := &b.Verdict
	v.Variants, v.Harmed = map[string]VariantVerdict{}, []string{}
	v.Provisional = b.End != nil && !b.End.After(b.ComputedAt) && b.ComputedAt.Sub(*b.End) < provisionalFor
	if b.untrusted() {
		b.withholdChanges()
	} else {
		b.compareSlices()
	}
	var judgements []*judgement
	if reason := b.withholding(); reason != "" {
		v.Outcome, v.Headline = Withheld, "No verdict: "+reason
	} else {
		for _, variant := range b.contenders {
			judgements = append(judgements, b.judgeVariant(variant))
		}
		slices.SortStableFunc(judgements, byStanding)
		b.decide(judgements)
	}
	b.summarise(judgements)
}

// withholding returns why no variant can be judged, or nothing.
func (b *builder) withholding() string {
	switch failed, _ := b.failures(); {
	case failed != nil:
		return fmt.Sprintf("%s failed (%s), so the variants' players may differ in more than their variant.", display.Plural(len(failed), "health check"), strings.Join(failed, ", "))
	case len(b.Variants) < 2:
		return "the experiment has fewer than two variants to compare."
	case len(b.people.units) > 0 && !b.primaryObservable():
		return fmt.Sprintf("no player has a value for %s. To judge by another metric, set primary in the config or use --primary.", b.Verdict.Primary)
	}
	return ""
}

// primaryObservable reports whether the primary metric has values, or only has to wait for its day.
func (b *builder) primaryObservable() bool {
	name := b.Verdict.Primary
	s := b.people.metrics[name]
	waiting := retentionDays[name] > 0 && !firstJoined(b.people.units).IsZero()
	return waiting || s.hasValues() || s != nil && s.zeroIfAbsent
}

// withholdChanges takes back every claim that a variant moved something.
func (b *builder) withholdChanges() {
	all := slices.Collect(maps.Values(b.Metrics))
	for _, segment := range b.Segments {
		all = slices.AppendSeq(all, maps.Values(segment.Metrics))
	}
	for _, m := range all {
		for _, c := range m.Comparisons {
			c.Judged.Change = Untrusted
		}
	}
	for _, byVariant := range b.Surveys {
		for _, variant := range b.treatments() {
			byVariant[variant].Judged.Change = Untrusted
		}
	}
}

// judgedOf returns a variant's difference in a metric, which is empty if no player has the metric.
func (r *Report) judgedOf(metric, variant string) *Judged {
	if m := r.Metrics[metric]; m != nil {
		return m.Comparisons[variant].Judged
	}
	return &Judged{Change: FewPlayers}
}

func (b *builder) judgeVariant(variant string) *judgement {
	var guardrails []abtest.Guardrail
	for _, name := range b.Verdict.Guardrails {
		guardrails = append(guardrails, abtest.Guardrail{Evidence: b.judgedOf(name, variant).evidence, MaxLoss: b.goals.maxLoss[name]})
	}
	primary := b.judgedOf(b.Verdict.Primary, variant)
	j := &judgement{builder: b, variant: variant, rule: b.rule.Judge(primary.evidence, guardrails...)}
	j.VariantVerdict = VariantVerdict{
		Outcome: j.rule.Outcome, Reason: j.rule.Reason, CI: primary.CI, Until: b.cutShort(variant),
		Harmed: b.harmedBy(variant), Guardrails: map[string]GuardrailVerdict{},
	}
	for i, name := range b.Verdict.Guardrails {
		j.Guardrails[name] = j.guard(name, j.rule.Guardrails[i])
	}

	_, useless := b.failures()
	timed := !firstJoined(b.readings[variant].units).IsZero()
	switch {
	case j.Reason == abtest.GuardrailHarmed:
	case primary.Change == Higher || primary.Change == Lower:
		j.Outcome, j.Reason = Withheld, abtest.PrimaryMoved
	case useless != nil && j.Outcome != abtest.Worse:
		j.Outcome = Withheld
	case j.Outcome == abtest.Better && timed && b.readings[variant].days() < b.Verdict.MinDays:
		j.Outcome, j.Reason = abtest.TooEarly, BeforeMinDays
	case j.Reason == abtest.FewPlayers && len(b.people.units) == 0: // there is no rate of arrival to go by
		j.MorePlayers = new(roundUp(float64(abtest.MinPlayers * len(b.Variants))))
	case j.Outcome == abtest.TooEarly:
		j.MorePlayers = j.morePlayers(j.rule.Growth)
	}
	return j
}

func (j *judgement) guard(name string, rule abtest.GuardrailVerdict) GuardrailVerdict {
	g := GuardrailVerdict{Safety: rule.Safety, MaxLoss: j.goals.maxLoss[name]}
	switch judged := j.judgedOf(name, j.variant); {
	case judged.LiftCI != nil && judged.evidence.LowerIsBetter:
		g.PossibleLoss = new(max(judged.LiftCI[1], 0))
	case judged.LiftCI != nil:
		g.PossibleLoss = new(max(-judged.LiftCI[0], 0))
	case g.Safety == abtest.Safe:
		g.PossibleLoss = new(0.0)
	}
	if g.Safety == abtest.Unsettled {
		g.MorePlayers = j.morePlayers(rule.Growth)
	}
	return g
}

// morePlayers turns a factor of growth into players of all variants. It is nil if there is no telling, or the variant gets no more.
func (j *judgement) morePlayers(growth float64) *int {
	if growth == 0 || j.Until != nil {
		return nil
	}
	players := 0
	for _, n := range j.Players {
		players += n
	}
	if j.Paired {
		players = 0
		for _, n := range j.Orders {
			players += n
		}
	}
	return new(roundUp(float64(players) * (growth - 1)))
}

// harmedBy lists the metrics and then the questions that a variant is shown to make worse.
func (b *builder) harmedBy(variant string) []string {
	harmed := []string{}
	for _, name := range b.MetricOrder {
		if b.judgedOf(name, variant).Change == Harmed {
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
func byStanding(x, y *judgement) int {
	order := []abtest.Outcome{abtest.Better, Withheld, abtest.TooEarly, abtest.Worse}
	gain := func(j *judgement) float64 {
		e := j.judgedOf(j.Verdict.Primary, j.variant).evidence
		if e.LowerIsBetter {
			return -e.Difference.Value
		}
		return e.Difference.Value
	}
	return cmp.Or(slices.Index(order, x.Outcome)-slices.Index(order, y.Outcome), cmp.Compare(gain(y), gain(x)))
}

// decide gives the experiment the outcome of the variant that stands best.
func (b *builder) decide(judgements []*judgement) {
	v := &b.Verdict
	if v.Outcome = abtest.TooEarly; len(judgements) > 0 {
		v.Outcome = judgements[0].Outcome
	}
	if v.Outcome == abtest.Better {
		v.Winner = judgements[0].variant
	}
	for _, j := range judgements {
		if v.Outcome == abtest.TooEarly && j.MorePlayers != nil && (v.MorePlayers == nil || *j.MorePlayers < *v.MorePlayers) {
			v.MorePlayers = j.MorePlayers
		}
		for _, name := range j.Harmed {
			if !slices.Contains(v.Harmed, name) {
				v.Harmed = append(v.Harmed, name)
			}
		}
	}
	if len(judgements) > 0 && v.Outcome == abtest.TooEarly && judgements[0].Reason != abtest.Undecided && judgements[0].Reason != abtest.FewPlayers {
		v.MorePlayers = judgements[0].MorePlayers // the others cannot settle whether to ship the one that is ahead
	}
	v.Headline = b.headline(judgements)
}

// roundUp keeps two significant digits of a forecast, and gives at least 1.
func roundUp(n float64) int {
	n = min(max(n, 1), 1e15)
	unit := math.Pow10(max(int(math.Log10(n))-1, 0))
	return int(math.Ceil(n/unit) * unit)
}
