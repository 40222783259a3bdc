package fit

import (
	"context"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/irl/lookahead"
	"github.com/questlog/questlog/irl/model"
)

// The paper's fit.
const (
	paperSteps = 10
	// The paper gives no η. No one value suits both β = 0.1 and β = 1, so ours starts
	// at paperRate over the group's steps, and is halved whenever a step would lose likelihood.
	paperRate   = 1000.0
	maxHalvings = 100
)

// ByPaper takes the paper's plain gradient steps, w ← w + η∇L, from w = 0.
func ByPaper(ctx context.Context, s *lookahead.Sample, p model.Planner) (Peak, error) {
	n := len(s.Story.Features)
	w, gradient := make([]float64, n), make([]float64, n)
	next, nextGradient := make([]float64, n), make([]float64, n)
	log, rate := s.Evaluate(p, w, gradient), paperRate/s.Weight
	curve := []float64{log / s.Weight}
	for halvings := 0; len(curve) <= paperSteps; {
		if err := ctx.Err(); err != nil {
			return Peak{}, err
		}
		if nextLog := s.Evaluate(p, floats.AddScaledTo(next, w, rate, gradient), nextGradient); nextLog >= log {
			log, w, next, gradient, nextGradient = nextLog, next, w, nextGradient, gradient
		} else if halvings++; halvings < maxHalvings {
			rate /= 2
			continue
		}
		curve = append(curve, log/s.Weight)
	}
	return Peak{Weights: w, Curve: curve, Stopped: "iteration limit"}, nil
}
