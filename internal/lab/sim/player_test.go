package sim

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/quest"
)

func fixedTastes(tastes ...Taste) Population {
	return Population{Setup: ByType(func(int, *rand.Rand) []Taste { return tastes })}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestPlayersDoWhatIsExpectedOfThem(t *testing.T) {
	catalog, board := must(MakeCatalog(map[quest.Type]int{"build": 1, "kill": 2})), []quest.ID{"kill-1", "kill-2", "build-1"}
	// By hand: 0.6 + 0.6 + 0.1 quests, or one with probability 1 − 0.4·0.4·0.9. A quarter are not finished.
	for habits, want := range map[Habits]float64{{}: 1.3, {OnePerBoard: true}: 0.856} {
		pop := fixedTastes(Taste{Accept: 0.1, Abandon: 0.25}, Taste{Accept: 0.6, Abandon: 0.1, Expire: 0.15})
		pop.Habits = habits
		p := pop.World(catalog, 1).Player(0)
		const boards = 20_000
		var accepted, finished float64
		for range boards {
			response := p.Respond(board, 100)
			accepted += float64(len(response.Accepted))
			for _, ending := range response.Ended {
				if ending.Kind == quest.Submitted {
					finished++
				}
			}
		}
		expected, toFinish := p.Expected(board)
		if math.Abs(expected-want)+math.Abs(toFinish-0.75*want) > 1e-12 || math.Abs(accepted/boards-want) > 0.02 || math.Abs(finished/boards-0.75*want) > 0.02 {
			t.Errorf("%+v: expects %v and %v, does %v and %v", habits, expected, toFinish, accepted/boards, finished/boards)
		}
	}
}

func TestFiguresOfRandomBoardsMatchAHandCalculation(t *testing.T) {
	catalog, err := MakeCatalog(map[quest.Type]int{"a": 2, "b": 2})
	if err != nil {
		t.Fatal(err)
	}
	pop := fixedTastes(Taste{Accept: 0.8}, Taste{Accept: 0.2, Abandon: 0.5})
	got := lastSpans(t, Plan{Catalog: catalog, Rules: bandit.Rules{Size: 2}, Directors: []string{bandit.Random}, Populations: []Population{pop}, Players: 1000, Boards: 5})[bandit.Random]
	// Four of the six boards have both types. The best finishes 1.6 quests, and the average one 0.9.
	for want, figure := range map[float64]*Estimate{0.5: got.Acceptance, 10.0 / 6: got.Variety, 0.9: got.Completion, 0.7: got.Regret, 5: got.Seen} {
		if math.Abs(figure.Value-want) > 2*margin(figure) || margin(figure) > 0.02 {
			t.Errorf("got %+v, want %v", figure, want)
		}
	}
}

func TestTiredPlayersAcceptLessAndBoredOnesLeave(t *testing.T) {
	run := func(name string) Span {
		return lastSpans(t, Plan{Directors: []string{bandit.Random}, Populations: []Population{mustFind(t, name)}, Players: 100, Boards: 30})[bandit.Random]
	}
	if usual, tiring, bored := run("favourite"), run("tiring"), run("bored"); tiring.Acceptance.CI[1] > usual.Acceptance.CI[0] || bored.Seen.CI[1] > 28 {
		t.Errorf("tiring players accept %s against %s, and bored ones see %v boards", tiring.Acceptance.Percent(), usual.Acceptance.Percent(), bored.Seen)
	}
}
