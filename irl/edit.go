package irl

import (
	"context"
	"fmt"
	"slices"

	"github.com/questlog/questlog/irl/fit"
	"github.com/questlog/questlog/irl/model"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

// Edit is what an edit to a story would change, by the models of those who played it before.
type Edit struct {
	Traces int `json:"traces"`
	Styles int `json:"styles"`
	Runs   int `json:"runs"` // on each version
	// Quit is stopping short of an ending, and Unfinished is still playing at a run's limit.
	Quit       Shift `json:"quit"`
	Unfinished Shift `json:"unfinished"`
	// Each list holds what a player or a run reached, the largest change first. Quits is by place.
	Endings    []Shift  `json:"endings"`
	PlotPoints []Shift  `json:"plot_points"`
	Quits      []Shift  `json:"quits"`
	Warnings   []string `json:"warnings"`
}

// Shift is a share of playthroughs before and after an edit. The intervals are 95%, each by itself.
type Shift struct {
	Name    string     `json:"name"`
	Players float64    `json:"players"` // counted, on the old version
	Before  float64    `json:"before"`  // by the models, on the old version
	After   float64    `json:"after"`
	AfterCI [2]float64 `json:"after_ci"`
	Change  float64    `json:"change"`
	CI      [2]float64 `json:"ci"` // of the change
}

// Clear reports whether the interval of the change excludes 0.
func (s Shift) Clear() bool { return s.CI[0] > 0 || s.CI[1] < 0 }

// ForecastEdit learns the styles of a story's players from their traces, such as [Usable]
// returns, and plays them through that story and an edited one. The intervals come from a
// bootstrap over players, and allow for every horizon that fits as well.
func ForecastEdit(ctx context.Context, old, edited *story.Story, traces []*trace.Trace, o Options) (*Edit, error) {
	if n := withChoices(traces); n < fit.MinTraces {
		return nil, fmt.Errorf("the old version has %d traces, and a forecast needs %d", n, fit.MinTraces)
	}
	o.Paper = false
	if err := o.WithDefaults().Reward.Suits(edited); err != nil {
		return nil, err
	}
	t, err := newTraining(ctx, old, slices.Clone(traces), trace.Intake{}, o)
	if err != nil {
		return nil, err
	}
	t.total = 3 // learning, then playing once or twice
	st, err := t.fitter().Learn(ctx, fit.NewSplit(t.Graph, t.EveryTrace(), t.Seed), nil, t.reporter("all").Part(0, 0.3))
	if err != nil {
		return nil, err
	}
	styles := []fit.Style{{Study: st, Share: 1}}
	if withChoices(traces) >= 2*fit.MinTraces {
		if styles, _, err = st.LearnStyles(ctx, t.reporter("style").Part(0.3, 0.9)); err != nil {
			return nil, err
		}
	}
	t.done++
	e, err := t.compare(ctx, edited, styles)
	if err != nil {
		return nil, err
	}
	// Nobody chose the features of ink and Twine, and there are about as many as choices, so one can take
	// the credit for what is only a choice's wording. They make the forecast only where they are established.
	if old.Kind == story.Ink || old.Kind == story.Twine {
		t.done++
		for k := range styles {
			if styles[k], err = styles[k].EstablishedOnly(ctx); err != nil {
				return nil, err
			}
		}
		bolder := e
		if e, err = t.compare(ctx, edited, styles); err != nil {
			return nil, err
		}
		e.widen(bolder)
	}
	t.done = t.total
	t.report("done", 0)
	e.Styles, e.Warnings = len(styles), t.result.Warnings
	if unknown := newFeatures(old, edited); len(unknown) > 0 {
		e.Warnings = append(e.Warnings, fmt.Sprintf("no player has met %d of the edited story's features, such as %q: they are taken to weigh 0", len(unknown), unknown[0]))
	}
	return e, nil
}

// widen makes the intervals cover those of another forecast too.
func (e *Edit) widen(other *Edit) {
	cover := func(s *Shift, other Shift) {
		s.AfterCI = [2]float64{min(s.AfterCI[0], other.AfterCI[0]), max(s.AfterCI[1], other.AfterCI[1])}
		s.CI = [2]float64{min(s.CI[0], other.CI[0]), max(s.CI[1], other.CI[1])}
	}
	cover(&e.Quit, other.Quit)
	cover(&e.Unfinished, other.Unfinished)
	for list, others := range map[*[]Shift][]Shift{&e.Endings: other.Endings, &e.PlotPoints: other.PlotPoints, &e.Quits: other.Quits} {
		for _, o := range others {
			i := slices.IndexFunc(*list, func(s Shift) bool { return s.Name == o.Name })
			if i < 0 {
				i, *list = len(*list), append(*list, Shift{Name: o.Name})
			}
			cover(&(*list)[i], o)
		}
	}
}

func newFeatures(old, edited *story.Story) []string {
	return model.New(edited, model.Planner{}, make([]float64, len(edited.Features))).UnknownFeatures(old)
}
