package check

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/questlog/questlog/irl/internal/intern"
	"github.com/questlog/questlog/irl/story"
)

// job is a few playthroughs from one start, and what they found.
type job struct {
	rng    *rand.Rand
	from   *trail  // or nil for the story's beginning
	target int32   // the signal that it aims at, or none
	script *script // or nil

	work, turns, longestTurn int
	finds                    []find
	broadest                 find
	taken, ended             []int32 // options
	edges, changers, testers [][2]int32
	links                    []Link
	stops                    []stop
	lingered                 []*trail
}

type find struct {
	signal int32
	gap    uint32
	wants  []int32
	trail  *trail
}

// stop is a turn after which the story offers nothing, or has ended.
type stop struct {
	trail         *trail
	place         int32
	ending, fault string
	runaway       bool
}

// worker does jobs. It only reads what the steering knows, and keeps beside that what its job has found.
type worker struct {
	*steering
	probe story.Probe
	*job
	at    *trail
	place int32 // the passage that it is in, or none

	gaps    map[int32]uint32 // by signal
	noted   map[[3]int32]bool
	weights []float64
}

const (
	// turnWork is what a turn costs the search, beside the story's instructions.
	turnWork = 60
	// A playthrough goes on for at least this many turns after the last that found something.
	patience     = 48
	longestTrail = 50_000
)

func (w *worker) do(j *job) {
	w.job, w.gaps, w.noted = j, map[int32]uint32{}, map[[3]int32]bool{}
	if j.script != nil {
		w.followScript()
		return
	}
	var aim *aim
	if j.target != none {
		aim = w.newAim()
	}
	for j.work < jobWork {
		switch {
		case aim != nil && w.gapOf(j.target) > 0:
			w.pursue(aim)
		case aim != nil:
			return
		case j.from == nil:
			w.goTo(&trail{luck: j.rng.Uint64N(1 << 20)})
			w.wander()
		default:
			w.goTo(j.from.back(int32(j.rng.IntN(2) * j.rng.IntN(4))))
			if len(w.probe.Options()) == 0 {
				w.goTo(j.from.back(1))
			}
			w.wander()
		}
	}
}

// goTo puts the probe at the end of a trail, from the last snapshot on it.
func (w *worker) goTo(t *trail) {
	var turns []*trail
	base := t
	for ; base.snapshot == nil && base.parent != nil; base = base.parent {
		turns = append(turns, base)
	}
	if base.snapshot != nil {
		w.probe.Restore(base.snapshot)
	} else {
		w.probe.Begin(int64(base.luck))
	}
	for _, turn := range slices.Backward(turns) {
		w.probe.Take(int(turn.index), turn.luck, 0)
	}
	w.at, w.place = t, none
	w.job.work += int(t.sinceSnapshot()) + w.probe.SnapshotBytes()/16 + turnWork
}

func (t *trail) sinceSnapshot() int32 {
	if t.snapshot != nil {
		return 0
	}
	return t.since
}

// step takes the i-th option, and extends the trail.
func (w *worker) step(i int, luck uint64) *story.Reading {
	option, limit := w.probe.Options()[i], 0
	// Once a turn is known to run for ever, waiting for that again would take most of the search.
	if w.runsAway {
		limit = 20_000 + 2*w.steering.longestTurn
	}
	r := w.probe.Take(i, luck, limit)
	w.job.work += r.Work + turnWork
	w.at = &trail{parent: w.at, index: int32(i), option: option, depth: w.at.depth + 1, since: w.at.sinceSnapshot() + int32(r.Work) + turnWork, luck: luck}
	return r
}

// take is step, and notes what the turn met. It reports whether any of that was new.
func (w *worker) take(i int, luck uint64) (r *story.Reading, isNew bool) {
	r = w.step(i, luck)
	t, j, options := w.at, w.job, w.probe.Options()
	j.turns, j.taken, j.work = j.turns+1, append(j.taken, t.option), j.work+2*len(r.Conditions)+len(r.Changes)+4*len(options)
	meet := func(signal int32, gap uint32, wants []int32) {
		if l := &w.leads[signal]; l.isBeatenBy(gap, t) {
			if own, met := w.gaps[signal]; !met || gap < own {
				w.gaps[signal], isNew = gap, isNew || gap < l.gap
				j.finds = append(j.finds, find{signal, gap, slices.Clone(wants), t})
			}
		}
	}
	meet(w.signals.taken+t.option, 0, nil)
	for _, option := range options {
		meet(option, 0, nil)
	}
	for _, c := range r.Conditions {
		met, missed := w.conditions+2*c.ID, w.conditions+2*c.ID+1
		if c.Held {
			met, missed = missed, met
		}
		meet(met, 0, nil)
		if meet(missed, c.Gap, c.Wants); w.leads[missed].gap > 0 && isNews(w.steering.testers[c.ID], t.option) {
			w.note(&j.testers, 0, c.ID, t.option)
		}
	}
	for _, value := range r.Values {
		meet(w.values+value, 0, nil)
	}
	for _, change := range r.Changes {
		if isNews(w.steering.changers[change], t.option) {
			w.note(&j.changers, 1, change, t.option)
		}
	}
	if int(t.option) >= len(w.story.Choices) {
		w.place = none // the story has no link to where the game jumps
	}
	for _, passage := range r.Passed {
		meet(w.signals.passages+passage, 0, nil)
		if link := (Link{int(w.place), int(passage)}); !w.passed[passage] || w.place != none && w.place != passage && !w.explorer.links[link] {
			j.links = append(j.links, link)
		}
		w.place = passage
	}
	w.place = r.Place
	if breadth := uint32(r.Breadth); breadth > max(j.broadest.gap, w.steering.broadest.gap) && len(options) > 0 {
		j.broadest, isNew = find{gap: breadth, trail: t}, true
	}
	w.noteEdges(r, options)
	w.noteStop(r, options)
	if bytes := w.probe.SnapshotBytes(); len(options) > 0 && int(t.since) > 1000+bytes/2 && w.snapshotBytes < w.budget/2 {
		t.snapshot, t.bytes = w.probe.Save(), int32(bytes)
	}
	return r, isNew
}

