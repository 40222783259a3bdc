package policy

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/questlog/questlog/irl/internal/intern"
	"github.com/questlog/questlog/irl/model"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

// ChainBytes is about how much a chain keeps before it starts afresh.
const ChainBytes = 96 << 20

// Chain is a story as one model plays it: a Markov chain, worked out as it is
// walked. It is not safe for concurrent use.
type Chain struct {
	*Policy
	known intern.States
	Turns []Turn // by state
	Bytes int
	after map[string]afterwards // by place
}

// afterwards is what follows a conversation.
type afterwards struct {
	stop  float64
	jumps []model.Jump
}

// Turn is what may happen in one state.
type Turn struct {
	Expanded bool
	Ending   string
	// Quit is the chance of stopping here. Between two conversations that may be an ending.
	Quit    float64
	Options []Option
	Links   []Link    // their chances add up to 1, unless nothing can be done
	Outlook []float64 // for whoever solves the chain; nil until then
}

// Link is one outcome of one option.
type Link struct {
	Option, To int32
	Chance     float64 // of the outcome, given the option
	Next       story.State
}

// Chance is that of a link, if the player goes on.
func (t *Turn) Chance(l Link) float64 { return t.Options[l.Option].Probability * l.Chance }

// LinksOf returns the outcomes of one option.
func (t *Turn) LinksOf(option int) []Link {
	first := func(option int) int {
		i, _ := slices.BinarySearchFunc(t.Links, option, func(l Link, option int) int { return int(l.Option) - option })
		return i
	}
	return t.Links[first(option):first(option+1)]
}

// NewChain returns a chain that has not been walked.
func NewChain(p *Policy) *Chain { return &Chain{Policy: p, after: map[string]afterwards{}} }

// Enter returns the number of a state. Numbers that were given earlier may no longer hold.
func (c *Chain) Enter(state story.State) int32 {
	if c.Bytes > ChainBytes {
		c.known.Reset()
		c.Turns, c.Bytes = nil, 0
	}
	return c.number(state)
}

func (c *Chain) number(state story.State) int32 {
	id, added := c.known.Add(c.story.Future(state))
	if added {
		c.Turns = append(c.Turns, Turn{})
	}
	return id
}

// Turn is valid until the next call.
func (c *Chain) Turn(id int32) *Turn {
	if c.Turns[id].Expanded {
		return &c.Turns[id]
	}
	state := slices.Clone(c.known.At(id))
	t := Turn{Expanded: true, Ending: c.story.Ending(state), Quit: c.quitting.At(c.story.Place(state)), Options: c.Options(state)}
	for i, o := range t.Options {
		move := slices.Index(c.moves.Actions, o.Action)
		if move == model.Idle {
			t.Links = append(t.Links, Link{int32(i), id, 1, state})
			continue
		}
		for next, chance := range c.moves.Outcomes(move) {
			t.Links = append(t.Links, Link{int32(i), c.number(next), chance, slices.Clone(next)})
		}
	}
	words, _ := c.moves.Effort()
	if c.conversations != nil && c.story.BetweenConversations(state) {
		words += c.addJumps(&t, state)
	}
	c.Turns[id], c.Bytes = t, c.Bytes+160*len(t.Links)+16*words
	return &c.Turns[id]
}

// addJumps makes the game's jumps the options of a turn between two conversations. It returns the work that it took.
func (c *Chain) addJumps(t *Turn, state story.State) (work int) {
	place := c.story.Place(state)
	after, known := c.after[place]
	if !known {
		after.stop, after.jumps = c.conversations.After(place)
		c.after[place] = after
	}
	total := 0.0
	for _, jump := range after.jumps {
		// An edited story may no longer have the path.
		if outcomes := c.story.Mechanics.(story.Driver).Jump(state, jump.Path); outcomes != nil {
			for _, o := range outcomes {
				t.Links, work = append(t.Links, Link{int32(len(t.Options)), c.number(o.State), o.Chance, o.State}), work+20+len(o.State)
			}
			t.Options, total = append(t.Options, Option{Action: story.JumpTo(jump.Path), Probability: jump.Chance}), total+jump.Chance
		}
	}
	for i := range t.Options {
		t.Options[i].Probability /= total
	}
	t.Quit, c.Work = after.stop, c.Work+work
	return work
}

// Step draws what a player does. It reports false if they quit or can do nothing.
func (t *Turn) Step(mayQuit bool, rng *rand.Rand) (Link, bool) {
	// Both numbers are always drawn, so that runs on two versions of a story stay alike.
	stay, u := rng.Float64(), rng.Float64()
	if len(t.Links) == 0 || mayQuit && stay < t.Quit {
		return Link{}, false
	}
	for _, l := range t.Links {
		if u -= t.Chance(l); u < 0 {
			return l, true
		}
	}
	return t.Links[len(t.Links)-1], true
}

// run plays at random. A run that is stopped by the limit is open.
func (c *Chain) run(from story.State, limit int, rng *rand.Rand) trace.Trace {
	trace := trace.Trace{States: []story.State{from}}
	for id := c.Enter(from); ; {
		t := c.Turn(id)
		l, goesOn := t.Step(len(trace.Actions) > 0 || c.conversations != nil && !c.story.BetweenConversations(from), rng)
		if !goesOn || len(trace.Actions) == limit {
			trace.Open = goesOn
			return trace
		}
		trace.States, trace.Actions, id = append(trace.States, l.Next), append(trace.Actions, t.Options[l.Option].Action), l.To
	}
}

// beamWidth is how many paths of each length the search for the likeliest keeps, once it has done so much work.
func beamWidth(work int) int {
	switch {
	case work < 600_000:
		return 512
	case work < 10_000_000:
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

// Likeliest finds the likeliest way to an ending, or to any with "", by beam search.
// No state is on it twice, so a model that is drawn to a loop still gets there. If it
// finds none within limit actions, it follows the likeliest action at each step.
func (c *Chain) Likeliest(from story.State, ending string, limit int) trace.Trace {
	start := &path{state: from, id: c.Enter(from)}
	best := &path{log: math.Inf(-1)}
	kept := map[int32]float64{start.id: 0}
	beam := []*path{start}
	for length := 0; length < limit && len(beam) > 0 && len(c.story.Endings) > 0; length++ {
		var longer []path
		for _, p := range beam {
			t := c.Turn(p.id)
			for _, l := range t.Links {
				longer = append(longer, path{p, t.Options[l.Option].Action, l.Next, l.To, p.log + math.Log(t.Chance(l))})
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
			} else if reached == "" && len(beam) < beamWidth(c.Work) {
				beam, kept[p.id] = append(beam, &p), p.log
			}
		}
	}
	if best.state == nil {
		best = c.followBest(start, limit)
	}
	var trace trace.Trace
	for ; best != start; best = best.before {
		trace.States, trace.Actions = append(trace.States, best.state), append(trace.Actions, best.action)
	}
	trace.States = append(trace.States, from)
	slices.Reverse(trace.States)
	slices.Reverse(trace.Actions)
	return trace
}

func (c *Chain) followBest(p *path, limit int) *path {
	for range limit {
		t := c.Turn(p.id)
		if len(t.Links) == 0 {
			break
		}
		l := slices.MaxFunc(t.Links, func(a, b Link) int { return cmp.Compare(t.Chance(a), t.Chance(b)) })
		p = &path{before: p, action: t.Options[l.Option].Action, state: l.Next, id: l.To}
	}
	return p
}
