package check

import (
	"math/bits"
	"slices"

	"github.com/questlog/questlog/irl/story"
)

// confirm looks for a seed, and for answers of the game, with which the way to a trap that the explorer found can be played.
func (s *steering) confirm(t sinkTrap) bool {
	w, path := s.workers[0], s.pathTo(t.node)
	w.job = new(job)
	trap := faultAt(t.Trap, nil)
	if t.Kind == Loop {
		trap.holds = s.among(t.sink)
	}
	// The first try is always made, as a story with no chance needs no other.
	for seed := uint64(0); seed == 0 || s.story.Random && w.job.work < s.budget/50 && s.seedWork+w.job.work < s.budget/4; seed++ {
		w.goTo(&trail{luck: seed})
		if r := w.retrace(path); r != nil && trap.holds(w, r) {
			trap.trail = w.at
			s.keep(trap)
			break
		}
	}
	s.seedWork += w.job.work
	return trap.trail != nil
}

// among tells whether a probe is in one of some nodes.
func (e *explorer) among(nodes []int32) func(*worker, *story.Reading) bool {
	keys, passages := make(map[string]bool, len(nodes)), map[int32]bool{}
	for _, n := range nodes {
		keys[e.nodes[n].key], passages[int32(e.passageOf(e.state(n)))] = true, true
	}
	return func(w *worker, r *story.Reading) bool { return passages[r.Place] && keys[w.key()] }
}

func (w *worker) key() string {
	w.job.work += w.probe.SnapshotBytes() / 16
	return w.story.Future(w.probe.State()).Key()
}

// retrace takes the moves that led through some nodes, and returns the last reading, or nil if it was led astray.
// A draw that differs may not matter, so it goes on for as long as the same choices are offered.
func (w *worker) retrace(path []int32) (r *story.Reading) {
	const mostTries = 4096
	for _, n := range path {
		node, before := &w.nodes[n], w.at
		options := []int{int(node.action)}
		if node.parent == none {
			options = options[:0]
			for i := range w.probe.Options() {
				options = append(options, i)
			}
		}
		want, fits := w.story.Actions(w.state(n)), (*trail)(nil)
		if len(w.probe.Options()) <= options[0] {
			return nil
		}
		if before.parent != nil {
			before.snapshot = w.probe.Save()
		}
	search:
		for luck := uint64(0); luck < mostTries && len(options) > 0; luck++ {
			var asked []int
			for _, i := range options {
				w.goTo(before)
				if r = w.step(i, luck*story.Careful); w.key() == node.key {
					fits = w.at
					break search
				}
				if state := w.probe.State(); fits == nil && w.story.Place(state) == w.story.Place(w.state(n)) && slices.Equal(w.story.Actions(state), want) {
					fits = w.at
				}
				if r.Asked && w.job.work < w.budget/50 {
					asked = append(asked, i)
				}
			}
			options = asked
		}
		if fits == nil {
			return nil
		}
		if fits != w.at {
			w.goTo(before)
			r = w.step(int(fits.index), fits.luck)
		}
	}
	return r
}

// Bounds on a loop that is looked for from a state where play lingered.
const (
	loopPlaces = 32
	loopStates = 2000
)

// signature stands for the options that a trail's last turns took.
func signature(t *trail) uint64 {
	least, most := t.option, t.option
	for at := t; at.parent != nil && at.depth > t.depth-patience/2; at = at.parent {
		least, most = min(least, at.option), max(most, at.option)
	}
	return uint64(least)<<32 | uint64(most)
}

