package lookahead_test

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/irl/model"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

// recursion is RHIRL straight from its formulas: recursion over every action,
// a memo for each state and depth, and gradients carried forward with the
// values. It checks the graph, and is the peer that the graph is timed against.
type recursion struct {
	story *story.Story
	model.Planner
	w    []float64
	memo map[memoKey]valued
}

type memoKey struct {
	state string
	depth int
}

type valued struct {
	value    float64
	gradient []float64
}

func recurse(s *story.Story, p model.Planner, w []float64, traces []*trace.Trace) (logLikelihood float64, gradient []float64) {
	r := recursion{s, p, w, map[memoKey]valued{}}
	gradient = make([]float64, len(w))
	for _, t := range traces {
		for i, action := range t.Actions {
			qs, pi := r.qs(t.States[i], p.Horizon)
			taken := slices.Index(s.Actions(t.States[i]), action)
			logLikelihood += p.Beta*qs[taken].value - floats.LogSumExp(r.logits(qs))
			floats.AddScaled(gradient, p.Beta, qs[taken].gradient)
			for a, q := range qs {
				floats.AddScaled(gradient, -p.Beta*pi[a], q.gradient)
			}
		}
	}
	return logLikelihood, gradient
}

func (r *recursion) logits(qs []valued) []float64 {
	logits := make([]float64, len(qs))
	for a, q := range qs {
		logits[a] = r.Beta * q.value
	}
	return logits
}

func (r *recursion) qs(state story.State, depth int) (qs []valued, pi []float64) {
	var terms []story.Term
	for _, action := range r.story.Actions(state) {
		q := valued{gradient: make([]float64, len(r.w))}
		for _, outcome := range r.outcomes(state, action) {
			next := outcome.State
			switch {
			case r.Reward == model.StateReward:
				terms = r.story.Change(terms[:0], nil, next)
			case slices.Equal(next, state):
				terms = append(terms[:0], r.story.IdleChange()...)
			default:
				terms = r.story.Change(terms[:0], state, next)
			}
			q.value += outcome.Chance * model.Dot(terms, r.w)
			for _, t := range terms {
				q.gradient[t.Feature] += outcome.Chance * t.Value
			}
			if depth > 1 {
				v := r.value(next, depth-1)
				q.value += outcome.Chance * r.Gamma * v.value
				floats.AddScaled(q.gradient, outcome.Chance*r.Gamma, v.gradient)
			}
		}
		qs = append(qs, q)
	}
	if pi = r.logits(qs); len(pi) > 0 {
		total := floats.LogSumExp(pi)
		for a := range pi {
			pi[a] = math.Exp(pi[a] - total)
		}
	}
	return qs, pi
}

func (r *recursion) outcomes(state story.State, action story.Action) (outcomes []story.Opening) {
	if !r.story.Random {
		return []story.Opening{{State: r.story.Apply(state, action), Chance: 1}}
	}
	var moves story.Moves
	r.story.Moves(state, &moves)
	for next, chance := range moves.Outcomes(slices.Index(moves.Actions, action)) {
		outcomes = append(outcomes, story.Opening{State: next, Chance: chance})
	}
	return outcomes
}

func (r *recursion) value(state story.State, depth int) valued {
	key := memoKey{state.Key(), depth}
	if v, ok := r.memo[key]; ok {
		return v
	}
	qs, pi := r.qs(state, depth)
	v := valued{gradient: make([]float64, len(r.w))}
	for a, q := range qs {
		v.value += pi[a] * q.value
	}
	for a, q := range qs {
		floats.AddScaled(v.gradient, pi[a]*(1+r.Beta*(q.value-v.value)), q.gradient)
	}
	r.memo[key] = v
	return v
}
