package sim

import (
	"cmp"
	"math"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/quest"
)

var long = os.Getenv("QUESTLOG_TEST_LONG") == "1"

// needLong skips a test unless the long ones were asked for.
func needLong(t *testing.T, to string) {
	if !long {
		t.Skip("set QUESTLOG_TEST_LONG=1 to " + to)
	}
}

// target is the least share of quests that adaptive must have accepted. The figures
// for random and cmab come from a separate simulation, written before this one.
type target struct {
	population         string
	boards, maxPerType int
	least              float64
	random, cmab       float64
	fewPlayers         int
}

var targets = []target{
	{"favourite", 10, 2, 0.35, 0.226, 0.207, 600},
	{"favourite", 30, 2, 0.395, 0.227, 0.356, 400},
	{"favourite", 100, 3, 0.56, 0.226, 0.490, 60},
	{"nightingale", 10, 2, 0.14, 0.085, 0.070, 0},
	{"fickle", 100, 2, 0.365, 0.225, 0.313, 0},
	{"indifferent", 100, 2, 0.097, 0.100, 0.099, 0}, // no loss, beyond noise
}

func mustFind(t *testing.T, name string) Population {
	t.Helper()
	pop, err := FindPopulation(name)
	if err != nil {
		t.Fatal(err)
	}
	return pop
}

// resultsOf runs a plan of one population.
func resultsOf(t *testing.T, plan Plan) map[string]DirectorResult {
	t.Helper()
	if plan.Catalog == nil {
		plan.Catalog = NightingaleCatalog()
	}
	result, err := plan.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	results := map[string]DirectorResult{}
	for _, d := range append(result.Populations[0].Directors, result.Populations[0].Oracle) {
		results[d.Director] = d
	}
	return results
}

// lastSpans returns each director's figures over all boards, for a plan of one population. The oracle plays only if it is named among them.
func lastSpans(t *testing.T, plan Plan) map[string]Span {
	t.Helper()
	if plan.Directors == nil {
		plan.Directors = bandit.Names()
	}
	world, spans := plan.Populations[0].World(cmp.Or(plan.Catalog, NightingaleCatalog()), plan.Seed), map[string]Span{}
	for _, name := range plan.Directors {
		game := Game{World: world, Oracle: name == "oracle"}
		rules := name
		if game.Oracle {
			rules = bandit.Random
		}
		game.Director = must(bandit.NewDirector(rules, plan.Rules, world.Catalog))
		first := must(plan.play(t.Context(), game)).First
		spans[name] = first[len(first)-1]
	}
	return spans
}

func margin(e *Estimate) float64 { return e.CI[1] - e.Value }

// The short form plays only adaptive, in the rows where a few players are enough for its estimate to be held to the target.
func TestAdaptiveMeetsEveryTarget(t *testing.T) {
	t.Parallel()
	for _, row := range targets {
		plan := Plan{Rules: bandit.Rules{MaxPerType: row.maxPerType}, Populations: []Population{mustFind(t, row.population)}, Players: min(3000, 100_000/row.boards), Boards: row.boards, Seed: 1}
		if !long && row.fewPlayers == 0 {
			continue
		} else if !long {
			plan.Directors, plan.Players = []string{bandit.Adaptive}, row.fewPlayers
		}
		spans := lastSpans(t, plan)
		adaptive := spans[bandit.Adaptive].Acceptance
		t.Logf("%s, %d boards: random %s, cmab %s, adaptive %s", row.population, row.boards,
			spans[bandit.Random].Acceptance.Percent(), spans[bandit.CMAB].Acceptance.Percent(), adaptive.Percent())
		if adaptive.Value < row.least {
			t.Errorf("adaptive misses its target of %v", row.least)
		}
		for name, want := range map[string]float64{bandit.Random: row.random, bandit.CMAB: row.cmab} {
			if got := spans[name].Acceptance; got != nil && math.Abs(got.Value-want) > 2*margin(got) {
				t.Errorf("%s is far from the reference, %v", name, want)
			}
		}
	}
}

