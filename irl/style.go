package irl

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
)

// style is one kind of player.
type style struct {
	*study
	share  float64
	claims []float64 // by trace of the graph; nil if it is the only style

	resamplePrecision []float64 // by feature; nil for the weak prior
}

// learnStyles finds the styles among all traces, commonest first. Each is studied
// like any group, with the traces that EM gives it.
func (st *study) learnStyles(ctx context.Context) (styles []style, shown bool, err error) {
	m, shown, err := st.chooseMixture(ctx)
	if m == nil {
		return []style{{study: st, share: 1}}, shown, err
	}
	claims, _ := m.explain(st.seen)
	if _, err := m.improve(ctx, st.graph, st.seen.members, claims); err != nil {
		return nil, false, err
	}
	claims, _ = m.explain(st.sample(st.everyTrace(), nil))
	for k, claim := range claims {
		each := 0.3 / float64(len(claims))
		learned, err := st.learn(ctx, st.split, dropNegligible(claim), st.reporter("style", 0.6+each*float64(k), 0.6+each*float64(k+1)))
		if err != nil {
			return nil, false, err
		}
		styles = append(styles, style{study: learned, share: m.shares[k], claims: claim})
	}
	slices.SortStableFunc(styles, func(a, b style) int { return cmp.Compare(b.share, a.share) })
	return styles, shown, nil
}

func (t *training) trainStyles(ctx context.Context, gr group) error {
	w, err := t.learnGroup(ctx, gr, t.reporter("style", 0, 0.3))
	if err != nil {
		return err
	}
	styles, shown, err := w.learnStyles(ctx)
	if err != nil {
		return err
	}
	var warnings []string
	if !shown {
		warnings = []string{fmt.Sprintf("%d styles predict players no better than one, beyond chance: these styles may not be real", len(styles))}
		t.warn("%s", warnings[0])
	}

	// The group is every trace, so a position in it is also an index into the graph.
	all := t.sample(gr.traces, nil)
	shares, claims := make([]float64, len(styles)), make([][]float64, len(styles))
	for k, s := range styles {
		shares[k], claims[k] = s.share, all.explain(s.model)
	}
	logs, placed := posterior(shares, claims), make([]int, len(gr.traces))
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
		members := group{ByStyle, name, describeStyle(styles, k), own(gr.traces)}
		if len(members.traces) == 0 {
			t.skip(members, "no trace fits this style best")
			continue
		}
		t.report(name+": playing", 0.9+0.1*float64(k)/float64(len(styles)))
		// A trace was placed here because this style suits it, so the style alone
		// would flatter itself. The whole mixture's likelihood is a fair prediction.
		heldOut, log := own(w.heldOut), 0.0
		for _, i := range heldOut {
			log += logs[i]
		}
		model, err := s.describe(ctx, members, t.sample(heldOut, nil), log, own(w.seen.members), w.baselines)
		if err != nil {
			return err
		}
		if model.Share, model.Warnings = s.share, warnings; model.HeldOut == nil {
			t.warn("no held-out trace is of %s, so it has no held-out figures", name)
		}
		t.result.Models = append(t.result.Models, model)
		for _, i := range members.traces {
			t.result.Placements = append(t.result.Placements, Placement{t.traces[i].Player, t.traces[i].ID, name, claims[k][i]})
		}
	}
	return nil
}

// describeStyle names the preferences of a style that some other style does not share.
func describeStyle(styles []style, k int) string {
	if len(styles) == 1 {
		return "all players: the traces show no second style"
	}
	var marks []string
	for _, p := range styles[k].preferences {
		weaker := func(other style) bool {
			w := other.model.Weights[p.Feature]
			return p.Weight > 0 && w < p.CI[0] || p.Weight < 0 && w > p.CI[1]
		}
		if len(marks) < 3 && slices.ContainsFunc(styles, weaker) {
			marks = append(marks, p.Words)
		}
	}
	if len(marks) == 0 {
		return "a kind of player with no clear preference that sets it apart"
	}
	return "a kind of player that, more than others, " + strings.Join(marks, ", ")
}
