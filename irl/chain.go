package irl

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/questlog/questlog/irl/story"
)

// chainBytes is about how much a chain keeps before it starts afresh.
const chainBytes = 96 << 20

// chain is a story as one model plays it: a Markov chain, worked out as it is
// walked. It is not safe for concurrent use.
type chain struct {
	*Policy
	known stateSet
	turns []turn // by state
	bytes int
}

// turn is what may happen in one state.
type turn struct {
	expanded bool
	ending   string
	quit     float64
	options  []Option
	links    []link  // their chances add up to 1, unless nothing can be done
	outlook  outlook // nil until solved
}

// link is one outcome of one option.
type link struct {
	option, to int32
	chance     float64 // of the outcome, given the option
	next       story.State
}

func (t *turn) chance(l link) float64 { return t.options[l.option].Probability * l.chance }

func newChain(p *Policy) *chain { return &chain{Policy: p} }

// enter returns the number of a state. Numbers that were given earlier may no longer hold.
func (c *chain) enter(state story.State) int32 {
	if c.bytes > chainBytes {
		c.known.reset()
		c.turns, c.bytes = nil, 0
	}
	return c.number(state)
}

func (c *chain) number(state story.State) int32 {
	id, added := c.known.add(c.story.Future(state))
	if added {
		c.turns = append(c.turns, turn{})
	}
	return id
}

// turn is valid until the next call.
func (c *chain) turn(id int32) *turn {
	if c.turns[id].expanded {
		return &c.turns[id]
	}
	state := slices.Clone(c.known.at(id))
	t := turn{expanded: true, ending: c.story.Ending(state), quit: c.quitting.at(c.story.Place(state)), options: c.Options(state)}
	for i, o := range t.options {
		move := slices.Index(c.moves.Actions, o.Action)
		if move == idle {
			t.links = append(t.links, link{int32(i), id, 1, state})
			continue
		}
		for next, chance := range c.moves.Outcomes(move) {
			t.links = append(t.links, link{int32(i), c.number(next), chance, slices.Clone(next)})
		}
	}
	words, _ := workOf(&c.moves)
	c.turns[id], c.bytes = t, c.bytes+160*len(t.links)+16*words
	return &c.turns[id]
}

// step draws what a player does. It reports false if they quit or can do nothing.
func (t *turn) step(mayQuit bool, rng *rand.Rand) (link, bool) {
	// Both numbers are always drawn, so that runs on two versions of a story stay alike.
	stay, u := rng.Float64(), rng.Float64()
	if len(t.links) == 0 || mayQuit && stay < t.quit {
		return link{}, false
	}
	for _, l := range t.links {
		if u -= t.chance(l); u < 0 {
			return l, true
		}
	}
	return t.links[len(t.links)-1], true
}

// run plays at random. A run that is stopped by the limit is open.
func (c *chain) run(from story.State, limit int, rng *rand.Rand) Trace {
	trace := Trace{States: []story.State{from}}
	for id := c.enter(from); ; {
		t := c.turn(id)
		l, goesOn := t.step(len(trace.Actions) > 0, rng)
		if !goesOn || len(trace.Actions) == limit {
			trace.Open = goesOn
			return trace
		}
		trace.States, trace.Actions, id = append(trace.States, l.next), append(trace.Actions, t.options[l.option].Action), l.to
	}
}

// beamWidth is how many paths of each length the search for the likeliest keeps, once it has done so much work.
func beamWidth(work int) int {
	switch {
	case work < 600_000:
		return 512
	case work < runsWork:
		return 32
	}
	return 4
}

// path is the last step of a way through the story.
type path struct {
	before *path
	action story.Action
	state  story.State
	id     int32
	log    float64
}

// likeliest finds the likeliest way to an ending, or to any with "", by beam search.
// No state is on it twice, so a model that is drawn to a loop still gets there. If it
// finds none within limit actions, it follows the likeliest action at each step.
func (c *chain) likeliest(from story.State, ending string, limit int) Trace {
	start := &path{state: from, id: c.enter(from)}
	best := &path{log: math.Inf(-1)}
	kept := map[int32]float64{start.id: 0}
	beam := []*path{start}
	for length := 0; length < limit && len(beam) > 0 && len(c.story.Endings) > 0; length++ {
		var longer []path
		for _, p := range beam {
			t := c.turn(p.id)
			for _, l := range t.links {
				longer = append(longer, path{p, t.options[l.option].Action, l.next, l.to, p.log + math.Log(t.chance(l))})
			}
		}
		slices.SortStableFunc(longer, func(a, b path) int { return cmp.Compare(b.log, a.log) })
		beam = nil
		for _, p := range longer {
			if log, seen := kept[p.id]; p.log <= best.log || seen && log >= p.log {
				continue
			}
			if reached := c.story.Ending(p.state); reached != "" && reached == cmp.Or(ending, reached) {
				best = &p
			} else if reached == "" && len(beam) < beamWidth(c.work) {
				beam, kept[p.id] = append(beam, &p), p.log
			}
		}
	}
	if best.state == nil {
		best = c.followBest(start, limit)
	}
	var trace Trace
	for ; best != start; best = best.before {
		trace.States, trace.Actions = append(trace.States, best.state), append(trace.Actions, best.action)
	}
	trace.States = append(trace.States, from)
	slices.Reverse(trace.States)
	slices.Reverse(trace.Actions)
	return trace
}

func (c *chain) followBest(p *path, limit int) *path {
	for range limit {
		t := c.turn(p.id)
		if len(t.links) == 0 {
			break
		}
		l := slices.MaxFunc(t.links, func(a, b link) int { return cmp.Compare(t.chance(a), t.chance(b)) })
		p = &path{before: p, action: t.options[l.option].Action, state: l.next, id: l.to}
	}
	return p
}