// The short form plays the first of the five games.
func TestAdaptiveGetsSevenTenthsOfTheWayOnVariedQuests(t *testing.T) {
	t.Parallel()
	games := 1
	if long {
		games = 5
	}
	var random, adaptive, oracle float64
	for seed := range games {
		plan := Plan{Directors: []string{bandit.Random, bandit.Adaptive, "oracle"}, Populations: []Population{Varied.Population()}, Players: 1000, Boards: 20, Seed: uint64(seed) + 1}
		spans := lastSpans(t, plan)
		random += spans[bandit.Random].Acceptance.Value / float64(games)
		adaptive += spans[bandit.Adaptive].Acceptance.Value / float64(games)
		oracle += spans["oracle"].Acceptance.Value / float64(games)
	}
	way := (adaptive - random) / (oracle - random)
	t.Logf("random %.3f, adaptive %.3f, oracle %.3f: %.1f%% of the way", random, adaptive, oracle, 100*way)
	if way < 0.7 {
		t.Error("want 70%")
	}
}

// What is learned differs from game to game by more than one game's interval says, so the target is held against the mean of three.
func TestAdaptiveAimsAtQuestsFinished(t *testing.T) {
	t.Parallel()
	const games = 3
	plan := Plan{Directors: []string{bandit.Random, bandit.Adaptive}, Populations: []Population{mustFind(t, "expiring")}, Players: 400, Boards: 15}
	if long {
		plan.Players, plan.Boards = 3000, 30
	}
	var random, adaptive float64
	for seed := range uint64(games) {
		plan.Seed = seed + 1
		spans := lastSpans(t, plan)
		random, adaptive = random+spans[bandit.Random].Finished.Value/games, adaptive+spans[bandit.Adaptive].Finished.Value/games
	}
	if t.Logf("finished: random %.3f, adaptive %.3f", random, adaptive); adaptive < 1.1*random {
		t.Error("want a tenth more than random")
	}
}

func TestAdaptiveIsNeverWorseThanRandom(t *testing.T) {
	t.Parallel()
	other, err := MakeCatalog(map[quest.Type]int{"a": 40, "b": 3, "c": 12, "d": 12, "e": 1, "f": 9, "g": 20})
	if err != nil {
		t.Fatal(err)
	}
	for _, plan := range []Plan{{Catalog: NightingaleCatalog()}, {Catalog: other, Rules: bandit.Rules{Size: 5}}} {
		for _, pop := range Populations() {
			if pop.Habits.Mood != nil { // they are judged by their goal
				continue
			}
			plan.Directors, plan.Populations, plan.Players, plan.Boards = []string{bandit.Random, bandit.Adaptive}, []Population{pop}, 100, 10
			if long {
				plan.Players, plan.Boards = 600, 30
			}
			spans := lastSpans(t, plan)
			random, adaptive := spans[bandit.Random], spans[bandit.Adaptive]
			t.Logf("%s, %d types: acceptance %s against %s, completion %s against %s, boards seen %.1f against %.1f", pop.Name, len(plan.Catalog.Types()),
				adaptive.Acceptance.Percent(), random.Acceptance.Percent(), adaptive.Completion.Percent(), random.Completion.Percent(), adaptive.Seen.Value, random.Seen.Value)
			if adaptive.Finished.CI[1] < random.Finished.CI[0] || adaptive.Seen.CI[1] < random.Seen.CI[0] {
				t.Errorf("adaptive is worse with %s players", pop.Name)
			}
		}
	}
}

func TestSameSeedGivesTheSameResult(t *testing.T) {
	run := func(seed uint64) *Simulation {
		result, err := Plan{Catalog: NightingaleCatalog(), Populations: Populations(), Players: 20, Boards: 4, Seed: seed}.Run(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return result
	}
	if first := run(1); !reflect.DeepEqual(first, run(1)) || reflect.DeepEqual(first.Populations, run(2).Populations) {
		t.Error("the result does not follow the seed")
	}
}

func TestDirectorThatCannotHoldTheCatalogIsLeftOutUnlessNamed(t *testing.T) {
	counts := map[quest.Type]int{}
	for i := range 30 {
		counts[quest.Type(rune('A'+i))] = 5
	}
	catalog, err := MakeCatalog(counts)
	if err != nil {
		t.Fatal(err)
	}
	plan := Plan{Catalog: catalog, Rules: bandit.Rules{Size: 5}, Populations: Populations()[:1], Players: 20, Boards: 2}
	if result, err := plan.Run(t.Context()); err != nil || len(result.Populations[0].Directors) != 2 || !strings.Contains(result.Text(), "Warning: cmab cannot hold") {
		t.Errorf("got %v, %v", result, err)
	}
	plan.Directors = bandit.Names()
	if _, err := plan.Run(t.Context()); err == nil {
		t.Error("cmab was asked for by name, and left out")
	}
}
