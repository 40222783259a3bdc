package fit

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"

	"github.com/questlog/questlog/irl/lookahead"
	"github.com/questlog/questlog/irl/model"
)

const (
	// weakPrior is the precision of a Gaussian prior on each weight, measured by how
	// much one action can change βQ through it.
	weakPrior     = 0.2
	maxIterations = 100
	// tolerance is the gain in log-likelihood per step below which five iterations count as none.
	tolerance = 1e-4
	// A graph of n edges gets restartEdges / n random starts, up to maxRestarts.
	restartEdges = 10_000
	maxRestarts  = 8
	// Two fits are one peak if no weight differs by more, measured as for the prior.
	peakWidth = 0.3
)

// Peak is the result of a search for weights.
type Peak struct {
	Weights []float64
	// Curve is the log-likelihood per step at the start and after each iteration.
	Curve   []float64
	Stopped string
	loss    float64 // minus the penalised log-likelihood per step
}

// search is maximise from zero and, where that is cheap, from random weights too.
// Beyond one action ahead the likelihood has local peaks, and in a small story
// the one nearest to zero can have weights of the wrong sign. It returns each
// peak that it finds, the highest first.
func search(ctx context.Context, s *lookahead.Sample, p model.Planner, seed uint64) ([]Peak, error) {
	starts := [][]float64{nil}
	rng := rand.New(rand.NewPCG(seed, uint64(p.Horizon)))
	for i := 0; p.Horizon > 1 && i < min(maxRestarts, restartEdges/(1+s.Edges())); i++ {
		start := make([]float64, len(s.Scale))
		for i := range start {
			start[i] = 2 * rng.NormFloat64() / (p.Beta * s.Scale[i])
		}
		starts = append(starts, start)
	}
	var peaks []Peak
	o := newObjective(s, p, nil)
	for _, start := range starts {
		f, err := o.maximise(ctx, start, maxIterations)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(peaks, func(peak Peak) bool { return samePeak(s.Graph, p, peak, f) }) {
			peaks = append(peaks, f)
		}
	}
	slices.SortStableFunc(peaks, func(a, b Peak) int { return cmp.Compare(a.loss, b.loss) })
	return peaks, nil
}

func samePeak(g *lookahead.Graph, p model.Planner, a, b Peak) bool {
	for i, scale := range g.Scale {
		if math.Abs(a.Weights[i]-b.Weights[i])*p.Beta*scale > peakWidth {
			return false
		}
	}
	return true
}

// objective is a log-likelihood with a Gaussian prior on the weights.
type objective struct {
	// likelihood also fills in its gradient.
	likelihood func(w, gradient []float64) float64
	steps      float64
	// The search runs on x = unit · w, so that neither β nor a feature's unit
	// changes the prior or the conditioning.
	unit []float64
	// precision is the prior's, for each x. With nil it is weakPrior for all.
	precision []float64
	// mean is the prior's, for each weight. With nil it is 0.
	mean []float64
}

func newObjective(s *lookahead.Sample, p model.Planner, precision []float64) objective {
	merged := s.Merged()
	return objective{
		likelihood: func(w, gradient []float64) float64 { return merged.Evaluate(p, w, gradient) },
		steps:      s.Weight, unit: s.Units(p), precision: precision,
	}
}

// maximise climbs by L-BFGS, from start or else from zero.
func (o objective) maximise(ctx context.Context, start []float64, iterations int) (Peak, error) {
	x := make([]float64, len(o.unit))
	if len(x) == 0 {
		return Peak{Curve: []float64{o.likelihood(nil, nil) / o.steps}, Stopped: "the story has no features"}, nil
	}
	if start != nil {
		floats.MulTo(x, start, o.unit)
	}
	if o.precision == nil {
		o.precision = slices.Repeat([]float64{weakPrior}, len(x))
	}
	c := &climb{objective: o, ctx: ctx, w: slices.Clone(x), gradient: slices.Clone(x), centre: make([]float64, len(x))}
	if o.mean != nil {
		floats.MulTo(c.centre, o.mean, o.unit)
	}
	result, err := optimize.Minimize(
		optimize.Problem{Func: c.loss, Grad: c.lossGradient},
		x,
		&optimize.Settings{
			MajorIterations: iterations + 1, GradientThreshold: 1e-7, Recorder: c,
			Converger: &optimize.FunctionConverge{Absolute: tolerance, Iterations: 5},
		},
		&optimize.LBFGS{},
	)
	f := Peak{Curve: c.curve, Stopped: "converged"}
	switch {
	case ctx.Err() != nil:
		return Peak{}, ctx.Err()
	case result == nil:
		return Peak{}, err
	case errors.Is(err, optimize.ErrLinesearcherFailure) || errors.Is(err, optimize.ErrNoProgress):
		f.Stopped = "no better weights nearby"
	case err != nil:
		f.Stopped = err.Error()
	case result.Status == optimize.IterationLimit:
		f.Stopped = "iteration limit"
	}
	f.loss = c.loss(result.X)
	f.Curve = append(f.Curve, c.perStep)
	f.Weights = floats.DivTo(make([]float64, len(x)), result.X, o.unit)
	return f, nil
}

// climb adapts an objective to gonum, which asks for a value and its gradient in two calls.
type climb struct {
	objective
	ctx context.Context

	centre         []float64 // the prior's mean of x
	x, w, gradient []float64
	perStep        float64
	curve          []float64
}

func (c *climb) loss(x []float64) float64 {
	if !slices.Equal(x, c.x) {
		c.x = append(c.x[:0], x...)
		c.perStep = c.likelihood(floats.DivTo(c.w, x, c.unit), c.gradient) / c.steps
	}
	penalty := 0.0
	for i, precision := range c.precision {
		penalty += precision / 2 * (x[i] - c.centre[i]) * (x[i] - c.centre[i])
	}
	return penalty/c.steps - c.perStep
}

func (c *climb) lossGradient(dst, x []float64) {
	c.loss(x)
	for i := range dst {
		dst[i] = (c.precision[i]*(x[i]-c.centre[i]) - c.gradient[i]/c.unit[i]) / c.steps
	}
}

func (c *climb) Init() error { return nil }

func (c *climb) Record(_ *optimize.Location, op optimize.Operation, _ *optimize.Stats) error {
	if op == optimize.MajorIteration {
		c.curve = append(c.curve, c.perStep)
	}
	return c.ctx.Err()
}
