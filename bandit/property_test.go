package bandit

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// chaos returns n events in order of time, which follow no rule: times tie, ids are
// reused, and quests end that never began.
func chaos(n int, rng *rand.Rand) []Event {
	s := newScript()
	quest := func() QuestID { return QuestID(fmt.Sprint("t", rng.IntN(3), "-", rng.IntN(3))) }
	id := func() ProposalID { return []ProposalID{"", "a", "b", "c"}[rng.IntN(4)] }
	for range n {
		s.step = []int64{0, 0, 1, 2 * hour}[rng.IntN(4)]
		switch kind := Kind(1 + rng.IntN(5)); kind {
		case Proposed:
			if e := s.board(id(), quest(), quest(), quest()); rng.IntN(4) == 0 {
				e.Held, e.Director, e.Propensity = []QuestID{quest(), quest()}[:rng.IntN(3)], Random, rng.Float64()
			}
		case Accepted:
			s.accept(id(), quest())
		default:
			s.end(kind, quest())
		}
	}
	return s.events
}

func TestStateIsTheSameInAnyOrderWithinTheWindow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rng := newRand(rapid.Uint64().Draw(t, "seed"))
		events, reach := chaos(1+rng.IntN(windowSize-1), rng), 10*windowSize
		if rapid.Bool().Draw(t, "longer than the window") {
			unique := func(i int) (ProposalID, ProposalID) { return ProposalID(fmt.Sprint(i)), ProposalID(fmt.Sprint(i)) }
			events, reach = lawfulPlay(100+rng.IntN(600), unique, rng).events, 1+rng.IntN(100)
		}
		type arrival struct {
			at    int
			event Event
		}
		var arrivals []arrival
		for i, e := range events {
			at := i + rng.IntN(reach)
			arrivals = append(arrivals, arrival{at, e})
			if rng.IntN(10) == 0 {
				arrivals = append(arrivals, arrival{at + rng.IntN(2000), e})
			}
		}
		slices.SortFunc(arrivals, func(a, b arrival) int { return cmp.Compare(a.at, b.at) })

		// A restart midway must leave no trace either.
		p, restart := new(Player), rng.IntN(len(arrivals))
		for i, a := range arrivals {
			if i == restart {
				data := stored(p)
				if p = new(Player); p.UnmarshalBinary(data) != nil {
					t.Fatal("cannot load a stored player")
				}
			}
			p.Apply(Rules{}, a.event)
		}
		if want := fold(events); !sameState(p, want) {
			t.Fatalf("got  %s\nwant %s", summary(p), summary(want))
		}
		if len(p.Active()) > DefaultMaxActive {
			t.Fatalf("holds %v", p.Active())
		}
	})
}

// lawfulGame is a game that follows the rules, with the plainest tally of it.
type lawfulGame struct {
	*script
	count Count
	held  []QuestID
}

// ids gives a board's id, and the one that its accept names.
func lawfulPlay(boards int, ids func(board int) (shown, named ProposalID), rng *rand.Rand) lawfulGame {
	g := lawfulGame{script: newScript(), count: Count{Type: "kill"}}
	for i := range boards {
		id, named := ids(i)
		quest := QuestID(fmt.Sprint("kill-", i%11))
		for slices.Contains(g.held, quest) {
			quest += "x"
		}
		g.board(id, quest)
		if len(g.held) < DefaultMaxActive {
			if g.count.Shown++; rng.IntN(3) > 0 {
				g.accept(named, quest)
				g.held = append(g.held, quest)
				g.count.Accepted++
			}
		}
		if len(g.held) > 0 && rng.IntN(2) == 0 {
			kind := Submitted + Kind(rng.IntN(3))
			if g.end(kind, g.held[0]); kind == Abandoned {
				g.count.Abandoned++
			}
			g.held = g.held[1:]
		}
	}
	return g
}

func TestCountsMatchAPlainTallyOfLawfulPlay(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rng := newRand(rapid.Uint64().Draw(t, "seed"))
		boards := 1 + rng.IntN(400)
		reusedOrAbsent := func(i int) (ProposalID, ProposalID) {
			id := ProposalID(fmt.Sprint(i % 7))
			return id, []ProposalID{id, ""}[rng.IntN(2)]
		}
		g := lawfulPlay(boards, reusedOrAbsent, rng)
		if p := g.player(); p.Counts()[0] != g.count || p.Boards() != boards || p.Accepted() != g.count.Accepted || !slices.Equal(p.Active(), g.held) {
			t.Fatalf("got %s, want %+v holding %v", summary(p), g.count, g.held)
		}
	})
}

func TestPopulationIsExactHoweverItIsSummed(t *testing.T) {
	rng := newRand(1)
	var censuses [2]Census
	var direct Population
	players := make([]Player, 12)
	for i := range players {
		for _, e := range chaos(rng.IntN(500), rng) {
			if censuses[i%2].Apply(&players[i], Rules{}, e); rng.IntN(20) == 0 {
				censuses[i%2].Population()
			}
		}
	}
	for i := range slices.Backward(players) {
		direct.Add(&players[i])
	}
	merged := censuses[0].Population()
	merged.Merge(censuses[1].Population())
	if !reflect.DeepEqual(merged, &direct) {
		t.Errorf("got %+v, want %+v", merged, direct)
	}
	for i := range players {
		merged.Remove(&players[i])
	}
	if len(merged.types) != 0 || merged.all != (share{}) || merged.moments != (moments[int64]{}) {
		t.Errorf("removing everyone leaves %+v", merged)
	}
}
