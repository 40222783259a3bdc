package sim

import (
	"math/rand/v2"
	"testing"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/bandit"
)

func TestPlayersNeededMatchesTheExactTTest(t *testing.T) {
	// The textbook sizes for 80% power, from the noncentral t: 393.4, 63.8 and 25.5.
	for effect, want := range map[float64]int{0.2: 394, 0.5: 64, 0.8: 26} {
		if got := playersNeeded(effect, 2); got != want {
			t.Errorf("d = %v: got %d, want %d", effect, got, want)
		}
	}
}

// Playtests of the advised size are drawn from a second run's players, and put to the report's test.
func TestAdvisedPlaytestFindsTheDifferenceFourTimesInFive(t *testing.T) {
	pop, catalog := mustFind(t, "favourite"), NightingaleCatalog()
	plan := Plan{Catalog: catalog, Directors: []string{bandit.Random, bandit.Adaptive}, Populations: []Population{pop}, Players: 4000, Boards: 3}
	result, err := plan.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	result.AddPower()
	if first := result.Populations[0].Power[0]; first.PlayersPerVariant != nil && *first.PlayersPerVariant < 2000 {
		t.Errorf("no director knows a player on the first board, yet %d players are advised", *first.PlayersPerVariant)
	}
	advised := *result.Populations[0].Power[1].PlayersPerVariant

	rng := rand.New(rand.NewPCG(2, 2))
	var rates [2][]float64
	for i, name := range plan.Directors {
		game := Game{World: pop.World(catalog, 2), Director: must(bandit.NewDirector(name, bandit.Rules{}, catalog))}
		rates[i] = make([]float64, plan.Players)
		must(0, game.Play(t.Context(), plan.Players, 3, func(turn *Turn) { rates[i][turn.Player] += float64(len(turn.Response.Accepted)) / 9 }, nil))
	}
	variant := func(rates []float64) abtest.Moments {
		drawn := make([]float64, advised)
		for i := range drawn {
			drawn[i] = rates[rng.IntN(len(rates))]
		}
		return abtest.Describe(drawn)
	}
	found := 0
	for range 1000 {
		if test, err := abtest.Welch(variant(rates[1]), variant(rates[0]), 0.95); err == nil && test.P < significance {
			found++
		}
	}
	if t.Logf("%d of 1000 playtests with %d players a variant", found, advised); found < 680 || found > 900 {
		t.Error("want about 800")
	}
}
