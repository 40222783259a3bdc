package irl_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/questlog/questlog/internal/lab/sim/storyplay"
	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/fit"
	"github.com/questlog/questlog/irl/internal/storytest"
	"github.com/questlog/questlog/irl/lookahead"
	"github.com/questlog/questlog/irl/model"
	"github.com/questlog/questlog/irl/policy"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/load"
	"github.com/questlog/questlog/irl/trace"
)

func TestTrainingNamesAMostlyImpossibleTraceAndScoreLeavesOutNone(t *testing.T) {
	s := storytest.Example(t, "lighthouse")
	elsewhere := storytest.Choices("lost", "0:run")
	elsewhere[0].At = "nowhere"
	traces := trace.Replay(s, slices.Concat(storytest.Choices("half", "0:ask-around 1:fly"), storytest.Choices("most", "0:ask-around 1:fly 2:swim"), elsewhere))

	in := storytest.Must(irl.Train(t.Context(), s, traces, irl.Options{})).Intake
	if in.Traces != 1 || in.Broken != 2 || in.LeftOut[0].Player != "lost" || in.LeftOut[1].Player != "most" {
		t.Errorf("intake is %+v", in)
	}
	uniform := model.Model{Planner: model.Planner{Horizon: 2, Beta: 1, Gamma: 1, Reward: model.StateReward}}
	// By hand: two steps, each one of the quay's three choices.
	if score := storytest.Must(irl.ScoreOf(t.Context(), uniform, s, traces, lookahead.Resources{})); score.Steps != 2 || score.Skipped != 4 || math.Abs(score.LogLikelihood+2*math.Log(3)) > 1e-12 {
		t.Errorf("score is %+v", score)
	}
}

func TestGroupTooSmallIsReportedAndTheOthersGoOn(t *testing.T) {
	s := storytest.Example(t, "lighthouse")
	records := storytest.Choices("rare", "0:ask-around 1:buy-a-round 2:raise-the-village")
	for i := range fit.MinTraces {
		// One player's traces are split among themselves.
		for _, r := range storytest.Choices("only", "0:take-the-causeway 1:run 2:climb") {
			r.Trace = fmt.Sprint(i)
			records = append(records, r)
		}
	}
	r := storytest.Must(irl.Train(t.Context(), s, trace.Replay(s, records), irl.Options{Settings: irl.Settings{GroupBy: irl.Groupings[1:]}}))
	want := "[no model of rescue: too few traces: it has 0 and needs 5 no model of bonfire: too few traces: it has 1 and needs 5 " +
		"no models by style: too few traces: it has 6 and needs 10]"
	if got := fmt.Sprint(r.Untrained[1:]); got != want || r.Untrained[0].GroupBy != irl.ByProfile {
		t.Errorf("untrained: %v", r.Untrained)
	}
	if len(r.Models) != 1 || r.Models[0].Group != "lamp" || *r.Models[0].Playthrough.Ending != "lamp" || r.Models[0].Jaccard.Mean != 1 {
		t.Errorf("models: %+v", r.Models)
	}
}

func TestResultDoesNotDependOnCoresOrTheOrderOfTraces(t *testing.T) {
	s := storytest.Example(t, "anchorhead")
	records := play(s, storyplay.Population(s, "p", 12, storytest.Seeded(1)), 1)
	train := func(workers int, seed uint64) string {
		settings := irl.Settings{GroupBy: []irl.GroupBy{irl.ByNone, irl.ByStyle}, Horizon: 2, Runs: 10, Seed: seed}
		return string(storytest.Must(json.Marshal(storytest.Must(
			irl.Train(t.Context(), s, trace.Replay(s, records), irl.Options{Settings: settings, Resources: lookahead.Resources{Workers: workers}})))))
	}
	one := train(1, 7)
	slices.SortStableFunc(records, func(a, b trace.Record) int { return a.Step - b.Step })
	if train(5, 7) != one {
		t.Error("five workers give another result than one")
	}
	if train(1, 8) == one {
		t.Error("the seed has no effect")
	}
}

