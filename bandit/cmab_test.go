package bandit

import (
	"fmt"
	"math"
	"testing"

	"github.com/questlog/questlog/quest"
)

// armValues returns cmab's Q and N for each arm, named by the first letters of its types.
func armValues(rules Rules, p *Player) map[string]armValue {
	d := directorOf(CMAB, rules, nightingale())
	u, values := &must(d.plan(p, nil, Request{})).ucb, map[string]armValue{}
	for a, arm := range u.arms {
		name := ""
		for _, t := range arm {
			name += string(d.types[t][:1])
		}
		values[name] = u.values[a]
	}
	return values
}

func TestPaperHas20ArmsAnd34Superarms(t *testing.T) {
	set, err := newArmSet(4, 3)
	if err != nil || len(set.arms) != 20 || len(set.superarms) != 34 {
		t.Errorf("%d arms and %d superarms, %v", len(set.arms), len(set.superarms), err)
	}
}

// Yu et al. 2022, section 4.2: of kill, kill, build, build and acquire, the builds are refused.
func TestPapersWorkedRewardExample(t *testing.T) {
	s := newScript()
	s.board("P", "kill-deer", "kill-bears", "build-walls", "build-doors", "acquire-logs")
	for _, q := range []quest.ID{"kill-deer", "kill-bears", "acquire-logs"} {
		s.accept("P", q)
	}
	values := armValues(Rules{Size: 5}, s.player())
	for arm, want := range map[string]float64{
		"abbkk": 3, // the arm shown
		"bbcck": 1, // S1: a kill
		"kkkkk": 2, // S2: two kills
		"aaaac": 1, // S3: an acquire
		"accck": 2, // S4: a kill and an acquire
		"aackk": 3, // S5: two kills and an acquire
	} {
		if v := values[arm]; v.q != want || v.n != 1 {
			t.Errorf("arm %s has %+v, want a reward of %v", arm, v, want)
		}
	}
	if v := values["bbbcc"]; v.n != 0 {
		t.Errorf("an arm that shares nothing was updated: %+v", v)
	}
}

func TestStepSize(t *testing.T) {
	s := newScript().rounds(2, "kill")
	s.board("", "kill-1", "build-1", "craft-1")
	// Rewards of 1, 1 and 0. By hand, with α = 0.5: 0.5, 0.75, 0.375.
	for alpha, want := range map[float64]float64{0: 2.0 / 3, 0.5: 0.375} {
		values := armValues(Rules{Alpha: alpha}, s.player())
		if v := values["bck"]; math.Abs(v.q-want) > 1e-15 || v.n != 3 || values["kkk"].n != 2 {
			t.Errorf("α = %v: got %+v, want %v", alpha, v, want)
		}
	}
}

func TestValuesCoverSettledBoards(t *testing.T) {
	s := newScript().rounds(300, "kill")
	for range 100 {
		s.board("", "kill-1", "build-1", "craft-1")
	}
	if v := armValues(Rules{}, s.rounds(100, "acquire").player())["bck"]; v.n != 500 || math.Abs(v.q-0.6) > 1e-12 {
		t.Errorf("got %+v, want 300 rewards over 500 boards", v)
	}
}

func TestNewPlayersSpreadOverAllArms(t *testing.T) {
	d, rng, arms := directorOf(CMAB, Rules{}, nightingale()), newRand(1), map[string]int{}
	for range 1000 {
		arms[fmt.Sprint(mixOf(must(d.Propose(new(Player), nil, Request{}, rng))))]++
	}
	if len(arms) != 20 {
		t.Errorf("got %v", arms)
	}
}
