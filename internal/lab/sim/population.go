package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/questlog/questlog/bandit"
)

// Population is a kind of simulated player.
type Population struct {
	Name  string
	About string
	// Tastes draws one player's taste for each of types.
	Tastes func(types []bandit.QuestType, rng *rand.Rand) []Taste
	Habits Habits
	// Stays, if it has any, lists numbers of boards; each player leaves after one of them.
	Stays []int
}

// NewPlayer draws a player who knows these quest types. The player keeps rng.
func (pop Population) NewPlayer(types []bandit.QuestType, rng *rand.Rand) *Player {
	p := &Player{types: types, habits: pop.Habits, rng: rng, appetite: slices.Repeat([]float64{1}, len(types))}
	p.redraw = func() []Taste { return pop.Tastes(types, rng) }
	p.tastes = p.redraw()
	if len(pop.Stays) > 0 {
		p.habits.Stays = pop.Stays[rng.IntN(len(pop.Stays))]
	}
	return p
}

// Populations returns the populations that are built in. They suit any catalog.
func Populations() []Population {
	favourite := oneFavourite(Taste{Accept: 0.6}, Taste{Accept: 0.1})
	return []Population{
		{Name: "favourite", About: "accept one favourite type 60% of the time, and the rest 10%", Tastes: favourite},
		{Name: "nightingale", About: "have rates of their own, spread around 16, 8, 7 and 5% as in the Nightingale playtest", Tastes: nightingale},
		{Name: "fickle", About: "have a favourite, drawn again every 25 boards", Tastes: favourite, Habits: Habits{ChangesEvery: 25}},
		{Name: "indifferent", About: "accept every type 10% of the time", Tastes: oneFavourite(Taste{Accept: 0.1}, Taste{Accept: 0.1})},
		{Name: "tiring", About: "have a favourite, but tire of a type as they play it", Tastes: favourite, Habits: Habits{Tires: true}},
		{
			Name: "restless", About: "have no favourite, and tire of a type as they play it",
			Tastes: oneFavourite(Taste{Accept: 0.4}, Taste{Accept: 0.4}), Habits: Habits{Tires: true},
		},
		{Name: "one-at-a-time", About: "have a favourite, and accept at most one quest a board", Tastes: favourite, Habits: Habits{OnePerBoard: true}},
		{
			Name: "abandoning", About: "accept every type 40% of the time, and abandon most of all but their favourite",
			Tastes: oneFavourite(Taste{Accept: 0.4, Abandon: 0.05}, Taste{Accept: 0.4, Abandon: 0.7}),
		},
		{Name: "bored", About: "have a favourite, and leave when boards repeat or offer nothing", Tastes: favourite, Habits: Habits{Bores: true}},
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

func oneFavourite(favourite, rest Taste) func([]bandit.QuestType, *rand.Rand) []Taste {
	return func(types []bandit.QuestType, rng *rand.Rand) []Taste {
		tastes := slices.Repeat([]Taste{rest}, len(types))
		tastes[rng.IntN(len(types))] = favourite
		return tastes
	}
}

// nightingale centres the types, in turn, on the rates at which the control group
// of Yu et al. 2022 accepted acquire, build, craft and kill quests.
func nightingale(types []bandit.QuestType, rng *rand.Rand) []Taste {
	means := [...]float64{0.16, 0.08, 0.07, 0.05}
	tastes := make([]Taste, len(types))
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
	catalog, err := MakeCatalog(map[bandit.QuestType]int{"acquire": 19, "build": 33, "craft": 22, "kill": 27})
	if err != nil {
		panic(err) // the counts above are sound
	}
	return catalog
}

// MakeCatalog returns a catalog with so many made-up quests of each type.
func MakeCatalog(counts map[bandit.QuestType]int) (*bandit.Catalog, error) {
	var quests []bandit.Quest
	for questType, n := range counts {
		for i := range n {
			quests = append(quests, bandit.Quest{ID: bandit.QuestID(fmt.Sprintf("%s-%d", questType, i+1)), Type: questType, Weight: 1, Enabled: true})
		}
	}
	return bandit.NewCatalog(quests)
}
