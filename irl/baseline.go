package irl

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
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

// Best is the highest of them.
func (p Predictors) Best() float64 { return max(p.Uniform, p.Popularity, p.Counts, p.Logit) }

// backOffs are what validation chooses from: how many steps popularity counts as in a state.
var backOffs = []float64{0.3, 1, 3, 10, 20, 40, 100, 1000}

// baselines holds each predictor's logits, by option.
type baselines struct{ popularity, counts, logit []float64 }

func (g *graph) fitBaselines(ctx context.Context, sp split) (b baselines, err error) {
	train, validation, seen := g.sample(sp.train, nil).tally(), g.sample(sp.validation, nil), g.sample(sp.seen(), nil)
	choose := func(values []float64, logits func(float64) []float64) float64 {
		logs := make([]float64, len(values))
		for i, value := range values {
			logs[i] = floats.Sum(validation.logsUnder(logits(value)))
		}
		return values[floats.MaxIdx(logs)]
	}
	popularity := func(t *tally, strength float64) []float64 {
		logits := make([]float64, len(t.kind))
		f := newOwnFit(t, logits)
		err = f.fit(ctx, shrinkage{ofAction: strength})
		t.addOwn(logits, f.weights())
		return logits
	}
	strength := choose(shrinkages, func(strength float64) []float64 { return popularity(train, strength) })
	popular := popularity(train, strength)
	backOff := choose(backOffs, func(steps float64) []float64 { return train.counts(popular, steps) })

	all := seen.tally()
	if b.popularity = popularity(all, strength); err != nil {
		return b, err
	}
	b.counts = all.counts(b.popularity, backOff)
	b.logit, err = seen.oneStepLogit(ctx, all, b.popularity)
	return b, err
}

func (b baselines) judge(s *sample) *Predictors {
	perStep := func(logits []float64) float64 { return floats.Sum(s.logsUnder(logits)) / s.weight }
	return &Predictors{s.uniform() / s.weight, perStep(b.popularity), perStep(b.counts), perStep(b.logit)}
}

// counts gives odds of n(s, a) + backOff · p(a|s), where p is by popularity.
func (t *tally) counts(popularity []float64, backOff float64) []float64 {
	logits := slices.Clone(popularity)
	for _, root := range t.visited {
		lo, hi := t.options(root)
		total := floats.LogSumExp(popularity[lo:hi])
		for o := lo; o < hi; o++ {
			if t.chosen[o] > 0 {
				logits[o] = total + math.Log(t.chosen[o]/backOff+math.Exp(popularity[o]-total))
			}
		}
	}
	return logits
}

// oneStepLogit fits a multinomial logit on each option's change in features and its popularity.
func (s *sample) oneStepLogit(ctx context.Context, t *tally, popularity []float64) ([]float64, error) {
	features := len(s.scale)
	logits := make([]float64, len(popularity))
	var gain, dGain, odds []float64
	likelihood := func(w, gradient []float64) (sum float64) {
		clear(gradient)
		for i, p := range s.parts {
			gain, dGain = resize(gain, int(p.needed[0])), zeroed(dGain, int(p.needed[0]))
			for label := range gain {
				gain[label] = dot(p.change(label), w)
			}
			for root := range int32(len(p.roots)) {
				lo, hi := t.options(t.firstRoot[i] + root)
				for o := lo; o < hi; o++ {
					logits[o] = gain[p.labelOf(root, t.edge[o])] + w[features]*popularity[o]
				}
				visits := t.visits[t.firstRoot[i]+root]
				if visits == 0 {
					continue
				}
				best := floats.Max(logits[lo:hi])
				odds = resize(odds, int(hi-lo))
				for j := range odds {
					odds[j] = math.Exp(logits[int(lo)+j] - best)
				}
				total := floats.Sum(odds)
				sum -= visits * (best + math.Log(total))
				for o := lo; o < hi; o++ {
					surprise := t.chosen[o] - visits*odds[o-lo]/total
					sum += t.chosen[o] * logits[o]
					dGain[p.labelOf(root, t.edge[o])] += surprise
					gradient[features] += surprise * popularity[o]
				}
			}
			for label, d := range dGain {
				for _, term := range p.change(label) {
					gradient[term.Feature] += d * term.Value
				}
			}
		}
		return sum
	}
	o := objective{likelihood: likelihood, steps: s.weight, unit: append(slices.Clone(s.scale), 1)}
	f, err := o.maximise(ctx, nil, maxIterations)
	if err == nil {
		likelihood(f.weights, make([]float64, features+1))
	}
	return logits, err
}
