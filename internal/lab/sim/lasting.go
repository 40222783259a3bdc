package sim

import (
	"fmt"
	"math/rand/v2"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/quest"
)

// Fun describes a made-up game whose players stay for as long as its quests are fun. Its quests are ordinary, but for the fillers.
type Fun struct {
	// Each of the Quests has one of so many types and zones, and is tagged easy or hard.
	Quests, Types, Zones int
	// Fillers is how many are trivial and dull. They are tagged easy unless Unmarked is set, as is a share of the rest.
	Fillers   int
	Unmarked  bool
	EasyShare float64

	// The log-odds of an accept are Base, plus normal terms with these deviations for the quest and for the player's taste for its type.
	Base, Quality, TypeTaste float64
	// Finish is the chance that an accepted quest is finished.
	Finish float64
	// A quest's fun is normal with this mean and deviation, plus TasteFun times that taste.
	MeanFun, FunSpread, TasteFun float64
	// A filler has FillerAppeal more log-odds, is always finished, and has FillerFun.
	FillerAppeal, FillerFun float64

	// Keenness is the deviation of players' own log-odds of staying. HardWork times it is added to their log-odds of accepting a hard quest.
	Keenness, HardWork float64
	// A hard quest has HardAppeal more log-odds, and once it is finished a purchase follows with the chance HardBuys. After an easy one that is EasyBuys.
	HardAppeal, HardBuys, EasyBuys float64
	Mood                           Mood
}

// Lasting is the game of the population lasting.
var Lasting = Fun{
	Quests: 120, Types: 4, Zones: 6, Fillers: 12, EasyShare: 0.25, Base: -1.6, Quality: 0.6, TypeTaste: 0.9, Finish: 0.7,
	MeanFun: 0.25, FunSpread: 0.3, TasteFun: 0.2, FillerAppeal: 2.5, FillerFun: -0.5, Mood: Mood{Lasts: 0.8, Leaving: -2.4, Repeat: -0.4},
}

// Spending is the game of the population spending.
var Spending = Fun{
	Quests: 60, Types: 4, Zones: 6, EasyShare: 0.6, Base: -0.8, Quality: 0.5, TypeTaste: 0.7, Finish: 0.8,
	MeanFun: 0.1, FunSpread: 0.1, HardAppeal: -1, HardBuys: 0.25, EasyBuys: 0.02, Mood: Mood{Lasts: 0.7, Leaving: -2.4},
}

// Population returns players of such a game, in waves of 300. They bring its catalog with them.
func (f Fun) Population(name, about string) Population {
	return Population{Name: name, About: about, Setup: f.setup, Habits: Habits{Mood: &f.Mood}, Wave: 300}
}

type funQuest struct {
	questType    int
	hard, filler bool
	appeal, fun  float64
}

func (f Fun) setup(_ *bandit.Catalog, rng *rand.Rand) (*bandit.Catalog, Draw) {
	truths, quests := map[quest.ID]funQuest{}, make([]bandit.Quest, f.Quests)
	for i := range quests {
		q := funQuest{
			questType: rng.IntN(f.Types), hard: rng.Float64() >= f.EasyShare, filler: i < f.Fillers,
			appeal: f.Base + f.Quality*rng.NormFloat64(), fun: f.MeanFun + f.FunSpread*rng.NormFloat64(),
		}
		id, difficulty := quest.ID(fmt.Sprint("quest-", i+1)), "easy"
		if q.filler {
			id, q.appeal, q.hard = quest.ID(fmt.Sprint("filler-", i+1)), q.appeal+f.FillerAppeal, q.hard && f.Unmarked
		}
		if q.hard {
			difficulty, q.appeal = "hard", q.appeal+f.HardAppeal
		}
		truths[id], quests[i] = q, bandit.Quest{
			ID: id, Type: quest.Type(fmt.Sprint("type-", q.questType+1)), Weight: 1, Enabled: true,
			Tags: map[string]string{"zone": fmt.Sprint("zone-", rng.IntN(f.Zones)+1), "difficulty": difficulty},
		}
	}
	catalog, err := bandit.NewCatalog(quests)
	if err != nil {
		panic(err) // the quests above are sound
	}
	return catalog, func(rng *rand.Rand) Person {
		types, p := normals(f.Types, f.TypeTaste, rng), Person{Keenness: f.Keenness * rng.NormFloat64()}
		for position := range catalog.Len() {
			q := truths[catalog.At(position).ID]
			p.Tastes = append(p.Tastes, f.taste(q, types[q.questType], p.Keenness))
		}
		return p
	}
}

func (f Fun) taste(q funQuest, forType, keenness float64) Taste {
	logOdds, taste := q.appeal+forType, Taste{Abandon: 1 - f.Finish, Fun: q.fun + f.TasteFun*forType, Buys: f.EasyBuys}
	if q.hard {
		logOdds, taste.Buys = logOdds+f.HardWork*keenness, f.HardBuys
	}
	if q.filler {
		taste.Abandon, taste.Fun = 0, f.FillerFun
	}
	taste.Accept = logistic(logOdds)
	return taste
}

// playtest follows the account that Yu et al. 2022 give of their players, in section 7.2. The first type is simply the easiest,
// the last two are dull, and a quest of the type that was finished last is less fun.
func playtest() Population {
	return Population{
		Name: "playtest", About: "find one type the easiest and two dull, and want variety, as the Nightingale study's did",
		Habits: Habits{Mood: &Mood{Lasts: 0.8, Leaving: -2.8, Repeat: -0.2, SameType: -0.5}},
		Setup: ByType(func(types int, rng *rand.Rand) []Taste {
			usual := [...]Taste{{Accept: 0.45, Fun: 0.15}, {Accept: 0.2, Abandon: 0.1, Fun: 0.7}, {Accept: 0.15, Abandon: 0.2, Fun: -0.1}, {Accept: 0.12, Abandon: 0.2, Fun: -0.1}}
			tastes := make([]Taste, types)
			for t := range tastes {
				tastes[t] = usual[t%len(usual)]
				tastes[t].Accept = drawRate(tastes[t].Accept, 8, rng)
			}
			return tastes
		}),
	}
}
