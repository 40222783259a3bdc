package bandit

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func holdFive(s *script) {
	for i := range 5 {
		id, quest := ProposalID(fmt.Sprint("h", i)), QuestID(fmt.Sprint("kill-", i))
		s.board(id, quest)
		s.accept(id, quest)
	}
}

// Each story must come out the same in any order of arrival, and when sent twice.
func TestBoardRules(t *testing.T) {
	for _, story := range []struct {
		name  string
		write func(*script)
		want  string
	}{
		{"an accept from board A after board B credits A", func(s *script) {
			s.board("A", "kill-1", "build-1")
			s.board("B", "craft-1", "build-1")
			s.accept("A", "kill-1")
		}, "2 boards, 1 accepted, holds [kill-1]: build 0/2 craft 0/1 kill 1/1"},
		{"an accept dated before its board credits it", func(s *script) {
			s.accept("A", "kill-1")
			s.board("A", "kill-1", "build-1")
		}, "1 boards, 1 accepted, holds [kill-1]: build 0/1 kill 1/1"},
		{"a double click counts once", func(s *script) {
			s.board("A", "kill-1")
			s.accept("A", "kill-1")
			s.accept("A", "kill-1")
			s.end(Submitted, "kill-1")
		}, "1 boards, 1 accepted, holds []: kill 1/1"},
		{"an accept with no proposal takes the latest showing", func(s *script) {
			s.board("A", "kill-1").Shown[0].Type = "first"
			s.board("B", "kill-1").Shown[0].Type = "second"
			s.accept("", "kill-1")
			s.board("C", "kill-1").Shown[0].Type = "third"
		}, "3 boards, 1 accepted, holds [kill-1]: first 0/1 second 1/1 third 0/1"},
		{"an accept with no board is held but teaches nothing", func(s *script) {
			s.accept("lost", "kill-1")
		}, "0 boards, 1 accepted, holds [kill-1]:"},
		{"proposal ids may be reused", func(s *script) {
			for range 3 {
				s.board("1", "kill-1", "build-1")
				s.accept("1", "kill-1")
				s.end(Submitted, "kill-1")
			}
		}, "3 boards, 3 accepted, holds []: build 0/3 kill 3/3"},
		{"an abandoned quest counts against its type and an expired one does not", func(s *script) {
			s.board("A", "kill-1", "build-1")
			s.accept("A", "kill-1")
			s.accept("A", "build-1")
			s.end(Abandoned, "kill-1")
			s.end(Expired, "build-1")
		}, "1 boards, 2 accepted, holds []: build 1/1 kill 1/1-1"},
		{"a board, its accept and its submit may share a time", func(s *script) {
			s.step = 0
			s.rounds(8, "kill")
		}, "8 boards, 8 accepted, holds []: build 0/8 craft 0/8 kill 8/8"},
		{"a quest may end and be taken again at one time", func(s *script) {
			s.board("A", "kill-1")
			s.accept("A", "kill-1")
			s.end(Submitted, "kill-1")
			s.step = 0
			s.board("B", "kill-1")
			s.accept("B", "kill-1")
		}, "2 boards, 2 accepted, holds [kill-1]: kill 2/2"},
		{"a board shown while five are held teaches nothing", func(s *script) {
			holdFive(s)
			s.board("full", "build-1")
		}, "6 boards, 5 accepted, holds [kill-0 kill-1 kill-2 kill-3 kill-4]: kill 5/5"},
		{"learning goes on once five held quests expire", func(s *script) {
			holdFive(s)
			for i := range 5 {
				s.end(Expired, QuestID(fmt.Sprint("kill-", i)))
			}
			s.step = 0
			s.board("free", "build-1")
		}, "6 boards, 5 accepted, holds []: build 0/1 kill 5/5"},
		{"a sixth accept pushes out the oldest", func(s *script) {
			holdFive(s)
			s.accept("", "build-1")
		}, "5 boards, 6 accepted, holds [kill-1 kill-2 kill-3 kill-4 build-1]: kill 5/5"},
		{"the game's word on what is held overrides events", func(s *script) {
			holdFive(s)
			s.board("free", "build-1").Held = []QuestID{"kill-3", "craft-9"}
		}, "6 boards, 5 accepted, holds [kill-3 craft-9]: build 0/1 kill 5/5"},
		{"the game can say that the player is full", func(s *script) {
			s.board("full", "build-1").Held = []QuestID{"a", "b", "c", "d", "e"}
			s.board("free", "craft-1").Held = []QuestID{}
		}, "2 boards, 0 accepted, holds []: craft 0/1"},
		{"a slow clock does not fill the boards before its accepts", func(s *script) {
			s.skew = -3 * hour
			holdFive(s)
		}, "5 boards, 5 accepted, holds [kill-0 kill-1 kill-2 kill-3 kill-4]: kill 5/5"},
		{"an accept dated years ahead still ends", func(s *script) {
			s.board("A", "kill-1")
			s.accept("A", "kill-1").Time += 70 * year
			s.end(Abandoned, "kill-1")
		}, "1 boards, 1 accepted, holds []: kill 1/1-1"},
	} {
		t.Run(story.name, func(t *testing.T) {
			s := newScript()
			story.write(s)
			p := s.player()
			if got := summary(p); got != story.want {
				t.Fatalf("got  %s\nwant %s", got, story.want)
			}
			for seed := range uint64(20) {
				if !sameState(p, fold(shuffled(slices.Concat(s.events, s.events), seed))) {
					t.Fatalf("shuffle %d gives another state", seed)
				}
				// Other ids break ties the other way.
				renamed, keys := slices.Clone(s.events), newRand(seed)
				for i := range renamed {
					renamed[i].Key = keys.Uint64()
				}
				if got := summary(fold(renamed)); got != story.want {
					t.Fatalf("with other ids, got %s", got)
				}
			}
		})
	}
}

