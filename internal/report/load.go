package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/analysis/enrol"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/internal/report/wording"
	"github.com/questlog/questlog/internal/storylog"
	"github.com/questlog/questlog/metric"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// A loader fills studies from the facts. It takes many at once, so that each person's are read once.
type loader struct {
	store *warehouse.Store
	*facts.State
	designs *designs
	stories *stories
	now     time.Time
	// exposures has about how many each experiment has, once count has been called.
	exposures map[string]uint64
	// contextFields are those of recent contexts, once they have been asked for.
	contextFields []string
}

// A task is a study that is being brought up to date.
type task struct {
	*analysis.Study
	design  *design
	options Options
	stories map[string]*storylog.Story
	// idle has what each metric that is written in SQL makes of no events.
	idle map[string]SQLValue
	// refused is set if ClickHouse has refused one of those on the players' events.
	refused bool
	// expiring is nil unless events are about to expire.
	expiring *expiring
	// mayResumeUntil has the people who stopped a story so lately that they may yet go on, and when that will be known.
	mayResumeUntil map[string]time.Time
	// removed lists the people who were in it, and have been replaced.
	removed []string

	// mu guards what ranges of players share, in the task and in its study's Failed and Idle.
	mu sync.Mutex
	// result is nil if err says why there is none.
	result *analysis.Result
	err    error
}

// newTask returns one with no players. The error may be an *analysis.OptionError.
func (l *loader) newTask(ctx context.Context, d *design, o Options) (*task, error) {
	study, err := analysis.NewStudy(&d.Design, o)
	if err != nil {
		return nil, err
	}
	t := &task{Study: study, design: d, options: o, mayResumeUntil: map[string]time.Time{}}
	return t, errors.Join(l.openStories(ctx, t), l.checkSQL(ctx, t))
}

func (l *loader) count(ctx context.Context) (err error) {
	if l.exposures == nil {
		l.exposures, err = l.CountExposures(ctx)
	}
	return err
}

// enrol gives some tasks all their players or, unless changed is nil, only those of some people. It returns the tasks that this changed.
func (l *loader) enrol(ctx context.Context, tasks []*task, changed []facts.Person) (touched []*task, err error) {
	var reads []string
	for _, t := range tasks {
		reads = append(reads, t.design.reads()...)
	}
	slices.Sort(reads)
	reads = slices.Compact(reads)
	people, err := l.ReadExposures(ctx, reads, changed)
	if err == nil {
		err = l.findArms(ctx, tasks, people, reads)
	}
	if err != nil {
		return nil, err
	}
	byExperiment := map[string][]enrol.Person{}
	if changed == nil && len(tasks) > 1 {
		for _, p := range people {
			for i, x := range p.Exposures {
				if i == 0 || x.Experiment != p.Exposures[i-1].Experiment {
					byExperiment[x.Experiment] = append(byExperiment[x.Experiment], p)
				}
			}
		}
	}
	for _, t := range tasks {
		own := people
		if len(byExperiment) > 0 {
			own = byExperiment[t.design.ID]
		}
		removed, added := t.Enrol(own)
		if t.removed = append(t.removed, removed...); added || removed != nil {
			touched = append(touched, t)
		}
	}
	return touched, nil
}

// armsAtOnce bounds the exposures in other experiments that are held in memory.
const armsAtOnce = 500_000

