package sim

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/questlog/questlog/bandit"
)

func fixedTastes(tastes ...Taste) func([]bandit.QuestType, *rand.Rand) []Taste {
	return func([]bandit.QuestType, *rand.Rand) []Taste { return tastes }
}

func TestPlayersDoWhatIsExpectedOfThem(t *testing.T) {
	types := []bandit.QuestType{"kill", "build"}
	board := []bandit.Offer{{Quest: "k1", Type: "kill"}, {Quest: "k2", Type: "kill"}, {Quest: "b1", Type: "build"}}
	// By hand: 0.6 + 0.6 + 0.1 quests, or one with probability 1 − 0.4·0.4·0.9. A quarter are abandoned.
	for habits, want := range map[Habits]float64{{}: 1.3, {OnePerBoard: true}: 0.856} {
		p := Population{Tastes: fixedTastes(Taste{0.6, 0.25}, Taste{0.1, 0.25}), Habits: habits}.NewPlayer(types, rand.New(rand.NewPCG(1, 1)))
		const boards = 20_000
		var accepted, finished float64
		for range boards {
			for _, taken := range p.Respond(board).Taken {
				if accepted++; taken.End == bandit.Submitted {
					finished++
				}
			}
		}
		expected, toFinish := p.Expected([]bandit.QuestType{"kill", "kill", "build"})
		if math.Abs(expected-want)+math.Abs(toFinish-0.75*want) > 1e-12 || math.Abs(accepted/boards-want) > 0.02 || math.Abs(finished/boards-0.75*want) > 0.02 {
			t.Errorf("%+v: expects %v and %v, does %v and %v", habits, expected, toFinish, accepted/boards, finished/boards)
		}
	}
}

func TestFiguresOfRandomBoardsMatchAHandCalculation(t *testing.T) {
	catalog, err := MakeCatalog(map[bandit.QuestType]int{"a": 2, "b": 2})
	if err != nil {
		t.Fatal(err)
	}
	pop := Population{Tastes: fixedTastes(Taste{Accept: 0.8}, Taste{Accept: 0.2, Abandon: 0.5})}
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
