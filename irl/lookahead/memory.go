package lookahead

import (
	"context"
	"fmt"
	"runtime"

	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

// DefaultMemoryLimit bounds the lookahead graph and its working space, in bytes.
const DefaultMemoryLimit = 2 << 30

// MemoryError refuses a horizon whose graph would pass the memory limit.
type MemoryError struct {
	Horizon int
	Fits    int // the largest horizon that does fit; 0 if none does
	Limit   int64
}

func (e *MemoryError) Error() string {
	problem := fmt.Sprintf("looking %d actions ahead from these traces would take more than the memory limit of %d MiB", e.Horizon, e.Limit>>20)
	if e.Fits == 0 {
		return problem + ", and so would any horizon: raise the limit"
	}
	return fmt.Sprintf("%s: the largest horizon that fits is %d", problem, e.Fits)
}

func (p *part) bytes() int64 {
	return int64(4*(len(p.first)+len(p.idle)+len(p.parent)+len(p.arrival)+len(p.label)+len(p.to)+len(p.labelStart)) + 16*(len(p.terms)+len(p.draws)))
}

const (
	sampledParts = 4
	sampledNodes = 50_000 // a part's growth is projected from here on
	headroom     = 1.5    // for the garbage collector, and for error in the sample
)

// largestHorizon returns the largest horizon up to wanted that fits in limit.
// It expands a few parts a few levels and projects their growth. Growth slows
// with depth, so the projection errs towards refusing.
//
// An ink story is also held to lookaheadWork, at the horizons beyond least.
func (g *Graph) largestHorizon(ctx context.Context, least, wanted int, limit int64) (int, error) {
	tooLong := func(h, states int) bool {
		g.Hurried = g.Hurried || g.Story.Kind == story.Ink && h > least && g.Effort.Of(states) > min(lookaheadWork, stepWork*g.Effort.roots)
		return g.Hurried
	}
	if wanted == 1 || tooLong(2, g.Effort.outcomes) {
		return 1, nil
	}
	stored := make([]float64, wanted+1)  // by horizon, summed over the sample
	working := make([]float64, wanted+1) // by horizon, the most that one worker needs
	samples := min(sampledParts, len(g.parts))
	var b builder
	for i := range samples {
		b.reset(g.Story, g.parts[(2*i+1)*len(g.parts)/(2*samples)].roots)
		var size, states, sweeps, growth float64
		for h, reached := 1, float64(len(b.parent)); h <= wanted; h, reached = h+1, reached*growth {
			if tooLong(h, int(reached)) {
				wanted = h - 1
				break
			}
			if nodes := len(b.parent); nodes < sampledNodes || h == 1 || g.Story.Kind == story.Choice {
				states = float64(b.states.Bytes())
				if b.expandLevel(ctx, true, limit) != nil {
					wanted = h - 1
					break
				}
				growth = float64(len(b.parent)) / float64(nodes)
				// The level just added is not part of the graph at this horizon.
				size = float64(b.bytes()) - float64(8*(len(b.parent)-nodes))
			} else {
				size, states = size*growth, states*growth
			}
			sweeps += 1.5 * size
			stored[h] += size
			working[h] = max(working[h], size+states+sweeps)
		}
	}
	for h := 1; h <= wanted && samples > 0; h++ {
		need := stored[h]*float64(len(g.parts))/float64(samples) + working[h]*float64(min(g.Workers, len(g.parts)))
		if need*headroom > float64(limit) {
			return h - 1, ctx.Err()
		}
	}
	return wanted, ctx.Err()
}

// Build expands traces to a horizon between least and most: the largest that fits.
func Build(ctx context.Context, s *story.Story, traces []*trace.Trace, least, most int, r Resources) (*Graph, error) {
	r = r.withDefaults()
	g := plan(s, traces, r.Workers)
	fits, err := g.largestHorizon(ctx, least, most, r.MemoryLimit)
	if err != nil {
		return nil, err
	}
	if fits < least {
		return nil, &MemoryError{Horizon: least, Fits: fits, Limit: r.MemoryLimit}
	}
	return g, g.expand(ctx, fits, r.MemoryLimit)
}

// Resources bound what a computation may use. They do not change its result,
// except that less memory may rule out a horizon.
type Resources struct {
	Workers     int   // goroutines; 0 is one for each core
	MemoryLimit int64 // bytes; 0 is DefaultMemoryLimit
}

func (r Resources) withDefaults() Resources {
	if r.Workers <= 0 {
		r.Workers = runtime.GOMAXPROCS(0)
	}
	if r.MemoryLimit <= 0 {
		r.MemoryLimit = DefaultMemoryLimit
	}
	return r
}

// CheckHorizon returns a *MemoryError if looking so far ahead from the story's start would pass the default memory limit.
func CheckHorizon(ctx context.Context, s *story.Story, horizon int) error {
	start, _ := s.Start("")
	g := &Graph{Story: s, Workers: 1, parts: []*part{{roots: []story.State{start}}}}
	fits, err := g.largestHorizon(ctx, horizon, horizon, DefaultMemoryLimit)
	if err == nil && fits < horizon {
		return &MemoryError{Horizon: horizon, Fits: fits, Limit: DefaultMemoryLimit}
	}
	return err
}

// These bound the horizons that training tries by itself on an ink story, as [story.Moves.Effort] counts work: in all,
// and for each step of a trace. A step of ink that rolls dice can cost hundreds of times a plain one.
const (
	lookaheadWork = 40_000_000
	stepWork      = 20_000
)

// effort is what listing the moves at a graph's roots took.
type effort struct{ roots, words, outcomes int }

// Of projects the work of listing the moves of n states.
func (e effort) Of(n int) int { return n * (e.words/max(1, e.roots) + 1) }
