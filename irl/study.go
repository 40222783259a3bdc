package irl

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/irl/story"
)

// strongPriors are tried in this order on the weights within two standard errors of 0.
var strongPriors = []float64{2, 20, 200, 20_000}

// tie is a difference in log-likelihood on the validation players that is too small to give up a simpler model for.
const tie = 2

// study learns the default model of one group of traces. The held-out players
// have no part in its weights, so that a later model can be compared with this one fairly.
type study struct {
	*training
	split
	train, validation, seen, all *sample
	progress                     func(doing string, done float64)

	candidates []candidate // as fitted on the training players, best first by validation
	trials     []Trial
	chosen     candidate // as fitted on the seen players
	precision  []float64 // by feature
	shrinkage  shrinkage
	model      Model
	stopped    string

	// These are from all players, and have no part in the model.
	contenders  []candidate // those that fit as well as the best
	preferences []Weight
}

// learn runs a study. With claims, which are by trace of the graph, each trace counts by its own.
func (t *training) learn(ctx context.Context, sp split, claims []float64, progress func(string, float64)) (*study, error) {
	st := &study{
		training: t, split: sp, progress: progress, train: t.claimed(sp.train, claims), validation: t.claimed(sp.validation, claims),
		seen: t.claimed(sp.seen(), claims), all: t.claimed(slices.Concat(sp.seen(), sp.heldOut), claims),
	}
	if err := st.fitHorizons(ctx); err != nil {
		return nil, err
	}
	progress("weighing the evidence", 0.6)
	candidates, err := st.refit(ctx, st.rank(st.candidates), st.seen)
	if err != nil {
		return nil, err
	}
	// Validation players are few, so they choose only among what all the seen players allow.
	st.chosen = within(candidates, asGood)[0]
	if err := st.fitModel(ctx); err != nil {
		return nil, err
	}
	if candidates, err = st.refit(ctx, candidates, st.all); err != nil {
		return nil, err
	}
	st.contenders = within(candidates, asGood)
	return st, st.findPreferences(ctx, candidates)
}

func (st *study) fitModel(ctx context.Context) error {
	err := st.choosePriors(ctx)
	c := st.chosen
	if err == nil && st.precision != nil {
		c.fit, err = st.seen.objective(c.planner, st.precision).maximise(ctx, c.weights, maxIterations)
	}
	if err != nil {
		return err
	}
	st.stopped = c.stopped
	st.model, err = st.complete(ctx, st.seen, c.planner, c.weights)
	// Models are compared by their choices alone, so quitting can learn from everyone.
	st.model.Quitting = st.all.stops().fit()
	return err
}

func (g *graph) claimed(traces []int, claims []float64) *sample {
	if claims == nil {
		return g.sample(traces, nil)
	}
	weights := make([]float64, len(traces))
	for i, trace := range traces {
		weights[i] = claims[trace]
	}
	if floats.Max(weights) == 0 { // a rare style may have nobody on this side of the split
		floats.AddConst(negligible, weights)
	}
	return g.sample(traces, weights)
}

// logs returns the log-likelihood of each player of a sample under features alone.
func (st *study) logs(s *sample, p Planner, w []float64) []float64 {
	return s.byPlayer(st.player, s.byTrace(p, w))
}

// choosePriors decides, on the validation players, how hard to shrink the weights
// that may well be 0, and then the own weights.
func (st *study) choosePriors(ctx context.Context) error {
	c := st.chosen
	stdErrs, err := st.seen.stdErrs(ctx, c.planner, c.weights, st.player)
	if err != nil {
		return err
	}
	weights, best := c.trained.weights, floats.Sum(c.validation)
	for _, strong := range strongPriors {
		precision := slices.Repeat([]float64{strong}, len(weights))
		for i, stdErr := range stdErrs {
			if math.Abs(c.weights[i]) > 2*stdErr {
				precision[i] = weakPrior
			}
		}
		if !slices.Contains(precision, strong) {
			break
		}
		f, err := st.train.objective(c.planner, precision).maximise(ctx, weights, maxIterations)
		if err != nil {
			return err
		}
		log := floats.Sum(st.logs(st.validation, c.planner, f.weights))
		if log < best-tie {
			break
		}
		// If no weight stands out, a tie goes to the strongest prior, which is uniform play.
		if log >= best || strong == slices.Max(strongPriors) && !slices.Contains(precision, weakPrior) {
			weights, best, st.precision = f.weights, max(best, log), precision
		}
	}
	st.shrinkage, err = chooseShrinkage(ctx, st.train, st.validation, st.seen.logits(c.planner, weights))
	return err
}

// complete makes a model of weights, with own weights and quitting fitted on a sample.
// Features are fitted first and alone, so that all that they can explain carries over to an edited story.
func (st *study) complete(ctx context.Context, s *sample, p Planner, w []float64) (Model, error) {
	own := newOwnFit(s.tally(), s.logits(p, w))
	err := own.fit(ctx, st.shrinkage)
	m := newModel(st.story, p, w)
	m.Own, m.Quitting = own.weights(), s.stops().fit()
	if st.story.Kind == story.Twine {
		m.Own.Offers = s.offerWeights(m, own.tally)
	}
	return m, err
}
