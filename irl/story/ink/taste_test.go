package ink

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/fit"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

func TestPlantedTasteIsRecoveredOnTheIntercept(t *testing.T) {
	s, rng := sharedStory(t, "the-intercept"), rand.New(rand.NewPCG(1, 0))
	planted := map[string]float64{"label:Lie": 2, "var:forceful": -2}
	var records []trace.Record
	for player := range 150 {
		state, _ := s.Start("")
		for step := 0; len(s.Actions(state)) > 0; step++ {
			// The best utility after Gumbel noise is a draw from the softmax.
			var chosen story.Action
			best := math.Inf(-1)
			for _, action := range s.Actions(state) {
				utility := -math.Log(rng.ExpFloat64())
				for _, term := range s.Change(nil, state, s.Apply(state, action)) {
					utility += planted[s.Features[term.Feature].Name] * term.Value
				}
				if utility > best {
					chosen, best = action, utility
				}
			}
			logged := s.StepOf(state, chosen)
			records = append(records, trace.Record{Player: fmt.Sprint(player), Trace: "t", Step: step, Command: logged.Command, Index: logged.Index, Offered: logged.Offered})
			state = s.Apply(state, chosen)
		}
	}
	result, err := irl.Train(t.Context(), s, trace.Replay(s, records), irl.Options{Settings: irl.Settings{Runs: 10}})
	if err != nil {
		t.Fatal(err)
	}
	stated := result.Models[0].Preferences
	t.Logf("%+v", stated)
	for feature, want := range planted {
		i := slices.IndexFunc(stated, func(w fit.Weight) bool { return w.Feature == feature })
		if i < 0 || math.Abs(stated[i].Weight-want) > 0.5 {
			t.Errorf("%s is planted at %g, and the model states %+v", feature, want, stated)
		}
	}
}
