package sim

import (
	"math"
	"testing"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/bandit/goal"
)

// heldOut returns games that adaptive's settings were not chosen on.
func heldOut() []Population {
	noFillers := Fun{
		Quests: 80, Types: 5, Zones: 4, EasyShare: 0.5, Base: -1.2, Quality: 0.8, TypeTaste: 0.6, Finish: 0.8,
		MeanFun: 0.15, FunSpread: 0.35, TasteFun: 0.1, Mood: Mood{Lasts: 0.6, Leaving: -2.2, Repeat: -0.2},
	}
	keenness := Fun{
		Quests: 90, Types: 3, Zones: 8, EasyShare: 0.6, Base: -1.3, Quality: 0.7, TypeTaste: 0.4, Finish: 0.6,
		Keenness: 0.8, HardWork: 1.5, HardAppeal: -0.4, Mood: Mood{Leaving: -2.1},
	}
	large := Fun{
		Quests: 200, Types: 6, Zones: 10, Fillers: 30, Unmarked: true, EasyShare: 0.4, Base: -1.9, Quality: 0.5, TypeTaste: 1.1, Finish: 0.75,
		MeanFun: 0.35, FunSpread: 0.2, TasteFun: 0.15, FillerAppeal: 1.8, FillerFun: -0.35, Keenness: 0.4, Mood: Mood{Lasts: 0.4, Leaving: -2, Repeat: -0.6},
	}
	return []Population{noFillers.Population("no-fillers", ""), keenness.Population("only-keenness", ""), large.Population("large", "")}
}

// In swamped, a director that shows what is finished most shows the fillers alone, and so sees nothing to compare them with.
var swamped = Fun{
	Quests: 40, Types: 3, Zones: 3, Fillers: 4, Unmarked: true, EasyShare: 0.5, Base: -1.3, Quality: 0.4, TypeTaste: 0.5, Finish: 0.85,
	MeanFun: 0.12, FunSpread: 0.1, FillerAppeal: 3, FillerFun: -0.3, Mood: Mood{Lasts: 0.9, Leaving: -2.6, SameType: -0.1},
}

// In onlyKeenness no quest has any effect, but keen players take the hard ones and also stay.
var onlyKeenness = Fun{
	Quests: 60, Types: 4, Zones: 5, EasyShare: 0.5, Base: -0.9, Quality: 0.5, TypeTaste: 0.6, Finish: 0.8,
	Keenness: 1, HardWork: 1.2, HardAppeal: -0.8, Mood: Mood{Leaving: -2.5},
}

// played runs one director alone, and returns the game with its result.
func played(t *testing.T, name string, pop Population, aim string, players int, seed uint64) (*Game, DirectorResult) {
	world := pop.World(NightingaleCatalog(), seed)
	game, card := &Game{World: world, Director: must(bandit.NewDirector(name, bandit.Rules{}, world.Catalog)), Goal: aim}, newScorecard(players, 60)
	must(0, game.Play(t.Context(), players, 60, card.add, card.finish))
	return game, card.result(name)
}

// The short form plays one game, with half the players.
func TestPlayersOfLastingStayFor25Boards(t *testing.T) {
	t.Parallel()
	seeds, players := uint64(1), 1500
	if long {
		seeds, players = 5, 3000
	}
	for seed := range seeds {
		_, result := played(t, bandit.Adaptive, mustFind(t, "lasting"), goal.Stay, players, seed+1)
		if t.Logf("seed %d: %.1f", seed+1, *result.Stay); result.Stay.Value < 25 {
			t.Error("want 25 boards")
		}
	}
}

// Each kind of game is judged over three, as in only-keenness no director can change anything, and one game's difference is all chance.
func TestPlayersOfOtherGamesStayAtLeastAsLongAsUnderRandom(t *testing.T) {
	needLong(t, "play nine games")
	for _, pop := range heldOut() {
		t.Run(pop.Name, func(t *testing.T) {
			var gain, squaredMargin float64
			for seed := range uint64(3) {
				_, random := played(t, bandit.Random, pop, goal.Stay, 3000, seed+1)
				_, adaptive := played(t, bandit.Adaptive, pop, goal.Stay, 3000, seed+1)
				t.Logf("random %.1f, adaptive %.1f", *random.Stay, *adaptive.Stay)
				gain += adaptive.Stay.Value - random.Stay.Value
				squaredMargin += margin(adaptive.Stay)*margin(adaptive.Stay) + margin(random.Stay)*margin(random.Stay)
			}
			if gain < -math.Sqrt(squaredMargin) {
				t.Error("adaptive is worse")
			}
		})
	}
}

func TestAFewTrivialQuestsDoNotHoldTheBoard(t *testing.T) {
	needLong(t, "play five games")
	t.Parallel()
	for seed := range uint64(5) {
		_, random := played(t, bandit.Random, swamped.Population("", ""), goal.Stay, 1500, seed+1)
		_, adaptive := played(t, bandit.Adaptive, swamped.Population("", ""), goal.Stay, 1500, seed+1)
		if t.Logf("random %.1f, adaptive %.1f", *random.Stay, *adaptive.Stay); adaptive.Stay.CI[0] < random.Stay.CI[1] {
			t.Error("want players to stay longer than under random")
		}
	}
}

func TestKeenPlayersTasteForHardQuestsIsNotTakenForTheirEffect(t *testing.T) {
	needLong(t, "play ten games")
	t.Parallel()
	var intervals, missed int
	for seed := range uint64(10) {
		game, _ := played(t, bandit.Adaptive, onlyKeenness.Population("", ""), goal.Stay, 3000, seed+1)
		for _, q := range game.World.quests {
			for _, effect := range []*goal.Interval{game.Effects().Of(q.ID), game.Effects().AgainstUsual(q.ID)} {
				if intervals++; effect.Low > 0 || effect.High < 0 {
					missed++
				}
			}
		}
		t.Logf("seed %d: belief %.2f, %d of %d intervals miss 0", seed+1, game.Effects().Belief, missed, intervals)
	}
	if missed > intervals/10 {
		t.Error("want at most a tenth")
	}
}

func TestRevenueAsTheGoalEarnsMoreWhereHardQuestsLeadToPurchases(t *testing.T) {
	needLong(t, "play three games")
	t.Parallel()
	spent := func(name, aim string) *Estimate {
		_, result := played(t, name, mustFind(t, "spending"), aim, 3000, 1)
		t.Logf("%s for %s: %.2f", name, aim, *result.Spent)
		return result.Spent
	}
	if random, adaptive := spent(bandit.Random, ""), spent(bandit.Adaptive, "revenue"); adaptive.CI[0] < 1.3*random.Value || adaptive.CI[0] < spent(bandit.Adaptive, goal.Finished).CI[1] {
		t.Error("want clearly more than either")
	}
}
