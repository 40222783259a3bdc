// Package evaluate plays a model, and sets its runs beside its players' traces.
package evaluate

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/questlog/questlog/irl/internal/parallel"
	"github.com/questlog/questlog/irl/model"
	"github.com/questlog/questlog/irl/policy"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

const (
	// PaperLimit is the most actions in one of the paper's playthroughs.
	PaperLimit = 100
	// maxLimit bounds a run when players' traces are very long.
	maxLimit = 1000
)

// Stage is how a group's model is put on to play: from where, and for how long.
type Stage struct {
	story  *story.Story
	Traces []*trace.Trace
	Start  story.State // the commonest
	Limit  int
	Ending string // the commonest; "" if most traces are unfinished
}

// NewStage sets runs going as the traces went, and for twice as long as their median.
func NewStage(s *story.Story, traces []*trace.Trace) Stage {
	st := Stage{story: s, Traces: traces}
	starts, endings := map[string]int{}, map[string]int{}
	var lengths []int
	for _, trace := range st.Traces {
		key := trace.States[0].Key()
		if starts[key]++; st.Start == nil || starts[key] > starts[st.Start.Key()] {
			st.Start = trace.States[0]
		}
		endings[s.Ending(trace.Last())]++
		lengths = append(lengths, len(trace.Actions))
	}
	unfinished := endings[""]
	if delete(endings, ""); 2*unfinished <= len(traces) {
		st.Ending = commonest(endings)
	}
	slices.Sort(lengths)
	st.Limit = min(maxLimit, max(PaperLimit, 2*lengths[len(lengths)/2]))
	return st
}

func commonest(counts map[string]int) string {
	return slices.MaxFunc(slices.Sorted(maps.Keys(counts)), func(a, b string) int { return counts[a] - counts[b] })
}

// Greedy plays the best action at each step, as the paper does.
func (st Stage) Greedy(p model.Planner, w []float64) trace.Trace {
	return policy.Plain(st.story, p, w).PlayPlain(st.Start, st.Limit, nil)
}

// SampleRuns starts each run where a player did. A run has its own random
// stream, so it is the same whichever worker plays it.
func (st Stage) SampleRuns(ctx context.Context, m model.Model, n int, seed uint64, workers int) ([]*trace.Trace, error) {
	runs, policies := make([]*trace.Trace, n), make([]*policy.Policy, workers)
	err := parallel.Do(ctx, workers, len(runs), func(worker, i int) error {
		if policies[worker] == nil {
			policies[worker] = policy.Unchecked(m, st.story)
		}
		rng := rand.New(rand.NewPCG(seed, uint64(i)))
		run := policies[worker].Play(st.Traces[rng.IntN(len(st.Traces))].States[0], st.Limit, rng)
		runs[i] = &run
		return nil
	})
	return runs, err
}
