package bandit

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/questlog/questlog/condition"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/quest"
)

func TestLoggedChancesMatchTheFrequenciesShown(t *testing.T) {
	t.Parallel()
	weighted := questsOf(map[quest.Type]int{"build": 4, "craft": 1, "kill": 3})
	for i, q := range weighted {
		weighted[i].Weight = map[quest.ID]float64{"kill-0": 9, "build-1": 0.2, "craft-0": 3}[q.ID] + 0.1
	}
	small := questsOf(map[quest.Type]int{"acquire": 3, "build": 5, "craft": 4, "kill": 6})
	steered := edited(edited(small, func(q *Quest) { q.Pin = true }, "build-2"), func(q *Quest) { q.MaxShare = 0.05 }, "kill-0", "kill-1", "craft-1")
	steered = edited(edited(steered, func(q *Quest) { q.Weight = 0.2 }, "kill-1", "kill-2"), func(q *Quest) { q.Weight = 4 }, "acquire-0")
	veteran := newScript().rounds(3, "kill").rounds(1, "craft").player()
	for _, c := range []struct {
		name    string
		quests  []Quest
		rules   Rules
		player  *Player
		request Request
	}{
		{name: "new player", quests: small, player: new(Player)},
		{name: "known player", quests: small, player: veteran},
		{name: "weights and a scarce type", quests: weighted, rules: Rules{Size: 4}, player: veteran},
		{name: "a pin, shares and weights", quests: steered, player: veteran},
		{name: "exhausted types", quests: small, rules: Rules{MaxPerType: 1}, player: veteran,
			request: Request{Eligible: []quest.ID{"kill-1", "build-1", "build-2", "build-3", "craft-1"}, Exclude: []quest.ID{"craft-1"}}},
		{name: "short board", quests: small, player: veteran, request: Request{Eligible: []quest.ID{"kill-1", "build-1"}}},
	} {
		for _, name := range Names() {
			t.Run(c.name+"/"+name, func(t *testing.T) {
				draws := float64(size(2000, 6000))
				d, rng := directorOf(name, c.rules, c.quests), newRand(1)
				seen, logged := map[string]float64{}, map[string]float64{}
				for i, chance := range must(d.Odds(c.player, nil, c.request)).Shown {
					logged[string(d.catalog.At(i).ID)] = chance
				}
				note := func(what string, chance float64) {
					if earlier, ok := logged[what]; ok && math.Abs(earlier-chance) > 1e-12 {
						t.Fatalf("%s has both %v and %v", what, earlier, chance)
					}
					seen[what], logged[what] = seen[what]+1, chance
				}
				for range int(draws) {
					board := must(d.Propose(c.player, nil, c.request, rng))
					note(fmt.Sprint(mixOf(board)), board.Propensity)
					for _, pick := range board.Picks {
						note(string(pick.ID), pick.Propensity)
					}
				}
				for what, p := range logged {
					if math.Abs(seen[what]-draws*p) > 4*math.Sqrt(max(draws*p*(1-p), 0))+2 {
						t.Errorf("%s is logged at %.4f and shown at %.4f", what, p, seen[what]/draws)
					}
				}
			})
		}
	}
}

func TestRandomIsHypergeometric(t *testing.T) {
	d, rng := directorOf(Random, Rules{}, nightingale()), newRand(1)
	board := must(d.Propose(new(Player), nil, Request{}, rng))
	for !slices.Equal(mixOf(board), []quest.Type{"build", "build", "kill"}) {
		board = must(d.Propose(new(Player), nil, Request{}, rng))
	}
	// By hand: C(33,2)·27 of the paper's 166,650 boards, and 3 of its 101 quests.
	if math.Abs(board.Propensity-528.0*27/166650) > 1e-15 || math.Abs(board.Picks[0].Propensity-3.0/101) > 1e-15 {
		t.Errorf("got %v and %v", board.Propensity, board.Picks[0].Propensity)
	}
}

