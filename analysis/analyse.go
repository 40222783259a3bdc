package analysis

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/analysis/enrol"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/person"
)

// maxNames keeps a mistake, such as an id sent as a name, from making a report of any size. It applies to metrics, to questions and to quest types.
const maxNames = 200

// ErrMeasureAgain says that the players must be measured in another way than they were. Call Settle again.
var ErrMeasureAgain = errors.New("the players must be measured again")

// builder holds what one Result is made from.
type builder struct {
	*Result
	study  *Study
	design *Design
	// people is the reading that describes the experiment, and readings has each variant's.
	people   *reading
	readings map[string]*reading
	goals    goals
	// contenders are the variants that the rule judges.
	contenders []string
	rule       abtest.Rule
	gaps       gaps
	// primary has the values of the primary metric, by variant.
	primary map[string]*values
}

// Analyse returns what the study shows at some time, once all its players have been measured. The error is an *OptionError or ErrMeasureAgain.
func (s *Study) Analyse(now time.Time) (*Result, error) {
	b, err := s.newBuilder(now)
	if err == nil {
		err = b.chooseGoals(s.design.Goals, s.options.Primary)
	}
	if err != nil {
		return nil, err
	}
	if s.followed != b.Verdict.Primary { // which the players' values have only now settled
		s.followed = b.Verdict.Primary
		if b.people.timed() < len(b.people.players) {
			s.forget()
			return nil, ErrMeasureAgain
		}
	}
	b.findUnits()
	everyone := b.groups(1, func(*reading, int) int { return 0 })[0]
	b.describe(everyone)
	b.checkSplit(everyone[b.Control])
	b.chooseRule()
	sliced, err := b.slice()
	if err != nil {
		return nil, err
	}
	b.measure(everyone, sliced)
	b.countQuestTypes(everyone)
	b.countSurveys(everyone)
	b.listRemarks()
	b.checkHealth(everyone[b.Control])
	b.findInteractions()
	b.judge()
	b.Warnings = append(b.Warnings, b.gaps.sentences()...)
	b.builder = b
	return b.Result, nil
}

// newBuilder gives each variant the reading that its comparison with the control uses. If they all share one, it becomes the report's own.
func (s *Study) newBuilder(now time.Time) (*builder, error) {
	o := s.options
	b := &builder{study: s, design: s.design, people: s.own, readings: map[string]*reading{}, Result: &Result{
		Experiment: s.design.ID, Variants: s.variants, ControlAssumed: s.controlAssumed, Defined: s.design.Defined(), ComputedAt: now.UTC(),
		PlannedPlayers: cmp.Or(s.original.PlannedPlayers, abtest.DefaultPlannedPlayers),
		Paired:         o.Paired, From: OptionalTime(o.From), To: OptionalTime(o.To), By: o.By, Warnings: []string{},
	}}
	reach := s.reach(now.UnixMilli())
	if s.own.attach(s, 0, reach); s.remeasure(s.own) {
		return nil, ErrMeasureAgain
	}
	made := map[int]*reading{0: s.own}
	for _, variant := range b.Treatments() {
		i, pastData := s.windowOf[variant], timeOf(reach+1)
		// A change after the last event, as to an imported experiment, cuts nothing short.
		if s.windows[i].Before(pastData).Equal(s.windows[0].Before(pastData)) {
			i = 0
		}
		if made[i] == nil {
			made[i] = s.newReading(s.windows[i])
			s.sortPlayers(made[i])
			made[i].attach(s, i, reach)
		}
		b.readings[variant] = made[i]
	}
	if all := slices.Collect(maps.Values(b.readings)); len(made) == 2 && !slices.Contains(all, s.own) {
		b.people = all[0]
	}
	if len(b.Variants) > 0 {
		b.Control = b.Variants[0]
	}
	b.readings[b.Control] = b.people
	return b, nil
}

