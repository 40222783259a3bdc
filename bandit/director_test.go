package bandit

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

func TestLoggedProbabilitiesMatchTheFrequenciesShown(t *testing.T) {
	weighted := questsOf(map[QuestType]int{"build": 4, "craft": 1, "kill": 3})
	for i, q := range weighted {
		weighted[i].Weight = map[QuestID]float64{"kill-0": 9, "build-1": 0.2, "craft-0": 3}[q.ID] + 0.1
	}
	veteran := newScript().rounds(3, "kill").rounds(1, "craft").player()
	for _, c := range []struct {
		name   string
		quests []Quest
		rules  Rules
		player *Player
		req    Request
	}{
		{name: "new player", quests: nightingale(), player: new(Player)},
		{name: "known player", quests: nightingale(), player: veteran},
		{name: "weights and a scarce type", quests: weighted, rules: Rules{Size: 4}, player: veteran},
		{name: "exhausted types", quests: nightingale(), rules: Rules{MaxPerType: 1}, player: veteran,
			req: Request{Eligible: []QuestID{"kill-1", "build-1", "build-2", "build-3", "craft-1"}, Exclude: []QuestID{"craft-1"}}},
		{name: "short board", quests: nightingale(), player: veteran, req: Request{Eligible: []QuestID{"kill-1", "build-1"}}},
	} {
		for _, name := range Names() {
			t.Run(c.name+"/"+name, func(t *testing.T) {
				const draws = 12000
				d, rng := mustDirector(t, name, c.rules, c.quests), newRand(1)
				seen, logged := map[string]float64{}, map[string]float64{}
				for range draws {
					board := mustPropose(t, d, c.player, nil, c.req, rng)
					mix := fmt.Sprint(mixOf(board))
					if seen[mix]++; seen[mix] == 1 {
						logged[mix] = board.Propensity
						if asked := d.Propensity(c.player, nil, board.Available, mixOf(board)); math.Abs(asked-board.Propensity) > 1e-12 {
							t.Errorf("%s is logged at %v, but Propensity says %v", mix, board.Propensity, asked)
						}
					}
					if board.Propensity != logged[mix] {
						t.Fatalf("%s is logged at both %v and %v", mix, board.Propensity, logged[mix])
					}
				}
				total := 0.0
				for mix, p := range logged {
					total += p
					if math.Abs(seen[mix]-draws*p) > 4*math.Sqrt(draws*p*(1-p))+1 {
						t.Errorf("%s is logged at %.4f and shown at %.4f", mix, p, seen[mix]/draws)
					}
				}
				if total < 0.998 || total > 1+1e-9 {
					t.Errorf("the probabilities sum to %v", total)
				}
			})
		}
	}
}

func TestRandomIsHypergeometric(t *testing.T) {
	// By hand: C(33,2)·27 of the paper's 166,650 boards.
	got := mustDirector(t, Random, Rules{}, nightingale()).Propensity(new(Player), nil, nil, []QuestType{"build", "kill", "build"})
	if want := 528.0 * 27 / 166650; math.Abs(got-want) > 1e-15 {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestBoardsFollowTheRules(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		rng := newRand(rapid.Uint64().Draw(rt, "seed"))
		counts := map[QuestType]int{"t0": 5}
		for i := range rng.IntN(5) {
			counts[QuestType(fmt.Sprint("t", i+1))] = 1 + rng.IntN(4)
		}
		quests := questsOf(counts)
		slices.SortFunc(quests, func(a, b Quest) int { return strings.Compare(string(a.ID), string(b.ID)) })
		some := func() []QuestID {
			ids := []QuestID{"unknown"}
			for range rng.IntN(2 * len(quests)) {
				ids = append(ids, quests[rng.IntN(len(quests))].ID)
			}
			return [][]QuestID{nil, ids}[rng.IntN(2)]
		}
		for i := 5; i < len(quests); i++ {
			quests[i].Enabled, quests[i].Weight = rng.IntN(6) > 0, []float64{0, minWeight, 1, maxWeight}[rng.IntN(4)]
		}
		rules, p := Rules{Size: 1 + rng.IntN(5)}, fold(chaos(rng.IntN(300), rng))
		req := Request{Eligible: some(), Exclude: some(), Active: some()}
		held := req.Active
		if held == nil {
			held = p.Active()
		}
		allowed, available := map[QuestID]bool{}, map[QuestType]int{}
		for _, q := range quests {
			if q.Enabled && q.Weight > 0 && (req.Eligible == nil || slices.Contains(req.Eligible, q.ID)) && !slices.Contains(slices.Concat(req.Exclude, held), q.ID) {
				allowed[q.ID] = true
				available[q.Type]++
			}
		}
		for _, name := range Names() {
			board, err := mustDirector(t, name, rules, quests).Propose(p, nil, req, rng)
			if len(allowed) == 0 && errors.Is(err, ErrNoQuests) {
				continue
			}
			shown := map[QuestID]bool{}
			for _, q := range board.Quests {
				if allowed[q.ID] {
					shown[q.ID] = true
				}
			}
			if size := min(rules.Size, len(allowed)); err != nil || len(board.Quests) != size || len(shown) != size ||
				!(board.Propensity > 0 && board.Propensity <= 1) || fmt.Sprint(board.Available) != fmt.Sprint(available) {
				rt.Fatalf("%s shows %+v (%v) out of %v", name, board, err, allowed)
			}
		}
	})
}

