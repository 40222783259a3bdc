package quest

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var stories = []struct{ name, events, want string }{
	{"an accept credits the board that it names", "board A x; board B x; accept A x", "x:active, x:ignored | holds x"},
	{"an accept that names no board takes the latest showing", "board A x; board B x; accept - x; board C x", "x:ignored, x:active, x:ignored | holds x"},
	{"an accept dated before its board credits it", "accept A x; submit x; board A yx", "y:ignored x:submitted | holds"},
	{"proposal ids may be reused", "own A x; own A x; accept A x; own A x", "x:ignored, x:active, x:ignored | holds x"},
	{"a double click counts once, and the first ending stands", "board A x; accept A x; accept - x; abandon x; submit x", "x:abandoned | holds"},
	{"an accept of a quest that its board lacks is a stray", "board A x; board B y; accept B x", "x:ignored, y:ignored | holds x | 1 stray"},
	{"an offer can be taken up again", "board A x; accept A x; abandon x; accept A x; submit x", "x:submitted | holds"},
	{"a quest is held once", "board A x; accept A x; board B x; accept B x; submit x; submit x", "x:lapsed, x:submitted | holds"},
	{"a board, its accept and its ending may share a time", "@1 board A x; @1 accept A x; @1 submit x; @2 board B x; @2 accept - x; @2 expire x", "x:submitted, x:expired | holds"},
	{"a quest may end and be taken again at one time", "board A x; accept A x; @5 submit x; @5 board B x; @5 accept B x", "x:submitted, x:active | holds x"},

	{"the game's word on what is held overrides events", "board A xy; accept A x; accept A y; board B v holds:yz", "x:lapsed y:active, v:ignored | holds yz"},
	{"an ending may follow the game's word", "board A x; accept A x; board B y holds:; submit x", "x:submitted, y:ignored | holds"},
	{"the game's word may be taken back", "board A x; accept A x; board B y holds:; board C y holds:x", "x:active, y:ignored, y:ignored | holds x"},
	{"the game's word does not touch an accept from a later board", "accept B y; board A x holds:; board B y holds:", "x:ignored, y:active | holds y"},

	{"prefetched boards that nobody opens do not count", "prefetch A x; prefetch B y; prefetch C z; view B", "y:ignored | holds"},
	{"a prefetched board takes its place when it is opened", "prefetch A x; board B x; view A; view A; accept - x", "x:ignored, x:active | holds x"},
	{"an accept that names no board passes over unopened ones", "board A x; prefetch B xy; accept - x", "x:active | holds x"},
	{"an accept shows that a board was opened", "prefetch A xy; accept A x", "x:active y:ignored | holds x"},
	{"a view may be dated before its board", "view A; prefetch A x", "x:ignored | holds"},

	{"the game's own board replaces ours", "board A xy; own A yz; accept A y", "y:active z:ignored | holds y"},
	{"the game's own board replaces ours though dated first", "own A yz; board A xy; accept A y", "y:active z:ignored | holds y"},
	{"a board that was accepted from is not replaced", "board A x; accept A x; own A y", "x:active, y:ignored | holds x"},
	{"an id reused days later replaces nothing", "board A x; @200000 own A y", "x:ignored, y:ignored | holds"},
}

func TestLifecycle(t *testing.T) {
	for _, story := range stories {
		t.Run(story.name, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(1, 2))
			for range 20 {
				events := script(story.events)
				for i := range events {
					events[i].Key = rng.Uint64()
				}
				var l Ledger
				l.Apply(shuffled(slices.Concat(events, events), rng))
				if got := summary(l.Boards(), l.Held(), l.Strays()); got != story.want {
					t.Fatalf("got  %s\nwant %s", got, story.want)
				}
			}
		})
	}
}

func TestTimesOfAnOffer(t *testing.T) {
	events := script("@10 prefetch A x; @20 view A; @30 accept A x; @40 abandon x; @50 accept A x; @60 submit x")
	events[0].Session, events[1].Session = "fetched", "opened"
	b := new(Ledger).Apply(events).Boards[0]
	want := Outcome{Fate: FateSubmitted, AcceptedAt: 30 * second, EndedAt: 60 * second}
	if b.ProposedAt != 10*second || b.Time != 20*second || b.Session != "opened" || b.Name != DefaultBoard || b.Offers[0].Outcome != want {
		t.Errorf("got %+v", b)
	}
}

