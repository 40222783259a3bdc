package story

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// Reasons why there is no route.
var (
	ErrUnreachable = errors.New("it cannot be reached")
	ErrSearchLimit = errors.New("there are too many states to search")
)

// SearchBudget bounds a search, in words of state looked at: a second or so.
const SearchBudget = 4_000_000

// Goal is what a search looks for, and what it may ignore on the way.
type Goal struct {
	Met     func(State) bool
	Matters State // a move that changes none of these bits is no help; nil if all moves are
	Forget  State // bits that no rule reads
}

// Guide is what [Mechanics] may add to make searches smaller.
type Guide interface {
	// Goal prepares a search for a plot point or an ending.
	Goal(name string) (Goal, bool)
	// Unread gives the bits of a state that only features read.
	Unread() State
}

// NoWay is the number of actions to what cannot be reached.
const NoWay = math.MaxInt32

// Sketcher is what [Mechanics] add if their states may be too many to search.
type Sketcher interface {
	Inspector
	// Sketch returns, for some plot points and then by choice, the fewest choices that might lead there if that is the first.
	Sketch(plotPoints []string) [][]int32
	// ChoiceOf returns an action's index among the story's choices.
	ChoiceOf(a Action) int
}

// Route returns a shortest list of actions from a state to a plot point or an
// ending. In a random story it counts on luck. Its error wraps [ErrUnreachable]
// or [ErrSearchLimit].
func (s *Story) Route(from State, target string) ([]Action, error) {
	budget := SearchBudget
	return s.RouteWithin(from, target, &budget)
}

func (s *Story) goal(name string) (Goal, bool) {
	if guide, ok := s.Mechanics.(Guide); ok {
		return guide.Goal(name)
	}
	if slices.Contains(s.Endings, name) {
		return Goal{Met: func(at State) bool { return s.Ending(at) == name }}, true
	}
	i := slices.IndexFunc(s.PlotPoints, func(p PlotPoint) bool { return p.Name == name })
	var reached []int
	return Goal{Met: func(at State) bool {
		reached = s.Reached(reached[:0], at)
		return slices.Contains(reached, i)
	}}, i >= 0
}

// RouteWithin is Route, and takes its work out of a budget that searches can share.
func (s *Story) RouteWithin(from State, target string, budget *int) ([]Action, error) {
	if *budget <= 0 {
		return nil, ErrSearchLimit
	}
	g, ok := s.goal(target)
	if !ok {
		return nil, fmt.Errorf("story %q has no plot point or ending %q: %w", s.ID, target, ErrUnreachable)
	}
	type visit struct {
		state  State
		parent int
		action Action
	}
	visits := []visit{{state: from}}
	visited := map[string]bool{}
	var moves Moves
	var key []byte
	for i := 0; i < len(visits); i++ {
		here := visits[i].state
		if g.Met(here) {
			var route []Action
			for ; i > 0; i = visits[i].parent {
				route = append(route, visits[i].action)
			}
			slices.Reverse(route)
			return route, nil
		}
		s.Moves(here, &moves)
		if *budget -= len(here) + len(moves.words); *budget <= 0 {
			return nil, ErrSearchLimit
		}
		for j, action := range moves.Actions {
			for next := range moves.Outcomes(j) {
				if !g.Helps(here, next) {
					continue
				}
				for k, word := range g.Forget {
					next[k] &^= word
				}
				if key = next.AppendKey(key[:0]); !visited[string(key)] {
					visited[string(key)] = true
					visits = append(visits, visit{slices.Clone(next), i, action})
				}
			}
		}
	}
	return nil, ErrUnreachable
}

// Helps reports whether a move changes anything that matters to the goal.
func (g *Goal) Helps(from, to State) bool {
	for i, word := range g.Matters {
		if (from[i]^to[i])&word != 0 {
			return true
		}
	}
	return g.Matters == nil
}
