package irl_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/questlog/questlog/internal/lab/sim/storyplay"
	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/forecast"
	"github.com/questlog/questlog/irl/internal/storytest"
	"github.com/questlog/questlog/irl/lookahead"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

// pursuer plays once, and says what they were after at each step.
type pursuer func(player string, rng *rand.Rand) ([]trace.Record, []string)

// naming is the share of steps at which a model named the player's goal, and at which the commonest goal was theirs.
type naming struct{ named, commonest float64 }

// judgeGoals compares a model with and without its goals, and asks it what new players are after before their actions.
func judgeGoals(t *testing.T, s *story.Story, play pursuer, players int, settings irl.Settings) (irl.Trained, naming) {
	var records []trace.Record
	rng := storytest.Seeded(settings.Seed)
	for i := range players {
		played, _ := play(fmt.Sprint("p", i), rng)
		records = append(records, played...)
	}
	traces := trace.Replay(s, records)
	hybrid := train(t, s, traces, settings).Models
	plain := slices.Clone(hybrid)
	plain[0].Goals = nil
	contest := storytest.Must(irl.Compare(t.Context(), s, hybrid, plain, lookahead.Resources{}))
	if !contest.ClearlyBetter || math.Abs(contest.Challenger-hybrid[0].HeldOut.LogLikelihoodPerStep) > 1e-9 {
		t.Fatalf("with goals and without: %+v, and training gave %+v", contest, hybrid[0].HeldOut)
	}

	f := storytest.Must(forecast.New(t.Context(), s, hybrid))
	steps, named, byGoal := 0, 0, map[string]int{}
	for range players / 4 {
		played, goals := play("new", rng)
		whole := trace.Replay(s, played)[0]
		for i, truth := range goals {
			if truth == "" || rng.IntN(3) > 0 {
				continue
			}
			chances := storytest.Must(f.Goals(t.Context(), &trace.Trace{States: whole.States[:i+1], Actions: whole.Actions[:i]}, nil))
			if steps, byGoal[truth] = steps+1, byGoal[truth]+1; chances[truth] > 0 && chances[truth] == slices.Max(slices.Collect(maps.Values(chances))) {
				named++
			}
		}
	}
	commonest := slices.Max(slices.Collect(maps.Values(byGoal)))
	t.Logf("seed %d: %.3f per held-out step with goals and %.3f without; the goal was named at %.0f%% of %d steps, and the commonest was that of %.0f%%",
		settings.Seed, contest.Challenger, contest.Incumbent, 100*float64(named)/float64(steps), steps, 100*float64(commonest)/float64(steps))
	return hybrid[0], naming{float64(named) / float64(steps), float64(commonest) / float64(steps)}
}

func TestGoalsOfScriptedPlayersAreNamed(t *testing.T) {
	s := storytest.Example(t, "anchorhead")
	play := func(id string, rng *rand.Rand) ([]trace.Record, []string) {
		p := storyplay.Population(s, id, 2, rng)[rng.IntN(2)]
		return p.Pursue(s, "t", rng)
	}
	var sum naming
	for seed := range seeds() {
		settings, players := oneModel, 200
		if settings.Seed = seed; !storytest.Long() {
			settings.Horizon, players = 1, 80
		}
		_, n := judgeGoals(t, s, play, players, settings)
		sum = naming{sum.named + n.named, sum.commonest + n.commonest}
	}
	// The short run has too few players to tell the commonest goal's share closely.
	if ratio := sum.named / sum.commonest; ratio < 2 && storytest.Long() || ratio < 1.6 {
		t.Errorf("the goal is named %.2f times as often as the commonest would be", ratio)
	}
}

func TestPlayersWithoutGoalsGetNone(t *testing.T) {
	taken, runs := 0, 10*int(seeds())/3
	for seed := range uint64(runs) {
		for _, s := range []*story.Story{town(), storytest.Example(t, "lighthouse")} {
			settings := oneModel
			settings.Seed = seed
			traces := storytest.Simulate(t, s, storytest.Taste(2, map[string]float64{"lit": 1, "lore": 2}), "p", 40, storytest.Seeded(seed))
			if train(t, s, traces, settings).Models[0].Goals != nil {
				taken++
			}
		}
	}
	if t.Logf("goals were taken in %d of %d runs", taken, 2*runs); 20*taken > 2*runs {
		t.Error("that is over one in twenty")
	}
}

// One model of both kinds of player can pass their tastes off as goals.
func TestStylesAreNotTakenForGoals(t *testing.T) {
	s, stated, runs := storytest.Example(t, "lighthouse"), 0, 2*int(seeds())
	for seed := range uint64(runs) {
		rng := storytest.Seeded(seed)
		traces := slices.Concat(
			storytest.Simulate(t, s, storytest.Taste(1, map[string]float64{"danger": -3, "lore": 2}), "timid", 200, rng),
			storytest.Simulate(t, s, storytest.Taste(1, map[string]float64{"danger": 3}), "bold", 200, rng))
		if slices.ContainsFunc(train(t, s, traces, irl.Settings{Seed: seed, Runs: 1}).Models, func(m irl.Trained) bool { return m.Pursuits != nil }) {
			stated++
		}
	}
	if t.Logf("pursuits were stated in %d of %d runs", stated, runs); 10*stated > runs {
		t.Error("that is over one in ten")
	}
}
