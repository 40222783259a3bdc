package irl

import (
	"context"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// The protocol of Rivera-Villicana et al. 2019, "Experimental setup".
const (
	paperHorizon   = 4
	paperSteps     = 10
	paperMinTraces = 2
	// The paper gives no η. No one value suits both β = 0.1 and β = 1, so ours starts
	// at paperRate over the group's steps, and is halved whenever a step would lose likelihood.
	paperRate   = 1000.0
	maxHalvings = 100
)

var paperBetas = []float64{0.1, 0.5, 1}

// trainPaper runs the grid of horizons and βs on every trace of a group, and
// evaluates the cell that the settings name: by default that of the paper's Table 2.
func (t *training) trainPaper(ctx context.Context, gr group) error {
	betas := paperBetas
	if !slices.Contains(betas, t.Beta) {
		betas = append(slices.Clone(betas), t.Beta)
	}
	all, st, chosen := t.sample(gr.traces, nil), t.stage(gr.traces), t.planner(t.Horizon)
	var trials []Trial
	var kept fit
	for h := 1; h <= t.Horizon; h++ {
		t.report(fmt.Sprintf("%s: fitting h=%d", gr.name, h), 0.5*float64(h-1)/float64(t.Horizon))
		for _, beta := range betas {
			p := Planner{h, beta, t.Gamma, t.Reward}
			f, err := all.paperFit(ctx, p)
			if err != nil {
				return err
			}
			run := t.greedy(st, p, f.weights)
			trials = append(trials, Trial{
				Horizon: h, Beta: beta, Curve: f.curve, Ending: endingOf(t.story, &run), Jaccard: compare(t.story, []*Trace{&run}, st.traces),
			})
			if p == chosen {
				kept = f
			}
		}
	}
	t.report(gr.name+": playing", 0.5)
	m, err := t.evaluate(ctx, gr, newModel(t.story, chosen, kept.weights), gr.traces, gr.traces)
	if err != nil {
		return err
	}
	m.Stopped, m.TopWeights, m.Convergence = kept.stopped, t.topWeights(chosen, kept.weights), trials

	// The paper holds nothing out, so this figure comes from a second fit of the same kind.
	sp := t.split(gr.traces, t.Seed)
	second, err := t.sample(sp.seen(), nil).paperFit(ctx, chosen)
	if err != nil {
		return err
	}
	heldOut := t.sample(sp.heldOut, nil)
	m.HeldOut = heldOut.heldOut(heldOut.evaluate(chosen, second.weights, nil))
	t.result.Models = append(t.result.Models, m)
	return nil
}

// paperFit takes the paper's plain gradient steps, w ← w + η∇L, from w = 0.
func (s *sample) paperFit(ctx context.Context, p Planner) (fit, error) {
	n := len(s.story.Features)
	w, gradient := make([]float64, n), make([]float64, n)
	next, nextGradient := make([]float64, n), make([]float64, n)
	log, rate := s.evaluate(p, w, gradient), paperRate/s.weight
	curve := []float64{log / s.weight}
	for halvings := 0; len(curve) <= paperSteps; {
		if err := ctx.Err(); err != nil {
			return fit{}, err
		}
		if nextLog := s.evaluate(p, floats.AddScaledTo(next, w, rate, gradient), nextGradient); nextLog >= log {
			log, w, next, gradient, nextGradient = nextLog, next, w, nextGradient, gradient
		} else if halvings++; halvings < maxHalvings {
			rate /= 2
			continue
		}
		curve = append(curve, log/s.weight)
	}
	return fit{weights: w, curve: curve, stopped: "iteration limit"}, nil
}
