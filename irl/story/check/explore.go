package check

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"slices"

	"github.com/questlog/questlog/irl/story"
)

const none = -1

// The budgets of work and of memory, for each state that is allowed.
const (
	workPerState  = 400
	bytesPerState = 600
)

// node is a state that the search has met.
type node struct {
	key            string
	parent, action int32 // the move that first led here: a node, and the index of one of its moves
	lo, hi         int32 // its edges
	expanded       bool
	hasActions     bool
	partial        bool // it may lead to more than its edges
}

// explorer goes through the states of a story, breadth first.
type explorer struct {
	story      *story.Story
	inspection story.Inspection // or nil
	// For a world: the facts that bear on an ending, and those that nothing reads.
	matters, unread story.State

	nodes          []node
	edges          []int32
	index          map[string]int32
	openings       int
	partialOpening bool

	passed   []bool          // by passage
	offered  map[string]bool // by key of choice
	links    map[[2]int]bool // from passage to passage
	moves    story.Moves
	key      []byte
	passages []int

	transitions, work, bytes int
}

func newExplorer(s *story.Story) *explorer {
	e := &explorer{story: s, index: map[string]int32{}, passed: make([]bool, len(s.Passages)), offered: map[string]bool{}, links: map[[2]int]bool{}}
	openings := s.Openings()
	if inspector, ok := s.Mechanics.(story.Inspector); ok {
		e.inspection = inspector.Inspect()
		openings, e.partialOpening = e.inspection.Openings()
	}
	if guide, ok := s.Mechanics.(story.Guide); ok {
		e.unread = guide.Unread()
		for _, ending := range s.Endings {
			goal, _ := guide.Goal(ending)
			for i := range e.matters {
				goal.Matters[i] |= e.matters[i]
			}
			e.matters = goal.Matters
		}
	}
	for _, opening := range openings {
		e.add(slices.Clone(opening.State), none, none, none)
	}
	e.openings = len(e.nodes)
	return e
}

func (e *explorer) state(n int32) story.State {
	key := e.nodes[n].key
	s := make(story.State, len(key)/8)
	for i := range s {
		s[i] = binary.LittleEndian.Uint64([]byte(key[8*i : 8*i+8]))
	}
	return s
}

func (e *explorer) passageOf(s story.State) int {
	e.passages = e.story.Passed(e.passages[:0], s)
	return e.passages[len(e.passages)-1]
}

func (e *explorer) fill(s story.State) {
	if e.inspection != nil {
		e.inspection.Moves(s, &e.moves)
	} else {
		e.story.Moves(s, &e.moves)
	}
}

// add notes the step from a passage to next, and returns next's node. It may change next.
func (e *explorer) add(next story.State, passage int, parent, action int32) int32 {
	e.passages = e.story.Passed(e.passages[:0], next)
	for _, to := range e.passages {
		if e.passed[to] = true; passage != none && passage != to {
			e.links[[2]int{passage, to}] = true
		}
		passage = to
	}
	for i, word := range e.unread {
		next[i] &^= word
	}
	e.key = e.story.Future(next).AppendKey(e.key[:0])
	n, known := e.index[string(e.key)]
	if !known {
		key := string(e.key)
		n, e.bytes = int32(len(e.nodes)), e.bytes+len(key)
		e.index[key], e.nodes = n, append(e.nodes, node{key: key, parent: parent, action: action})
	}
	return n
}

func (e *explorer) expand(n int32) {
	here := e.state(n)
	passage, lo := e.passageOf(here), len(e.edges)
	e.fill(here)
	goal := story.Goal{Matters: e.matters}
	for i, action := range e.moves.Actions {
		if e.story.Choices != nil {
			e.offered[e.story.Key(action)] = true
		}
		for next := range e.moves.Outcomes(i) {
			if goal.Helps(here, next) {
				e.edges = append(e.edges, e.add(next, passage, n, int32(i)))
				e.transitions++
			}
		}
	}
	if e.moves.Idle > 0 && e.story.Choices != nil {
		for _, action := range e.story.Actions(here) {
			e.offered[e.story.Key(action)] = true
		}
	}
	e.work, e.bytes = e.work+e.moves.Work+10*len(e.moves.Actions), e.bytes+4*(len(e.edges)-lo)
	node := &e.nodes[n]
	node.lo, node.hi, node.expanded = int32(lo), int32(len(e.edges)), true
	node.hasActions, node.partial = len(e.moves.Actions)+e.moves.Idle > 0, e.moves.Partial
}

func (e *explorer) next(n int32) []int32 { return e.edges[e.nodes[n].lo:e.nodes[n].hi] }

// within reports whether the search has used less than so many states' worth of every budget.
func (e *explorer) within(states int) bool {
	return len(e.nodes) <= states && e.work <= states*workPerState && e.bytes <= states*bytesPerState
}

// explore reports whether it went through every state. If they are too many, it
// spends the last third of its budget on random playthroughs, to see the far parts of the story too.
func (e *explorer) explore(ctx context.Context, maxStates int) (whole bool, err error) {
	n := int32(0)
	breadthFirst := func(states int) {
		for ; int(n) < len(e.nodes) && e.within(states) && ctx.Err() == nil; n++ {
			if !e.nodes[n].expanded {
				e.expand(n)
			}
		}
	}
	if breadthFirst(maxStates - maxStates/3); int(n) < len(e.nodes) {
		e.wander(ctx, maxStates)
		breadthFirst(maxStates)
	}
	return !slices.ContainsFunc(e.nodes, func(n node) bool { return !n.expanded }), ctx.Err()
}

func (e *explorer) wander(ctx context.Context, maxStates int) {
	const longest = 500
	rng := rand.New(rand.NewPCG(1, 0))
	for steps := 0; steps < 4*maxStates && e.within(maxStates) && ctx.Err() == nil; {
		n := int32(rng.IntN(e.openings))
		for range longest {
			if steps++; !e.nodes[n].expanded && e.within(maxStates) {
				e.expand(n)
			}
			next := e.next(n)
			if len(next) == 0 {
				break
			}
			n = next[rng.IntN(len(next))]
		}
	}
}

// route gives the commands that first led to a node.
func (e *explorer) route(n int32) []string {
	route := []string{}
	for ; e.nodes[n].parent != none; n = e.nodes[n].parent {
		var action story.Action
		if from := e.state(e.nodes[n].parent); e.inspection != nil {
			action = e.story.Actions(from)[e.nodes[n].action] // which need not run the story
		} else {
			e.fill(from)
			action = e.moves.Actions[e.nodes[n].action]
		}
		route = append(route, e.story.Words(action))
	}
	slices.Reverse(route)
	return route
}
