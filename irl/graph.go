package irl

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/questlog/questlog/irl/story"
)

// rootsPerPart sizes the parts of a world's graph. Two players' states soon
// differ in what they have seen, so cutting between them repeats little, and a
// part of this size stays in the processor's cache at the usual horizons.
const rootsPerPart = 32

// graph holds every state within reach of the states in some traces. It is
// expanded once, and serves every weight vector, planner and group of those
// traces, up to its horizon.
//
// It is cut into parts that share nothing, so that cores need not wait for each
// other between levels. The cut does not depend on the number of cores.
type graph struct {
	story   *story.Story
	horizon int
	workers int
	traces  []*Trace
	parts   []*part
	steps   [][]step  // by trace
	scale   []float64 // by feature, the largest change that one action makes
	sweeps  []sweep   // by worker
	effort  effort
	// hurried says that longer horizons would have taken too long.
	hurried bool
	listed  *menu // nil until menu is called
}

// step locates an action that a player took.
type step struct {
	part, root int32
	edge       int32 // counted from the root's first, or idle
}

const idle = -1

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
	if i == idle {
		return idleLabel
	}
	return p.label[p.first[node]+i]
}

func (p *part) change(label int) []story.Term {
	return p.terms[p.labelStart[label]:p.labelStart[label+1]]
}

// plan assigns the traces' states to parts, which it leaves unexpanded.
func plan(s *story.Story, traces []*Trace, workers int) *graph {
	g := &graph{story: s, traces: traces, workers: workers, steps: make([][]step, len(traces))}
	g.sweeps = make([]sweep, workers)
	roots := map[string]step{}
	var moves story.Moves
	var key []byte
	for i, t := range traces {
		g.steps[i] = make([]step, t.counted())
		for j, action := range t.Actions[:t.counted()] {
			state := s.Future(t.States[j])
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
				words, outcomes := workOf(&moves)
				g.effort = effort{g.effort.roots + 1, g.effort.words + words, g.effort.outcomes + outcomes}
			}
			at.edge = int32(slices.Index(moves.Actions, action))
			g.steps[i][j] = at
		}
	}
	return g
}

// expand builds the graph to a horizon, or returns a *MemoryError.
func (g *graph) expand(ctx context.Context, horizon int, limit int64) error {
	g.horizon = horizon
	builders := make([]builder, g.workers)
	var used atomic.Int64
	err := inParallel(ctx, g.workers, len(g.parts), func(worker, i int) error {
		b := &builders[worker]
		b.reset(g.story, g.parts[i].roots)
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

func (g *graph) measureFeatures() {
	g.scale = make([]float64, len(g.story.Features))
	for _, p := range g.parts {
		onEdge := make([]bool, p.labels())
		onEdge[idleLabel] = true
		for _, label := range p.label {
			onEdge[label] = true
		}
		for label := range onEdge {
			for _, t := range p.change(label) {
				if onEdge[label] {
					g.scale[t.Feature] = max(g.scale[t.Feature], t.Value, -t.Value)
				}
			}
		}
	}
	for i, scale := range g.scale {
		g.scale[i] = cmp.Or(scale, 1)
	}
}

// inParallel calls do for each of n jobs on up to workers goroutines, one of
// them the caller's, and returns the error of the lowest worker that had one.
func inParallel(ctx context.Context, workers, n int, do func(worker, job int) error) error {
	var next atomic.Int64
	errs := make([]error, max(1, min(workers, n)))
	work := func(worker int) {
		for job := int(next.Add(1)) - 1; job < n; job = int(next.Add(1)) - 1 {
			if errs[worker] = ctx.Err(); errs[worker] == nil {
				errs[worker] = do(worker, job)
			}
			if errs[worker] != nil {
				next.Store(int64(n))
			}
		}
	}
	var wg sync.WaitGroup
	for worker := 1; worker < len(errs); worker++ {
		wg.Go(func() { work(worker) })
	}
	work(0)
	wg.Wait()
	return cmp.Or(errs...)
}
