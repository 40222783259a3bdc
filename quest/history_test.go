package quest

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/questlog/questlog/wire"
)

func reloaded(h *History) (*History, error) {
	var w wire.Writer
	h.Write(&w)
	r, loaded := wire.NewReader(string(w.Data)), new(History)
	loaded.Read(r, nil)
	return loaded, r.Close()
}

func TestHistoryAgreesWithALedgerThroughDelaysCopiesAndRestarts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 1))
		events, delay := chaos(1+rng.IntN(windowSize-1), rng), 10*windowSize
		if rapid.Bool().Draw(t, "longer than the window") {
			events, delay = chaos(300+rng.IntN(300), rng), 1+rng.IntN(100)
			for i := range events { // or settling would cut an instant in two
				events[i].Time += int64(i)
			}
		}
		type arrival struct {
			at    int
			event Event
		}
		var arrivals []arrival
		for i, e := range events {
			at := i + rng.IntN(delay)
			arrivals = append(arrivals, arrival{at, e})
			if rng.IntN(10) == 0 {
				e.Time += rng.Int64N(hour) // a resend with sent_at is corrected to another time
				arrivals = append(arrivals, arrival{at + 1 + rng.IntN(900), e})
			}
		}
		slices.SortFunc(arrivals, func(a, b arrival) int { return cmp.Compare(a.at, b.at) })

		h, got, restart := new(History), rows{}, rng.IntN(len(arrivals))
		for i, a := range arrivals {
			if i == restart {
				var err error
				if h, err = reloaded(h); err != nil {
					t.Fatal(err)
				}
			}
			final, _ := h.Add(a.event, 0)
			got.write(Changes{Boards: final})
			if rng.IntN(4) > 0 { // the work that it puts off makes no difference
				h.Boards()
			}
		}
		got.write(Changes{Boards: h.Boards()})

		var l Ledger
		want := rows{}
		want.write(Changes{Boards: l.Apply(events).Boards})
		if !got.equal(want) || !slices.Equal(h.Held(), l.Held()) || h.Strays() != len(l.Strays()) {
			t.Fatalf("holds %v, want %v; %d boards, want %d", h.Held(), l.Held(), len(got), len(want))
		}
	})
}

func rounds(n int) []Event {
	var lines []string
	for i := range n {
		lines = append(lines, fmt.Sprintf("@%d board b%d xy; accept b%[2]d x; submit x", 600*i, i))
	}
	return script(strings.Join(lines, ";"))
}

func TestImportingALongHistoryAgainChangesNothing(t *testing.T) {
	var h History
	events := rounds(700)
	for _, e := range events {
		h.Add(e, 0)
	}
	for _, e := range events {
		if _, added := h.Add(e, 0); added {
			t.Fatalf("event %d counted twice", e.Key)
		}
	}
}

func TestEveryAcceptFindsItsBoardWhateverThePlayersClock(t *testing.T) {
	const year = 365 * 24 * hour
	for _, skew := range []int64{0, -11 * hour, 11 * hour, 70 * year} {
		var h History
		var boards []*Board
		for _, e := range rounds(300) {
			e.Time += year
			received := e.Time
			if e.Kind != Proposed {
				e.Time += skew
			}
			final, _ := h.Add(e, received)
			boards = append(boards, final...)
		}
		got := summary(append(boards, h.Boards()...), h.Held(), nil)
		if n := strings.Count(got, "x:submitted"); n != 300 || h.Strays() != 0 || len(h.Held()) != 0 {
			t.Errorf("clock off by %d h: %d submitted, %d strays, holds %v", skew/hour, n, h.Strays(), h.Held())
		}
	}
}
