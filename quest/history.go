package quest

import (
	"math"
	"slices"
	"strings"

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
// Its size is bounded, and its zero value is a new player.
type History struct {
	// settled is a stored Ledger, or empty. It is seldom needed, and takes a tenth of the room in this form.
	settled string
	window  []Event // in order
	batches []batch // oldest first
	// floor is the reach of the batches that have been dropped. An event at or below it cannot be told from a copy.
	floor reach

	// current is settled with the window applied, and forgotten is the boards that this made it forget.
	current   Ledger
	forgotten []*Board
}

// reach is the latest time of some boards, and of some other events: they often come from different clocks.
type reach [2]int64

func clockOf(e *Event) int {
	if e.Kind == Proposed {
		return 0
	}
	return 1
}

// batch remembers events that were settled together, to know their copies.
type batch struct {
	keys  [batchSize]uint32
	reach reach
}

func shortKey(e *Event) uint32 { return uint32(e.Key ^ e.Key>>32) }

// Update is what adding an event did to a History.
type Update struct {
	// Changed holds every board that is new or changed, and may hold others.
	Changed []*Board
	// Final holds the boards that nothing can change any more. The History no longer has them.
	Final []*Board
}

// Add applies an event, unless it is a copy or of an unknown kind, and reports whether it did. received is when the
// event entered the log, or 0 if that is unknown. It takes the place of a time that is a year or more ahead of it.
func (h *History) Add(e Event, received int64) (Update, bool) {
	e.Time = Dated(e.Time, received)
	if e.Kind < Proposed || e.Kind > Expired || h.has(&e) {
		return Update{}, false
	}
	at := len(h.window)
	for at > 0 && compareEvents(&h.window[at-1], &e) > 0 {
		at--
	}
	h.window = slices.Insert(h.window, at, e.detached())

	if len(h.window) == windowSize {
		final := h.settle(received)
		_ = h.replay() // settled was checked on reading
		return Update{Changed: h.current.boards, Final: final}, true
	}
	// An ending comes first among the events of its instant, so only others can follow on in one.
	if at < len(h.window)-1 || e.Kind.ends() && e.Time <= h.current.Through() {
		_ = h.replay() // settled was checked on reading
		return Update{Changed: h.current.boards}, true
	}
	changes := h.current.Apply(h.window[at:])
	h.forgotten = append(h.forgotten, changes.forgotten...)
	return Update{Changed: changes.Boards}, true
}

// detached returns e with text of its own, since a decoded event's would keep all of its JSON in memory.
func (e Event) detached() Event {
	e.Session, e.Proposal, e.Quest, e.Board, e.Director = clone(e.Session), clone(e.Proposal), clone(e.Quest), clone(e.Board), clone(e.Director)
	e.Shown, e.Held = slices.Clone(e.Shown), slices.Clone(e.Held)
	for i, s := range e.Shown {
		e.Shown[i].Quest, e.Shown[i].Type = clone(s.Quest), clone(s.Type)
	}
	for i, id := range e.Held {
		e.Held[i] = clone(id)
	}
	return e
}

func clone[Text ~string](s Text) Text { return Text(strings.Clone(string(s))) }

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
	never := reach{math.MinInt64, math.MinInt64}
	if len(h.batches) == 0 {
		h.floor = never
	}
	if len(h.batches) == maxBatches {
		for clock, latest := range h.batches[0].reach {
			if received != 0 { // a fast clock must not shut out the present
				latest = min(latest, received)
			}
			h.floor[clock] = max(h.floor[clock], latest)
		}
		h.batches = slices.Delete(h.batches, 0, 1)
	}
	b := batch{reach: never}
	for i := range batchSize {
		e := &h.window[i]
		b.keys[i], b.reach[clockOf(e)] = shortKey(e), e.Time
	}
	h.batches = append(h.batches, b)
	ledger, _ := readLedger(h.settled) // it was checked on reading
	changes := ledger.Apply(h.window[:batchSize])
	var w wire.Writer
	ledger.write(&w)
	h.settled = string(w.Data)
	h.window = slices.Delete(h.window, 0, batchSize)
	return changes.forgotten
}

