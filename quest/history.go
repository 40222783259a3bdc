package quest

import (
	"math"
	"slices"

	"github.com/questlog/questlog/wire"
)

const (
	// A History keeps its latest events whole. When there are windowSize of them, the oldest batchSize are settled.
	windowSize = 256
	batchSize  = 64
	// maxBatches is how many settled batches it knows the copies of.
	maxBatches = 16
	// farAhead is how long after its receipt, in milliseconds, an event must be dated for its time to be ignored.
	farAhead = 360 * 24 * 60 * 60 * 1000
)

// History is a Ledger for a caller who sees each event once, as it arrives, and cannot read earlier ones again.
//
// It gives what a Ledger would give for all the events in order of time, as long as none arrives after
// 192 that are dated later. One that does is applied as if it had happened just before those.
// Its size is bounded, and its zero value is a new player. It puts off work until its boards are asked
// for, so not even reading it is safe for concurrent use.
type History struct {
	// settled is a stored Ledger, or empty. It is seldom needed, and takes a tenth of the room in this form.
	settled string
	// unpacked, unless nil, is that ledger. It is ahead of settled if unsaved is set.
	unpacked *Ledger
	unsaved  bool
	window   []Event // in order
	batches  []batch // oldest first
	// floor is the latest times of the batches that have been dropped. An event at or below it cannot be told from a copy.
	floor latestTimes

	// Unless stale is set, current is the settled ledger with the window applied, and forgotten is the boards that this made it forget.
	stale     bool
	current   Ledger
	forgotten []*Board

	arena *Arena
}

// Reset makes h a new player's, whose boards and events are kept in an arena.
func (h *History) Reset(arena *Arena) { *h = History{stale: true, arena: arena} }

// latestTimes is the latest time of some boards, and of some other events: they often come from different clocks.
type latestTimes [2]int64

func clockOf(e *Event) int {
	if e.Kind == Proposed {
		return 0
	}
	return 1
}

// batch remembers events that were settled together, to know their copies.
type batch struct {
	keys   [batchSize]uint32
	latest latestTimes
}

// shortKey is all that a History keeps of an event's Key.
func shortKey(e *Event) uint32 { return uint32(e.Key ^ e.Key>>32) }

// Add applies an event, unless it is a copy or of an unknown kind, and reports whether it did. It keeps the event's text and lists.
// received is when the event entered the log, or 0 if that is unknown: see [Dated].
// It returns the boards that nothing can change any more, which the History no longer has.
func (h *History) Add(e Event, received int64) (final []*Board, added bool) {
	e.Time, e.Key = Dated(e.Time, received), uint64(shortKey(&e))
	if e.Kind < Proposed || e.Kind > Expired || h.has(&e) {
		return nil, false
	}
	at := len(h.window)
	for at > 0 && compareEvents(&h.window[at-1], &e) > 0 {
		at--
	}
	h.makeRoom(1)
	h.window = slices.Insert(h.window, at, e)
	switch {
	case len(h.window) == windowSize:
		h.stale = true
		return h.settle(received), true
	// An ending comes first among the events of its instant, so only others can follow on in one.
	case h.stale || at < len(h.window)-1 || e.Kind.ends() && e.Time <= h.current.Through():
		h.stale = true
	default:
		h.forgotten = append(h.forgotten, h.current.Apply(h.window[at:]).forgotten...)
	}
	return nil, true
}

// Expect says that n events are about to be added, which saves work and changes no result.
func (h *History) Expect(n int) {
	h.makeRoom(n)
	h.stale = h.stale || len(h.window)+n >= windowSize
}

// makeRoom grows the window for n more events, but never beyond what it can hold.
func (h *History) makeRoom(n int) {
	if size := min(len(h.window)+n, windowSize); size > cap(h.window) {
		h.window = append(h.arena.roomForEvents(windowRoom(size)), h.window...)
	}
}

// windowRoom is the capacity for so many events, and some that follow.
func windowRoom(n int) int { return min(n+n/2+1, windowSize) }

// Dated returns the time at which directors and reports place an event: its receipt, if it is dated 360 days or more after that.
func Dated(time, received int64) int64 {
	if received != 0 && time-received > farAhead {
		return received
	}
	return time
}