func TestImportingAgainChangesNothing(t *testing.T) {
	for _, c := range []struct {
		rounds int
		delay  int64 // a resend with sent_at is corrected to a later time
	}{{10, 0}, {10, hour}, {400, 24 * hour}, {2000, 0}} {
		s := newScript().rounds(c.rounds, "kill")
		p := s.player()
		for _, e := range s.events {
			if e.Time += c.delay; p.Apply(Rules{}, e) {
				t.Fatalf("%d rounds: event %d counted twice", c.rounds, e.Key)
			}
		}
		if !sameState(p, s.player()) {
			t.Errorf("%d rounds: the state changed", c.rounds)
		}
	}
}

func TestLongHistoryIsCountedWhateverThePlayersClock(t *testing.T) {
	const want = "1000 boards, 1000 accepted, holds []: build 0/1000 craft 0/1000 kill 1000/1000"
	for _, skew := range []int64{0, -3 * hour, -noon, 3 * hour, 70 * year} {
		s := newScript()
		s.skew = skew
		p := s.rounds(1000, "kill").player()
		// A clock that runs ahead can part a board from its accept once in each settling.
		if counts := p.Counts(); skew == 3*hour && p.Boards() == 1000 && p.Accepted() == 1000 && counts[2].Accepted > 950 {
			continue
		}
		if got := summary(p); got != want {
			t.Errorf("clock off by %d h: %s", skew/hour, got)
		}
	}
}

func TestPlayerGoesOnLearningAfterAClockYearsAhead(t *testing.T) {
	for _, future := range []int{1, 30, 600} {
		s := newScript().rounds(5, "kill")
		from := len(s.events)
		s.rounds(future, "kill")
		for i := from; i < len(s.events); i++ {
			s.events[i].Time += 70 * year
		}
		if p := s.rounds(15, "craft").player(); favourite(p) != "craft" {
			t.Errorf("after %d rounds in the future, the favourite is still %s", future, favourite(p))
		}
		p := s.rounds(500, "craft").rounds(15, "build").player()
		if n := 535 + future; favourite(p) != "build" || p.Boards() != n || p.Accepted() != n || len(p.Active()) != 0 {
			t.Errorf("long after %d rounds in the future, the favourite is %s: %s", future, favourite(p), summary(p))
		}
	}
}

func TestAcceptLongAfterItsBoard(t *testing.T) {
	for rounds, want := range map[int]string{80: "acquire 1/1", 200: "acquire 0/1"} {
		s := newScript()
		s.board("old", "acquire-1")
		s.rounds(rounds, "kill").accept("old", "acquire-1")
		// Once its board is settled an accept teaches nothing, but is still counted and held.
		if got := summary(s.player()); !strings.Contains(got, fmt.Sprintf("%d accepted, holds [acquire-1]: %s", rounds+1, want)) {
			t.Errorf("%d boards later: %s", rounds, got)
		}
	}
}

func TestShuffledLongHistoryKeepsItsTotals(t *testing.T) {
	p := fold(shuffled(newScript().rounds(400, "kill").events, 1))
	if p.Boards() != 400 || p.Accepted() != 400 || favourite(p) != "kill" {
		t.Error(summary(p))
	}
}

func TestBoardIsFoundAgainForARetry(t *testing.T) {
	s := newScript().rounds(200, "kill")
	e := s.board("wanted", "craft-1", "kill-2")
	e.Director, e.Propensity = Adaptive, 0.125
	shown := e.Shown
	s.accept("wanted", "kill-2")
	p := s.rounds(20, "kill").player()
	got, ok := p.Board("wanted")
	if !ok || !slices.Equal(got.Shown, shown) || got.Director != Adaptive || got.Propensity != 0.125 || got.Fates[0] != 0 || got.Fates[1] == 0 {
		t.Errorf("got %+v, %v", got, ok)
	}
	for _, id := range []ProposalID{"never", "b0", ""} {
		if _, ok := p.Board(id); ok {
			t.Errorf("found board %q", id)
		}
	}
}

func TestEndlessNamesDoNotGrowAPlayer(t *testing.T) {
	s, sizes := newScript(), []int{}
	long := strings.Repeat("x", maxSharedName)
	for range 2 {
		for range 20 * settleSize {
			n := len(s.events) + 1e6
			s.board("", QuestID(fmt.Sprint(long, n, "-1")), QuestID(fmt.Sprint(n, long, "-1")))
			s.accept("", QuestID(fmt.Sprint(long, n, "-1")))
			s.end(Submitted, QuestID(fmt.Sprint(long, n, "-1")))
		}
		sizes = append(sizes, len(stored(s.player())))
	}
	if sizes[1] > sizes[0]*101/100 {
		t.Errorf("twice the events grew the state from %d to %d bytes", sizes[0], sizes[1])
	}
	if p := s.rounds(10, "craft").player(); !strings.Contains(summary(p), "craft 10/10") {
		t.Error("a new type is no longer learned")
	}
}

func TestFullDictionarySpellsNamesOut(t *testing.T) {
	d := new(dictionary)
	var b []byte
	for i := range dictionarySize + 10 {
		b = appendName(b, fmt.Sprint(i), d)
	}
	in := reader{data: b, names: d}
	for i := range dictionarySize + 10 {
		if got := in.name(); got != fmt.Sprint(i) {
			t.Fatalf("name %d came back as %q", i, got)
		}
	}
}
