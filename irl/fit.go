package irl

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"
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

// fit is the result of a search for weights.
type fit struct {
	weights []float64
	// curve is the log-likelihood per step at the start and after each iteration.
	curve   []float64
	stopped string
	loss    float64 // minus the penalised log-likelihood per step
}

// search is maximise from zero and, where that is cheap, from random weights too.
// Beyond one action ahead the likelihood has local peaks, and in a small story
// the one nearest to zero can have weights of the wrong sign. It returns each
// peak that it finds, the highest first.
func (s *sample) search(ctx context.Context, p Planner, seed uint64) ([]fit, error) {
	starts := [][]float64{nil}
	rng := rand.New(rand.NewPCG(seed, uint64(p.Horizon)))
	for i := 0; p.Horizon > 1 && i < min(maxRestarts, restartEdges/(1+s.edges())); i++ {
		start := make([]float64, len(s.scale))
		for i := range start {
			start[i] = 2 * rng.NormFloat64() / (p.Beta * s.scale[i])
		}
		starts = append(starts, start)
	}
	var peaks []fit
	o := s.objective(p, nil)
	for _, start := range starts {
		f, err := o.maximise(ctx, start, maxIterations)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(peaks, func(peak fit) bool { return s.samePeak(p, peak, f) }) {
			peaks = append(peaks, f)
		}
	}
	slices.SortStableFunc(peaks, func(a, b fit) int { return cmp.Compare(a.loss, b.loss) })
	return peaks, nil
}

func (s *sample) edges() (n int) {
	for _, share := range s.shares {
		n += len(share.part.label)
	}
	return n
}

func (g *graph) samePeak(p Planner, a, b fit) bool {
	for i, scale := range g.scale {
		if math.Abs(a.weights[i]-b.weights[i])*p.Beta*scale > peakWidth {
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

func (s *sample) objective(p Planner, precision []float64) objective {
	merged := s.merged()
	return objective{
		likelihood: func(w, gradient []float64) float64 { return merged.evaluate(p, w, gradient) },
		steps:      s.weight, unit: s.units(p), precision: precision,
	}
}

// units returns the most that one action changes βQ for each unit of a feature's weight.
func (g *graph) units(p Planner) []float64 {
	return floats.ScaleTo(make([]float64, len(g.scale)), p.Beta, g.scale)
}

// maximise climbs by L-BFGS, from start or else from zero.
func (o objective) maximise(ctx context.Context, start []float64, iterations int) (fit, error) {
	x := make([]float64, len(o.unit))
	if len(x) == 0 {
		return fit{curve: []float64{o.likelihood(nil, nil) / o.steps}, stopped: "the story has no features"}, nil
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
	f := fit{curve: c.curve, stopped: "converged"}
	switch {
	case ctx.Err() != nil:
		return fit{}, ctx.Err()
	case result == nil:
		return fit{}, err
	case errors.Is(err, optimize.ErrLinesearcherFailure) || errors.Is(err, optimize.ErrNoProgress):
		f.stopped = "no better weights nearby"
	case err != nil:
		f.stopped = err.Error()
	case result.Status == optimize.IterationLimit:
		f.stopped = "iteration limit"
	}
	f.loss = c.loss(result.X)
	f.curve = append(f.curve, c.perStep)
	f.weights = floats.DivTo(make([]float64, len(x)), result.X, o.unit)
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
