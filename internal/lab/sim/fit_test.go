package sim

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/questlog/questlog/bandit"
)

// sampleOf lets a director play with a population, and samples what it logged.
func sampleOf(t *testing.T, name string, pop Population, players int) *Sample {
	catalog, rng, sample := NightingaleCatalog(), rand.New(rand.NewPCG(1, 1)), NewSample(1)
	director, err := bandit.NewDirector(name, bandit.Rules{}, catalog)
	if err != nil {
		t.Fatal(err)
	}
	game := Game{Director: director}
	for range players {
		var state bandit.Player
		err := game.Play(pop.NewPlayer(catalog.Types(), rng), 30, rng, func(turn Turn) {
			for _, e := range turn.Events {
				state.Apply(bandit.Rules{}, e)
			}
		})
		if err != nil {
			t.Fatal(err)
		}
		sample.Add(&state)
	}
	return sample
}

func TestFitRecoversAKnownPopulationWhoeverChoseItsBoards(t *testing.T) {
	truth := Fit{
		Types:     []TypeFit{{Rate: 0.4, Abandon: 0.3}, {Rate: 0.2}, {Rate: 0.1}, {Rate: 0.25}},
		Eagerness: 0.7, Concentration: 6, stays: []int{5, 12, 25},
	}
	for _, name := range []string{bandit.Random, bandit.Adaptive} {
		fit, err := sampleOf(t, name, truth.Population(), 1200).Fit(append(NightingaleCatalog().Types(), "unseen"))
		if err != nil {
			t.Fatal(err)
		}
		wrong := math.Abs(fit.Eagerness-0.7) > 0.12 || fit.Concentration < 4.5 || fit.Concentration > 8 || fit.MedianBoards != 12
		for i, want := range truth.Types {
			wrong = wrong || math.Abs(fit.Types[i].Rate-want.Rate) > 0.03 || math.Abs(fit.Types[i].Abandon-want.Abandon) > 0.03
		}
		if unseen := fit.Types[4]; wrong || unseen.Shown != 0 || unseen.Rate < 0.1 || unseen.Rate > 0.45 {
			fit.stays = nil
			t.Errorf("from %s's log: %+v", name, fit)
		}
	}
}

func TestEagernessIsNotMistakenForTaste(t *testing.T) {
	pop := Population{Stays: []int{15}, Tastes: func(_ []bandit.QuestType, rng *rand.Rand) []Taste {
		taste := Taste{Accept: 0.1 + 0.6*rng.Float64()}
		return []Taste{taste, taste, taste, taste}
	}}
	fit, err := sampleOf(t, bandit.Random, pop, 400).Fit(NightingaleCatalog().Types())
	if err != nil || fit.Concentration < 50 || fit.Eagerness < 0.6 {
		t.Errorf("got %+v, %v", fit, err)
	}
}

func TestFitOfPlayersWhoNeverOrAlwaysAcceptCanBeSimulated(t *testing.T) {
	for _, rate := range []float64{0, 1} {
		taste := Taste{Accept: rate}
		fit, err := sampleOf(t, bandit.Random, Population{Tastes: fixedTastes(taste, taste, taste, taste)}, 30).Fit(NightingaleCatalog().Types())
		if err != nil {
			t.Fatal(err)
		}
		got := lastSpans(t, Plan{Populations: []Population{fit.Population()}, Players: 30, Boards: 5})[bandit.Adaptive].Acceptance
		if !(math.Abs(got.Value-rate) < 0.03) {
			t.Errorf("players who accept at %v are simulated at %v", rate, got.Value)
		}
	}
}

func TestFitSaysWhyItCannot(t *testing.T) {
	pop := mustFind(t, "favourite")
	for want, players := range map[string]int{"has 3 players": 3, "none of the catalog's quest types": 20} {
		if _, err := sampleOf(t, bandit.Random, pop, players).Fit([]bandit.QuestType{"fish"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