func TestEachBoardCountsItsOwnHolds(t *testing.T) {
	for events, want := range map[string][]int{
		"board A xy daily; accept A x; accept A y; board B z; accept B z; board C v daily; board D v": {0, 0, 2, 1},
		"accept A x; accept B y; board A x; board B y; board C z":                                     {0, 1, 2},
		"board A x holds:vw; board B x holds:":                                                        {2, 0},
	} {
		var got []int
		for _, b := range new(Ledger).Apply(script(events)).Boards {
			got = append(got, b.Held)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", events, got, want)
		}
	}
}

func TestOldBoardsThatStillMatterAreRemembered(t *testing.T) {
	var lines []string
	for i := range 1000 {
		lines = append(lines, fmt.Sprintf("@%d board b%d z", 3600*(i+1), i))
	}
	var l Ledger
	changes := l.Apply(script("board W x weekly; board H y; accept H y; board O v;" + strings.Join(lines, ";") + "; accept W x; submit y; accept O v"))
	if got, want := summary(changes.Boards[:3], l.Held(), l.Strays()), "x:active, y:submitted, v:ignored | holds xv | 1 stray"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if n := len(l.Boards()); n > minBoards+forgetEvery+2 {
		t.Errorf("remembers %d boards", n)
	}
}

func checkpoint(l *Ledger) []byte {
	data, _ := l.MarshalBinary()
	return data
}

func TestResumingFromCheckpointsGivesTheSameRows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 1))
		events := chaos(1+rng.IntN(900), rng)
		var whole Ledger
		want := rows{}
		want.write(whole.Apply(shuffled(events, rng)))

		got, stored := rows{}, checkpoint(new(Ledger))
		for len(events) > 0 {
			n := 1 + rng.IntN(min(len(events), 200))
			for n < len(events) && events[n].Time == events[n-1].Time {
				n++
			}
			var l Ledger
			if err := l.UnmarshalBinary(stored); err != nil {
				t.Fatal(err)
			}
			got.write(l.Apply(shuffled(events[:n], rng)))
			events, stored = events[n:], checkpoint(&l)
		}
		if !got.equal(want) || !bytes.Equal(stored, checkpoint(&whole)) {
			t.Fatal("resuming gives another result")
		}
	})
}

func TestActiveOffersAreTheQuestsHeld(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 1))
		var l Ledger
		var active, held []ID
		for _, b := range l.Apply(chaos(1+rng.IntN(600), rng)).Boards {
			for _, o := range b.Offers {
				if o.Fate == FateActive {
					active = append(active, o.Quest)
				}
			}
		}
		for _, h := range l.holds {
			if h.board != nil && !h.lapsed {
				held = append(held, h.quest)
			}
		}
		slices.Sort(active)
		slices.Sort(held)
		if !slices.Equal(active, held) {
			t.Fatalf("offers %v are active, but %v are held", active, held)
		}
	})
}

func TestEndlessNamesDoNotGrowALedger(t *testing.T) {
	var l Ledger
	var sizes []int
	for round := range 2 {
		var events []Event
		for i := range 2000 {
			now := int64(1e6 + round*2000 + i)
			name := fmt.Sprint(now)
			events = append(events,
				Event{Kind: Proposed, Time: now, Proposal: ProposalID(name), Board: name, Shown: []Shown{{Quest: ID(name)}}},
				Event{Kind: Accepted, Time: now, Quest: ID(name)},
				Event{Kind: Accepted, Time: now, Quest: ID("lost" + name)},
				Event{Kind: Viewed, Time: now, Proposal: ProposalID("lost" + name)})
		}
		l.Apply(events)
		sizes = append(sizes, len(checkpoint(&l)))
	}
	if sizes[1] > sizes[0]*101/100 {
		t.Errorf("twice the events grew the ledger from %d to %d bytes", sizes[0], sizes[1])
	}
}

func FuzzCheckpoint(f *testing.F) {
	events := chaos(60, rand.New(rand.NewPCG(1, 1)))
	var l Ledger
	l.Apply(events)
	f.Add(checkpoint(&l))
	f.Fuzz(func(t *testing.T, data []byte) {
		var l Ledger
		if l.UnmarshalBinary(data) != nil {
			return
		}
		l.Apply(slices.Clone(events))
		if err := new(Ledger).UnmarshalBinary(checkpoint(&l)); err != nil {
			t.Fatal(err)
		}
	})
}
