package bandit

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/questlog/questlog/bandit/player"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/quest"
)

func hold(s *script, n int) {
	for i := range n {
		id, q := quest.ProposalID(fmt.Sprint("h", i)), quest.ID(fmt.Sprint("kill-", i))
		s.board(id, q)
		s.accept(id, q)
	}
}

func TestWhichBoardsTeach(t *testing.T) {
	for _, story := range []struct {
		name  string
		write func(*script)
		want  string
	}{
		{"an accept with no board is held but teaches nothing", func(s *script) {
			s.accept("lost", "kill-1")
		}, "0 boards, 1 accepted, holds [kill-1]:"},
		{"a board shown while five are held teaches nothing", func(s *script) {
			hold(s, 5)
			s.board("full", "build-1")
		}, "6 boards, 5 accepted, holds [kill-0 kill-1 kill-2 kill-3 kill-4]: kill 5/5"},
		{"each board has its own limit", func(s *script) {
			hold(s, 5)
			s.board("free", "build-1").Board = "daily"
		}, "6 boards, 5 accepted, holds [kill-0 kill-1 kill-2 kill-3 kill-4]: build 0/1 kill 5/5"},
		{"a game that reports no endings goes on teaching", func(s *script) {
			hold(s, 6)
			s.board("free", "build-1")
		}, "7 boards, 6 accepted, holds [kill-0 kill-1 kill-2 kill-3 kill-4 kill-5]: build 0/1 kill 5/5"},
		{"the game can say that the player is full", func(s *script) {
			s.board("full", "build-1").Held = []quest.ID{"a", "b", "c", "d", "e", "f"}
			s.board("free", "craft-1").Held = []quest.ID{}
		}, "2 boards, 0 accepted, holds []: craft 0/1"},
		{"prefetched boards that are never opened are no refusals", func(s *script) {
			for i := range 5 {
				s.board(quest.ProposalID(fmt.Sprint(i)), "kill-1", "build-1").Prefetched = true
			}
			s.add(Event{Event: quest.Event{Kind: quest.Viewed, Proposal: "4"}})
		}, "1 boards, 0 accepted, holds []: build 0/1 kill 0/1"},
		{"a board that the game replaced is no refusal", func(s *script) {
			ours := s.board("A", "kill-1")
			ours.Director, ours.Propensity = Random, 0.5
			s.board("A", "build-1")
		}, "1 boards, 0 accepted, holds []: build 0/1"},
		{"an accept dated years ahead still ends", func(s *script) {
			s.board("A", "kill-1")
			s.accept("A", "kill-1").Time += 70 * year
			s.end(quest.Abandoned, "kill-1")
		}, "1 boards, 1 accepted, holds []: kill 1/1-1"},
	} {
		t.Run(story.name, func(t *testing.T) {
			s := newScript()
			story.write(s)
			for seed := range uint64(10) {
				if got := summary(fold(shuffled(slices.Concat(s.events, s.events), seed))); got != story.want {
					t.Fatalf("got  %s\nwant %s", got, story.want)
				}
			}
		})
	}
}

func TestLongHistoryIsCountedAndFollowed(t *testing.T) {
	s := newScript().rounds(600, "kill")
	if got, want := summary(s.player()), "600 boards, 600 accepted, holds []: build 0/600 craft 0/600 kill 600/600"; got != want {
		t.Errorf("got %s", got)
	}
	if got := favourite(s.rounds(30, "craft").player()); got != "craft" {
		t.Errorf("after a change of taste, the favourite is %s", got)
	}
}

func TestPlayerGoesOnLearningAfterAClockYearsAhead(t *testing.T) {
	s := newScript().rounds(100, "kill")
	for i := range s.events {
		s.events[i].Time += 70 * year
	}
	if p := s.rounds(40, "craft").player(); favourite(p) != "craft" || p.Boards() != 140 {
		t.Errorf("the favourite is %s: %s", favourite(p), summary(p))
	}
}

func TestBoardIsFoundAgainForARetryAndUntilItsRefresh(t *testing.T) {
	s := newScript()
	e := s.board("wanted", "craft-1", "kill-2")
	e.Board, e.Director, e.Propensity, e.Request = "weekly", Adaptive, 0.125, 77
	drawn := s.now
	s.step = 5 * 60 * second
	p := s.rounds(400, "kill").player()
	if got := p.Board("wanted"); got == nil || len(got.Offers) != 2 || got.Propensity != 0.125 || got.Request != 77 {
		t.Errorf("got %+v", got)
	}
	weekly := Rules{Name: "weekly", Refresh: 7 * 24 * time.Hour}
	for now, want := range map[int64]bool{s.now: true, drawn + 7*day - 1: true, drawn + 7*day: false} {
		if ok := weekly.Standing(p, time.UnixMilli(now)) != nil; ok != want {
			t.Errorf("%d ms after it was drawn, it stands: %v", now-drawn, ok)
		}
	}
	if (Rules{Name: "weekly"}).Standing(p, time.UnixMilli(s.now)) != nil {
		t.Error("a board with no refresh stands")
	}
}

func TestMergeJoinsAGuestsPastToAnAccounts(t *testing.T) {
	guest, account := scriptOf(1).rounds(10, "craft"), scriptOf(2)
	guest.board("G", "kill-1", "kill-2")
	guest.accept("G", "kill-1")
	guest.accept("G", "kill-2")
	account.now, account.events = guest.now, make([]Event, len(guest.events)) // so that their keys differ
	account.end(quest.Submitted, "kill-1")
	account.board("A", "build-1")
	a, g := account.player(), guest.player()
	merged := player.Merge(a, g)
	if got, want := summary(merged), "12 boards, 12 accepted, holds [kill-2]: build 0/11 craft 10/10 kill 2/12"; got != want || favourite(merged) != "craft" {
		t.Errorf("got %s", got)
	}
	if !sameState(a, account.player()) || !sameState(g, guest.player()) {
		t.Error("merging changed a player")
	}
	account.board("B", "build-2").Held = []quest.ID{}
	if held := player.Merge(account.player(), g).Active(); len(held) != 0 {
		t.Errorf("the game said that nothing is held, but %v is", held)
	}
	if n := player.Merge().Boards(); n != 0 {
		t.Errorf("nobody has seen %d boards", n)
	}
}

