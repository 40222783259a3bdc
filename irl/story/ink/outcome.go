package ink

import (
	"cmp"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/ink/internal/program"
	"github.com/questlog/questlog/irl/story/ink/internal/value"
)

// searchLimits bound the search for a turn's outcomes. That lists them all if that takes
// no more than so many runs and outcomes. Otherwise it samples, until it has made
// those runs or found enough that differ.
type searchLimits struct{ runs, outcomes, sampled int }

var (
	toLookAhead = searchLimits{256, 32, 32}
	toInspect   = searchLimits{1024, 1024, 8}
	toFollow    = searchLimits{256, 12, 6}
	toSearch    = searchLimits{512, 128, 128} // for what a trace did, when the usual outcomes do not fit it
)

// runner works out what may come of a choice. It serves one goroutine at a time.
type runner struct {
	codec
	before, machine *machine
	dice            dice
	outcomes        []story.Opening
	words           story.State // of the outcomes
	work            int
}

func newRunner(p *program.Program) *runner {
	r := &runner{codec: codec{Program: p}, before: newMachine(p), machine: newMachine(p)}
	r.machine.quiet, r.machine.skipsTextOnlyCalls, r.machine.source.dice, r.machine.answers.dice = true, true, &r.dice, &r.dice
	return r
}

// load makes s the state that choices are taken in, or the story's beginning if s is nil.
func (r *runner) load(s story.State) (seed uint64) {
	if s == nil {
		r.before.restart()
		return 0
	}
	r.decode(s, r.before)
	if !r.Random {
		return 0
	}
	return xxhash.Sum64(r.bytes)
}

// move is what begins a turn: an offer, the game's jump, or with neither the story's own beginning.
type move struct {
	offer  int // or none
	entry  *program.Entry
	args   []value.Value // of the jump, as far as they are known
	logged bool          // the variables are known, so that the game sets none
	first  bool          // nothing has run before it
}

var beginning = move{offer: none, first: true}

// begin starts a turn.
func (m *machine) begin(next move) {
	switch {
	case next.offer != none:
		m.choose(next.offer)
	case next.entry != nil:
		m.startEntry(next)
	default:
		m.beginTurn()
		m.address = m.Root.Enter
		m.setVariables(m.Root.Enter, next)
		m.arrive(0)
	}
}

// runOnce makes a move in the loaded state.
func (r *runner) runOnce(next move) story.State {
	m, before := r.machine, r.before
	m.restart()
	m.passage, m.offers = before.passage, append(m.offers, before.offers...)
	for _, counter := range before.counted {
		m.setCount(counter, before.counts[counter])
	}
	copy(m.variables, before.variables)
	m.begin(next)
	m.run()
	if r.work += m.work + len(m.counted)/2 + len(m.variables)/2; r.rulesOnly {
		m.arrival.terms = m.arrival.terms[:0]
	} else {
		m.noteChanges(before.variables)
	}
	return r.encode(m)
}

// explore returns the outcomes of a choice, the likeliest first, which are valid
// until the next call. It reports false if they are a sample.
func (r *runner) explore(choice move, e searchLimits, seed uint64) (outcomes []story.Opening, exact bool) {
	limit := r.work + 2*MaxWork
	r.dice.reset(seed + uint64(choice.offer))
	r.outcomes, r.words = r.outcomes[:0], r.words[:0]
	for n := 0; !exact && n < e.runs && len(r.outcomes) < e.outcomes && !r.dice.sampling && r.work < limit; n++ {
		next := r.runOnce(choice)
		r.add(next, r.dice.chance)
		// Combinations this rare are too many to go through.
		r.dice.sampling = r.dice.sampling || r.dice.chance*float64(4*e.runs) < 1
		exact = !r.dice.advance() && !r.dice.sampling
	}
	if !exact {
		r.outcomes, r.words, r.dice.sampling, limit = r.outcomes[:0], r.words[:0], true, r.work+2*MaxWork
		n := 0.0
		for ; n < float64(e.runs) && len(r.outcomes) < e.sampled && r.work < limit; n++ {
			r.add(r.runOnce(choice), 1)
		}
		for i := range r.outcomes {
			r.outcomes[i].Chance /= n
		}
	}
	slices.SortStableFunc(r.outcomes, func(a, b story.Opening) int { return cmp.Compare(b.Chance, a.Chance) })
	return r.outcomes, exact
}

func (r *runner) add(next story.State, chance float64) {
	r.work += len(r.outcomes) + len(next)
	for i := range r.outcomes {
		if slices.Equal(r.outcomes[i].State, next) {
			r.outcomes[i].Chance += chance
			return
		}
	}
	start := len(r.words)
	r.words = append(r.words, next...)
	r.outcomes = append(r.outcomes, story.Opening{State: r.words[start:], Chance: chance})
}

// moves lists the choices in s, and then the game's jumps to some entries.
func (r *runner) moves(s story.State, e searchLimits, moves *story.Moves, jumps func(*machine) []*program.Entry) {
	moves.Reset()
	r.work = 0
	seed := r.load(s)
	add := func(action story.Action, next move) {
		if r.work > 4*MaxWork {
			e.runs = 1 // so that many slow choices take a bounded time
		}
		outcomes, exact := r.explore(next, e, seed)
		moves.Add(action, outcomes[0].State, outcomes[0].Chance)
		for _, other := range outcomes[1:] {
			moves.AddOutcome(other.State, other.Chance)
		}
		moves.Partial = moves.Partial || !exact
	}
	for i, o := range r.before.offers {
		add(o.action(i), move{offer: i})
	}
	if jumps != nil {
		for _, entry := range jumps(r.before) {
			add(story.JumpTo(entry.Path), move{offer: none, entry: entry})
		}
	}
	moves.Work = r.work
}

// outcomesOf is explore, in a state or with nil before the story's beginning. The result stays valid.
func (r *runner) outcomesOf(s story.State, next move, e searchLimits) (outcomes []story.Opening, exact bool) {
	found, exact := r.explore(next, e, r.load(s))
	for _, o := range found {
		outcomes = append(outcomes, story.Opening{State: slices.Clone(o.State), Chance: o.Chance})
	}
	return outcomes, exact
}

func (o *offer) action(index int) story.Action {
	return story.Action{A: int32(index), B: o.point, Text: o.text}
}