// describe fills in who counts, and what became of the experiment.
func (b *builder) describe(everyone group) {
	r := b.people
	b.Players, b.Fields, b.Days, b.Live, b.Apart = b.playersOf(everyone), b.findFields(), r.days(), b.study.live, map[string]bool{}
	b.Excluded = Excluded{
		Staff: r.excluded[person.Staff], Listed: r.excluded[person.Listed], Switched: r.excluded[enrol.Switched],
		Overridden: r.excluded[enrol.Overridden], InLayer: r.excluded[enrol.InLayer], Unanswered: r.excluded[enrol.Unanswered], Stray: len(r.strays),
	}
	if b.Defined {
		w, latest := b.design.Window(), b.design.Latest()
		b.Start, b.End, b.Winner, b.Traffic = OptionalTime(w.From), OptionalTime(w.Until), latest.Winner, &latest.Traffic
		b.State = StateAt(b.ComputedAt, b.Start, b.End, b.Winner)
	}
	for variant, own := range b.readings {
		b.Apart[variant] = own != r
	}
	for _, s := range r.splits {
		if s.players > 0 && !few(s.players, len(r.players)) {
			split := Split{From: s.first, Shares: map[string]float64{}}
			for i, name := range b.Variants {
				split.Shares[name] = s.shares[i]
			}
			b.Splits = append(b.Splits, split)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(b.study.Failed)) {
		b.warn("%s", b.study.Failed[name])
	}
	if (b.From != nil || b.To != nil) && r.timed() > 0 {
		b.warn("A table of players has no times, so from and to do not narrow its values.")
	}
}

// StateAt returns the state of an experiment whose events count from start to end, either of which may be nil.
func StateAt(now time.Time, start, end *time.Time, winner string) experiment.State {
	d := experiment.Definition{Winner: winner}
	if end != nil {
		d.End = *end
	}
	if start != nil && (end == nil || end.After(now)) { // one that was dropped before its start has ended
		d.Start = *start
	}
	return d.StateAt(now)
}

// OptionalTime is nil for the zero time.
func OptionalTime(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC())
}

// IsHoldout reports whether it compares everyone else with the players who were held out.
func (r *Result) IsHoldout() bool {
	return r.Experiment == experiment.HoldoutID && r.Control == experiment.HeldOut
}

// chooseRule settles how the error rate is shared. A variant that has no players and is owed none is not part of the test.
func (b *builder) chooseRule() {
	b.contenders = slices.DeleteFunc(slices.Clone(b.Treatments()), func(name string) bool {
		return len(b.people.players) > 0 && b.Players[name] == 0 && b.SampleRatio.Expected[name] == 0
	})
	b.rule = abtest.Rule{Alpha: alpha, Lift: b.Verdict.Lift, Planned: b.study.original.PlannedPlayers, Comparisons: len(b.contenders), Guardrails: len(b.Verdict.Guardrails)}
}

// measure works out every metric, side by side: for everyone, and for the group of each of the Segments.
func (b *builder) measure(everyone group, sliced []group) {
	type outcome struct {
		metrics []*Metric
		missing []gaps
	}
	outcomes, groups := make([]outcome, len(b.MetricOrder)), append([]group{everyone}, sliced...)
	var work errgroup.Group
	work.SetLimit(runtime.GOMAXPROCS(0))
	for i, name := range b.MetricOrder {
		work.Go(func() error {
			o, values := &outcomes[i], b.valuesIn(name)
			if o.missing = make([]gaps, len(groups)); name == b.Verdict.Primary {
				b.primary = values
			}
			for j, g := range groups {
				m := measurement{builder: b, players: g, parts: 1, name: name, values: values, missing: &o.missing[j]}
				if j > 0 {
					m.parts = len(sliced)
				}
				o.metrics = append(o.metrics, m.metric())
			}
			return nil
		})
	}
	_ = work.Wait() // none fails

	b.Metrics = map[string]*Metric{}
	for i, name := range b.MetricOrder {
		b.Metrics[name] = outcomes[i].metrics[0]
		b.gaps.add(&outcomes[i].missing[0])
		var family []*Comparison
		for j := range b.Segments {
			b.Segments[j].Metrics[name] = outcomes[i].metrics[1+j]
			family = slices.AppendSeq(family, maps.Values(b.Segments[j].Metrics[name].Comparisons))
		}
		adjustComparisons(family)
	}
	for j, segment := range b.Segments {
		missing := gaps{within: " where " + b.By + " is " + segment.Name}
		for _, o := range outcomes {
			missing.add(&o.missing[1+j])
		}
		b.Warnings = append(b.Warnings, missing.sentences()...)
	}
}

// commonest returns some names in order, or past maxNames those that most players have.
func (b *builder) commonest(what string, players map[string]int) []string {
	names := byCount(players)
	if len(names) > maxNames {
		b.warn("There are %d %s, and the report shows the %d that most players have.", len(names), what, maxNames)
		names = names[:maxNames]
	}
	slices.Sort(names)
	return names
}

// english parts the thousands of the counts in a sentence.
var english = message.NewPrinter(language.English)

func (b *builder) warn(format string, args ...any) {
	b.Warnings = append(b.Warnings, english.Sprintf(format, args...))
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return english.Sprintf("%d %s", n, noun)
}

// roundUp keeps two significant digits of a forecast, and gives at least 1.
func roundUp(n float64) int {
	n = min(max(n, 1), 1e15)
	unit := math.Pow10(max(int(math.Log10(n))-1, 0))
	return int(math.Ceil(n/unit) * unit)
}