func TestEndlessNamesDoNotGrowAPlayer(t *testing.T) {
	s, p, sizes := newScript(), new(Player), []int{}
	for range 2 {
		from := len(s.events)
		for range 6000 {
			n := len(s.events) + 1e6
			id := quest.ID(fmt.Sprint(n, "-1"))
			s.board("", id, "x"+id).Describe(player.Details{Context: person.Context{"request": person.TextValue(string(id))}})
			s.do(id)
		}
		p.Apply(s.events[from:]...)
		sizes = append(sizes, len(stored(p)))
	}
	if sizes[1] > sizes[0]*115/100 {
		t.Errorf("twice the events grew the state from %d to %d bytes", sizes[0], sizes[1])
	}
}

// chaos returns n events in order of time, which follow no rule: times tie, ids are
// reused, and quests end that never began.
func chaos(n int, rng *rand.Rand) []Event {
	s := newScript()
	some := func() quest.ID { return quest.ID(fmt.Sprint("t", rng.IntN(3), "-", rng.IntN(3))) }
	id := func() quest.ProposalID { return []quest.ProposalID{"", "a", "b", "c"}[rng.IntN(4)] }
	for range n {
		s.step = []int64{0, 0, 1, 2 * hour}[rng.IntN(4)]
		switch kind := quest.Kind(1 + rng.IntN(6)); kind {
		case quest.Proposed:
			e := s.board(id(), some(), some(), some())
			e.Prefetched = rng.IntN(5) == 0
			e.Describe(player.Details{
				Context: person.Context{"level": person.NumberValue(float64(rng.IntN(9) - 2))}, MaxActive: DefaultMaxActive,
				Tags: []map[string]string{{"zone": string(id())}}, Rewards: [][]string{{"gold"}}, Goals: []string{"gold"}[:rng.IntN(2)],
			})
			if rng.IntN(4) == 0 {
				e.Held, e.Director, e.Propensity = []quest.ID{some(), some()}[:rng.IntN(3)], Random, rng.Float64()
			}
		case quest.Viewed:
			s.add(Event{Event: quest.Event{Kind: kind, Proposal: id()}})
		case quest.Accepted:
			s.accept(id(), some())
		default:
			s.end(kind, some())
		}
	}
	return s.events
}

func TestStateIsTheSameInAnyOrderAndAfterARestart(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		rng := newRand(rapid.Uint64().Draw(t, "seed"))
		events, delay := chaos(1+rng.IntN(100), rng), 2000
		if rng.IntN(12) == 0 {
			events, delay = chaos(700, rng), 1+rng.IntN(30)
		}
		places := make(map[uint64]int)
		for i, e := range events {
			places[e.Key] = i + rng.IntN(delay)
		}
		arrivals := slices.SortedFunc(slices.Values(events), func(a, b Event) int { return cmp.Compare(places[a.Key], places[b.Key]) })

		// Learning about the population leaves no trace in a player either.
		p, census, restart := new(Player), NewCensus(nil), rng.IntN(len(arrivals))
		for i, e := range arrivals {
			if i == restart {
				if err := p.UnmarshalBinary(stored(p)); err != nil {
					t.Fatal(err)
				}
			}
			census.Apply(p, e)
		}
		if want := fold(events); !sameState(p, want) {
			t.Fatalf("got  %s\nwant %s", summary(p), summary(want))
		}
		// Nor does it matter where the checkpoints fall.
		checkpoint := must(player.Advance(nil, nil, "", arrivals[:restart]...))
		var resumed Player
		if err := resumed.Restore(nil, string(checkpoint), arrivals[restart:]...); err != nil || !sameState(&resumed, p) || summary(&resumed) != summary(p) {
			t.Fatalf("from a checkpoint, got %s, %v", summary(&resumed), err)
		}
		if err := new(Tally).UnmarshalBinary(must(census.Tally().MarshalBinary())); err != nil {
			t.Fatal(err)
		}
	})
}

func TestStateOfAnotherVersionOrCutShortIsRefused(t *testing.T) {
	data := stored(fold(chaos(60, newRand(1))))
	for n := range data {
		if new(Player).UnmarshalBinary(data[:n]) == nil {
			t.Fatalf("%d of %d bytes were taken for a player", n, len(data))
		}
	}
	data[0] = 1
	if err := new(Player).UnmarshalBinary(data); err == nil || !strings.Contains(err.Error(), "version 1") {
		t.Errorf("got %v", err)
	}
}

func FuzzStoredState(f *testing.F) {
	events, census := chaos(400, newRand(1)), NewCensus(nil)
	f.Add(stored((&script{events: events}).teach(census)))
	f.Add(stored(fold(events[:20])))
	f.Add(must(census.Tally().MarshalBinary()))
	d := directorOf(Adaptive, Rules{}, manyTypes(3))
	f.Fuzz(func(_ *testing.T, data []byte) {
		var p Player
		if p.UnmarshalBinary(data) == nil {
			NewModel().Beliefs(&p, d.catalog)
			_, _ = d.Propose(&p, nil, Request{}, newRand(1))
		}
		var tally Tally
		if tally.UnmarshalBinary(data) == nil {
			NewModel(&tally).Qualities(d.catalog)
		}
	})
}
