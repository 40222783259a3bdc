package report

import (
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
	options    Options
	definition *definition
	// people is the reading that describes the experiment, and readings has each variant's.
	people   *reading
	readings map[string]*reading
	goals    goals
	// contenders are the variants that the rule judges.
	contenders []string
	rule       abtest.Rule
	gaps       gaps
}

// Build computes an experiment's report. A config that was read from a file
// overlays the logged ones; it may be nil. The error for a mistaken request is
// an *OptionError or wraps ErrUnknownExperiment.
func Build(ctx context.Context, store *pipeline.Store, given *config.Config, experiment string, o Options) (*Report, error) {
	b, err := load(ctx, store, given, experiment, o)
	if err != nil {
		return nil, err
	}
	everyone := b.group(func(*reading, *unit) bool { return true })
	b.describe(everyone)
	b.checkSplit(everyone[b.Control])
	b.chooseRule()
	b.Metrics = b.measure(everyone, 1, &b.gaps)
	if err := b.slice(); err != nil {
		return nil, err
	}
	b.countQuestTypes(everyone)
	b.countSurveys(everyone)
	if err := b.loadFeedback(ctx); err != nil {
		return nil, err
	}
	b.checkHealth(everyone[b.Control])
	if err := b.findInteractions(ctx); err != nil {
		return nil, err
	}
	b.judge()
	b.Warnings = append(b.Warnings, b.gaps.sentences()...)
	return b.Report, nil
}

// load reads an experiment's definition and players, and settles its variants and goals.
func load(ctx context.Context, store *pipeline.Store, given *config.Config, experiment string, o Options) (*builder, error) {
	if !o.From.IsZero() && !o.To.IsZero() && !o.From.Before(o.To) {
		return nil, optionErrorf("from must be before to, which is the first moment left out")
	}
	if experiment == "" { // the views would take it for all of them
		return nil, unknownExperiment(ctx, store, given, experiment)
	}
	b := &builder{store: store, options: o, Report: &Report{
		Experiment: experiment, Paired: o.Paired, From: optionalTime(o.From), To: optionalTime(o.To), By: o.By, Warnings: []string{},
	}}
	var err error
	if b.definition, err = loadDefinition(ctx, store, given, experiment); err != nil {
		return nil, err
	}
	b.Defined, b.private, b.ComputedAt = b.definition.defined(), b.definition.private, time.Now().UTC()
	if b.people, err = b.read(ctx, b.definition.window().Before(o.To)); err != nil {
		return nil, err
	}
	if b.people.rows == 0 && !b.Defined {
		if err := unknownExperiment(ctx, store, given, experiment); err != nil {
			return nil, err
		}
	}
	if err := b.chooseVariants(); err != nil {
		return nil, err
	}
	if err := b.readVariants(ctx); err != nil {
		return nil, err
	}
	return b, b.chooseGoals()
}

// describe fills in who counts, and what became of the experiment.
func (b *builder) describe(everyone group) {
	b.Players, b.Excluded = b.playersOf(everyone), b.people.excluded
	b.Excluded.Stray = len(b.people.strays)
	b.Fields = b.findFields()
	b.describePhases()
	b.queries = b.newQueries()
	for _, name := range slices.Sorted(maps.Keys(b.people.failed)) {
		b.warn("The SQL of metric %s failed, so it has no values: %s", name, b.people.failed[name])
	}
	if (b.From != nil || b.To != nil) && slices.ContainsFunc(b.people.units, func(u *unit) bool { return u.tableOnly }) {
		b.warn("A table of players has no times, so from and to do not narrow its values.")
	}
}

// chooseRule settles how the error rate is shared. A variant that has no players and is owed none is not part of the test.
func (b *builder) chooseRule() {
	b.contenders = slices.DeleteFunc(slices.Clone(b.treatments()), func(name string) bool {
		return len(b.people.units) > 0 && b.Players[name] == 0 && b.SampleRatio.Expected[name] == 0
	})
	b.rule = abtest.Rule{
		Sequential:  abtest.Sequential{Alpha: alpha, Planned: b.PlannedPlayers},
		Comparisons: len(b.contenders), Guardrails: len(b.Verdict.Guardrails),
	}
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
