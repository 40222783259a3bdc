package sim

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/quest"
)

// sampleOf lets a director play with a population, and samples what it logged.
func sampleOf(t *testing.T, name string, pop Population, players int) (*Sample, *bandit.Catalog) {
	world, sample, events := pop.World(NightingaleCatalog(), 1), NewSample(1), map[int][]bandit.Event{}
	game := Game{World: world, Director: must(bandit.NewDirector(name, bandit.Rules{}, world.Catalog))}
	must(0, game.Play(t.Context(), players, 30, func(turn *Turn) {
		events[turn.Player] = append(events[turn.Player], turn.Events...)
	}, nil))
	for player := range players {
		sample.Add(events[player])
	}
	return sample, world.Catalog
}

func fitOf(t *testing.T, name string, pop Population, players int) *Fit {
	sample, catalog := sampleOf(t, name, pop, players)
	return must(sample.Fit(catalog))
}

func TestFitRecoversAKnownPopulationWhoeverChoseItsBoards(t *testing.T) {
	t.Parallel()
	types := []TypeFit{{Rate: 0.4, Abandon: 0.3}, {Rate: 0.2}, {Rate: 0.1}, {Rate: 0.25}}
	truth := Population{Stays: []int{5, 12, 25}, Setup: ByType(func(_ int, rng *rand.Rand) (tastes []Taste) {
		shift := 0.7 * rng.NormFloat64()
		for _, fit := range types {
			tastes = append(tastes, Taste{Accept: drawRate(logistic(logit(fit.Rate)+shift), 6, rng), Abandon: fit.Abandon})
		}
		return tastes
	})}
	choosers := []string{bandit.Adaptive}
	if long {
		choosers = append(choosers, bandit.Random)
	}
	for _, name := range choosers {
		sample, catalog := sampleOf(t, name, truth, 1000)
		fit := must(sample.Fit(must(bandit.NewCatalog(append(catalog.Quests(), bandit.Quest{ID: "new", Type: "unseen", Weight: 1, Enabled: true})))))
		wrong := math.Abs(fit.Eagerness-0.7) > 0.12 || fit.Concentration < 4.5 || fit.Concentration > 8 || fit.MedianBoards != 12 || fit.QuestSpread > 0.15
		for i, want := range types {
			wrong = wrong || math.Abs(fit.Types[i].Rate-want.Rate) > 0.03 || math.Abs(fit.Types[i].Abandon-want.Abandon) > 0.03
		}
		if unseen := fit.Types[4]; wrong || unseen.Shown != 0 || unseen.Rate < 0.1 || unseen.Rate > 0.45 {
			t.Errorf("from %s's log: %s", name, must(json.Marshal(fit)))
		}
	}
}

func TestFitRecoversQuestsAndContext(t *testing.T) {
	needLong(t, "fit 1,000 players of 120 quests")
	t.Parallel()
	pop := Varied.Population()
	pop.Stays = []int{10}
	fit := fitOf(t, bandit.Random, pop, 1000)
	// Quality has 0.8. Platform and tier have sqrt(0.6²·2/3 + 0.9²·2/9) = 0.65 on average.
	if math.Abs(fit.QuestSpread-0.8) > 0.15 || math.Abs(fit.ContextSpread-0.65) > 0.25 {
		t.Errorf("got %s", must(json.Marshal(fit)))
	}
	plan := Plan{Directors: []string{bandit.Random}, Players: 500, Boards: 10, Seed: 1}
	plan.Populations = []Population{pop}
	truth := lastSpans(t, plan)
	plan.Populations = []Population{fit.Population()}
	if got, want := lastSpans(t, plan)[bandit.Random].Acceptance, truth[bandit.Random].Acceptance; math.Abs(got.Value-want.Value) > 0.025 {
		t.Errorf("fitted players accept %s, and the real ones %s", got.Percent(), want.Percent())
	}
}

func TestEagernessIsNotMistakenForTaste(t *testing.T) {
	pop := Population{Stays: []int{15}, Setup: ByType(func(types int, rng *rand.Rand) []Taste {
		return slices.Repeat([]Taste{{Accept: 0.1 + 0.6*rng.Float64()}}, types)
	})}
	if fit := fitOf(t, bandit.Random, pop, 400); fit.Concentration < 50 || fit.Eagerness < 0.6 {
		t.Errorf("got %s", must(json.Marshal(fit)))
	}
}

func TestFitOfPlayersWhoNeverOrAlwaysAcceptCanBeSimulated(t *testing.T) {
	for _, rate := range []float64{0, 1} {
		taste := Taste{Accept: rate}
		fit := fitOf(t, bandit.Random, fixedTastes(taste, taste, taste, taste), 30)
		got := lastSpans(t, Plan{Populations: []Population{fit.Population()}, Players: 30, Boards: 5})[bandit.Adaptive].Acceptance
		if !(math.Abs(got.Value-rate) < 0.03) {
			t.Errorf("players who accept at %v are simulated at %v", rate, got.Value)
		}
	}
}

func TestFitSaysWhyItCannot(t *testing.T) {
	pop := mustFind(t, "favourite")
	for want, players := range map[string]int{"has 3 players": 3, "none of the catalog's quest types": 20} {
		sample, _ := sampleOf(t, bandit.Random, pop, players)
		if _, err := sample.Fit(must(MakeCatalog(map[quest.Type]int{"fish": 3}))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
