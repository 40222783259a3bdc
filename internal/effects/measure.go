package effects

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/internal/storylog"
	"github.com/questlog/questlog/metric"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// measure gives each board its Amount: how far the player's own value of the metric moved between it and the next.
// That suits a sum, a highest value and a yes or no alike.
func (s *sample) measure(ctx context.Context, store *warehouse.Store, state *facts.State, cfg *config.Config) error {
	set, err := cfg.MetricSet()
	if err != nil {
		return err
	}
	m, now := set.Defined(cfg.Goal), time.Now()
	selection, stories := facts.Selection{Needs: metric.Needs{}}, map[string]*storylog.Story{}
	for _, part := range []*metric.Metric{m, m.Parts[0], m.Parts[1]} {
		switch {
		case part == nil:
		case part.ReadsEvents():
			part.AddNeeds(selection.Needs)
		case part.Story != "":
			story, err := storylog.Open(ctx, store, cfg.Stories, part.Story)
			if err != nil && !errors.Is(err, storylog.ErrNoStory) {
				return err
			}
			stories[part.Story] = story
			selection.Needs.Add(string(events.StoryAction), metric.Need{FromFirst: true})
		}
	}

	// running has, for each person, their value up to the end of each of their latest boards.
	running := make([][]metric.Value, len(s.people))
	err = state.InRuns(ctx, s.people, func(ctx context.Context, run facts.Run) error {
		first, people := run.First, run.People
		measurer, selection := set.NewMeasurer(), selection
		selection.Span = metric.Span{From: metric.Forever, Until: metric.Forever}
		for _, h := range s.histories[first : first+len(people)] {
			if len(h.Boards) > 0 {
				selection.From = min(selection.From, h.Latest()[0].Time)
			}
		}
		return state.ReadHistories(ctx, run, selection, func(n int, h *metric.History) {
			h.Playthroughs, _ = storylog.Ended(stories, people[n], h, now)
			measurer.Of(h)
			boards := s.histories[first+n].Latest()
			for i := range boards {
				w := metric.Window{Span: metric.Span{From: boards[0].Time, Until: now.UnixMilli()}, Start: boards[0].Time, AnyAge: true}
				if i+1 < len(boards) {
					w.Until = boards[i+1].Time
				}
				v := measurer.Value(m, &w)
				running[first+n] = append(running[first+n], metric.Value{Number: v.Number, Parts: v.Parts})
			}
		})
	})
	for n, levels := range levelsOf(m, running) {
		before, boards := 0.0, s.histories[n].Latest()
		for i, level := range levels {
			boards[i].Amount, before = level-before, level
		}
	}
	return err
}

// levelsOf turns people's running values into numbers that start from 0.
func levelsOf(m *metric.Metric, running [][]metric.Value) [][]float64 {
	var parts [2]float64
	var sum, count float64
	for _, values := range running {
		if len(values) > 0 && !math.IsNaN(values[len(values)-1].Number) {
			last := values[len(values)-1]
			parts[0], parts[1], sum, count = parts[0]+last.Parts[0], parts[1]+last.Parts[1], sum+last.Number, count+1
		}
	}
	level := func(v metric.Value) float64 { return v.Number }
	switch {
	case m.Parts[0] != nil: // a ratio rises by how far its numerator exceeds what is usual for its denominator
		level = func(v metric.Value) float64 { return (v.Parts[0] - parts[0]/parts[1]*v.Parts[1]) / (parts[1] / count) }
	case m.Kind == metric.Percentile || !m.ZeroIfAbsent(false): // whoever has no value yet is taken to have the usual one
		level = func(v metric.Value) float64 { return v.Number - sum/count }
	}
	levels := make([][]float64, len(running))
	for n, values := range running {
		levels[n] = make([]float64, len(values))
		for i, v := range values {
			if l := level(v); !math.IsNaN(l) && !math.IsInf(l, 0) {
				levels[n][i] = l
			}
		}
	}
	return levels
}
