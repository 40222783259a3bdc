// Package storytest has the stories, players and checks that the tests of several packages share.
package storytest

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/questlog/questlog/irl/model"
	"github.com/questlog/questlog/irl/policy"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/load"
	"github.com/questlog/questlog/irl/trace"
)

// Example parses a story of the examples folder.
func Example(tb testing.TB, name string) *story.Story {
	tb.Helper()
	if !strings.Contains(name, ".") {
		name += ".yaml"
	}
	_, here, _, _ := runtime.Caller(0)
	return Must(load.Parse(Must(os.ReadFile(filepath.Join(filepath.Dir(here), "../../../examples", name))), load.Options{}))
}

// Choices turns "0:enter 1:leave" into the steps of one player's trace.
func Choices(player, steps string) (records []trace.Record) {
	for field := range strings.FieldsSeq(steps) {
		step, name, _ := strings.Cut(field, ":")
		records = append(records, trace.Record{Player: player, Trace: "t", Step: int(step[0] - '0'), Command: story.Command{Verb: story.Choose, Args: []string{name}}})
	}
	return records
}

// Must returns a value whose making cannot fail in a passing test.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Node is a state of a story that [Graph] writes.
type Node struct {
	Terminal bool
	Next     []int
	Features []float64
}

// Graph writes numbered states as a choice story: passage s0 and on, choice a0 and on, feature f0 and on.
func Graph(states []Node) *story.Story {
	passages := map[string]any{}
	for i, s := range states {
		features, choices := map[string]float64{}, map[string]string{}
		for j, x := range s.Features {
			features[fmt.Sprint("f", j)] = x
		}
		for j, to := range s.Next {
			choices[fmt.Sprint("a", j)] = fmt.Sprint("s", to)
		}
		passages[fmt.Sprint("s", i)] = map[string]any{"features": features, "choices": choices, "ending": s.Terminal}
	}
	return Must(load.Parse(Must(json.Marshal(map[string]any{"id": "mdp", "start": "s0", "passages": passages})), load.Options{}))
}

// Wander plays at random, favouring actions that change something so as to get deep into a world.
func Wander(s *story.Story, steps int, rng *rand.Rand) *trace.Trace {
	state, _ := s.Start("")
	t := &trace.Trace{States: []story.State{state}}
	var moves story.Moves
	for range steps {
		actions := s.Actions(state)
		if s.Moves(state, &moves); len(moves.Actions) > 0 && rng.IntN(5) > 0 {
			actions = moves.Actions
		}
		if len(actions) == 0 {
			break
		}
		action := actions[rng.IntN(len(actions))]
		state = s.Apply(state, action)
		t.States, t.Actions = append(t.States, state), append(t.Actions, action)
	}
	return t
}

// RandomWeights draws a weight of about some size for each feature.
func RandomWeights(s *story.Story, size float64, rng *rand.Rand) []float64 {
	w := make([]float64, len(s.Features))
	for i := range w {
		w[i] = size * rng.NormFloat64()
	}
	return w
}

type reporter interface {
	Helper()
	Errorf(format string, args ...any)
}

// Near reports each number that is further than a tolerance from the one wanted.
func Near(t reporter, what string, got, want []float64, tolerance float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Errorf("%s has %d entries, want %d", what, len(got), len(want))
		return
	}
	for i := range want {
		if !(math.Abs(got[i]-want[i]) <= tolerance) {
			t.Errorf("%s[%d] = %.12g, want %.12g", what, i, got[i], want[i])
		}
	}
}

// Taste is a plain model with the default planner.
func Taste(horizon int, weights map[string]float64) model.Model {
	return model.Model{Planner: model.Planner{Horizon: horizon, Beta: 1, Gamma: 0.95, Reward: model.ProgressReward}, Weights: weights}
}

// Simulate returns the traces of n players who all play as one model does.
func Simulate(tb testing.TB, s *story.Story, m model.Model, prefix string, n int, rng *rand.Rand) []trace.Trace {
	policy := Must(policy.New(tb.Context(), s, m))
	start, _ := s.Start("")
	traces := make([]trace.Trace, n)
	for i := range traces {
		traces[i] = policy.Play(start, 200, rng)
		traces[i].Player = fmt.Sprint(prefix, i)
	}
	return traces
}

// Parse reads a story whose id is "test".
func Parse(source string) *story.Story {
	return Must(load.Parse([]byte(source), load.Options{ID: "test"}))
}

// Seeded returns the random numbers of a seed.
func Seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

// Long reports whether the long runs are asked for.
func Long() bool { return os.Getenv("QUESTLOG_TEST_LONG") == "1" }
