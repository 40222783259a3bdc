package check

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"

	"github.com/questlog/questlog/irl/internal/parallel"
	"github.com/questlog/questlog/irl/story"
)

// The search goes in rounds. The jobs of one all start from what was known before it, and their finds
// are then taken in order, so that the result is the same on any number of cores.
const (
	jobsPerRound = 16
	jobWork      = 40_000
	// keptPerChange bounds the options that are known to make one change, or to test one condition.
	keptPerChange = 24
	// unmet is the gap of a signal that no turn has come near to.
	unmet = math.MaxUint32
)

// trail is a turn that a probe took, and through its parents the way there.
type trail struct {
	parent        *trail
	index, option int32 // among those on offer, and as the probe numbers them
	depth         int32
	since         int32  // the work from the last snapshot to here
	luck          uint64 // or, at a depth of 0, the seed
	snapshot      story.Snapshot
	bytes         int32 // of the snapshot, until the search has counted it
}

func (t *trail) back(steps int32) *trail {
	for ; steps > 0 && t.parent != nil; steps-- {
		t = t.parent
	}
	return t
}

// lead is the best that is known of a signal: an option's being offered or taken, a condition's result,
// a value of a global, or a passage.
type lead struct {
	gap   uint32 // 0 once it has been met
	tries uint32 // jobs that have begun from it, or aimed at it
	trail *trail
}

// signals numbers the kinds of signal one after another, from the options offered.
type signals struct{ taken, conditions, values, passages, end int32 }

// steering is a search of an ink story that goes as a fuzzer does: it keeps the turns that met something new,
// goes on from the rarest, and aims at the conditions that have only been seen to go one way.
type steering struct {
	*explorer
	code story.CodeInspection
	story.Dimensions
	signals
	workers []*worker

	leads []lead // by signal
	// starts are the signals whose trails can be gone on from, and targets those that have been missed by a known gap.
	starts, targets []int32
	untaken         []int32           // options that have been offered
	broadest        find              // the trail that has been to most places, with their number as its gap
	wants           map[int32][]int32 // by target
	// By option: how often it was taken, and how often that ended play.
	takes, endsPlay []uint32
	// The story as turns have shown it. The option after the last stands for the rest between two conversations.
	edges    map[[2]int32]bool
	before   [][]int32 // by option: those after which it was offered
	changers [][]int32 // by change: the options that made it
	testers  [][]int32 // by condition: the options after which it was tested

	found    []foundTrap
	known    map[string]int // by a trap's key: its place in found
	suspects map[uint64]int // how often play has lingered among some options

	budget, work, turns int
	loopWork, seedWork  int
	lastNews            int // the work at which a choice, a branch or a trap was last new
	longestTurn         int
	runsAway            bool // some turn does not end
	snapshotBytes       int
}

type foundTrap struct {
	Trap
	trail *trail
	// holds reports whether a probe is in the trap.
	holds func(*worker, *story.Reading) bool
}

func newSteering(e *explorer, code story.CodeInspection, budget int) *steering {
	s := &steering{explorer: e, code: code, Dimensions: code.Dimensions(), budget: budget, known: map[string]int{}}
	s.taken = int32(s.Options)
	s.conditions = s.taken + int32(s.Options)
	s.values = s.conditions + 2*int32(s.Conditions)
	s.signals.passages = s.values + int32(s.Values)
	s.end = s.signals.passages + int32(len(e.story.Passages))
	s.workers = []*worker{{steering: s, probe: code.Probe()}}
	return s
}

func (s *steering) rest() int32 { return int32(s.Options) }

