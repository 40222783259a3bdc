package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/quest"
)

// Populations returns the populations that are built in.
func Populations() []Population {
	favourite := ByType(oneFavourite(Taste{Accept: 0.6}, Taste{Accept: 0.1}))
	alike := func(rate float64) func(int, *rand.Rand) []Taste {
		return oneFavourite(Taste{Accept: rate}, Taste{Accept: rate})
	}
	return []Population{
		{Name: "favourite", About: "accept one favourite type 60% of the time, and the rest 10%", Setup: favourite},
		{Name: "nightingale", About: "have rates of their own, spread around 16, 8, 7 and 5% as in the Nightingale playtest", Setup: ByType(nightingale)},
		{Name: "fickle", About: "have a favourite, drawn again every 25 boards", Setup: favourite, Habits: Habits{ChangesEvery: 25}},
		{Name: "indifferent", About: "accept every type 10% of the time", Setup: ByType(alike(0.1))},
		{Name: "tiring", About: "have a favourite, but tire of a type as they play it", Setup: favourite, Habits: Habits{Tires: true}},
		{Name: "restless", About: "have no favourite, and tire of a type as they play it", Setup: ByType(alike(0.4)), Habits: Habits{Tires: true}},
		{Name: "one-at-a-time", About: "have a favourite, and accept at most one quest a board", Setup: favourite, Habits: Habits{OnePerBoard: true}},
		{
			Name: "abandoning", About: "accept every type 40% of the time, and abandon most of all but their favourite",
			Setup: ByType(oneFavourite(Taste{Accept: 0.4, Abandon: 0.05}, Taste{Accept: 0.4, Abandon: 0.7})),
		},
		{Name: "bored", About: "have a favourite, and leave when boards repeat or offer nothing", Setup: favourite, Habits: Habits{Bores: true}},
		{Name: "expiring", About: "often accept one type that they seldom finish before it expires", Setup: ByType(firstTypeExpires)},
		Varied.Population(),
		Lasting.Population("lasting", "stay while their quests are fun, and readily take a few trivial ones that are not"),
		Spending.Population("spending", "prefer easy quests, and buy mostly after hard ones"),
		playtest(),
	}
}

// FindPopulation returns the built-in population of that name.
func FindPopulation(name string) (Population, error) {
	var names []string
	for _, pop := range Populations() {
		if strings.EqualFold(pop.Name, name) {
			return pop, nil
		}
		names = append(names, pop.Name)
	}
	return Population{}, fmt.Errorf("there is no population %q: use one of %s", name, strings.Join(names, ", "))
}

func oneFavourite(favourite, rest Taste) func(int, *rand.Rand) []Taste {
	return func(types int, rng *rand.Rand) []Taste {
		tastes := slices.Repeat([]Taste{rest}, types)
		tastes[rng.IntN(types)] = favourite
		return tastes
	}
}

func firstTypeExpires(types int, _ *rand.Rand) []Taste {
	tastes := slices.Repeat([]Taste{{Accept: 0.3, Expire: 0.1}}, types)
	tastes[0] = Taste{Accept: 0.6, Expire: 0.9}
	return tastes
}

// nightingale centres the types, in turn, on the rates at which the control group
// of Yu et al. 2022 accepted acquire, build, craft and kill quests.
func nightingale(types int, rng *rand.Rand) []Taste {
	means := [...]float64{0.16, 0.08, 0.07, 0.05}
	tastes := make([]Taste, types)
	for t := range tastes {
		tastes[t].Accept = drawRate(means[t%len(means)], 4, rng)
	}
	return tastes
}

// drawRate draws from the Beta distribution with this mean and with a + b = concentration.
func drawRate(mean, concentration float64, rng *rand.Rand) float64 {
	return distuv.Beta{Alpha: mean * concentration, Beta: (1 - mean) * concentration, Src: rng}.Rand()
}

// NightingaleCatalog returns made-up quests in the numbers that Nightingale had of
// each type, for when a game has no catalog of its own yet.
func NightingaleCatalog() *bandit.Catalog {
	catalog, err := MakeCatalog(map[quest.Type]int{"acquire": 19, "build": 33, "craft": 22, "kill": 27})
	if err != nil {
		panic(err) // the counts above are sound
	}
	return catalog
}

// MakeCatalog returns a catalog with so many made-up quests of each type.
func MakeCatalog(counts map[quest.Type]int) (*bandit.Catalog, error) {
	var quests []bandit.Quest
	for questType, n := range counts {
		for i := range n {
			quests = append(quests, bandit.Quest{ID: quest.ID(fmt.Sprintf("%s-%d", questType, i+1)), Type: questType, Weight: 1, Enabled: true})
		}
	}
	return bandit.NewCatalog(quests)
}
