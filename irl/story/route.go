package story

import (
	"errors"
	"fmt"
	"slices"
)

// Reasons why there is no route.
var (
	ErrUnreachable = errors.New("it cannot be reached")
	ErrSearchLimit = errors.New("there are too many states to search")
)

// searchBudget bounds a search, in words of state looked at: a second or so.
const searchBudget = 4_000_000

// goal is what a search looks for, and what it may ignore on the way.
type goal struct {
	met     func(State) bool
	matters State // a move that changes none of these facts is no help; nil if all moves are
	forget  State // facts that no rule reads
}

// Route returns a shortest list of actions from a state to a plot point or an
// ending. Its error wraps [ErrUnreachable] or [ErrSearchLimit].
func (s *Story) Route(from State, target string) ([]Action, error) {
	budget := searchBudget
	return s.route(from, target, &budget)
}

func (s *Story) route(from State, target string, budget *int) ([]Action, error) {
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
		if g.met(here) {
			var route []Action
			for ; i > 0; i = visits[i].parent {
				route = append(route, visits[i].action)
			}
			slices.Reverse(route)
			return route, nil
		}
		s.Moves(here, &moves)
		if *budget -= (1 + len(moves.Actions)) * len(here); *budget <= 0 {
			return nil, ErrSearchLimit
		}
		for j, action := range moves.Actions {
			next := moves.Next(j)
			if !g.helps(here, next) {
				continue
			}
			for k, word := range g.forget {
				next[k] &^= word
			}
			if key = next.AppendKey(key[:0]); !visited[string(key)] {
				visited[string(key)] = true
				visits = append(visits, visit{slices.Clone(next), i, action})
			}
		}
	}
	return nil, ErrUnreachable
}

func (g *goal) helps(from, to State) bool {
	for i, word := range g.matters {
		if (from[i]^to[i])&word != 0 {
			return true
		}
	}
	return g.matters == nil
}

// goal works backwards from a plot point to the facts that could bear on it.
// Leaving side plots alone cuts a search from millions of states to hundreds.
func (w *world) goal(name string) (goal, bool) {
	target, ok := w.ruleIndex[name]
	if !ok {
		return goal{}, false
	}
	r := relevance{world: w, matters: make(State, len(w.start)), forget: make(State, len(w.start)), done: make([]bool, len(w.objects))}
	for i := range w.rooms {
		r.matters.set(fact(i))
		r.need(w.rooms[i].needs...)
	}
	r.need(w.rules[target].reached)
	for _, o := range w.objects {
		r.forget.set(o.seen)
	}
	for _, t := range w.topics {
		r.forget.set(t.mentioned)
	}
	return goal{func(s State) bool { return s.has(w.rules[target].reached) }, r.matters, r.forget}, true
}

type relevance struct {
	*world
	matters, forget State
	done            []bool // by object
}

func (r *relevance) need(facts ...fact) {
	for _, f := range facts {
		if int(f) < len(r.rooms) || r.matters.has(f) {
			continue
		}
		r.matters.set(f)
		if i := int(f) - len(r.rooms); i < len(r.rules) {
			r.needRule(&r.rules[i])
		} else if o := slices.IndexFunc(r.objects, func(o object) bool { return o.held == f }); o != none {
			r.needObject(o)
		}
	}
}

func (r *relevance) needRule(rule *rule) {
	r.need(rule.needs...)
	switch rule.when.verb {
	case verbGoto:
	case verbSay:
		r.need(r.topics[rule.when.a].after...)
	default:
		r.needObject(int(rule.when.a))
	}
	if v := rule.when.verb; v == verbSay || v == verbGive || v == verbBuy || rule.with != none {
		r.needCompany()
	}
}

func (r *relevance) needCompany() {
	for _, c := range r.characters {
		r.need(c.after...)
		r.need(c.until...)
	}
}

func (r *relevance) needObject(i int) {
	if i == none || r.done[i] {
		return
	}
	r.done[i] = true
	o := &r.objects[i]
	r.matters.set(o.held)
	r.matters.set(o.open)
	r.matters.set(o.unlocked)
	r.needObject(o.container)
	r.needObject(o.key)
	if o.seller != none {
		r.needCompany()
	}
	for j := range r.rules {
		if rule := &r.rules[j]; slices.Contains(rule.gives, i) || slices.Contains(rule.opens, i) || slices.Contains(rule.removes, i) {
			r.need(rule.reached)
		}
	}
}