// suspect goes through the states that follow the end of a trail, to see whether they lead to no ending. Play
// that lingers among the same options is looked into at its first time, its second, its fourth, and so on.
func (s *steering) suspect(t *trail) {
	among := signature(t)
	if s.suspects[among]++; bits.OnesCount(uint(s.suspects[among])) > 1 || len(s.found) == MaxTraps || s.loopWork > s.budget/100+s.work/4 {
		return
	}
	w := s.workers[0]
	w.job = new(job)
	w.goTo(t)
	state := slices.Clone(w.probe.State())
	place := s.story.Place(state)
	if slices.ContainsFunc(s.found, func(f foundTrap) bool { return f.Kind == Loop && slices.Contains(f.Places, place) }) {
		return
	}
	e := &explorer{story: s.story, inspection: s.code, index: map[string]int32{}, seen: s.seen}
	e.add(state, none, none, none)
	// With no path to an ending at all, the states need not come to an end.
	hopeless, places, isOpen := !s.code.MayEnd(state), map[int]bool{}, false
	for n := int32(0); int(n) < len(e.nodes) && !isOpen && e.within(loopStates) && len(places) <= loopPlaces; n++ {
		e.expand(n)
		places[e.passageOf(e.state(n))] = true
		isOpen = e.nodes[n].mayStop || !e.nodes[n].hasActions || e.nodes[n].partial && !hopeless
	}
	s.loopWork, s.work = s.loopWork+e.work+w.job.work, s.work+e.work+w.job.work
	if isOpen {
		return
	}
	at := s.story.Passages[e.passageOf(state)]
	if sinks := e.sinks(); len(sinks) > 0 && sinks[0][0] == 0 {
		s.keep(foundTrap{newLoop(at, e.placesOf(sinks[0])), t, e.among(sinks[0])})
	} else if hopeless && !e.isWhole() {
		loop := newLoop(at, e.placesOf(flood(0, e.next, make([]bool, len(e.nodes)))))
		s.keep(foundTrap{loop, t, func(w *worker, r *story.Reading) bool {
			_, inLoop := slices.BinarySearch(loop.Places, s.story.Passages[r.Place].Name)
			return inLoop && !s.code.MayEnd(w.probe.State())
		}})
	}
}

// routes gives each trap that was found a route, as short as a little work makes it.
func (s *steering) routes() []Trap {
	w, traps := s.workers[0], []Trap{}
	s.runsAway = false // so that no turn is cut short
	for _, found := range s.found {
		w.job = new(job)
		var turns []*trail
		root := found.trail
		for ; root.parent != nil; root = root.parent {
			turns = append(turns, root)
		}
		slices.Reverse(turns)
		turns = w.shorten(root, turns, found.holds, s.budget/8/len(s.found))

		var steps []story.RouteStep
		var last *story.Reading
		w.goTo(root)
		for _, turn := range turns {
			last = w.step(int(turn.index), turn.luck-turn.luck%story.Careful)
			if steps = append(steps, w.probe.Step()); last.Fault != "" {
				break // perhaps sooner, in code that the search had skipped
			}
		}
		t, at := found.Trap, s.story.Passages[last.Place]
		if last.Fault != "" {
			t = newTrap(RuntimeError, at, last.Fault)
		}
		t.Place, t.Position, t.Seed = at.Name, at.Position, new(int64(root.luck))
		if t.take(steps); !slices.ContainsFunc(traps, func(listed Trap) bool { return listed.key() == t.key() }) {
			traps = append(traps, t)
		}
	}
	slices.SortStableFunc(traps, func(a, b Trap) int { return len(a.Steps) - len(b.Steps) })
	return traps
}

// shorten leaves out runs of turns for as long as the rest still leads into the trap, the longest runs first.
func (w *worker) shorten(root *trail, turns []*trail, holds func(*worker, *story.Reading) bool, work int) []*trail {
	// play takes the options of some turns, passing over those that are not on offer, until it is in the trap.
	play := func(wanted []*trail) (played []*trail) {
		w.goTo(root)
		for _, turn := range wanted {
			options, i := w.probe.Options(), int(turn.index)
			if i >= len(options) || options[i] != turn.option {
				i = slices.Index(options, turn.option)
			}
			if i < 0 {
				continue
			}
			r := w.step(i, turn.luck)
			if played = append(played, w.at); holds(w, r) {
				return played
			}
		}
		return nil
	}
	if played := play(turns); played != nil {
		turns = played
	}
	for size := len(turns) / 2; size > 0; size /= 2 {
		for end := len(turns) - 1; end >= size && w.job.work < work; end = min(end-size, len(turns)-1) {
			if played := play(slices.Concat(turns[:end-size], turns[end:])); played != nil {
				turns = played
			}
		}
	}
	return turns
}
