package fit

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/irl/lookahead"
	"github.com/questlog/questlog/irl/model"
)

// Predictors are the log-likelihoods per step of simpler ways to predict a choice.
// They learn from the same players as the model, and are judged on the same.
type Predictors struct {
	// Uniform picks any possible action alike.
	Uniform float64 `json:"uniform"`
	// Popularity picks an action by how often it was taken when it was possible, wherever that was.
	Popularity float64 `json:"popularity"`
	// Counts picks by how often each action was taken in this very state, and backs off to popularity.
	Counts float64 `json:"counts"`
	// Logit weighs the features of the next step, and popularity.
	Logit float64 `json:"logit"`
}

// backOffs are what validation chooses from: how many steps popularity counts as in a state.
var backOffs = []float64{0.3, 1, 3, 10, 20, 40, 100, 1000}

// Baselines holds each predictor's logits, by option.
type Baselines struct{ popularity, counts, logit []float64 }

// NewBaselines fits each predictor on the seen players.
func NewBaselines(ctx context.Context, g *lookahead.Graph, sp Split) (b Baselines, err error) {
	train, validation, seen := g.Sample(sp.train, nil).Tally(), g.Sample(sp.validation, nil), g.Sample(sp.Seen(), nil)
	choose := func(values []float64, logits func(float64) []float64) float64 {
		logs := make([]float64, len(values))
		for i, value := range values {
			logs[i] = floats.Sum(validation.LogsUnder(logits(value)))
		}
		return values[floats.MaxIdx(logs)]
	}
	popularity := func(t *lookahead.Tally, strength float64) []float64 {
		logits := make([]float64, len(t.Kind))
		f := newOwnFit(t, logits)
		err = f.fit(ctx, shrinkage{model.OfAction: strength})
		t.AddOwn(logits, f.weights())
		return logits
	}
	strength := choose(shrinkages, func(strength float64) []float64 { return popularity(train, strength) })
	popular := popularity(train, strength)
	backOff := choose(backOffs, func(steps float64) []float64 { return counts(train, popular, steps) })

	all := seen.Tally()
	if b.popularity = popularity(all, strength); err != nil {
		return b, err
	}
	b.counts = counts(all, b.popularity, backOff)
	b.logit, err = oneStepLogit(ctx, seen, all, b.popularity)
	return b, err
}

// Judge scores each predictor on a sample.
func (b Baselines) Judge(s *lookahead.Sample) *Predictors {
	perStep := func(logits []float64) float64 { return floats.Sum(s.LogsUnder(logits)) / s.Weight }
	return &Predictors{s.Uniform() / s.Weight, perStep(b.popularity), perStep(b.counts), perStep(b.logit)}
}

// counts gives odds of n(s, a) + backOff · p(a|s), where p is by popularity.
func counts(t *lookahead.Tally, popularity []float64, backOff float64) []float64 {
	logits := slices.Clone(popularity)
	for _, root := range t.Visited {
		lo, hi := t.Options(root)
		total := floats.LogSumExp(popularity[lo:hi])
		for o := lo; o < hi; o++ {
			if t.Chosen[o] > 0 {
				logits[o] = total + math.Log(t.Chosen[o]/backOff+math.Exp(popularity[o]-total))
			}
		}
	}
	return logits
}

// oneStepLogit fits a multinomial logit on each option's change in features and its popularity.
func oneStepLogit(ctx context.Context, s *lookahead.Sample, t *lookahead.Tally, popularity []float64) ([]float64, error) {
	logits := make([]float64, len(popularity))
	likelihood := s.OneStep(t, popularity, logits)
	o := objective{likelihood: likelihood, steps: s.Weight, unit: append(slices.Clone(s.Scale), 1)}
	f, err := o.maximise(ctx, nil, maxIterations)
	if err == nil {
		likelihood(f.Weights, make([]float64, len(f.Weights)))
	}
	return logits, err
}
