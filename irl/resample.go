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
// Unless a style says otherwise the weights keep the weak prior. A model that is served shrinks to 0 those that may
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
			if c.fit, err = data[k].objective(c.planner, s.resamplePrecision).maximise(ctx, c.weights, emIterations); err != nil {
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

// establishedOnly returns a style that is resampled with no features but its preferences, and own weights for all else.
func (s style) establishedOnly(ctx context.Context) (style, error) {
	s.resamplePrecision = slices.Repeat([]float64{slices.Max(strongPriors)}, len(s.story.Features))
	for i, f := range s.story.Features {
		if slices.ContainsFunc(s.preferences, func(p Weight) bool { return p.Feature == f.Name }) {
			s.resamplePrecision[i] = weakPrior
		}
	}
	st := *s.study
	s.study, st.contenders = &st, slices.Clone(st.contenders)
	var err error
	for i := range st.contenders {
		c := &st.contenders[i]
		if c.fit, err = st.train.objective(c.planner, s.resamplePrecision).maximise(ctx, c.weights, maxIterations); err != nil {
			return s, err
		}
	}
	c := likeliestOf(st.contenders, st.seen)
	st.shrinkage, err = chooseShrinkage(ctx, st.train, st.validation, st.seen.logits(c.planner, c.weights))
	return s, err
}

func likeliestOf(candidates []candidate, data *sample) candidate {
	logs := make([]float64, len(candidates))
	for i, c := range candidates {
		logs[i] = data.evaluate(c.planner, c.weights, nil)
	}
	return candidates[floats.MaxIdx(logs)]
}
