package irl

import (
	"context"
	"fmt"
	"slices"

	"github.com/questlog/questlog/irl/fit"
)

func (t *training) trainStyles(ctx context.Context, gr group) error {
	w, err := t.learnGroup(ctx, gr, t.reporter("style").Part(0, 0.3))
	if err != nil {
		return err
	}
	styles, shown, err := w.LearnStyles(ctx, t.reporter("style").Part(0.3, 0.9))
	if err != nil {
		return err
	}
	var warnings []string
	if !shown {
		warnings = []string{fmt.Sprintf("%d styles predict players no better than one, beyond chance: these styles may not be real", len(styles))}
		t.warn("%s", warnings[0])
	}

	// The group is every trace, so a position in it is also an index into the graph.
	all := t.Sample(gr.traces, nil)
	shares, claims := make([]float64, len(styles)), make([][]float64, len(styles))
	for k, s := range styles {
		shares[k], claims[k] = s.Share, all.Explain(s.Model)
	}
	logs, placed := fit.Posterior(shares, claims), make([]int, len(gr.traces))
	for i := range placed {
		for k := range claims {
			if claims[k][i] > claims[placed[i]][i] {
				placed[i] = k
			}
		}
	}
	for k, s := range styles {
		own := func(traces []int) []int {
			return slices.DeleteFunc(slices.Clone(traces), func(i int) bool { return placed[i] != k })
		}
		name := fmt.Sprintf("style-%d", k+1)
		members := group{ByStyle, name, fit.DescribeStyle(styles, k), own(gr.traces)}
		if len(members.traces) == 0 {
			t.skip(members, "no trace fits this style best")
			continue
		}
		t.report(name+": playing", 0.9+0.1*float64(k)/float64(len(styles)))
		// A trace was placed here because this style suits it, so the style alone
		// would flatter itself. The whole mixture's likelihood is a fair prediction.
		heldOut, log := own(w.HeldOut), 0.0
		for _, i := range heldOut {
			log += logs[i]
		}
		model, err := t.describe(ctx, s.Study, members, t.Sample(heldOut, nil), log, own(w.Seen.Members), w.Baselines)
		if err != nil {
			return err
		}
		if model.Share, model.Warnings = s.Share, warnings; model.HeldOut == nil {
			t.warn("no held-out trace is of %s, so it has no held-out figures", name)
		}
		t.result.Models = append(t.result.Models, model)
		for _, i := range members.traces {
			t.result.Placements = append(t.result.Placements, Placement{t.Traces[i].Player, t.Traces[i].ID, name, claims[k][i]})
		}
	}
	return nil
}
