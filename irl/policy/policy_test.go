package policy_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/questlog/questlog/irl/evaluate"
	"github.com/questlog/questlog/irl/internal/storytest"
	"github.com/questlog/questlog/irl/model"
	"github.com/questlog/questlog/irl/policy"
	"github.com/questlog/questlog/irl/story"
)

func TestSampledRunsFollowThePolicy(t *testing.T) {
	s, rng := storytest.Example(t, "anchorhead"), rand.New(rand.NewPCG(2, 0))
	state := storytest.Wander(s, 30, rng).Last()
	policy := policy.Plain(s, model.Planner{Horizon: 2, Beta: 1, Gamma: 0.9, Reward: model.ProgressReward}, storytest.RandomWeights(s, 1, rng))
	const draws = 20_000
	counts := map[story.Action]float64{}
	for range draws {
		counts[policy.Play(state, 1, rng).Actions[0]]++
	}
	for _, o := range policy.Options(state) {
		if want := draws * o.Probability; math.Abs(counts[o.Action]-want) > 5*math.Sqrt(want)+1 {
			t.Errorf("%s was drawn %g times, want about %.0f", s.Command(o.Action), counts[o.Action], want)
		}
	}
}

func TestPlaythroughLeavesALoopThatTheModelLoves(t *testing.T) {
	s := storytest.Example(t, "lighthouse")
	m := storytest.Taste(1, map[string]float64{"danger": -2, "lore": 2})
	start, _ := s.Start("")
	if greedy := storytest.Must(policy.New(t.Context(), s, m)).Play(start, 50, nil); len(greedy.Actions) != 50 {
		t.Fatalf("the greedy run took %d actions, so this model has no loop", len(greedy.Actions))
	}
	m.Quitting = &model.Quitting{}
	run := storytest.Must(policy.New(t.Context(), s, m)).Play(start, 50, nil)
	// By hand: .665 × .245 × .355 = .058 by the inn, against .245 × .401 × .107 = .011 by the causeway.
	if got := fmt.Sprint(evaluate.Describe(s, &run).PlotPoints); got != "[heard-the-rumour raised-the-village]" {
		t.Errorf("the likeliest way reaches %s", got)
	}
}
