package irl

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/irl/story"
)

// choice is a step of a trace, and how much it counts.
type choice struct {
	root, edge int32
	trace      int32 // its position in the sample
	weight     float64
}

// sample is some traces of a graph, as a function from weights to likelihood.
// Parts that those traces never visit cost nothing. It is not safe for concurrent use.
type sample struct {
	*graph
	members []int     // its traces
	weights []float64 // by member
	weight  float64   // of all its steps
	shares  []share
}

// share is what one part adds to a sample.
type share struct {
	part     *part
	index    int // of the part
	choices  []choice
	logs     []float64 // by choice
	gradient []float64
}

// sample selects traces by index. With nil weights each counts once.
func (g *graph) sample(traces []int, weights []float64) *sample {
	if weights == nil {
		weights = slices.Repeat([]float64{1}, len(traces))
	}
	s := &sample{graph: g, members: traces, weights: weights}
	byPart := make([][]choice, len(g.parts))
	for i, trace := range traces {
		weight := weights[i]
		if weight == 0 {
			continue
		}
		for _, at := range g.steps[trace] {
			byPart[at.part] = append(byPart[at.part], choice{at.root, at.edge, int32(i), weight})
			s.weight += weight
		}
	}
	for i, choices := range byPart {
		if len(choices) > 0 {
			s.shares = append(s.shares, share{part: g.parts[i], index: i, choices: choices, logs: make([]float64, len(choices))})
		}
	}
	return s
}

// merged has the same likelihood as s, but takes each different step only once.
// It cannot tell traces apart.
func (s *sample) merged() *sample {
	merged := &sample{graph: s.graph, weight: s.weight, shares: slices.Clone(s.shares)}
	seen := map[[2]int32]int{}
	for i := range merged.shares {
		var choices []choice
		clear(seen)
		for _, c := range merged.shares[i].choices {
			if at, known := seen[[2]int32{c.root, c.edge}]; known {
				choices[at].weight += c.weight
			} else {
				seen[[2]int32{c.root, c.edge}], choices = len(choices), append(choices, c)
			}
		}
		merged.shares[i].choices = choices
	}
	return merged
}

// evaluate returns the log-likelihood and, unless gradient is nil, fills in its gradient.
// Parts are summed in order, so the result is the same on any number of cores.
func (s *sample) evaluate(p Planner, w, gradient []float64) float64 {
	_ = inParallel(context.Background(), s.workers, len(s.shares), func(worker, i int) error {
		share, sweep := &s.shares[i], &s.sweeps[worker]
		sweep.forward(share.part, p, w)
		for j, c := range share.choices {
			share.logs[j] = sweep.logProbability(c.root, c.edge)
		}
		if gradient != nil {
			share.gradient = zeroed(share.gradient, len(w))
			sweep.backward(share.choices, share.gradient)
		}
		return nil
	})
	clear(gradient)
	total := 0.0
	for _, share := range s.shares {
		for j, c := range share.choices {
			total += c.weight * share.logs[j]
		}
		if gradient != nil {
			floats.Add(gradient, share.gradient)
		}
	}
	return total
}

// byTrace returns the log-likelihood of each trace.
func (s *sample) byTrace(p Planner, w []float64) []float64 {
	s.evaluate(p, w, nil)
	logs := make([]float64, len(s.members))
	for _, share := range s.shares {
		for j, c := range share.choices {
			logs[c.trace] += share.logs[j]
		}
	}
	return logs
}

// explain returns the log-likelihood of each trace's choices under a whole model.
func (s *sample) explain(m Model) []float64 {
	if m.Own == nil {
		return s.byTrace(m.Planner, m.vector(s.story))
	}
	logits := s.logits(m.Planner, m.vector(s.story))
	s.menu().addOwn(logits, m.Own)
	return s.logsUnder(logits)
}

// uniform is the log-likelihood of a player who picks any possible action alike.
func (s *sample) uniform() float64 {
	total := 0.0
	for _, share := range s.shares {
		for _, c := range share.choices {
			p := share.part
			total -= c.weight * math.Log(float64(p.first[c.root+1]-p.first[c.root])+float64(p.idle[c.root]))
		}
	}
	return total
}

func (g *graph) everyTrace() []int {
	all := make([]int, len(g.traces))
	for i := range all {
		all[i] = i
	}
	return all
}

// Score is how well a model explains some traces.
type Score struct {
	LogLikelihood float64 `json:"log_likelihood"`
	// Uniform is the log-likelihood under uniformly random play.
	Uniform    float64 `json:"uniform"`
	Traces     int     `json:"traces"`
	Steps      int     `json:"steps"`
	Skipped    int     `json:"skipped"` // impossible steps
	Repeated   int     `json:"repeated"`
	Missing    int     `json:"missing"`
	OutOfOrder int     `json:"out_of_order"`
}

// Score returns the log-likelihood of every possible step of every trace.
func (m Model) Score(ctx context.Context, s *story.Story, traces []Trace, r Resources) (Score, error) {
	if err := m.suits(s); err != nil {
		return Score{}, err
	}
	all := make([]*Trace, len(traces))
	var faults Faults
	for i := range traces {
		all[i] = &traces[i]
		faults.add(traces[i].Faults)
	}
	g, err := buildGraph(ctx, s, all, m.Horizon, m.Horizon, r)
	if err != nil {
		return Score{}, err
	}
	data := g.sample(g.everyTrace(), nil)
	var log float64
	if m.Own == nil {
		log = data.evaluate(m.Planner, m.vector(s), nil)
	} else {
		log = floats.Sum(data.explain(m))
	}
	return Score{
		LogLikelihood: log, Uniform: data.uniform(),
		Traces: len(traces), Steps: int(data.weight),
		Skipped: faults.Impossible, Repeated: faults.Repeated, Missing: faults.Missing, OutOfOrder: faults.OutOfOrder,
	}, nil
}
