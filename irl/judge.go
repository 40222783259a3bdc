package irl

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/irl/fit"
	"github.com/questlog/questlog/irl/lookahead"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

// contestLevel is that of the tests that a new model is worse, and better.
const contestLevel = 0.025

// Contest is the held-out log-likelihood per step of new models and of those they would replace.
type Contest struct {
	Challenger float64 `json:"challenger"`
	Incumbent  float64 `json:"incumbent"`
	// These say that the challenger is behind, or ahead, by more than chance would explain.
	ClearlyWorse  bool `json:"clearly_worse"`
	ClearlyBetter bool `json:"clearly_better"`
}

// NoWorse reports whether the new models explain the traces at least as well, up to rounding.
func (c Contest) NoWorse() bool { return c.Challenger >= c.Incumbent-1e-9 }

// BeatsUniform reports whether one model, or all the styles of a mixture, predicts
// held-out players better than uniform play with one rate of quitting. A small
// lead counts only if the other players establish a preference.
func BeatsUniform(models []Trained) bool {
	lead, needed := 0.0, fit.LeastEvidence
	for _, m := range models {
		if h := m.HeldOut; h != nil {
			lead += (h.LogLikelihoodPerStep - h.Uniform + h.QuittingGain) * float64(h.Steps)
		}
		if len(m.Preferences) > 0 {
			needed = 0
		}
	}
	return lead > needed
}

// Compare scores two sides on the same traces: those held out from challenger,
// which must come straight from [Train]. A side is one model, or all the styles of a mixture.
func Compare(ctx context.Context, s *story.Story, challenger, incumbent []Trained, r lookahead.Resources) (Contest, error) {
	var traces []*trace.Trace
	steps := 0
	for _, m := range challenger {
		for _, t := range m.heldOut {
			traces, steps = append(traces, t), steps+t.Counted()+len(t.Undone)
		}
	}
	if steps == 0 {
		return Contest{}, errors.New("the new model has no held-out traces")
	}
	var byPlayer [2][]float64
	for i, side := range [][]Trained{challenger, incumbent} {
		shares, logs, err := explain(ctx, s, side, traces, r)
		if err != nil {
			return Contest{}, err
		}
		byPlayer[i] = sumByPlayer(traces, fit.Posterior(shares, logs))
	}
	return Contest{
		Challenger: floats.Sum(byPlayer[0]) / float64(steps), Incumbent: floats.Sum(byPlayer[1]) / float64(steps),
		ClearlyWorse: fit.LeadOf(byPlayer[1], byPlayer[0]).Clear(contestLevel), ClearlyBetter: fit.LeadOf(byPlayer[0], byPlayer[1]).Clear(contestLevel),
	}, nil
}

// sumByPlayer adds up the values of each player's traces. One player's traces stay apart, as in a split.
func sumByPlayer(traces []*trace.Trace, values []float64) []float64 {
	var sums []float64
	position := map[string]int{}
	for i, t := range traces {
		if _, known := position[t.Player]; !known {
			position[t.Player], sums = len(sums), append(sums, 0)
		}
		sums[position[t.Player]] += values[i]
	}
	if len(sums) == 1 {
		return values
	}
	return sums
}

// StylesOf returns, for each player, the probability that each style of a mixture is the one behind all of their traces.
func StylesOf(ctx context.Context, s *story.Story, styles []Trained, traces []*trace.Trace, r lookahead.Resources) (map[string][]float64, error) {
	byPlayer := map[string][]float64{}
	if len(traces) == 0 {
		return byPlayer, nil
	}
	shares, logs, err := explain(ctx, s, withoutGoals(styles), traces, r)
	if err != nil {
		return nil, err
	}
	for i, t := range traces {
		if byPlayer[t.Player] == nil {
			byPlayer[t.Player] = make([]float64, len(styles))
		}
		for k := range styles {
			byPlayer[t.Player][k] += logs[k][i]
		}
	}
	for _, joint := range byPlayer {
		for k := range joint {
			joint[k] += math.Log(shares[k])
		}
		total := floats.LogSumExp(joint)
		for k := range joint {
			joint[k] = math.Exp(joint[k] - total)
		}
	}
	return byPlayer, nil
}

// withoutGoals leaves the part of each model that tells a player's style.
func withoutGoals(models []Trained) []Trained {
	models = slices.Clone(models)
	for i := range models {
		models[i].Goals = nil
	}
	return models
}

// explain returns the models' shares, scaled to sum to 1, and their log-likelihoods by trace.
func explain(ctx context.Context, s *story.Story, models []Trained, traces []*trace.Trace, r lookahead.Resources) (shares []float64, logs [][]float64, err error) {
	if len(models) == 0 {
		return nil, nil, errors.New("there are no models")
	}
	horizon, goals := 0, []string(nil)
	for _, m := range models {
		if err := m.Suits(s); err != nil {
			return nil, nil, err
		}
		if horizon = max(horizon, m.Horizon); m.Goals != nil {
			goals = slices.Collect(maps.Keys(m.Goals.Desires)) // the styles of a mixture have the same
		}
	}
	g, err := lookahead.Build(ctx, s, traces, horizon, horizon, r)
	if err != nil {
		return nil, nil, err
	}
	var readings *fit.Readings
	if goals != nil {
		if readings, err = fit.NewReadings(ctx, g, goals); err != nil {
			return nil, nil, err
		}
	}
	all := g.Sample(g.EveryTrace(), nil)
	for _, m := range models {
		shares, logs = append(shares, m.Share), append(logs, readings.Explain(all, m.Model))
	}
	floats.Scale(1/floats.Sum(shares), shares)
	return shares, logs, nil
}