// run searches until its budget is spent, or nothing has been new for most of the search.
func (s *steering) run(ctx context.Context, playthroughs []Playthrough) {
	s.leads = slices.Repeat([]lead{{gap: unmet}}, int(s.end))
	s.takes, s.endsPlay = make([]uint32, s.Options), make([]uint32, s.Options)
	s.before, s.changers, s.testers = make([][]int32, s.Options+1), make([][]int32, s.Changes), make([][]int32, s.Conditions)
	s.edges, s.wants, s.suspects = map[[2]int32]bool{}, map[int32][]int32{}, map[uint64]int{}
	for len(s.workers) < min(runtime.GOMAXPROCS(0), jobsPerRound) {
		s.workers = append(s.workers, &worker{steering: s, probe: s.code.Probe()})
	}
	rng, scripts := rand.New(rand.NewPCG(1, 0)), s.scripts(playthroughs)
	for s.work < s.budget && s.work < s.budget/8+3*(s.lastNews+jobsPerRound*jobWork) {
		jobs := make([]*job, jobsPerRound)
		for i := range jobs {
			if jobs[i] = s.plan(rng); len(scripts) > 0 && s.work < s.budget/4 {
				jobs[i].script, scripts = &scripts[0], scripts[1:]
			}
		}
		if parallel.Do(ctx, len(s.workers), len(jobs), func(worker, i int) error { s.workers[worker].do(jobs[i]); return nil }) != nil {
			return
		}
		for _, j := range jobs {
			s.takeIn(j)
		}
	}
}

// plan decides what a job starts from, or aims at.
func (s *steering) plan(rng *rand.Rand) *job {
	j := &job{rng: rand.New(rand.NewPCG(rng.Uint64(), 0)), target: none}
	// least draws a few signals, and takes the one that has been tried least.
	least := func(signals []int32, cost func(signal int32) float64) *int32 {
		best := &signals[rng.IntN(len(signals))]
		for range 31 {
			if other := &signals[rng.IntN(len(signals))]; cost(*other) < cost(*best) {
				best = other
			}
		}
		s.leads[*best].tries++
		return best
	}
	s.targets = slices.DeleteFunc(s.targets, func(signal int32) bool { return s.leads[signal].gap == 0 })
	s.untaken = slices.DeleteFunc(s.untaken, func(option int32) bool { return s.takes[option] > 0 || s.leads[option].tries > 2 })
	switch u := rng.Float64(); {
	case len(s.untaken) > 0 && rng.IntN(3) == 0:
		j.from = s.leads[*least(s.untaken, func(option int32) float64 { return float64(s.leads[option].tries) })].trail
	case len(s.starts) == 0 || u < 0.05:
	case u < 0.2 && s.broadest.trail != nil:
		j.from = s.broadest.trail
	case len(s.targets) > 0 && u < 0.7:
		j.target = *least(s.targets, func(signal int32) float64 {
			return float64(1+s.leads[signal].tries) / s.worth(signal)
		})
		j.from = s.leads[j.target].trail
	default:
		j.from = s.leads[*least(s.starts, func(signal int32) float64 {
			return float64(1+s.leads[signal].tries) * math.Sqrt(float64(1+s.takes[s.leads[signal].trail.option]))
		})].trail
	}
	return j
}

// worth is higher for a target that would offer a choice which has not been, and lower if nothing is known to bring it nearer.
func (s *steering) worth(target int32) float64 {
	worth := 1.0
	if slices.ContainsFunc(s.code.Beyond((target-s.conditions)/2, (target-s.conditions)%2 == 1), func(option int32) bool { return s.leads[option].gap != 0 }) {
		worth = 30
	}
	if wants := s.wants[target]; len(wants) > 0 && !slices.ContainsFunc(wants, func(change int32) bool { return len(s.changers[change]) > 0 }) {
		worth /= 10
	}
	return worth
}

