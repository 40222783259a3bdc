package client

import (
	"bytes"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"
)

// What a game can see is tested for all the SDKs at once, in test/sdk.

// TestQueueKeepsTheNewestEventsThroughRestarts holds the queue to a plain list.
func TestQueueKeepsTheNewestEventsThroughRestarts(t *testing.T) {
	const eventBytes, room = 20_000, 8
	rapid.Check(t, func(r *rapid.T) {
		dir := folder(t.TempDir())
		q := newQueue(new(sync.Mutex), dir, room*eventBytes)
		var want []int64
		added, dropped := int64(0), 0
		take := func(maxBytes int) (numbers []int64) {
			for _, event := range q.take(maxBytes) {
				numbers = append(numbers, gjson.GetBytes(event, "n").Int())
			}
			return numbers
		}
		for _, action := range rapid.SliceOfN(rapid.IntRange(0, 7), 1, 25).Draw(r, "actions") {
			switch action {
			case 0:
				if err := q.save(func() bool { return true }); err != nil {
					r.Fatal(err)
				}
				time.Sleep(time.Millisecond) // names sort by the clock
				if q = newQueue(q.mu, dir, q.maxBytes); q.load() != nil {
					r.Fatal("the queue cannot be read")
				}
			case 1:
				want = want[len(take(1)):]
				q.endSending(true)
			default:
				q.add(fmt.Appendf(nil, `{"n":%d,"pad":"%s"}`, 100+added, bytes.Repeat([]byte("x"), eventBytes-18)))
				if want, added = append(want, 100+added), added+1; len(want) > room {
					want, dropped = want[1:], dropped+1
				}
			}
			if got := take(q.maxBytes); !slices.Equal(got, want) || q.dropped != dropped {
				r.Fatalf("got %v with %d dropped, want %v with %d", got, q.dropped, want, dropped)
			}
			q.endSending(false)
		}
	})
}

// unreachable returns a client whose every request fails before it is sent.
func unreachable(tb testing.TB, dir string) *Client {
	c, err := Open(Options{URL: "none://server", Directory: dir, FlushInterval: time.Millisecond, Timeout: time.Millisecond, OnError: func(error) {}})
	if err != nil {
		tb.Fatal(err)
	}
	return c
}

func TestPlayersMayBeUsedAtOnce(t *testing.T) {
	dir := t.TempDir()
	c := unreachable(t, dir)
	var games sync.WaitGroup
	for game := range 8 {
		games.Go(func() {
			p := c.Player(fmt.Sprint(game % 4))
			for range 25 {
				p.SetContext(Fields{"level": Param(t.Context(), p, "x", "level", 1)})
				p.Accept(p.Board(t.Context(), BoardRequest{}), "q")
			}
		})
	}
	games.Wait()
	if err := c.Close(); err != nil {
		t.Fatal(err)
	}
	q := newQueue(new(sync.Mutex), folder(dir), 1<<20)
	if err := q.load(); err != nil {
		t.Fatal(err)
	}
	// Each of four players has one session, with a start and an end.
	stored := slices.DeleteFunc(q.take(1<<20), func(event []byte) bool { return bytes.Contains(event, []byte(`"type":"assignment_`)) })
	if len(stored) != 8*25+4*2 {
		t.Errorf("%d events are stored", len(stored))
	}
}

func BenchmarkTrack(b *testing.B) {
	c := unreachable(b, b.TempDir())
	defer c.Close()
	p := c.Player("p1")
	for b.Loop() {
		p.Metric("gold", 12.5)
	}
}
