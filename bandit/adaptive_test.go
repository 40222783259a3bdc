package bandit

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/questlog/questlog/quest"
)

func TestEveryAllowedQuestKeepsAChance(t *testing.T) {
	odds := must(directorOf(Adaptive, Rules{}, nightingale()).Odds(newScript().rounds(100, "kill").player(), nil, Request{}))
	if least := slices.Min(odds.Shown); least < 1e-4 {
		t.Errorf("one has %v", least)
	}
}

func TestNewPlayerStartsFromThePopulation(t *testing.T) {
	census := NewCensus(nil)
	for i := range 50 {
		scriptOf(i).rounds(3, "craft").teach(census)
	}
	if got := share(t, directorOf(Adaptive, Rules{}, nightingale()), new(Player), census.Model(), Request{}, "craft"); got < 1.9 {
		t.Errorf("a board has %v quests of the popular type", got)
	}
}

func TestRefusedAndPrefetchedQuestsAreSeldomShownNext(t *testing.T) {
	for _, prefetched := range []bool{false, true} {
		s := newScript()
		s.board("", "kill-a0", "kill-a1", "kill-a2").Prefetched = prefetched
		d := directorOf(Adaptive, Rules{}, append(questsOf(map[quest.Type]int{"kill": 6}),
			Quest{ID: "kill-a0", Type: "kill", Weight: 1, Enabled: true}, Quest{ID: "kill-a1", Type: "kill", Weight: 1, Enabled: true}))
		if got := share(t, d, s.player(), nil, s.request(), "kill-a"); got > 0.1 {
			t.Errorf("%v of them are on the next board; chance would give 0.75", got)
		}
	}
}

func TestTypesBelievedAlikeTakeTurns(t *testing.T) {
	s := newScript().rounds(30, "kill")
	s.board("", "kill-1", "build-1")
	s.do("kill-1")
	d := directorOf(Adaptive, Rules{}, questsOf(map[quest.Type]int{"build": 9, "craft": 9, "kill": 9}))
	if got := share(t, d, s.player(), nil, s.request(), "craft"); got < 0.75 {
		t.Errorf("the type that was not just refused has chance %v", got)
	}
}

func TestPlayersTasteForATagIsLearnedAndGivenAsTheReason(t *testing.T) {
	quests := questsOf(map[quest.Type]int{"a": 20, "b": 20})
	for i := range quests {
		quests[i].Tags = map[string]string{"zone": []string{"marsh", "hill", "coast", "wood"}[i%4]}
	}
	random, s, rng := directorOf(Random, Rules{}, quests), newScript(), newRand(1)
	for range 15 {
		board := must(random.Propose(new(Player), nil, Request{}, rng))
		s.add(random.Event(Request{}, board))
		for _, pick := range board.Picks {
			if pick.Tags["zone"] == "marsh" {
				s.do(pick.ID)
			}
		}
	}
	for _, pick := range must(directorOf(Adaptive, Rules{}, quests).Propose(s.player(), nil, s.request(), rng)).Picks {
		reason := ParseReason(must(json.Marshal(pick.Reason)))
		if pick.Tags["zone"] != "marsh" || clause(reason.Factors[0]) != "the player favours quests whose zone is marsh" {
			t.Errorf("shows %s in the %s: %s", pick.ID, pick.Tags["zone"], reason)
		}
	}
}

func TestGoalsCountFromTheFirstBoard(t *testing.T) {
	quests := nightingale()
	for i := range quests {
		quests[i].Rewards = []Reward{{Item: map[bool]string{true: "iron", false: "gold"}[i%10 == 0]}}
	}
	board := must(directorOf(Adaptive, Rules{}, quests).Propose(new(Player), nil, Request{Goals: []string{"iron", "unknown"}}, newRand(1)))
	for _, pick := range board.Picks {
		const want = "It pays iron, which the player is after"
		if pick.Rewards[0].Item != "iron" || !strings.HasPrefix(pick.Reason.String(), want) {
			t.Errorf("shows %s, which pays %v: %s", pick.ID, pick.Rewards, pick.Reason)
		}
	}
}

func TestBoardThatIsStillOpenIsNoRefusal(t *testing.T) {
	s := newScript().rounds(2, "craft")
	mean := func() float64 { return NewModel().Beliefs(s.player(), nil)[2].Mean }
	s.board("", "build-1")
	before := mean()
	s.board("", "kill-1", "kill-2", "kill-3")
	open := mean()
	s.do("kill-1")
	if math.Abs(open-before) > 0.01 || mean() < open+0.05 {
		t.Errorf("the belief was %v, %v with the board open, and %v once a quest on it was finished", before, open, mean())
	}
}