// findArms gives the people of some tasks their variants in every experiment that was running when any of them was assigned.
// They have their exposures in some already.
func (l *loader) findArms(ctx context.Context, tasks []*task, people []enrol.Person, read []string) error {
	if err := l.count(ctx); err != nil || len(l.exposures) < 2 {
		return err
	}
	among, earliest := make([]facts.Person, len(people)), int64(metric.Forever)
	for i, p := range people {
		among[i] = facts.Person{ID: p.IDs[0], IDs: p.IDs}
		for j := range p.Exposures {
			earliest = min(earliest, p.Exposures[j].Time)
		}
	}
	finder := enrol.NewArmFinder()
	var groups [][]string
	size := uint64(armsAtOnce)
	for _, id := range slices.Sorted(maps.Keys(l.exposures)) {
		d, err := l.designs.of(id)
		alone := len(tasks) == 1 && tasks[0].design.ID == id
		if err != nil || alone || !finder.Add(&d.Experiment, earliest) || slices.Contains(read, id) {
			continue // an experiment that cannot be reported interacts with none, and none does with itself
		}
		if size += min(l.exposures[id], uint64(len(people))); size > armsAtOnce {
			groups, size = append(groups, nil), 0
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], id)
	}
	for i := range people {
		people[i].Arms = finder.Append(nil, &people[i])
	}
	for _, group := range groups {
		others, err := l.ReadExposures(ctx, group, among)
		if err != nil {
			return err
		}
		for i := range among {
			people[i].Arms = finder.Append(people[i].Arms, &others[i])
		}
	}
	return nil
}

// analyse measures the players of some tasks who are yet to be, and gives each task its result or its error.
func (l *loader) analyse(ctx context.Context, tasks []*task) error {
	for len(tasks) > 0 {
		if err := l.measure(ctx, tasks); err != nil {
			return err
		}
		tasks = slices.DeleteFunc(slices.Clone(tasks), func(t *task) bool {
			if t.result = nil; t.err == nil {
				t.result, t.err = t.Analyse(l.now)
			}
			return !errors.Is(t.err, analysis.ErrMeasureAgain)
		})
	}
	return nil
}

// due is a player of a task, who is to be measured.
type due struct {
	id   string
	task int
	*analysis.Player
}

// measure settles some tasks, and records the players that they ask for. A task that cannot be settled is given its error.
func (l *loader) measure(ctx context.Context, tasks []*task) error {
	var all []due
	needs := metric.Needs{}
	for i, t := range tasks {
		var players []*analysis.Player
		if players, t.err = t.Settle(); t.err == nil {
			l.failExpired(t)
		}
		all = slices.Grow(all, len(players))
		for _, p := range players {
			all = append(all, due{p.ID(), i, p})
		}
		for eventType, need := range t.Needs() {
			needs.Add(eventType, need)
		}
		if len(t.stories) > 0 {
			needs.Add(storyAction, metric.Need{FromFirst: true})
		}
	}
	slices.SortFunc(all, func(a, b due) int { return cmp.Or(strings.Compare(a.id, b.id), a.task-b.task) })
	// Each person's players are from one of starts to the next.
	people, starts := make([]string, 0, len(all)), make([]int, 0, len(all)+1)
	for i, d := range all {
		if i == 0 || d.id != all[i-1].id {
			people, starts = append(people, d.id), append(starts, i)
		}
	}
	starts = append(starts, len(all))
	return l.InRuns(ctx, people, func(ctx context.Context, run facts.Run) error {
		return l.measureRun(ctx, tasks, needs, run, func(n int) []due { return all[starts[run.First+n]:starts[run.First+n+1]] })
	})
}

func (l *loader) measureRun(ctx context.Context, tasks []*task, needs metric.Needs, run facts.Run, playersOf func(n int) []due) error {
	recorders := make([]*analysis.Recorder, len(tasks))
	selection := facts.Selection{Span: metric.Span{From: metric.Forever, Until: metric.Beginning}, Needs: needs}
	for n := range run.People {
		for _, d := range playersOf(n) {
			if recorders[d.task] == nil {
				recorders[d.task] = tasks[d.task].NewRecorder(l.now.UnixMilli())
			}
			span := recorders[d.task].Span(d.Player)
			selection.Span = metric.Span{From: min(selection.From, span.From), Until: max(selection.Until, span.Until)}
		}
	}
	if _, replays := needs[storyAction]; replays && selection.From < selection.Until { // a playthrough that goes on later was not given up
		selection.Until = metric.Forever
	}
	var windows []metric.Window
	selection.Windows = func(n int) []metric.Window {
		windows = windows[:0]
		for _, d := range playersOf(n) {
			windows = recorders[d.task].AppendWindows(windows, d.Player)
		}
		return windows
	}
	err := l.ReadHistories(ctx, run, selection, func(n int, h *metric.History) {
		for _, d := range playersOf(n) {
			h.Playthroughs = tasks[d.task].replay(d.id, h, l.now)
			recorders[d.task].Record(d.Player, h)
		}
	})
	for i, r := range recorders {
		if r != nil && err == nil {
			err = l.runSQL(ctx, tasks[i], r)
			r.Close()
		}
	}
	return err
}

