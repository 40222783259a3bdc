package irl

import (
	"context"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// resampleRounds is the rounds of EM in which resampled traces may change style.
const resampleRounds = 4

// resample gives each player a random weight and fits the styles again, as in the
// Bayesian bootstrap (Rubin 1981). It returns a model and a share for each.
//
// The weights keep the weak prior. A model that is served shrinks to 0 those that may
// well be 0, which here would pass for knowing that an edit to them changes nothing.
func (g *graph) resample(ctx context.Context, styles []style, rng *rand.Rand) (models []Model, shares []float64, err error) {
	every, byPlayer, weights := g.everyTrace(), make([]float64, len(g.traces)), make([]float64, len(g.traces))
	for i := range byPlayer {
		byPlayer[i] = rng.ExpFloat64()
	}
	for i := range weights {
		weights[i] = byPlayer[styles[0].player[i]]
	}
	all := g.sample(every, nil)
	fits, data, claims := make([]candidate, len(styles)), make([]*sample, len(styles)), make([][]float64, len(styles))
	shares = make([]float64, len(styles))
	for k, s := range styles {
		if claims[k] = slices.Clone(s.claims); s.claims == nil {
			claims[k] = slices.Clone(all.weights)
		}
	}
	for round := 0; round == 0 || len(styles) > 1 && round < resampleRounds; round++ {
		for k, s := range styles {
			data[k] = g.claimed(every, floats.MulTo(claims[k], claims[k], weights))
			if shares[k] = floats.Sum(data[k].weights); round == 0 {
				fits[k] = likeliestOf(s.contenders, data[k])
			}
			c := &fits[k]
			if c.fit, err = data[k].objective(c.planner, nil).maximise(ctx, c.weights, emIterations); err != nil {
				return nil, nil, err
			}
			claims[k] = all.byTrace(c.planner, c.weights)
		}
		posterior(shares, claims)
	}
	for k, s := range styles {
		m, err := s.complete(ctx, data[k], fits[k].planner, fits[k].weights)
		if err != nil {
			return nil, nil, err
		}
		models = append(models, m)
	}
	return models, shares, nil
}

func likeliestOf(candidates []candidate, data *sample) candidate {
	logs := make([]float64, len(candidates))
	for i, c := range candidates {
		logs[i] = data.evaluate(c.planner, c.weights, nil)
	}
	return candidates[floats.MaxIdx(logs)]
}
