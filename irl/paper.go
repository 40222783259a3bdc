package irl

import (
	"context"
	"fmt"
	"slices"

	"github.com/questlog/questlog/irl/evaluate"
	"github.com/questlog/questlog/irl/fit"
	"github.com/questlog/questlog/irl/model"
	"github.com/questlog/questlog/irl/trace"
)

// The protocol of Rivera-Villicana et al. 2019, "Experimental setup".
const (
	paperHorizon   = 4
	paperMinTraces = 2
)

var paperBetas = []float64{0.1, 0.5, 1}

// trainPaper runs the grid of horizons and βs on every trace of a group, and
// evaluates the cell that the settings name: by default that of the paper's Table 2.
func (t *training) trainPaper(ctx context.Context, gr group) error {
	betas := paperBetas
	if !slices.Contains(betas, t.Beta) {
		betas = append(slices.Clone(betas), t.Beta)
	}
	all, st, chosen := t.Sample(gr.traces, nil), t.stage(gr.traces), t.planner(t.Horizon)
	var trials []Trial
	var kept fit.Peak
	for h := 1; h <= t.Horizon; h++ {
		t.report(fmt.Sprintf("%s: fitting h=%d", gr.name, h), 0.5*float64(h-1)/float64(t.Horizon))
		for _, beta := range betas {
			p := model.Planner{Horizon: h, Beta: beta, Gamma: t.Gamma, Reward: t.Reward}
			f, err := fit.ByPaper(ctx, all, p)
			if err != nil {
				return err
			}
			run := st.Greedy(p, f.Weights)
			trials = append(trials, Trial{
				Horizon: h, Beta: beta, Curve: f.Curve, Ending: evaluate.EndingOf(t.Story, &run), Jaccard: evaluate.Jaccard(t.Story, []*trace.Trace{&run}, st.Traces),
			})
			if p == chosen {
				kept = f
			}
		}
	}
	t.report(gr.name+": playing", 0.5)
	m, err := t.evaluate(ctx, gr, model.New(t.Story, chosen, kept.Weights), gr.traces, gr.traces)
	if err != nil {
		return err
	}
	ranked := fit.RankWeights(t.Graph, chosen, kept.Weights)
	m.Stopped, m.TopWeights, m.Convergence = kept.Stopped, ranked[:min(len(ranked), topWeights)], trials

	// The paper holds nothing out, so this figure comes from a second fit of the same kind.
	sp := fit.NewSplit(t.Graph, gr.traces, t.Seed)
	second, err := fit.ByPaper(ctx, t.Sample(sp.Seen(), nil), chosen)
	if err != nil {
		return err
	}
	heldOut := t.Sample(sp.HeldOut, nil)
	m.HeldOut = judgeHeldOut(heldOut, heldOut.Evaluate(chosen, second.Weights, nil))
	t.result.Models = append(t.result.Models, m)
	return nil
}