// report words a task's result, and reads the text of its feedback.
func (l *loader) report(ctx context.Context, t *task) (*wording.Report, error) {
	if t.err != nil {
		return nil, t.err
	}
	unmet, err := l.unmetField(ctx, t)
	if err != nil {
		return nil, err
	}
	r := wording.NewReport(t.result, wording.Setting{Design: &t.design.Design, Winners: t.design.winners(), Stored: t.hasStoredPlayers(), UnmetField: unmet})
	for _, feedback := range r.Feedback {
		if len(feedback.Latest) > 0 {
			if err := l.ReadFeedback(ctx, feedback.Latest); err != nil {
				return nil, err
			}
		}
	}
	return r, nil
}

// hasStoredPlayers reports whether the task's players and their values are those of the default report.
func (t *task) hasStoredPlayers() bool {
	o := t.options
	return !t.design.private && !o.Paired && o.From.IsZero() && o.To.IsZero() && (o.Control == "" || len(t.design.Revisions) < 2)
}

// load returns a task that has been analysed, for an experiment that is known.
func (l *loader) load(ctx context.Context, id string, o Options) (*task, error) {
	d, err := l.known(ctx, id)
	if err != nil {
		return nil, err
	}
	t, err := l.newTask(ctx, d, o)
	if err == nil {
		err = l.complete(ctx, t)
	}
	if err != nil {
		return nil, err
	}
	return t, t.err
}

// complete enrols and analyses all the players of a new task.
func (l *loader) complete(ctx context.Context, t *task) error {
	if _, err := l.enrol(ctx, []*task{t}, nil); err != nil {
		return err
	}
	return l.analyse(ctx, []*task{t})
}

// known returns the design of an experiment that has a definition or a player, or else an error that lists those that have.
func (l *loader) known(ctx context.Context, id string) (*design, error) {
	if l.designs.histories[id] == nil {
		if err := l.count(ctx); err != nil {
			return nil, err
		}
		switch ids := l.ids(); {
		case len(ids) == 0:
			return nil, fmt.Errorf("%w %q, nor any other yet: define one in the config, or send assignment events", ErrUnknownExperiment, id)
		case l.exposures[id] == 0:
			return nil, fmt.Errorf("%w %q: the known ones are %s", ErrUnknownExperiment, id, analysis.Quoted(slices.Sorted(slices.Values(ids))))
		}
	}
	return l.designs.of(id)
}

// ids lists every experiment, once count has been called: the defined ones first, and then the rest by their size.
func (l *loader) ids() []string {
	undefined := slices.DeleteFunc(slices.Collect(maps.Keys(l.exposures)), func(id string) bool { return l.designs.histories[id] != nil })
	slices.SortFunc(undefined, func(a, b string) int { return cmp.Or(cmp.Compare(l.exposures[b], l.exposures[a]), cmp.Compare(a, b)) })
	return append(l.designs.ids(), undefined...)
}

// batches cuts some experiments into runs that are loaded together, once count has been called.
func (l *loader) batches(ids []string) (runs [][]string) {
	const mostExposures, mostExperiments = 200_000, 500
	size := uint64(mostExposures)
	for _, id := range ids {
		if size += l.exposures[id]; size >= mostExposures || len(runs[len(runs)-1]) == mostExperiments {
			runs, size = append(runs, nil), l.exposures[id]
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], id)
	}
	return runs
}
