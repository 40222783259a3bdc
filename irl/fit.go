package irl

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"
)

const (
	// penalty is the precision of a Gaussian prior on each weight, measured by how
	// much one action can change βQ through it.
	penalty       = 0.2
	maxIterations = 100
	// tolerance is the gain in log-likelihood per step below which five iterations count as none.
	tolerance = 1e-4
	// A graph of n edges gets restartEdges / n random starts, up to maxRestarts.
	restartEdges = 10_000
	maxRestarts  = 8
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
// the one nearest to zero can have weights of the wrong sign.
func (s *sample) search(ctx context.Context, p Planner, seed uint64) (fit, error) {
	best, err := s.maximise(ctx, p, nil, maxIterations)
	if err != nil || p.Horizon == 1 {
		return best, err
	}
	edges := 1
	for _, share := range s.shares {
		edges += len(share.part.label)
	}
	rng := rand.New(rand.NewPCG(seed, uint64(p.Horizon)))
	for range min(maxRestarts, restartEdges/edges) {
		start := make([]float64, len(s.scale))
		for i := range start {
			start[i] = 2 * rng.NormFloat64() / (p.Beta * s.scale[i])
		}
		f, err := s.maximise(ctx, p, start, maxIterations)
		if err != nil {
			return fit{}, err
		}
		if f.loss < best.loss-tolerance {
			best = f
		}
	}
	return best, nil
}

// maximise climbs the penalised likelihood by L-BFGS, from start or else from zero.
func (s *sample) maximise(ctx context.Context, p Planner, start []float64, iterations int) (fit, error) {
	// The search runs on x = β · scale · w, so that neither β nor a feature's unit
	// changes the prior or the conditioning.
	unit := slices.Clone(s.scale)
	floats.Scale(p.Beta, unit)
	x := make([]float64, len(unit))
	if start != nil {
		floats.MulTo(x, start, unit)
	}
	o := &objective{ctx: ctx, sample: s, planner: p, unit: unit, w: slices.Clone(x), gradient: slices.Clone(x)}
	if len(x) == 0 {
		return fit{curve: []float64{s.evaluate(p, nil, nil) / s.weight}, stopped: "the story has no features"}, nil
	}
	result, err := optimize.Minimize(
		optimize.Problem{Func: o.loss, Grad: o.lossGradient},
		x,
		&optimize.Settings{
			MajorIterations: iterations + 1, GradientThreshold: 1e-7, Recorder: o,
			Converger: &optimize.FunctionConverge{Absolute: tolerance, Iterations: 5},
		},
		&optimize.LBFGS{},
	)
	f := fit{curve: o.curve, stopped: "converged"}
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
	f.loss = o.loss(result.X)
	f.curve = append(f.curve, o.perStep)
	f.weights = floats.DivTo(make([]float64, len(x)), result.X, unit)
	return f, nil
}

// objective adapts a sample to gonum, which asks for a value and its gradient in two calls.
type objective struct {
	ctx     context.Context
	sample  *sample
	planner Planner
	unit    []float64

	x, w, gradient []float64
	perStep        float64
	curve          []float64
}

func (o *objective) loss(x []float64) float64 {
	if !slices.Equal(x, o.x) {
		o.x = append(o.x[:0], x...)
		o.perStep = o.sample.evaluate(o.planner, floats.DivTo(o.w, x, o.unit), o.gradient) / o.sample.weight
	}
	return penalty/2*floats.Dot(x, x)/o.sample.weight - o.perStep
}

func (o *objective) lossGradient(dst, x []float64) {
	o.loss(x)
	for i := range dst {
		dst[i] = (penalty*x[i] - o.gradient[i]/o.unit[i]) / o.sample.weight
	}
}

func (o *objective) Init() error { return nil }

func (o *objective) Record(_ *optimize.Location, op optimize.Operation, _ *optimize.Stats) error {
	if op == optimize.MajorIteration {
		o.curve = append(o.curve, o.perStep)
	}
	return o.ctx.Err()
}
