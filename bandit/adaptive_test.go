package bandit

import (
	"bufio"
	"cmp"
	"encoding/json"
	"math"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/questlog/questlog/internal/shareddata"
)

func TestEveryMixWithinTheLimitKeepsAChance(t *testing.T) {
	d, p := mustDirector(t, Adaptive, Rules{}, nightingale()), newScript().rounds(500, "kill").player()
	types := []QuestType{"acquire", "build", "craft", "kill"}
	total := 0.0
	for _, arm := range multisets(4, 3) {
		chance := d.Propensity(p, nil, nil, []QuestType{types[arm[0]], types[arm[1]], types[arm[2]]})
		if total += chance; arm[0] == arm[2] && chance != 0 || arm[0] != arm[2] && chance < 0.001 {
			t.Errorf("mix %v has probability %v", arm, chance)
		}
	}
	if math.Abs(total-1) > 1e-12 {
		t.Errorf("the probabilities sum to %v", total)
	}
}

func TestNewPlayerStartsFromThePopulation(t *testing.T) {
	var pop Population
	for range 50 {
		pop.Add(newScript().rounds(3, "craft").player())
	}
	d := mustDirector(t, Adaptive, Rules{}, nightingale())
	if chance := d.Propensity(new(Player), &pop, nil, []QuestType{"craft", "craft", "acquire"}); chance < 0.9 {
		t.Errorf("the popular type and the untried one have probability %v", chance)
	}
}

func TestRefusedQuestsAreSeldomShownNext(t *testing.T) {
	s := newScript()
	s.board("", "kill-0", "kill-1", "kill-2")
	d, p, rng, again := mustDirector(t, Adaptive, Rules{}, questsOf(map[QuestType]int{"kill": 9})), s.player(), newRand(1), 0
	for range 1000 {
		for _, q := range mustPropose(t, d, p, nil, Request{}, rng).Quests {
			if q.ID <= "kill-2" {
				again++
			}
		}
	}
	if again > 100 {
		t.Errorf("%d of 3000 quests were just refused; chance would give 1000", again)
	}
}

func TestAdaptiveLearnsAmongThirtyTypes(t *testing.T) {
	s := newScript()
	for range 5 {
		s.board("", "t17-0")
		s.accept("", "t17-0")
		s.end(Submitted, "t17-0")
	}
	board := mustPropose(t, mustDirector(t, Adaptive, Rules{Size: 5}, manyTypes(30)), s.player(), nil, Request{}, newRand(1))
	if others := slices.DeleteFunc(mixOf(board), func(t QuestType) bool { return t == "t17" }); len(others) != 1 {
		t.Errorf("got %v", mixOf(board))
	}
}

func TestBeliefIsABetaPosterior(t *testing.T) {
	s := newScript()
	s.board("", "kill-1", "kill-2", "kill-3")
	s.accept("", "kill-1")
	// Beta(0.5 + 1, 1.5 + 2). Its quantiles are from integrating the density numerically.
	b := s.player().Beliefs(nil, "build")[1]
	if b.Type != "kill" || b.Evidence != 3 || math.Abs(b.Mean-0.3) > 1e-12 || math.Abs(b.Low-0.0460072) > 1e-6 || math.Abs(b.High-0.6507072) > 1e-6 {
		t.Errorf("got %+v", b)
	}
}

// Each quest is predicted before its board is learned from. The overall rate is
// given the advantage of hindsight.
func TestAdaptivePredictsRealAcceptsBetterThanOneRate(t *testing.T) {
	type line struct {
		Type, Player string
		Time         time.Time
		Proposal     ProposalID
		Quest        QuestID
		Quests       []struct {
			ID   QuestID
			Type QuestType
		}
	}
	file, err := os.Open(shareddata.Path(t, "farmquest/events.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	var lines []line
	accepted := map[[2]string]bool{}
	for scanner := bufio.NewScanner(file); scanner.Scan(); {
		var l line
		if err := json.Unmarshal(scanner.Bytes(), &l); err != nil {
			t.Fatal(err)
		}
		if lines = append(lines, l); l.Type == "quest_accept" {
			accepted[[2]string{string(l.Proposal), string(l.Quest)}] = true
		}
	}

	kinds := map[string]Kind{"quest_proposal": Proposed, "quest_accept": Accepted, "quest_submit": Submitted}
	var census Census
	players := map[string]*Player{}
	var shown, taken, loss float64
	for i, l := range lines {
		p := cmp.Or(players[l.Player], new(Player))
		players[l.Player] = p
		e := Event{Kind: kinds[l.Type], Key: uint64(i), Time: l.Time.UnixMilli(), Proposal: l.Proposal, Quest: l.Quest}
		for _, q := range l.Quests {
			e.Shown = append(e.Shown, Offer{q.ID, q.Type})
			beliefs := p.Beliefs(census.Population(), q.Type)
			chance := beliefs[slices.IndexFunc(beliefs, func(b Belief) bool { return b.Type == q.Type })].Mean
			if shown++; accepted[[2]string{string(l.Proposal), string(q.ID)}] {
				taken++
			} else {
				chance = 1 - chance
			}
			loss -= math.Log(chance)
		}
		census.Apply(p, Rules{}, e)
	}
	rate := taken / shown
	oneRate := -rate*math.Log(rate) - (1-rate)*math.Log(1-rate)
	t.Logf("log-loss over %v quests: adaptive %.3f, one overall rate %.3f", shown, loss/shown, oneRate)
	if !(loss/shown < oneRate) {
		t.Error("adaptive does no better")
	}
}

func TestTypesBelievedAlikeTakeTurns(t *testing.T) {
	s := newScript().rounds(30, "kill")
	s.board("", "kill-1", "build-1")
	s.accept("", "kill-1")
	d, p := mustDirector(t, Adaptive, Rules{}, questsOf(map[QuestType]int{"build": 9, "craft": 9, "kill": 9})), s.player()
	if chance := d.Propensity(p, nil, nil, []QuestType{"kill", "kill", "craft"}); chance < 0.75 {
		t.Errorf("the type that was not just refused has probability %v", chance)
	}
}
