package lookahead

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/irl/internal/parallel"
	"github.com/questlog/questlog/irl/model"
)

// Edges counts those of the parts that the sample visits.
func (s *Sample) Edges() (n int) {
	for _, share := range s.shares {
		n += len(share.part.label)
	}
	return n
}

// Costly reports whether a horizon has many edges to go over, and over twice as many as the one before.
// That is so in a world, where each step ahead leads to new states, and not in a story of passages.
func (s *Sample) Costly(horizon int) bool {
	const manyEdges = 100_000
	edges := func(horizon int) (n int) {
		for _, share := range s.shares {
			for _, nodes := range share.part.within[:horizon] {
				n += int(share.part.first[nodes])
			}
		}
		return n
	}
	return edges(horizon) > max(manyEdges, 2*edges(horizon-1))
}

// choice is a step of a trace, and how much it counts.
type choice struct {
	root, edge int32
	trace      int32 // its position in the sample
	weight     float64
}

// Sample is some traces of a graph, as a function from weights to likelihood.
// Parts that those traces never visit cost nothing. It is not safe for concurrent use.
type Sample struct {
	*Graph
	Members []int     // its traces
	Weights []float64 // by member
	Weight  float64   // of all its steps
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

// Sample selects traces by index. With nil weights each counts once.
func (g *Graph) Sample(traces []int, weights []float64) *Sample {
	if weights == nil {
		weights = slices.Repeat([]float64{1}, len(traces))
	}
	s := &Sample{Graph: g, Members: traces, Weights: weights}
	byPart := make([][]choice, len(g.parts))
	for i, trace := range traces {
		weight := weights[i]
		if weight == 0 {
			continue
		}
		for _, at := range g.steps[trace] {
			byPart[at.part] = append(byPart[at.part], choice{at.root, at.edge, int32(i), weight})
			s.Weight += weight
		}
	}
	for i, choices := range byPart {
		if len(choices) > 0 {
			s.shares = append(s.shares, share{part: g.parts[i], index: i, choices: choices, logs: make([]float64, len(choices))})
		}
	}
	return s
}

// Merged has the same likelihood as s, but takes each different step only once.
// It cannot tell traces apart.
func (s *Sample) Merged() *Sample {
	merged := &Sample{Graph: s.Graph, Weight: s.Weight, shares: slices.Clone(s.shares)}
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

// Evaluate returns the log-likelihood and, unless gradient is nil, fills in its gradient.
// Parts are summed in order, so the result is the same on any number of cores.
func (s *Sample) Evaluate(p model.Planner, w, gradient []float64) float64 {
	_ = parallel.Do(context.Background(), s.Workers, len(s.shares), func(worker, i int) error {
		share, sweep := &s.shares[i], &s.sweeps[worker]
		sweep.forward(share.part, p, w)
		for j, c := range share.choices {
			share.logs[j] = sweep.logProbability(c.root, c.edge)
		}
		if gradient != nil {
			share.gradient = Zeroed(share.gradient, len(w))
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

// ByTrace returns the log-likelihood of each trace.
func (s *Sample) ByTrace(p model.Planner, w []float64) []float64 {
	s.Evaluate(p, w, nil)
	logs := make([]float64, len(s.Members))
	for _, share := range s.shares {
		for j, c := range share.choices {
			logs[c.trace] += share.logs[j]
		}
	}
	return logs
}

// Explain returns the log-likelihood of each trace's choices under a model, but for its goals.
func (s *Sample) Explain(m model.Model) []float64 {
	if m.Own == nil {
		return s.ByTrace(m.Planner, m.Vector(s.Story))
	}
	return s.LogsUnder(s.LogitsOf(m))
}

// Uniform is the log-likelihood of a player who picks any possible action alike.
func (s *Sample) Uniform() float64 {
	total := 0.0
	for _, share := range s.shares {
		for _, c := range share.choices {
			p := share.part
			total -= c.weight * math.Log(float64(p.first[c.root+1]-p.first[c.root])+float64(p.idle[c.root]))
		}
	}
	return total
}
