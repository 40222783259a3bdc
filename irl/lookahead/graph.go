// Package lookahead computes the likelihood of traces, L(w) = Σ_traces Σ_steps ln π_h(a|s), and its gradient,
// on a graph of the states that their players could look ahead to.
package lookahead

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/irl/internal/parallel"
	"github.com/questlog/questlog/irl/model"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

// Pick returns the traces with some indexes.
func (g *Graph) Pick(indexes []int) []*trace.Trace {
	traces := make([]*trace.Trace, len(indexes))
	for i, index := range indexes {
		traces[i] = g.Traces[index]
	}
	return traces
}

// Units returns the most that one action changes βQ for each unit of a feature's weight.
func (g *Graph) Units(p model.Planner) []float64 {
	return floats.ScaleTo(make([]float64, len(g.Scale)), p.Beta, g.Scale)
}

// rootsPerPart sizes the parts of a world's graph. Two players' states soon
// differ in what they have seen, so cutting between them repeats little, and a
// part of this size stays in the processor's cache at the usual horizons.
const rootsPerPart = 32

// Graph holds every state within reach of the states in some traces. It is
// expanded once, and serves every weight vector, planner and group of those
// traces, up to its horizon.
//
// It is cut into parts that share nothing, so that cores need not wait for each
// other between levels. The cut does not depend on the number of cores.
type Graph struct {
	Story   *story.Story
	Depth   int // the longest horizon that it serves
	Workers int
	Traces  []*trace.Trace
	parts   []*part
	steps   [][]step  // by trace
	Scale   []float64 // by feature, the largest change that one action makes
	sweeps  []sweep   // by worker
	Effort  effort
	// Hurried says that longer horizons would have taken too long.
	Hurried bool
	listed  *Menu // nil until Menu is called
}

// step locates an action that a player took.
type step struct {
	part, root int32
	edge       int32 // counted from the root's first, or idle
}

// part is the lookahead from a few roots, numbered breadth first, so that a
// shorter horizon is a prefix. States at the horizon itself are not stored: all
// that matters about them is the label of the edge that leads there.
type part struct {
	roots  []story.State
	within []int32 // within[k] nodes are at most k actions from a root

	// By node.
	first   []int32   // its first edge; one more entry closes the last node
	idle    []float32 // its self-loops, merged
	parent  []int32   // the node it was first reached from, or -1
	arrival []int32   // the label of that edge; for a root, of φ itself

	// By edge.
	label []int32
	to    []int32 // absent for the edges of the deepest nodes

	// An action with several outcomes leads to a node of its own, with no edges,
	// which is worth the mean of what may be drawn there. They are in node order.
	draws []draw

	// A label is a change in features. Thousands of edges share each one, so a
	// reward, and its exponential, is computed once for all of them.
	labelStart []int32
	needed     []int32 // needed[k] labels serve a horizon of k+1
	terms      []story.Term
	// The labels after idleLabel and before this one are on no edge. They are φ of roots, which is long, and which only the state reward needs.
	firstOnEdge int
}

// draw is one outcome of a chance node.
type draw struct {
	node, to int32
	chance   float64
}

// idleLabel is the label of every self-loop.
const idleLabel = 0

func (p *part) labels() int { return len(p.labelStart) - 1 }

// labelOf returns the label of a node's i-th edge, or of its self-loops.
func (p *part) labelOf(node, i int32) int32 {
	if i == model.Idle {
		return idleLabel
	}
	return p.label[p.first[node]+i]
}

func (p *part) change(label int) []story.Term {
	return p.terms[p.labelStart[label]:p.labelStart[label+1]]
}

// labelsFrom returns the first label after idleLabel that a planner needs.
func (p *part) labelsFrom(planner model.Planner) int {
	if planner.Reward == model.StateReward {
		return idleLabel + 1
	}
	return min(p.firstOnEdge, int(p.needed[planner.Horizon-1]))
}

// plan assigns the traces' states to parts, which it leaves unexpanded.
func plan(s *story.Story, traces []*trace.Trace, workers int) *Graph {
	g := &Graph{Story: s, Traces: traces, Workers: workers, steps: make([][]step, len(traces))}
	g.sweeps = make([]sweep, workers)
	roots := map[string]step{}
	var moves story.Moves
	var key []byte
	for i, t := range traces {
		choices := t.Choices()
		g.steps[i] = make([]step, len(choices))
		for j, c := range choices {
			state, action := s.Future(c.State), c.Action
			key = state.AppendKey(key[:0])
			at, known := roots[string(key)]
			if !known {
				// In other stories traces see the same passages: cutting would only copy them.
				if len(g.parts) == 0 || s.Kind == story.World && len(g.parts[len(g.parts)-1].roots) == rootsPerPart {
					g.parts = append(g.parts, new(part))
				}
				p := g.parts[len(g.parts)-1]
				at = step{part: int32(len(g.parts) - 1), root: int32(len(p.roots))}
				p.roots, roots[string(key)] = append(p.roots, state), at
			}
			if s.Moves(state, &moves); !known {
				words, outcomes := moves.Effort()
				g.Effort = effort{g.Effort.roots + 1, g.Effort.words + words, g.Effort.outcomes + outcomes}
			}
			at.edge = int32(slices.Index(moves.Actions, action))
			g.steps[i][j] = at
		}
	}
	return g
}

// expand builds the graph to a horizon, or returns a *MemoryError.
func (g *Graph) expand(ctx context.Context, horizon int, limit int64) error {
	g.Depth = horizon
	builders := make([]builder, g.Workers)
	var used atomic.Int64
	err := parallel.Do(ctx, g.Workers, len(g.parts), func(worker, i int) error {
		b := &builders[worker]
		b.reset(g.Story, g.parts[i].roots)
		for depth := range horizon {
			// The estimate came from a sample, so the limit is also held to here.
			if err := b.expandLevel(ctx, depth < horizon-1, limit-used.Load()); err != nil {
				return cmp.Or(ctx.Err(), error(&MemoryError{Horizon: horizon, Fits: horizon - 1, Limit: limit}))
			}
		}
		g.parts[i] = b.finish()
		used.Add(g.parts[i].bytes())
		return nil
	})
	if err != nil {
		return err
	}
	g.measureFeatures()
	return nil
}

func (g *Graph) measureFeatures() {
	g.Scale = make([]float64, len(g.Story.Features))
	for _, p := range g.parts {
		onEdge := make([]bool, p.labels())
		onEdge[idleLabel] = true
		for _, label := range p.label {
			onEdge[label] = true
		}
		for label := range onEdge {
			for _, t := range p.change(label) {
				if onEdge[label] {
					g.Scale[t.Feature] = max(g.Scale[t.Feature], t.Value, -t.Value)
				}
			}
		}
	}
	for i, scale := range g.Scale {
		g.Scale[i] = cmp.Or(scale, 1)
	}
}

// EveryTrace lists the indexes of all traces.
func (g *Graph) EveryTrace() []int {
	all := make([]int, len(g.Traces))
	for i := range all {
		all[i] = i
	}
	return all
}