// note adds a pair to one of the job's lists, which kind tells apart, unless it is there.
func (w *worker) note(list *[][2]int32, kind, a, b int32) {
	if key := [3]int32{kind, a, b}; !w.noted[key] {
		w.noted[key], *list = true, append(*list, [2]int32{a, b})
	}
}

func (w *worker) noteEdges(r *story.Reading, options []int32) {
	note := func(from, to int32) {
		if !w.steering.edges[[2]int32{from, to}] {
			w.note(&w.job.edges, 2, from, to)
		}
	}
	from := w.at.option
	if r.BetweenConversations {
		note(from, w.rest())
		if from = w.rest(); len(w.before[from]) > 0 {
			return // the entries are always the same
		}
	}
	for _, option := range options {
		note(from, option)
	}
}

func (w *worker) noteStop(r *story.Reading, options []int32) {
	j := w.job
	if !r.Cut && !r.Runaway {
		j.longestTurn = max(j.longestTurn, r.Work)
	}
	if len(options) == 0 {
		j.ended = append(j.ended, w.at.option)
	}
	if r.Ending != "" && !w.endsIn[r.Place] || r.Ending == "" && len(options) == 0 && !r.Cut {
		j.stops = append(j.stops, stop{w.at, r.Place, r.Ending, r.Fault, r.Runaway})
	}
}

func (w *worker) gapOf(signal int32) uint32 {
	if gap, met := w.gaps[signal]; met {
		return gap
	}
	return w.leads[signal].gap
}

// bias is how one playthrough leans. With strong leanings it keeps to some options and shuns others, which is what drives a counter up.
type bias struct {
	salt      uint64
	leanings  float64
	seeksRare bool
}

func (w *worker) newManner() bias {
	return bias{w.rng.Uint64(), []float64{0, 2, 8}[w.rng.IntN(3)], w.rng.IntN(2) == 0}
}

// pick draws one of the options. It favours those that were never taken, and shuns those that end play. bias multiplies their odds.
func (w *worker) pick(m bias, bias func(option int32) float64) int {
	total := 0.0
	w.weights = w.weights[:0]
	for _, option := range w.probe.Options() {
		takes, odds := float64(w.takes[option]), 1.0
		switch {
		case w.gapOf(w.signals.taken+option) > 0:
			odds = 1000
		case takes > 0:
			odds = 1.002 - float64(w.endsPlay[option])/takes
		}
		if m.seeksRare {
			odds /= math.Sqrt(1 + takes)
		}
		if m.leanings > 0 {
			odds *= math.Exp(m.leanings * float64(intern.Mix(m.salt, uint64(option))>>40) / (1 << 24))
		}
		if bias != nil {
			odds *= bias(option)
		}
		total += odds
		w.weights = append(w.weights, total)
	}
	i, _ := slices.BinarySearch(w.weights, w.rng.Float64()*total)
	return min(i, len(w.weights)-1)
}

// wander plays on for as long as it finds something new.
func (w *worker) wander() {
	m := w.newManner()
	// Half of the playthroughs are thorough: they favour what they have not done themselves.
	var bias func(int32) float64
	done := map[int32]float64{}
	if w.rng.IntN(2) == 0 {
		for t := w.at; t.parent != nil && t.depth > w.at.depth-500; t = t.parent {
			done[t.option]++
		}
		bias, m.leanings = func(option int32) float64 { return 1 / (0.1 + done[option]) }, 0
	}
	for left := patience/2 + w.rng.IntN(patience); len(w.probe.Options()) > 0 && w.goesOn(); left-- {
		if left == 0 {
			w.struggle()
			return
		}
		if _, isNew := w.take(w.pick(m, bias), w.rng.Uint64()); isNew {
			left = max(left, patience/2)
		}
		done[w.at.option]++
	}
}

// struggle tries to get away from the options that the last turns took, if those were few. It notes the trail if it cannot.
func (w *worker) struggle() {
	takes := map[int32]float64{}
	for t := w.at; t.parent != nil && t.depth > w.at.depth-patience/2; t = t.parent {
		takes[t.option]++
	}
	if len(takes) > patience/3 || w.suspects[signature(w.at)] > 0 && w.rng.IntN(4) > 0 {
		return
	}
	for sinceNew := 0; sinceNew < patience/2; sinceNew++ {
		i := w.pick(bias{}, func(option int32) float64 { return math.Pow(0.01, min(takes[option], 20)) })
		option := w.probe.Options()[i]
		if takes[option]++; takes[option] == 1 {
			sinceNew = 0
		}
		if r, _ := w.take(i, w.rng.Uint64()); r.BetweenConversations || len(w.probe.Options()) == 0 || len(takes) > loopPlaces {
			return
		}
	}
	w.lingered = append(w.lingered, w.at)
}

// goesOn stops a playthrough that would take a large part of the whole search.
func (w *worker) goesOn() bool {
	return w.at.depth < longestTrail && w.job.work < max(jobWork, w.budget/jobsPerRound/8)
}