// takeIn adds what a job found to what is known.
func (s *steering) takeIn(j *job) {
	s.work, s.turns, s.longestTurn = s.work+j.work, s.turns+j.turns, max(s.longestTurn, j.longestTurn)
	for _, f := range j.finds {
		s.improve(f)
	}
	if j.broadest.gap > s.broadest.gap {
		s.broadest = j.broadest
		s.count(j.broadest.trail)
	}
	for _, option := range j.taken {
		s.takes[option]++
	}
	for _, option := range j.ended {
		s.endsPlay[option]++
	}
	for _, edge := range j.edges {
		if !s.edges[edge] {
			s.edges[edge], s.before[edge[1]] = true, append(s.before[edge[1]], edge[0])
		}
	}
	for list, pairs := range map[*[][]int32][][2]int32{&s.changers: j.changers, &s.testers: j.testers} {
		for _, pair := range pairs {
			if isNews((*list)[pair[0]], pair[1]) {
				(*list)[pair[0]] = append((*list)[pair[0]], pair[1])
			}
		}
	}
	for _, link := range j.links {
		s.pass(link.From, link.To)
	}
	for _, stop := range j.stops {
		s.takeStop(stop)
	}
	for _, t := range j.lingered {
		s.suspect(t)
	}
}

func isNews(options []int32, option int32) bool {
	return len(options) < keptPerChange && !slices.Contains(options, option)
}

// isBeatenBy reports whether a trail is nearer to a signal than its lead, or as near and much shorter.
func (l *lead) isBeatenBy(gap uint32, t *trail) bool {
	return gap < l.gap || gap == l.gap && 4*t.depth < 3*l.trail.depth
}

func (s *steering) improve(f find) {
	l := &s.leads[f.signal]
	if !l.isBeatenBy(f.gap, f.trail) {
		return
	}
	switch {
	case f.gap > 0 && l.gap == unmet:
		s.targets = append(s.targets, f.signal)
	case f.gap == 0 && l.gap > 0:
		if f.trail.bytes >= 0 {
			s.starts = append(s.starts, f.signal) // one signal stands for all that its turn met
		}
		if f.signal < s.values {
			s.lastNews = s.work
		}
		if f.signal < s.taken {
			s.untaken = append(s.untaken, f.signal)
		}
		if int(f.signal) < len(s.story.Choices) {
			s.offered[s.story.Choices[f.signal].Key] = true
		}
	}
	if f.gap < l.gap {
		l.tries = 0
	}
	if l.gap, l.trail = f.gap, f.trail; f.gap > 0 {
		s.wants[f.signal] = f.wants
	} else {
		delete(s.wants, f.signal)
	}
	s.count(f.trail)
}

// count adds a trail's memory to that of the search, when it is first kept.
func (s *steering) count(t *trail) {
	for ; t != nil && t.bytes >= 0; t = t.parent {
		s.snapshotBytes, t.bytes = s.snapshotBytes+int(t.bytes)+trailBytes, -1
	}
}

const trailBytes = 64

func (s *steering) takeStop(stop stop) {
	at := s.story.Passages[stop.place]
	switch {
	case stop.ending != "":
		s.explorer.end(stop.ending, int(stop.place))
	case stop.fault != "":
		s.runsAway = s.runsAway || stop.runaway
		s.keep(faultAt(newTrap(RuntimeError, at, stop.fault), stop.trail))
	default:
		s.keep(faultAt(newTrap(DeadEnd, at, noChoices), stop.trail))
	}
}

// faultAt is a trap in which play stops.
func faultAt(t Trap, at *trail) foundTrap {
	key := t.key()
	return foundTrap{t, at, func(w *worker, r *story.Reading) bool {
		if len(w.probe.Options()) > 0 || r.Ending != "" || r.Cut {
			return false
		}
		met := newTrap(t.Kind, w.story.Passages[r.Place], cmp.Or(r.Fault, noChoices))
		return met.key() == key
	}}
}

// keep lists a trap, unless it is known by as short a way.
func (s *steering) keep(t foundTrap) {
	i, known := s.known[t.key()]
	switch {
	case known && t.trail.depth < s.found[i].trail.depth:
		s.found[i] = t
	case !known && len(s.found) < MaxTraps:
		s.known[t.key()], s.found, s.lastNews = len(s.found), append(s.found, t), s.work
	}
}