// replay works out current afresh. It fails only if settled is damaged.
func (h *History) replay() (err error) {
	if h.current, err = readLedger(h.settled); err == nil {
		h.forgotten = h.current.Apply(h.window).forgotten
	}
	return err
}

func readLedger(stored string) (l Ledger, err error) {
	if stored == "" {
		return l, nil
	}
	r := wire.NewReader(stored)
	l.read(r)
	return l, r.Close()
}

// Boards returns the boards that are not yet final, oldest first. They must not be changed, and last until the next Add.
func (h *History) Boards() []*Board {
	if len(h.forgotten) == 0 {
		return h.current.boards
	}
	return slices.Concat(h.forgotten, h.current.boards)
}

// Held returns the quests that the player holds, longest held first.
func (h *History) Held() []Hold { return h.current.Held() }

// Strays returns how many accepts no board has accounted for.
func (h *History) Strays() int { return h.current.lost + len(h.current.strays) }

// Write stores h as part of some larger state, whose version must change with Version.
func (h *History) Write(w *wire.Writer) {
	w.Text(h.settled)
	w.Count(len(h.batches))
	for _, b := range h.batches {
		for _, key := range b.keys {
			w.Uint32(key)
		}
		b.reach.write(w)
	}
	h.floor.write(w)
	w.Count(len(h.window))
	var previous int64
	for i := range h.window {
		h.window[i].write(w, previous)
		previous = h.window[i].Time
	}
}

// Read replaces h with what Write stored. The reader reports any fault.
func (h *History) Read(r *wire.Reader) {
	*h = History{settled: r.Text()}
	h.batches = make([]batch, r.Count(maxBatches))
	for i := range h.batches {
		for k := range batchSize {
			h.batches[i].keys[k] = r.Uint32()
		}
		h.batches[i].reach = reach{r.Int(), r.Int()}
	}
	h.floor = reach{r.Int(), r.Int()}
	h.window = make([]Event, r.Count(windowSize-1))
	var previous int64
	for i := range h.window {
		h.window[i] = readEvent(r, previous)
		previous = h.window[i].Time
	}
	if r.Failed() || h.replay() != nil {
		r.Fail()
	}
}

func (times reach) write(w *wire.Writer) {
	w.Int(times[0])
	w.Int(times[1])
}

func (e *Event) write(w *wire.Writer, previous int64) {
	w.Count(int(e.Kind))
	w.Uint64(e.Key)
	w.Int(e.Time - previous)
	w.Name(e.Session)
	w.Name(string(e.Proposal))
	if e.Kind != Proposed {
		w.Name(string(e.Quest))
		return
	}
	w.Name(e.Board)
	w.Bool(e.Prefetched)
	w.Name(e.Director)
	writeChance(w, e.Propensity)
	w.Count(len(e.Shown))
	for _, shown := range e.Shown {
		shown.write(w)
	}
	w.Bool(e.Held != nil)
	w.Count(len(e.Held))
	for _, quest := range e.Held {
		w.Name(string(quest))
	}
}

func readEvent(r *wire.Reader, previous int64) Event {
	e := Event{Kind: Kind(r.Count(int(Expired))), Key: r.Uint64(), Time: previous + r.Int(), Session: r.Name(), Proposal: ProposalID(r.Name())}
	if e.Kind != Proposed {
		e.Quest = ID(r.Name())
		return e
	}
	e.Board, e.Prefetched, e.Director, e.Propensity = r.Name(), r.Bool(), r.Name(), readChance(r)
	e.Shown = make([]Shown, r.Len())
	for i := range e.Shown {
		e.Shown[i] = readShown(r)
	}
	if r.Bool() {
		e.Held = []ID{}
	}
	for range r.Len() {
		e.Held = append(e.Held, ID(r.Name()))
	}
	return e
}
