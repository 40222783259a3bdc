package demo

import (
	"math/rand/v2"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/internal/lab/sim"
	"github.com/questlog/questlog/quest"
)

// unusual has the quests that everyone treats alike. Three are tedious and often given up, and one is quick and dull.
var unusual = map[quest.ID]sim.Taste{"build-07": tedious, "kill-13": tedious, "acquire-04": tedious, "craft-02": {Accept: 0.4, Fun: -0.6}}

var tedious = sim.Taste{Accept: 0.05, Abandon: 0.7}

// population is players who have a favourite type, and stay for as long as they find quests that they enjoy.
func population() sim.Population {
	byType := sim.ByType(func(types int, rng *rand.Rand) []sim.Taste {
		tastes := make([]sim.Taste, types)
		for t := range tastes {
			tastes[t] = sim.Taste{Accept: 0.1, Abandon: 0.1, Expire: 0.04}
		}
		favourite := &tastes[rng.IntN(types)]
		favourite.Accept, favourite.Fun = 0.6, 0.7
		return tastes
	})
	return sim.Population{
		Habits: sim.Habits{Mood: &sim.Mood{Lasts: 0.7, Leaving: -1.6}},
		Setup: func(catalog *bandit.Catalog, rng *rand.Rand) (*bandit.Catalog, sim.Draw) {
			_, draw := byType(catalog, rng)
			return catalog, func(rng *rand.Rand) sim.Person {
				person := draw(rng)
				for id, taste := range unusual {
					if position, ok := catalog.Position(id); ok {
						person.Tastes[position] = taste
					}
				}
				return person
			}
		},
	}
}
