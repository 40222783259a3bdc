package sim

import (
	"fmt"
	"math/rand/v2"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/quest"
)

// Variety describes a made-up game whose quests differ within a type. The log-odds of an accept are
// the sum of the terms below, and every accepted quest is finished.
type Variety struct {
	// Each of the Quests has one of so many types, zones, difficulties and reward items.
	Quests, Types, Zones, Difficulties, Items int
	// Platforms is how many there are. A player's context has their platform, and a tier that is one of the difficulties.
	Platforms int

	Base float64
	// These are standard deviations: of a quest's quality; of a player's eagerness, and their
	// taste for each type and zone; and of how each platform suits each type.
	Quality, Eagerness, TypeTaste, ZoneTaste, PlatformFit float64
	// TierFit is added if the player's tier is the quest's difficulty, and Wish if its reward is the one item that they want.
	TierFit, Wish float64
}

// Varied is the game of the population varied.
var Varied = Variety{
	Quests: 120, Types: 4, Zones: 6, Difficulties: 3, Items: 8, Platforms: 3,
	Base: -2.2, Quality: 0.8, Eagerness: 0.4, TypeTaste: 0.9, ZoneTaste: 0.5, PlatformFit: 0.6, TierFit: 0.9, Wish: 1.3,
}

// Population returns players of such a game. They bring its catalog with them.
func (v Variety) Population() Population {
	return Population{
		Name:   "varied",
		About:  fmt.Sprintf("choose among %d made-up quests by quality, type, zone, difficulty and reward", v.Quests),
		Setup:  v.setup,
		Habits: Habits{Excludes: 5},
	}
}

type variedQuest struct {
	questType, zone, difficulty, item int
	quality                           float64
}

func (v Variety) setup(_ *bandit.Catalog, rng *rand.Rand) (*bandit.Catalog, Draw) {
	truths, quests := make([]variedQuest, v.Quests), make([]bandit.Quest, v.Quests)
	for i := range quests {
		q := variedQuest{rng.IntN(v.Types), rng.IntN(v.Zones), rng.IntN(v.Difficulties), rng.IntN(v.Items), v.Quality * rng.NormFloat64()}
		truths[i], quests[i] = q, bandit.Quest{
			ID: quest.ID(fmt.Sprint("quest-", i+1)), Type: quest.Type(fmt.Sprint("type-", q.questType+1)), Weight: 1, Enabled: true,
			Tags:    map[string]string{"zone": fmt.Sprint("zone-", q.zone+1), "difficulty": fmt.Sprint("difficulty-", q.difficulty+1)},
			Rewards: []bandit.Reward{{Item: fmt.Sprint("item-", q.item+1)}},
		}
	}
	catalog, err := bandit.NewCatalog(quests)
	if err != nil {
		panic(err) // the quests above are sound
	}
	positions := make([]int, len(quests))
	for i, q := range quests {
		positions[i], _ = catalog.Position(q.ID)
	}
	platformFits := normals(v.Platforms*v.Types, v.PlatformFit, rng)

	return catalog, func(rng *rand.Rand) Person {
		platform, tier, wish := rng.IntN(v.Platforms), rng.IntN(v.Difficulties), rng.IntN(v.Items)
		eagerness, types, zones := v.Eagerness*rng.NormFloat64(), normals(v.Types, v.TypeTaste, rng), normals(v.Zones, v.ZoneTaste, rng)
		tastes := make([]Taste, len(truths))
		for i, q := range truths {
			logOdds := v.Base + q.quality + eagerness + types[q.questType] + zones[q.zone] + platformFits[platform*v.Types+q.questType]
			if q.difficulty == tier {
				logOdds += v.TierFit
			}
			if q.item == wish {
				logOdds += v.Wish
			}
			tastes[positions[i]].Accept = logistic(logOdds)
		}
		return Person{Tastes: tastes, Context: person.Context{
			"platform": person.TextValue(fmt.Sprint("platform-", platform+1)), "tier": person.TextValue(fmt.Sprint("tier-", tier+1)),
		}}
	}
}

func normals(n int, deviation float64, rng *rand.Rand) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = deviation * rng.NormFloat64()
	}
	return values
}