func TestWeightSetsHowOftenAQuestIsShown(t *testing.T) {
	quests := []Quest{{ID: "rare", Type: "kill", Weight: 1, Enabled: true}, {ID: "common", Type: "kill", Weight: 3, Enabled: true}}
	for _, name := range Names() {
		d, rng, common := mustDirector(t, name, Rules{Size: 1}, quests), newRand(1), 0
		for range 4000 {
			if mustPropose(t, d, new(Player), nil, Request{}, rng).Quests[0].ID == "common" {
				common++
			}
		}
		if common < 2900 || common > 3100 {
			t.Errorf("%s shows the quest of weight 3 on %d of 4000 boards", name, common)
		}
	}
}

func TestRetiredTypeGoesNewTypeIsExploredAndTheRestIsRemembered(t *testing.T) {
	quests := questsOf(map[QuestType]int{"acquire": 20, "build": 20, "kill": 20, "fish": 20})
	for _, name := range []string{CMAB, Adaptive} {
		before, after := mustDirector(t, name, Rules{}, nightingale()), mustDirector(t, name, Rules{}, quests)
		shown := map[QuestType]int{}
		for seed := range uint64(20) {
			s, p, rng := newScript(), new(Player), newRand(seed)
			for i := range 130 {
				d, from := before, len(s.events)
				if i >= 100 {
					d = after
				}
				board := mustPropose(t, d, p, nil, Request{}, rng)
				s.add(Event{Kind: Proposed, Shown: board.Offers()})
				for _, q := range board.Quests {
					if d == after {
						shown[q.Type]++
					}
					if q.Type == "kill" {
						s.accept("", q.ID)
						s.end(Submitted, q.ID)
					}
				}
				for _, e := range s.events[from:] {
					p.Apply(Rules{}, e)
				}
			}
		}
		if shown["craft"] > 0 || shown["fish"] < 20 || shown["kill"] < 20*30*3/2 {
			t.Errorf("%s shows %v", name, shown)
		}
	}
}

func TestBadSetupsAreRefusedWithTheCause(t *testing.T) {
	quest := func(id QuestID, questType QuestType, weight float64) Quest {
		return Quest{ID: id, Type: questType, Weight: weight, Enabled: true}
	}
	for _, c := range []struct {
		director string
		rules    Rules
		quests   []Quest
		want     string
	}{
		{Random, Rules{}, nil, "no quest to show"},
		{Random, Rules{}, []Quest{quest("a", "kill", 1), quest("a", "kill", 1)}, `"a" is repeated (quests 1 and 2)`},
		{Random, Rules{}, []Quest{quest("", "kill", 1)}, "quest 1 has no id"},
		{Random, Rules{}, []Quest{quest("a", "", 1)}, `"a" has no type`},
		{Random, Rules{}, []Quest{quest("a", "kill", math.NaN())}, "weight NaN"},
		{Random, Rules{}, []Quest{quest("a", "kill", -1)}, "weight -1"},
		{Random, Rules{}, []Quest{quest("a", "kill", 1), quest("b", "kill", 0)}, "board.size is 3 but the catalog has 1"},
		{Random, Rules{Size: -1}, nightingale(), "board.size is -1"},
		{Random, Rules{MaxActive: -1}, nightingale(), "board.max_active is -1"},
		{Adaptive, Rules{MaxPerType: 4}, nightingale(), "board.max_per_type is 4"},
		{CMAB, Rules{Alpha: 2}, nightingale(), "board.alpha is 2"},
		{CMAB, Rules{Size: 5}, manyTypes(30), "cmab cannot hold the 278256 arms"},
		{"best", Rules{}, nightingale(), "random, cmab, adaptive"},
	} {
		catalog, err := NewCatalog(c.quests)
		if err == nil {
			_, err = NewDirector(c.director, c.rules, catalog)
		}
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func manyTypes(n int) []Quest {
	counts := map[QuestType]int{}
	for i := range n {
		counts[QuestType(fmt.Sprint("t", i))] = 6
	}
	return questsOf(counts)
}

func TestDirectorServesManyGoroutinesAsItDoesOne(t *testing.T) {
	for _, name := range Names() {
		d, p := mustDirector(t, name, Rules{}, nightingale()), newScript().rounds(20, "kill").player()
		run := func() (boards string) {
			rng := newRand(1)
			for range 200 {
				board, err := d.Propose(p, nil, Request{}, rng)
				boards += fmt.Sprint(board.Offers(), err)
			}
			return boards
		}
		want := run()
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() {
				if run() != want {
					t.Errorf("%s gives other boards", name)
				}
			})
		}
		wg.Wait()
	}
}
