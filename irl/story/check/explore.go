package check

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/questlog/questlog/irl/story"
)

const none = -1

// The budgets of work and of memory, for each state that is allowed.
const (
	workPerState        = 400
	steeredWorkPerState = 1200
	bytesPerState       = 600
)

// node is a state that the search has met.
type node struct {
	key            string
	parent, action int32 // the move that first led here: a node, and the index of one of its moves
	lo, hi         int32 // its edges
	expanded       bool
	hasActions     bool
	mayStop        bool // it is an ending, or play may rightly stop in it
	partial        bool // it may lead to more than its edges
}

// explorer goes through the states of a story, with every outcome of each move.
type explorer struct {
	story      *story.Story
	inspection story.Inspection // or nil
	// For a world: the facts that bear on an ending, and those that nothing reads.
	matters, unread story.State

	nodes          []node
	edges          []int32
	index          map[string]int32
	expanded       int
	partialOpening bool

	*seen
	moves    story.Moves
	key      []byte
	passages []int

	transitions, work, bytes int
}

func newExplorer(s *story.Story, inspection story.Inspection) *explorer {
	e := &explorer{story: s, inspection: inspection, index: map[string]int32{}, seen: newSeen(s)}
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
	return e
}

// open adds the states that the story may begin in.
func (e *explorer) open() {
	openings := e.story.Openings()
	if e.inspection != nil {
		openings, e.partialOpening = e.inspection.Openings()
	}
	for _, opening := range openings {
		e.add(slices.Clone(opening.State), none, none, none)
	}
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
		e.pass(passage, to)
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
		ending := e.story.Ending(next)
		if ending != "" {
			e.end(ending, passage)
		}
		mayStop := ending != "" || e.inspection != nil && e.inspection.MayStop(next)
		e.index[key], e.nodes = n, append(e.nodes, node{key: key, parent: parent, action: action, mayStop: mayStop})
	}
	return n
}

func (e *explorer) expand(n int32) {
	here := e.state(n)
	passage, lo := e.passageOf(here), len(e.edges)
	e.fill(here)
	goal := story.Goal{Matters: e.matters}
	for i, action := range e.moves.Actions {
		from := passage
		if action.IsJump() {
			from = none // the story has no link there
		} else if e.story.Choices != nil {
			e.offered[e.story.Key(action)] = true
		}
		for next := range e.moves.Outcomes(i) {
			if e.work += len(next); goal.Helps(here, next) {
				e.edges = append(e.edges, e.add(next, from, n, int32(i)))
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
	e.expanded++
	node := &e.nodes[n]
	node.lo, node.hi, node.expanded = int32(lo), int32(len(e.edges)), true
	node.hasActions, node.partial = len(e.moves.Actions)+e.moves.Idle > 0, e.moves.Partial
}

func (e *explorer) next(n int32) []int32 { return e.edges[e.nodes[n].lo:e.nodes[n].hi] }

// within reports whether the search has used less than so many states' worth of every budget.
func (e *explorer) within(states int) bool {
	return len(e.nodes) <= states && e.work <= states*workPerState && e.bytes <= states*bytesPerState
}

func (e *explorer) isWhole() bool { return e.expanded == len(e.nodes) }

// breadthFirst goes on from the nearest states for as long as there are any, and more reports true.
func (e *explorer) breadthFirst(ctx context.Context, more func() bool) {
	for n := int32(0); int(n) < len(e.nodes) && ctx.Err() == nil; n++ {
		if e.nodes[n].expanded {
			continue
		}
		if !more() {
			return
		}
		e.expand(n)
	}
}

// rarestFirst gives each passage its turn, and goes on from the latest state that was met there. That takes it to the far parts of a story.
func (e *explorer) rarestFirst(ctx context.Context, maxStates int) {
	waiting := make([][]int32, len(e.story.Passages))
	var turns []int
	for met := int32(0); e.within(maxStates) && ctx.Err() == nil; {
		for ; int(met) < len(e.nodes); met++ {
			if e.nodes[met].expanded {
				continue
			}
			passage := e.passageOf(e.state(met))
			if waiting[passage] = append(waiting[passage], met); len(waiting[passage]) == 1 {
				turns = append(turns, passage)
			}
		}
		if len(turns) == 0 {
			return
		}
		passage := turns[0]
		last := len(waiting[passage]) - 1
		e.expand(waiting[passage][last])
		if turns, waiting[passage] = turns[1:], waiting[passage][:last]; last > 0 {
			turns = append(turns, passage)
		}
	}
}

// pathTo lists the nodes by which one was first reached, from an opening.
func (e *explorer) pathTo(n int32) (path []int32) {
	for ; n != none; n = e.nodes[n].parent {
		path = append(path, n)
	}
	slices.Reverse(path)
	return path
}

// seen is what a check has come to, by any means.
type seen struct {
	passed, endsIn []bool          // by passage
	offered        map[string]bool // by key of choice
	endings        map[string]bool
	links          map[Link]bool
}

func newSeen(s *story.Story) *seen {
	return &seen{make([]bool, len(s.Passages)), make([]bool, len(s.Passages)), map[string]bool{}, map[string]bool{}, map[Link]bool{}}
}

// pass notes the step from a passage, or from none, to another.
func (s *seen) pass(from, to int) {
	if s.passed[to] = true; from != none && from != to {
		s.links[Link{from, to}] = true
	}
}

func (s *seen) end(ending string, passage int) { s.endings[ending], s.endsIn[passage] = true, true }
