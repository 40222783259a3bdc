package irl_test

import (
	"math"
	"os"
	"regexp"
	"testing"

	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/internal/storytest"
	"github.com/questlog/questlog/irl/lookahead"
	"github.com/questlog/questlog/irl/model"
	"github.com/questlog/questlog/irl/story/load"
)

// No method beats the likelihood ratio test of the true model against a rival (Neyman and Pearson). For that
// to err 2% of the time and find the truth 90% of the time, their deviance must be about (2.05 + 1.28)².
func TestSomePlantedWeightsLeaveTooLittleMarkToBeFound(t *testing.T) {
	const many, needed = 10_000, 11.1
	s, truth := storytest.Example(t, "lighthouse"), storytest.Taste(3, map[string]float64{"lore": -2})
	source := regexp.MustCompile(`lore: [\d.]+`).ReplaceAll(storytest.Must(os.ReadFile("../examples/lighthouse.yaml")), []byte("lore: 0"))
	withoutLore := storytest.Must(load.Parse(source, load.Options{}))
	traces, fresh := storytest.Simulate(t, s, truth, "p", many/4, storytest.Seeded(1)), storytest.Simulate(t, s, truth, "p", many, storytest.Seeded(2))
	score := func(m model.Model) float64 {
		return storytest.Must(irl.ScoreOf(t.Context(), m, s, fresh, lookahead.Resources{})).LogLikelihood
	}
	rival := math.Inf(-1)
	for horizon := 1; horizon <= irl.DefaultMaxHorizon; horizon++ {
		weights := train(t, withoutLore, traces, irl.Settings{Horizon: horizon, Runs: 1}).Models[0].Weights
		delete(weights, "lore")
		rival = max(rival, score(storytest.Taste(horizon, weights)))
	}
	deviance := 2 * (score(truth) - rival) * 300 / many
	if t.Logf("at 300 traces, a rival with no weight on lore is a deviance of %.1f behind", deviance); deviance >= needed {
		t.Error("the traces do tell them apart, so the limits of TestErrorRatesOfPreferencesAndStyles are too lax")
	}
}