func TestBoardsFollowTheRequest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rng := newRand(rapid.Uint64().Draw(t, "seed"))
		counts := map[quest.Type]int{"t0": 5}
		for i := range rng.IntN(5) {
			counts[quest.Type(fmt.Sprint("t", i+1))] = 1 + rng.IntN(4)
		}
		quests := questsOf(counts)
		some := func() []quest.ID {
			ids := []quest.ID{"unknown"}
			for range rng.IntN(2 * len(quests)) {
				ids = append(ids, quests[rng.IntN(len(quests))].ID)
			}
			return [][]quest.ID{nil, ids}[rng.IntN(2)]
		}
		for i := 5; i < len(quests); i++ {
			quests[i].Enabled, quests[i].Weight = rng.IntN(6) > 0, []float64{0, 1e-6, 1, 1e6}[rng.IntN(4)]
		}
		rules, p := Rules{Size: 1 + rng.IntN(5), MaxActive: 9}, fold(chaos(rng.IntN(100), rng))
		request := Request{Eligible: some(), Exclude: some(), Active: some()}
		held := request.Active
		if held == nil {
			held = p.Active()
		}
		allowed, available := map[quest.ID]bool{}, map[quest.Type]int{}
		for _, q := range quests {
			if q.Enabled && q.Weight > 0 && (request.Eligible == nil || slices.Contains(request.Eligible, q.ID)) && !slices.Contains(slices.Concat(request.Exclude, held), q.ID) {
				allowed[q.ID] = true
				available[q.Type]++
			}
		}
		for _, name := range Names() {
			d := directorOf(name, rules, quests)
			board, err := d.Propose(p, nil, request, rng)
			if len(allowed) == 0 && errors.Is(err, ErrNoQuests) {
				continue
			}
			shown := map[quest.ID]bool{}
			for _, pick := range board.Picks {
				if allowed[pick.ID] && pick.Propensity > 0 && pick.Propensity <= 1 {
					shown[pick.ID] = true
				}
			}
			size := min(rules.Size, len(allowed))
			if err != nil || len(board.Picks) != size || len(shown) != size || math.Abs(sum(must(d.Odds(p, nil, request)).Shown)-float64(size)) > 1e-9 ||
				!(board.Propensity > 0 && board.Propensity <= 1) || fmt.Sprint(board.Available) != fmt.Sprint(available) {
				t.Fatalf("%s shows %+v (%v) out of %v", name, board, err, allowed)
			}
		}
	})
}

func TestLargestBoardWithExtremeWeightsHasExactChances(t *testing.T) {
	quests := manyTypes(30)
	for i := range quests {
		quests[i].Weight = []float64{1e-6, 1, 1e6}[i%3]
	}
	s := newScript()
	for range 10 {
		s.board("", "t1-0", "t2-0")
		s.do("t1-0")
	}
	for _, name := range []string{Random, Adaptive} {
		odds := must(directorOf(name, Rules{Size: MaxSize, MaxPerType: 2}, quests).Odds(s.player(), nil, Request{}))
		if total := sum(odds.Shown); !(math.Abs(total-MaxSize) < 1e-9) {
			t.Errorf("%s's chances sum to %v", name, total)
		}
	}
}

func ruledQuests() []Quest {
	quests := questsOf(map[quest.Type]int{"q": 8})
	quests[1].When = must(condition.Compile("context.level >= 5"))
	quests[2].Requires = []quest.ID{"q-0", "tutorial"}
	quests[3].Once = true
	quests[4].Cooldown = 24 * time.Hour
	quests[5].Starts, quests[5].Ends = time.UnixMilli(noon+day), time.UnixMilli(noon+2*day)
	quests[6].Boards = []string{"daily"}
	return append(quests, Quest{ID: "tutorial", Type: "q"})
}

func TestCatalogRulesBindEveryDirector(t *testing.T) {
	s := newScript()
	check := func(rules Rules, context person.Context, want string) {
		t.Helper()
		request := s.request()
		request.Context, rules.Size = context, 1
		for _, name := range Names() {
			got := ""
			for i, chance := range must(directorOf(name, rules, ruledQuests()).Odds(s.player(), nil, request)).Shown {
				if chance > 0 {
					got += fmt.Sprint(i)
				}
			}
			if got != want {
				t.Errorf("%s may show quests %s, want %s", name, got, want)
			}
		}
	}
	check(Rules{}, nil, "0347")
	check(Rules{Name: "daily"}, person.Context{"level": person.NumberValue(5)}, "013467")

	s.board("", "q-0", "q-3", "q-4")
	s.do("q-0")
	s.accept("", "q-3")
	s.end(quest.Abandoned, "q-3")
	check(Rules{}, person.Context{"level": person.NumberValue(4)}, "037")

	s.end(quest.Submitted, "tutorial") // which no board showed
	s.do("q-3")
	check(Rules{}, nil, "027")
	s.rounds(500, "kill") // so that the board is long forgotten
	check(Rules{}, nil, "027")
	s.now += day
	check(Rules{}, nil, "02457")
	s.now += day
	check(Rules{}, nil, "0247")
}

