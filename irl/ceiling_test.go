package irl_test

import (
	"math"
	"os"
	"regexp"
	"testing"

	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/story/load"
)

// No method beats the likelihood ratio test of the true model against a rival (Neyman and Pearson). For that
// to err 2% of the time and find the truth 90% of the time, their deviance must be about (2.05 + 1.28)².
func TestSomePlantedWeightsLeaveTooLittleMarkToBeFound(t *testing.T) {
	const many, needed = 10_000, 11.1
	s, truth := irl.LoadExample(t, "lighthouse"), taste(3, map[string]float64{"lore": -2})
	source := regexp.MustCompile(`lore: [\d.]+`).ReplaceAll(irl.Must(os.ReadFile("../examples/lighthouse.yaml")), []byte("lore: 0"))
	withoutLore := irl.Must(load.Parse(source, load.Options{}))
	traces, fresh := simulate(t, s, truth, "p", many/4, seeded(1)), simulate(t, s, truth, "p", many, seeded(2))
	score := func(m irl.Model) float64 {
		return irl.Must(m.Score(t.Context(), s, fresh, irl.Resources{})).LogLikelihood
	}
	rival := math.Inf(-1)
	for horizon := 1; horizon <= irl.DefaultMaxHorizon; horizon++ {
		weights := train(t, withoutLore, traces, irl.Settings{Horizon: horizon, Runs: 1}).Models[0].Weights
		delete(weights, "lore")
		rival = max(rival, score(taste(horizon, weights)))
	}
	deviance := 2 * (score(truth) - rival) * 300 / many
	if t.Logf("at 300 traces, a rival with no weight on lore is a deviance of %.1f behind", deviance); deviance >= needed {
		t.Error("the traces do tell them apart, so the limits of TestErrorRatesOfPreferencesAndStyles are too lax")
	}
}
