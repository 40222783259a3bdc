package sim

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/person"
)

// Population is a kind of simulated player.
type Population struct {
	Name  string
	About string
	// Setup draws what is true of one game. It returns the catalog to play with, which most take as
	// it is given, and a way to draw the game's players.
	Setup  func(catalog *bandit.Catalog, rng *rand.Rand) (*bandit.Catalog, Draw)
	Habits Habits
	// Stays, if it has any, lists numbers of boards; each player leaves after one of them.
	Stays []int
	// Wave is how many play at once, taking a board each in turn. The default is 200.
	Wave int
}

// Draw draws one player.
type Draw func(rng *rand.Rand) Person

// Person is what is true of one player from the start.
type Person struct {
	// Tastes has one for each of a catalog's Quests.
	Tastes []Taste
	// Context is what the game says of the player with each request, and Traits what it has said in a profile.
	Context person.Context
	Traits  person.Traits
	// Keenness is added to the log-odds of staying, for a player with a Mood.
	Keenness float64
}

// World is one game with a population.
type World struct {
	Catalog *bandit.Catalog

	population Population
	seed       uint64
	draw       Draw
	quests     []bandit.Quest
	typeOf     []int // for each of quests, the place of its type
}

// World sets up a game. The same catalog and seed give the same game, with the same players.
func (pop Population) World(catalog *bandit.Catalog, seed uint64) *World {
	w := &World{population: pop, seed: seed}
	w.Catalog, w.draw = pop.Setup(catalog, rand.New(rand.NewPCG(seed, 1<<63)))
	w.quests, w.typeOf = w.Catalog.Quests(), typePlaces(w.Catalog)
	return w
}

// Wave returns how many players play at once.
func (w *World) Wave() int { return cmp.Or(w.population.Wave, 200) }

// typePlaces returns, for each of a catalog's Quests, the place of its type in Types.
func typePlaces(catalog *bandit.Catalog) []int {
	types := catalog.Types()
	places := make([]int, catalog.Len())
	for i, q := range catalog.Quests() {
		places[i], _ = slices.BinarySearch(types, q.Type)
	}
	return places
}

// Player draws the game's player with this number.
func (w *World) Player(number int) *Player {
	p := &Player{world: w, habits: w.population.Habits, rng: rand.New(rand.NewPCG(w.seed, uint64(number)+1))}
	p.appetite = slices.Repeat([]float64{1}, w.typeOf[len(w.typeOf)-1]+1)
	p.Person = w.draw(p.rng)
	if stays := w.population.Stays; len(stays) > 0 {
		p.habits.Stays = stays[p.rng.IntN(len(stays))]
	}
	return p
}

// ByType is the Setup of players who treat all the quests of a type alike. tastes draws one for each of so many types.
func ByType(tastes func(types int, rng *rand.Rand) []Taste) func(*bandit.Catalog, *rand.Rand) (*bandit.Catalog, Draw) {
	return func(catalog *bandit.Catalog, _ *rand.Rand) (*bandit.Catalog, Draw) {
		places, types := typePlaces(catalog), len(catalog.Types())
		return catalog, func(rng *rand.Rand) Person {
			byType, byQuest := tastes(types, rng), make([]Taste, len(places))
			for i, t := range places {
				byQuest[i] = byType[t]
			}
			return Person{Tastes: byQuest}
		}
	}
}
