package report

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/pipeline"
)

// Limits that keep a mistake, such as an id sent as a name, from making a report of any size.
const (
	maxVariants = 50
	// maxNames applies to metrics, to questions and to quest types.
	maxNames = 200
)

// builder holds what one report is made from.
type builder struct {
	*Report
	store      *pipeline.Store
	definition *definition
	people     *population
	sequential abtest.Sequential
	gaps       gaps
	// guessed says that nobody named the primary metric: it was the only one to judge by.
	guessed bool
}

// Build computes an experiment's report. A config that was read from a file
// overlays the logged ones; it may be nil. The error for a mistaken request is
// an *OptionError or wraps ErrUnknownExperiment.
func Build(ctx context.Context, store *pipeline.Store, given *config.Config, experiment string, o Options) (*Report, error) {
	if !o.From.IsZero() && !o.To.IsZero() && !o.From.Before(o.To) {
		return nil, optionErrorf("from must be before to, which is the first moment left out")
	}
	if experiment == "" { // player_totals would take it for all of them
		return nil, unknownExperiment(ctx, store, given, experiment)
	}
	b := &builder{store: store, Report: &Report{
		Experiment: experiment, Paired: o.Paired, From: optionalTime(o.From), To: optionalTime(o.To), By: o.By,
		ComputedAt: time.Now().UTC(), Warnings: []string{},
	}}
	var err error
	if b.definition, err = loadDefinition(ctx, store, given, experiment); err != nil {
		return nil, err
	}
	s := newScope(experiment, o, b.definition)
	if b.people, err = loadPlayers(ctx, store, s); err != nil {
		return nil, err
	}
	if b.people.rows == 0 && !b.definition.defined() {
		if err := unknownExperiment(ctx, store, given, experiment); err != nil {
			return nil, err
		}
	}
	if err := b.describe(o); err != nil {
		return nil, err
	}
	if err := b.loadCustom(ctx, s); err != nil {
		return nil, err
	}
	if err := b.chooseMetrics(o); err != nil {
		return nil, err
	}
	everyone := b.cohort(b.people.units)
	b.Players, b.Metrics = everyone.players(), b.measure(everyone, &b.gaps)
	if err := b.segment(); err != nil {
		return nil, err
	}
	b.countQuestTypes(everyone)
	b.countSurveys(everyone)
	if err := b.loadFeedback(ctx); err != nil {
		return nil, err
	}
	b.checkHealth(everyone)
	b.judge(everyone)
	b.Warnings = append(b.Warnings, b.gaps.sentences()...)
	return b.Report, nil
}

// describe settles the variants, the control and the plan.
func (b *builder) describe(o Options) error {
	latest := b.definition.latest()
	original := b.definition.firstMet(b.people.units)
	b.Defined, b.Start, b.End = b.definition.defined(), optionalTime(latest.Start.Time), b.definition.end
	b.PlannedPlayers = cmp.Or(original.PlannedPlayers, abtest.DefaultPlannedPlayers)
	b.sequential = abtest.Sequential{Alpha: alpha, Planned: b.PlannedPlayers}
	b.Excluded = b.people.excluded

	seen := maps.Clone(b.people.variants)
	for _, u := range b.people.units {
		for name := range b.weightsOf(u) {
			seen[name] = true
		}
	}
	b.Variants = []string{}
	for _, v := range latest.Variants {
		b.Variants = append(b.Variants, v.Name)
		delete(seen, v.Name)
	}
	b.Variants = append(b.Variants, slices.Sorted(maps.Keys(seen))...)
	if len(b.Variants) > maxVariants {
		return optionErrorf("experiment %q has %d variants, such as %s, and the limit is %d: check what was sent as the variant",
			b.Experiment, len(b.Variants), quoted(b.Variants[:3]), maxVariants)
	}
	if o.Control != "" && !slices.Contains(b.Variants, o.Control) {
		return optionErrorf("experiment %q has no variant %q: it has %s", b.Experiment, o.Control, quoted(b.Variants))
	}

	candidates := []string{o.Control, "control", "random"}
	if b.Defined {
		candidates = []string{o.Control, original.Variants[0].Name}
	}
	for _, name := range append(candidates, b.Variants...) {
		i := slices.Index(b.Variants, name)
		if i < 0 && !b.Defined {
			i = slices.IndexFunc(b.Variants, func(v string) bool { return strings.EqualFold(v, name) })
		}
		if i >= 0 {
			b.Control = b.Variants[i]
			b.Variants = slices.Concat([]string{b.Control}, b.Variants[:i], b.Variants[i+1:])
			break
		}
	}
	if (b.From != nil || b.To != nil) && slices.ContainsFunc(b.people.units, func(u *unit) bool { return u.tableOnly }) {
		b.warn("A table of players has no times, so from and to do not narrow its values.")
	}
	return nil
}

