package fit

import (
	"context"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/irl/lookahead"
	"github.com/questlog/questlog/irl/model"
)

// resampleRounds is the rounds of EM in which resampled traces may change style.
const resampleRounds = 4

// Resample gives each player a random weight and fits the styles again, as in the
// Bayesian bootstrap (Rubin 1981). It returns a model and a share for each.
//
// Unless a style says otherwise the weights keep the weak prior. A model that is served shrinks to 0 those that may
// well be 0, which here would pass for knowing that an edit to them changes nothing.
func Resample(ctx context.Context, g *lookahead.Graph, styles []Style, rng *rand.Rand) (models []model.Model, shares []float64, err error) {
	every, byPlayer, weights := g.EveryTrace(), make([]float64, len(g.Traces)), make([]float64, len(g.Traces))
	for i := range byPlayer {
		byPlayer[i] = rng.ExpFloat64()
	}
	for i := range weights {
		weights[i] = byPlayer[styles[0].player[i]]
	}
	all := g.Sample(every, nil)
	fits, data, memberships := make([]candidate, len(styles)), make([]*lookahead.Sample, len(styles)), make([][]float64, len(styles))
	shares = make([]float64, len(styles))
	for k, s := range styles {
		if memberships[k] = slices.Clone(s.memberships); s.memberships == nil {
			memberships[k] = slices.Clone(all.Weights)
		}
	}
	for round := 0; round == 0 || len(styles) > 1 && round < resampleRounds; round++ {
		for k, s := range styles {
			data[k] = weighted(g, every, floats.MulTo(memberships[k], memberships[k], weights))
			if shares[k] = floats.Sum(data[k].Weights); round == 0 {
				fits[k] = likeliestOf(s.Contenders, data[k])
			}
			c := &fits[k]
			if c.Peak, err = newObjective(data[k], c.planner, s.resamplePrecision).maximise(ctx, c.Weights, emIterations); err != nil {
				return nil, nil, err
			}
			memberships[k] = all.ByTrace(c.planner, c.Weights)
		}
		Posterior(shares, memberships)
	}
	for k, s := range styles {
		m, err := s.complete(ctx, data[k], fits[k].planner, fits[k].Weights)
		if err != nil {
			return nil, nil, err
		}
		models = append(models, m)
	}
	return models, shares, nil
}

// EstablishedOnly returns a style that is resampled with no features but its preferences, and own weights for all else.
func (s Style) EstablishedOnly(ctx context.Context) (Style, error) {
	s.resamplePrecision = slices.Repeat([]float64{slices.Max(strongPriors)}, len(s.Story.Features))
	for i, f := range s.Story.Features {
		if slices.ContainsFunc(s.Preferences, func(p Weight) bool { return p.Feature == f.Name || slices.Contains(p.Over, f.Name) }) {
			s.resamplePrecision[i] = weakPrior
		}
	}
	st := *s.Study
	s.Study, st.Contenders = &st, slices.Clone(st.Contenders)
	var err error
	for i := range st.Contenders {
		c := &st.Contenders[i]
		if c.Peak, err = newObjective(st.train, c.planner, s.resamplePrecision).maximise(ctx, c.Weights, maxIterations); err != nil {
			return s, err
		}
	}
	c := likeliestOf(st.Contenders, st.Seen)
	st.shrinkage, err = chooseShrinkage(ctx, st.train, st.validation, st.Seen.Logits(c.planner, c.Weights))
	return s, err
}

func likeliestOf(candidates []candidate, data *lookahead.Sample) candidate {
	logs := make([]float64, len(candidates))
	for i, c := range candidates {
		logs[i] = data.Evaluate(c.planner, c.Weights, nil)
	}
	return candidates[floats.MaxIdx(logs)]
}
