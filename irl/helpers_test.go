package irl

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/load"
)

// LoadExample parses a story of the examples folder.
func LoadExample(tb testing.TB, name string) *story.Story {
	tb.Helper()
	if !strings.Contains(name, ".") {
		name += ".yaml"
	}
	source, err := os.ReadFile("../examples/" + name)
	if err != nil {
		tb.Fatal(err)
	}
	return Must(load.Parse(source, load.Options{}))
}

// Must returns a value whose making cannot fail in a passing test.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type mdpState struct {
	Terminal bool
	Next     []int
	Features []float64
}

// mdpStory writes numbered states as a choice story: passage s0 and on, choice a0 and on, feature f0 and on.
func mdpStory(states []mdpState) *story.Story {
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

// wander plays at random, favouring actions that change something so as to get deep into a world.
func wander(s *story.Story, steps int, rng *rand.Rand) *Trace {
	state, _ := s.Start("")
	t := &Trace{States: []story.State{state}}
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

func randomWeights(s *story.Story, size float64, rng *rand.Rand) []float64 {
	w := make([]float64, len(s.Features))
	for i := range w {
		w[i] = size * rng.NormFloat64()
	}
	return w
}

func wholeSample(tb testing.TB, s *story.Story, traces []*Trace, horizon, workers int) *sample {
	tb.Helper()
	g := Must(buildGraph(tb.Context(), s, traces, horizon, horizon, Resources{Workers: workers}))
	return g.sample(g.everyTrace(), nil)
}

type reporter interface {
	Helper()
	Errorf(format string, args ...any)
}

func near(t reporter, what string, got, want []float64, tolerance float64) {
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