func TestHiddenNamesTheQuestsThatNobodyCanSee(t *testing.T) {
	catalog, contexts := must(NewCatalog(ruledQuests())), []*condition.Input{condition.Prepare(person.Context{"level": person.NumberValue(2)}), condition.Prepare(nil)}
	got := fmt.Sprint(catalog.Hidden(time.UnixMilli(noon+3*day), contexts, func(quest.ID) bool { return false }))
	want := "[{q-1 No recent request has met its condition, context.level >= 5.} {q-2 It requires tutorial, which nobody has finished or can be shown.} " +
		"{q-5 Its season ended at 2027-01-17T08:00:00Z.}]"
	if got != want {
		t.Errorf("got %s", got)
	}
	if got := catalog.Hidden(time.UnixMilli(noon+day), nil, func(quest.ID) bool { return true }); got != nil {
		t.Errorf("got %s", got)
	}
}

func TestGameThatReportsNoEndingsDoesNotRunOutOfQuests(t *testing.T) {
	s := newScript()
	hold(s, 8)
	board := must(directorOf(Random, Rules{}, questsOf(map[quest.Type]int{"kill": 8})).Propose(s.player(), nil, Request{}, newRand(1)))
	if board.Available["kill"] != 3 {
		t.Errorf("got %+v", board)
	}
}

func TestWeightSetsHowOftenAQuestIsShown(t *testing.T) {
	quests := []Quest{{ID: "rare", Type: "kill", Weight: 1, Enabled: true}, {ID: "common", Type: "kill", Weight: 3, Enabled: true}}
	for _, name := range Names() {
		if got := share(t, directorOf(name, Rules{Size: 1}, quests), new(Player), nil, Request{}, "common"); math.Abs(got-0.75) > 0.005 {
			t.Errorf("%s shows the quest of weight 3 with chance %v", name, got)
		}
	}
}

func TestRetiredTypeGoesNewTypeIsExploredAndTheRestIsRemembered(t *testing.T) {
	quests := questsOf(map[quest.Type]int{"acquire": 20, "build": 20, "kill": 20, "fish": 20})
	for _, name := range []string{CMAB, Adaptive} {
		before, after := directorOf(name, Rules{}, nightingale()), directorOf(name, Rules{}, quests)
		shown := map[quest.Type]int{}
		for seed := range uint64(5) {
			s, p, rng := newScript(), new(Player), newRand(seed)
			for i := range 130 {
				d, from := before, len(s.events)
				if i >= 100 {
					d = after
				}
				board := must(d.Propose(p, nil, Request{}, rng))
				s.add(d.Event(Request{}, board))
				for _, q := range board.Picks {
					if d == after {
						shown[q.Type]++
					}
					if q.Type == "kill" {
						s.do(q.ID)
					}
				}
				for _, e := range s.events[from:] {
					p.Apply(e)
				}
			}
		}
		if shown["craft"] > 0 || shown["fish"] < 5 || shown["kill"] < 5*30*3/2 {
			t.Errorf("%s shows %v", name, shown)
		}
	}
}

func TestBadSetupsAreRefusedWithTheCause(t *testing.T) {
	row := func(id quest.ID, questType quest.Type, weight float64, requires ...quest.ID) Quest {
		return Quest{ID: id, Type: questType, Weight: weight, Enabled: true, Requires: requires}
	}
	for _, c := range []struct {
		director string
		rules    Rules
		quests   []Quest
		want     string
	}{
		{Random, Rules{}, nil, "no quest to show"},
		{Random, Rules{}, []Quest{row("a", "kill", 1), row("a", "kill", 1)}, `quest 2: "a" is also the id of quest 1`},
		{Random, Rules{}, []Quest{row("", "kill", 1)}, "quest 1: it has no id"},
		{Random, Rules{}, []Quest{row("a", "", 1)}, `"a" has no type`},
		{Random, Rules{}, []Quest{row("a", "kill", math.NaN())}, "weight NaN"},
		{Random, Rules{}, []Quest{row("a", "kill", 1, "b"), row("b", "kill", 1, "c"), row("c", "kill", 1, "b")}, "b requires c requires b"},
		{Random, Rules{}, []Quest{row("a", "kill", 1), row("b", "kill", 0)}, "board.size is 3 but the catalog has 1"},
		{Random, Rules{Name: "weekly", Size: 8}, ruledQuests(), "boards.weekly.size is 8 but the catalog has 7"},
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

func TestDirectorServesManyGoroutinesAsItDoesOne(t *testing.T) {
	census := NewCensus(nil)
	p := newScript().rounds(20, "kill").teach(census)
	model := NewModel(census.Tally())
	for _, name := range Names() {
		d := directorOf(name, Rules{}, nightingale())
		run := func() (boards string) {
			rng := newRand(1)
			for range 50 {
				boards += fmt.Sprint(must(d.Propose(p, model, Request{}, rng)))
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