func TestPaperHasTenGroupsAndItsWholeGrid(t *testing.T) {
	s := storytest.Example(t, "anchorhead")
	players := paperPlayers(s)
	o := irl.Options{Settings: irl.Settings{Paper: true, Horizon: 2, Runs: 1}, Profiles: profiles(players)}
	sizes := map[string]int{}
	for _, m := range storytest.Must(irl.Train(t.Context(), s, trace.Replay(s, play(s, players, 1)), o)).Models {
		sizes[m.Group] = m.Traces
		if len(m.Convergence) != 2*3 || m.Beta != 0.1 || m.Reward != model.StateReward {
			t.Errorf("%s: %d cells, planner %+v", m.Group, len(m.Convergence), m.Planner)
		}
		for _, c := range m.Convergence {
			if len(c.Curve) != 11 || !slices.IsSorted(c.Curve) || c.Curve[10] == c.Curve[0] {
				t.Errorf("%s, h=%d, β=%g: the curve is %v", m.Group, c.Horizon, c.Beta, c.Curve)
			}
		}
	}
	// Of 36 players, 8 are low in familiarity alone, 7 in each other trait alone, and 7 in none.
	want := "map[discover-book-in-sewer:18 experience-high:7 experience-low:7 explore-high:7 explore-low:7 " +
		"familiarity-high:7 familiarity-low:8 persistence-high:7 persistence-low:7 see-evil-god:18]"
	if got := fmt.Sprint(sizes); got != want {
		t.Errorf("groups are %s", got)
	}
}

func TestTrainingRecoversTheWeightsThatPlayed(t *testing.T) {
	s := storytest.Example(t, "lighthouse")
	truth := model.Model{
		Planner: model.Planner{Horizon: 3, Beta: 1, Gamma: irl.DefaultGamma, Reward: model.ProgressReward},
		Weights: map[string]float64{"danger": -2, "lore": 3, "company": 1, "duty": -1},
	}
	policy, rng := storytest.Must(policy.New(t.Context(), s, truth)), storytest.Seeded(1)
	start, _ := s.Start("")
	traces := make([]trace.Trace, 1000)
	for i := range traces {
		traces[i] = policy.Play(start, 20, rng)
		traces[i].Player = fmt.Sprint(i)
	}
	m := storytest.Must(irl.Train(t.Context(), s, traces, irl.Options{})).Models[0]
	if m.Horizon != truth.Horizon {
		t.Errorf("chose horizon %d, want %d", m.Horizon, truth.Horizon)
	}
	for name, want := range truth.Weights {
		if math.Abs(m.Weights[name]-want) > 0.3 {
			t.Errorf("%s weighs %.2f, want %g", name, m.Weights[name], want)
		}
	}
}

func TestStuckRunsAreFoundAtADeadEnd(t *testing.T) {
	s := storytest.Must(load.Parse([]byte(`{id: a, start: fork, passages: {
		fork: {choices: {left: pit, right: home}}, pit: {plot_point: fell, features: {deep: 1}}, home: {ending: true}}}`), load.Options{}))
	var records []trace.Record
	for i := range 400 {
		records = append(records, storytest.Choices(fmt.Sprint(i), []string{"0:left", "0:right", "0:right", "0:right"}[i%4])...)
	}
	got := storytest.Must(irl.Train(t.Context(), s, trace.Replay(s, records), irl.Options{Settings: irl.Settings{Runs: 2000}})).Models[0].Sampled
	if len(got.Stuck) != 1 || got.Stuck[0].Place != "pit" || got.Stuck[0].After != "fell" || math.Abs(got.Stuck[0].Share-0.25) > 0.05 {
		t.Errorf("stuck: %+v, want a quarter in the pit", got.Stuck)
	}
	if e := got.Endings[0]; e.Players != 0.75 || math.Abs(e.Model+got.Stuck[0].Share-1) > 1e-9 {
		t.Errorf("ending: %+v", e)
	}
}

func TestTrainingStopsWithItsContext(t *testing.T) {
	s := storytest.Example(t, "lighthouse")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	o := irl.Options{Progress: func(_ string, done float64) {
		if done > 0.3 {
			cancel()
		}
	}}
	if _, err := irl.Train(ctx, s, trace.Replay(s, play(s, storyplay.Population(s, "p", 20, storytest.Seeded(1)), 1)), o); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func ExampleScoreOf() {
	s, err := load.Parse([]byte(`
id: cellar
start: door
passages:
  door: {features: {dark: 0.5}, choices: {knock: door, enter: stairs}}
  stairs: {features: {dark: 1}, ending: true}`), load.Options{})
	if err != nil {
		panic(err)
	}
	traces := trace.Replay(s, []trace.Record{{Player: "p1", Trace: "t1", Command: story.Command{Verb: "choose", Args: []string{"enter"}}}})
	timid := model.Model{
		Planner: model.Planner{Horizon: 1, Beta: 1, Gamma: 0.95, Reward: model.ProgressReward},
		Weights: map[string]float64{"dark": -2},
	}
	score, err := irl.ScoreOf(context.Background(), timid, s, traces, lookahead.Resources{})
	if err != nil {
		panic(err)
	}
	// Entering gains 0.5 of dark, so its probability is 1 / (1 + e).
	fmt.Printf("%.4f\n", math.Exp(score.LogLikelihood))
	// Output: 0.2689
}