func (h *History) has(e *Event) bool {
	for i := range h.window {
		if h.window[i].Key == e.Key {
			return true
		}
	}
	for i := range h.batches {
		if slices.Contains(h.batches[i].keys[:], shortKey(e)) {
			return true
		}
	}
	return len(h.batches) > 0 && e.Time <= h.floor[clockOf(e)]
}

// settle applies the window's oldest events for good, and returns the boards that are now final.
func (h *History) settle(received int64) []*Board {
	never := latestTimes{math.MinInt64, math.MinInt64}
	if len(h.batches) == 0 {
		h.floor = never
	}
	if len(h.batches) == maxBatches {
		for clock, latest := range h.batches[0].latest {
			if received != 0 { // a fast clock must not shut out the present
				latest = min(latest, received)
			}
			h.floor[clock] = max(h.floor[clock], latest)
		}
		h.batches = slices.Delete(h.batches, 0, 1)
	}
	b := batch{latest: never}
	for i := range batchSize {
		e := &h.window[i]
		b.keys[i], b.latest[clockOf(e)] = shortKey(e), e.Time
	}
	h.batches = append(h.batches, b)
	_ = h.unpack() // it was checked on reading
	changes := h.unpacked.Apply(h.window[:batchSize])
	h.window, h.unsaved = slices.Delete(h.window, 0, batchSize), true
	return changes.forgotten
}

// unpack fails only if settled is damaged.
func (h *History) unpack() error {
	if h.unpacked != nil {
		return nil
	}
	h.unpacked = &Ledger{arena: h.arena}
	if h.settled == "" {
		return nil
	}
	r := wire.NewReader(h.settled)
	h.unpacked.read(r)
	return r.Close()
}

func (h *History) pack() {
	if h.unsaved {
		w := wire.Writer{Data: make([]byte, 0, len(h.settled)+len(h.settled)/4)}
		h.unpacked.write(&w)
		h.settled, h.unsaved = string(w.Data), false
	}
}

// ledger returns what all the events so far come to.
func (h *History) ledger() *Ledger {
	if h.stale {
		_ = h.unpack() // it was checked on reading
		h.pack()
		h.current, h.unpacked, h.stale = *h.unpacked, nil, false
		most := len(h.current.boards) + len(h.window)
		h.current.boards, h.current.changes.Boards = append(h.arena.roomForBoards(most), h.current.boards...), h.arena.roomForBoards(most)
		h.forgotten = h.current.Apply(h.window).forgotten
	}
	return &h.current
}

// Boards returns the boards that are not yet final, oldest first. They must not be changed, and last until the next Add.
func (h *History) Boards() []*Board {
	boards := h.ledger().boards
	if len(h.forgotten) == 0 {
		return boards
	}
	return slices.Concat(h.forgotten, boards)
}

// Held returns the quests that the player holds, longest held first.
func (h *History) Held() []Hold { return h.ledger().Held() }

// Strays returns how many accepts no board has accounted for.
func (h *History) Strays() int { return h.ledger().lost + len(h.current.strays) }

// Write stores h as part of some larger state, whose version must change with Version.
func (h *History) Write(w *wire.Writer) {
	h.pack()
	w.Text(h.settled)
	w.Count(len(h.batches))
	for _, b := range h.batches {
		for _, key := range b.keys {
			w.Uint32(key)
		}
		b.latest.write(w)
	}
	h.floor.write(w)
	w.Count(len(h.window))
	writeEvents(w, h.window)
}

// Read replaces h with what Write stored. The reader reports any fault.
func (h *History) Read(r *wire.Reader, arena *Arena) {
	h.Reset(arena)
	h.settled = r.Text()
	h.batches = make([]batch, r.Count(maxBatches))
	for i := range h.batches {
		for k := range batchSize {
			h.batches[i].keys[k] = r.Uint32()
		}
		h.batches[i].latest = latestTimes{r.Int(), r.Int()}
	}
	h.floor = latestTimes{r.Int(), r.Int()}
	n := r.Count(windowSize - 1)
	h.window = arena.roomForEvents(windowRoom(n))[:n]
	readEvents(r, h.window, arena)
	if r.Failed() || h.unpack() != nil {
		r.Fail()
	}
}

func (times latestTimes) write(w *wire.Writer) {
	w.Int(times[0])
	w.Int(times[1])
}