// treatments returns the variants other than the control.
func (r *Report) treatments() []string { return r.Variants[min(1, len(r.Variants)):] }

// chooseMetrics settles the primary metric, the guardrails and the order of the rest.
func (b *builder) chooseMetrics(o Options) error {
	metrics := b.people.metrics
	if len(b.people.units) == 0 {
		metrics[config.DefaultPrimary], metrics["playtime_minutes"] = &series{numeric: true}, &series{numeric: true}
	}
	own := slices.DeleteFunc(b.commonest("metrics", metrics), func(name string) bool { return slices.Contains(config.BuiltInMetrics, name) })
	names := slices.DeleteFunc(slices.Concat(config.BuiltInMetrics, own), func(name string) bool { return metrics[name] == nil })
	if o.Primary != "" && metrics[o.Primary] == nil {
		return optionErrorf("experiment %q has no metric %q: it has %s", b.Experiment, o.Primary, quoted(names))
	}

	goals := b.definition.latest().Or(b.definition.analysis.Goals)
	b.Verdict.Primary = cmp.Or(o.Primary, goals.Primary, config.DefaultPrimary)
	if o.Primary == "" && goals.Primary == "" && len(own) == 1 && !metrics[config.DefaultPrimary].hasValues() {
		b.Verdict.Primary, b.guessed = own[0], true
	}
	b.Verdict.Guardrails = []string{}
	if goals.Guardrails == nil && metrics["playtime_minutes"] != nil {
		goals.Guardrails = config.DefaultGuardrails[:1]
	}
	for _, guardrail := range goals.Guardrails {
		if guardrail.Metric != b.Verdict.Primary {
			b.Verdict.Guardrails = append(b.Verdict.Guardrails, guardrail.Metric)
		}
	}
	b.MetricOrder = []string{}
	for _, name := range slices.Concat([]string{b.Verdict.Primary}, b.Verdict.Guardrails, names) {
		if metrics[name] != nil && !slices.Contains(b.MetricOrder, name) {
			b.MetricOrder = append(b.MetricOrder, name)
		}
	}
	return nil
}

// commonest returns a table's names in order, or past maxNames those that most players have.
func (b *builder) commonest(what string, t table) []string {
	names := slices.Sorted(maps.Keys(t))
	if len(names) > maxNames {
		b.warn("There are %d %s, and the report shows the %d that most players have.", len(names), what, maxNames)
		slices.SortStableFunc(names, func(x, y string) int { return len(t[y].rows) - len(t[x].rows) })
		names = names[:maxNames]
		slices.Sort(names)
	}
	return names
}

// segment repeats the metrics for players low and high in the trait asked for.
func (b *builder) segment() error {
	if b.By == "" {
		return nil
	}
	if b.people.traits[b.By] == nil {
		return optionErrorf("no player of experiment %q has the trait %q: their player_profile events have %s",
			b.Experiment, b.By, quoted(slices.Sorted(maps.Keys(b.people.traits))))
	}
	trait, groups := b.people.spread(b.people.traits[b.By]), map[string][]*unit{}
	for _, u := range b.people.units {
		name := "unknown"
		if v := trait[u.row]; v < 0.5 {
			name = "low"
		} else if v >= 0.5 {
			name = "high"
		}
		groups[name] = append(groups[name], u)
	}
	for _, name := range []string{"low", "high", "unknown"} {
		if units := groups[name]; units != nil {
			c, missing := b.cohort(units), gaps{within: fmt.Sprintf(" where %s is %s", b.By, name)}
			b.Segments = append(b.Segments, Segment{Name: name, Players: c.players(), Metrics: b.measure(c, &missing)})
			b.Warnings = append(b.Warnings, missing.sentences()...)
		}
	}
	return nil
}

func (b *builder) warn(format string, args ...any) {
	b.Warnings = append(b.Warnings, fmt.Sprintf(format, args...))
}

// quoted lists names for an error message.
func quoted(names []string) string {
	const most = 50
	if len(names) == 0 {
		return "none"
	}
	var parts []string
	for _, name := range names[:min(most, len(names))] {
		parts = append(parts, fmt.Sprintf("%q", name))
	}
	if len(names) > most {
		parts = append(parts, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(parts, ", ")
}
