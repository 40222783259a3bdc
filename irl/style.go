package irl

import (
	"context"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/irl/fit"
	"github.com/questlog/questlog/irl/lookahead"
)

// onlyLooksForStyles reports whether styles are wanted only if there are several.
func (t *training) onlyLooksForStyles() bool {
	return slices.Equal(t.GroupBy, defaultGroupings) && t.Styles == 0
}

func (t *training) trainStyles(ctx context.Context, gr group) error {
	w, err := t.learnGroup(ctx, gr, t.reporter("style").Part(0, 0.3))
	if err != nil {
		return err
	}
	styles, shown, err := w.LearnStyles(ctx, t.reporter("style").Part(0.3, 0.9))
	if err != nil || len(styles) == 1 && t.onlyLooksForStyles() {
		return err
	}
	var warnings []string
	if !shown {
		warnings = []string{fmt.Sprintf("%d styles predict players no better than one, beyond chance: these styles may not be real", len(styles))}
		t.warn("%s", warnings[0])
	}

	if len(styles) > 1 && w.Model.Goals != nil {
		if err := fit.LearnGoalsOfStyles(ctx, styles, w.readings); err != nil {
			return err
		}
	}

	// The group is every trace, so a position in it is also an index into the graph.
	all, heldOut := t.Sample(gr.traces, nil), t.Sample(w.HeldOut, nil)
	shares, memberships, foreseen := make([]float64, len(styles)), make([][]float64, len(styles)), make([][]float64, len(styles))
	for k, s := range styles {
		shares[k], memberships[k], foreseen[k] = s.Share, all.Explain(s.Model), w.readings.Explain(heldOut, s.Model)
	}
	fit.Posterior(shares, memberships)
	placed, logs := likeliest(memberships), fit.Posterior(shares, foreseen)
	pooled := w.readings.Explain(heldOut, w.Model)
	// Styles carry over from one of a player's traces to the next, so they are passed over only if they are clearly worse.
	behind := len(styles) > 1 && fit.LeadOf(sumByPlayer(t.Pick(w.HeldOut), pooled), sumByPlayer(t.Pick(w.HeldOut), logs)).Clear(contestLevel)
	names := t.nameStyles(all, placed, len(styles))
	for k, s := range styles {
		own := func(traces []int) []int {
			return slices.DeleteFunc(slices.Clone(traces), func(i int) bool { return placed[i] != k })
		}
		members := group{ByStyle, names[k], fit.DescribeStyle(styles, k), own(gr.traces)}
		if len(members.traces) == 0 {
			t.skip(members, "no trace fits this style best")
			continue
		}
		t.report(names[k]+": playing", 0.9+0.1*float64(k)/float64(len(styles)))
		// A trace was placed here because this style suits it, so the style alone
		// would flatter itself. The whole mixture's likelihood is a fair prediction.
		log := 0.0
		for position, i := range w.HeldOut {
			if placed[i] == k {
				log += logs[position]
			}
		}
		model, err := t.describe(ctx, s.Study, members, t.Sample(own(w.HeldOut), nil), log, own(w.Seen.Members), w.Baselines)
		if err != nil {
			return err
		}
		if model.Share, model.Warnings, model.Behind = s.Share, warnings, behind; model.HeldOut == nil {
			t.warn("no held-out trace is of %s, so it has no held-out figures", names[k])
		}
		t.result.Models = append(t.result.Models, model)
		for _, i := range members.traces {
			t.result.Placements = append(t.result.Placements, Placement{t.Traces[i].Player, t.Traces[i].ID, names[k], memberships[k][i]})
		}
	}
	if len(styles) > 1 && shown {
		t.result.StylesLead, t.styles, t.stylesAreBehind = floats.Sum(logs) > floats.Sum(pooled), styles, behind
	}
	return nil
}

// likeliest returns each trace's style, given the memberships by style and trace.
func likeliest(memberships [][]float64) []int {
	placed := make([]int, len(memberships[0]))
	for i := range placed {
		for k := range memberships {
			if memberships[k][i] > memberships[placed[i]][i] {
				placed[i] = k
			}
		}
	}
	return placed
}

// nameStyles gives each style the name of the earlier one that it shares most traces with, so that what is keyed
// to a name goes on meaning the same players. The others get the first numbers that are free.
func (t *training) nameStyles(all *lookahead.Sample, placed []int, styles int) []string {
	names := make([]string, styles)
	if len(t.Earlier) > 1 && styles > 1 {
		shares, memberships := make([]float64, len(t.Earlier)), make([][]float64, len(t.Earlier))
		for k, m := range t.Earlier {
			m.Horizon = min(m.Horizon, t.Depth)
			shares[k], memberships[k] = m.Share, all.Explain(m.Model)
		}
		fit.Posterior(shares, memberships)
		shared := make([]float64, styles*len(t.Earlier))
		for i, earlier := range likeliest(memberships) {
			shared[placed[i]*len(t.Earlier)+earlier]++
		}
		for floats.Max(shared) > 0 {
			most := floats.MaxIdx(shared)
			if k, name := most/len(t.Earlier), t.Earlier[most%len(t.Earlier)].Group; names[k] == "" && !slices.Contains(names, name) {
				names[k] = name
			}
			shared[most] = 0
		}
	}
	for k := range names {
		for n := 1; names[k] == ""; n++ {
			if name := fmt.Sprint("style-", n); !slices.Contains(names, name) {
				names[k] = name
			}
		}
	}
	return names
}

// dropPoolingArtifacts takes from the model of all players what only comes of pooling styles: the preferences that none has half as
// strongly, and the pursuits if styles without goals do as well.
func (t *training) dropPoolingArtifacts() {
	i := slices.IndexFunc(t.result.Models, func(m Trained) bool { return m.GroupBy == ByNone })
	if i < 0 || t.styles == nil {
		return
	}
	m := &t.result.Models[i]
	m.Preferences = slices.DeleteFunc(slices.Clone(m.Preferences), func(p fit.Weight) bool {
		return !slices.ContainsFunc(t.styles, func(s fit.Style) bool { return p.In(s.Model.Weights)/p.Weight > 0.5 })
	})
	m.TopWeights = m.Preferences[:min(len(m.Preferences), topWeights)]
	if !t.stylesAreBehind && !slices.ContainsFunc(t.styles, func(s fit.Style) bool { return s.Model.Goals != nil }) {
		m.Pursuits = nil
	}
	m.About = fmt.Sprintf("all players, as a mean of %d styles that differ", len(t.styles))
}
