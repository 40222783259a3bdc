package irl

import (
	"context"
	"maps"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/irl/fit"
	"github.com/questlog/questlog/irl/lookahead"
	"github.com/questlog/questlog/irl/model"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

// Score is how well a model explains some traces.
type Score struct {
	LogLikelihood float64 `json:"log_likelihood"`
	// Uniform is the log-likelihood under uniformly random play.
	Uniform    float64 `json:"uniform"`
	Traces     int     `json:"traces"`
	Steps      int     `json:"steps"`
	Skipped    int     `json:"skipped"` // impossible steps
	Repeated   int     `json:"repeated"`
	Missing    int     `json:"missing"`
	OutOfOrder int     `json:"out_of_order"`
}

// ScoreOf returns the log-likelihood of every possible step of every trace.
func ScoreOf(ctx context.Context, m model.Model, s *story.Story, traces []trace.Trace, r lookahead.Resources) (Score, error) {
	if err := m.Suits(s); err != nil {
		return Score{}, err
	}
	all := make([]*trace.Trace, len(traces))
	var faults trace.Faults
	for i := range traces {
		all[i] = &traces[i]
		faults.Add(traces[i].Faults)
	}
	g, err := lookahead.Build(ctx, s, all, m.Horizon, m.Horizon, r)
	if err != nil {
		return Score{}, err
	}
	data := g.Sample(g.EveryTrace(), nil)
	var log float64
	switch {
	case m.Goals != nil:
		readings, err := fit.NewReadings(ctx, g, slices.Collect(maps.Keys(m.Goals.Desires)))
		if err != nil {
			return Score{}, err
		}
		log = floats.Sum(readings.Explain(data, m))
	case m.Own == nil:
		log = data.Evaluate(m.Planner, m.Vector(s), nil)
	default:
		log = floats.Sum(data.Explain(m))
	}
	return Score{
		LogLikelihood: log, Uniform: data.Uniform(),
		Traces: len(traces), Steps: int(data.Weight),
		Skipped: faults.Impossible, Repeated: faults.Repeated, Missing: faults.Missing, OutOfOrder: faults.OutOfOrder,
	}, nil
}
