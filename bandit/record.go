package bandit

import (
	"cmp"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// farAhead is how far, in milliseconds, an event's time must lie beyond its
// receipt for its clock to be taken as wrong.
const farAhead = 360 * 24 * 60 * 60 * 1000

// flags share a record's first byte with its Kind.
type flags uint8

const (
	kindMask flags = 1<<3 - 1

	named flags = 1 << 3 // it names a proposal
	ahead flags = 1 << 4 // its clock runs far ahead
	// A board that is stale teaches nothing, and an accept that is stale leaves
	// nothing held: what followed them has been settled without them.
	stale flags = 1 << 5

	spent flags = 1 << 6 // an accept whose board has been settled

	saysHeld flags = 1 << 6 // a board that carries the game's word on what is held
	directed flags = 1 << 7 // a board that carries its director and propensity
)

// record is an Event as a window keeps it: about 40 bytes for a board, and 20 for the rest.
type record struct {
	key, proposal uint64 // 48-bit hashes
	time          int64
	kind          Kind
	flags         flags
	quest         QuestID
	offers        []offer
	held          []QuestID
	director      string
	propensity    float64

	// What a replay works out.
	board   *record // the board that an accept took from
	taken   *offer  // and the offer on it
	endedBy *record // the end of an accept, if a wrong clock dated it earlier
	full    bool    // a board shown while no more could be held
	done    bool    // an end that has been matched with its accept
}

// offer is an Offer and what became of it.
type offer struct {
	Offer
	// fate is the kind of the last event to touch the offer, or 0 if it was ignored.
	fate Kind
	// settled is its fate by events that have left the window.
	settled Kind
}

func (r *record) is(f flags) bool { return r.flags&f != 0 }

func (r *record) ends() bool { return r.kind > Accepted }

// A game's boards and its players' actions often come from different clocks, and
// either may run far ahead. Each of the four is late or not by its own measure.
const clocks = 4

func (r *record) clock() int {
	c := 0
	if r.kind != Proposed {
		c = 1
	}
	if r.is(ahead) {
		c += 2
	}
	return c
}

func compareRecords(a, b *record) int {
	if a.time != b.time {
		return cmp.Compare(a.time, b.time)
	}
	return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.key, b.key))
}

func hashProposal(id ProposalID) uint64 { return xxhash.Sum64String(string(id)) & mask48 }

// newRecord keeps what the fold needs of e. Its offers are appended to room.
func newRecord(e *Event, maxActive int, room []offer) record {
	r := record{
		// Fibonacci hashing, so that keys which are mere counters stay apart too.
		key:  (e.Key + 1) * 0x9e3779b97f4a7c15 >> 16,
		time: min(max(e.Time, -maxTime+1), maxTime),
		kind: e.Kind,
	}
	if e.Received != 0 && r.time-e.Received > farAhead {
		r.flags |= ahead
	}
	if e.Proposal != "" && !r.ends() {
		r.flags |= named
		r.proposal = hashProposal(e.Proposal)
	}
	if e.Kind != Proposed {
		r.quest = e.Quest
		return r
	}
	for _, o := range e.Shown[:min(len(e.Shown), MaxSize)] {
		room = append(room, offer{Offer: o})
	}
	r.offers = room
	if e.Held != nil {
		r.flags |= saysHeld
		r.held = slices.Compact(slices.Sorted(slices.Values(e.Held)))
		r.held = r.held[:min(len(r.held), maxActive)]
	}
	if e.Director != "" || e.Propensity != 0 {
		r.flags |= directed
		r.director, r.propensity = e.Director, e.Propensity
	}
	return r
}

func (r *record) append(b []byte, d *dictionary) []byte {
	b = append(b, byte(r.kind)|byte(r.flags))
	b = append48(append48(b, r.key), uint64(r.time))
	if r.is(named) {
		b = append48(b, r.proposal)
	}
	if r.kind != Proposed {
		return appendName(b, r.quest, d)
	}
	// The count's lowest bit says whether each offer is followed by a settled fate.
	count := len(r.offers) << 1
	if slices.ContainsFunc(r.offers, func(o offer) bool { return o.settled != 0 }) {
		count |= 1
	}
	b = appendCount(b, count)
	for _, o := range r.offers {
		b = appendName(appendName(b, o.Quest, d), o.Type, d)
		if count&1 != 0 {
			b = append(b, byte(o.settled))
		}
	}
	if r.is(saysHeld) {
		b = appendCount(b, len(r.held))
		for _, q := range r.held {
			b = appendName(b, q, d)
		}
	}
	if r.is(directed) {
		b = appendFloat(appendName(b, r.director, d), r.propensity)
	}
	return b
}

// window is a run of records, unpacked. It is reused, so that reading allocates nothing.
type window struct {
	records []*record // in order of time
	store   []record
	offers  []offer
	quests  []QuestID
}

// read replaces w's records with all that in holds.
func (w *window) read(in *reader) {
	w.records, w.store, w.offers, w.quests = w.records[:0], w.store[:0], w.offers[:0], w.quests[:0]
	for in.more() {
		if len(w.store) == windowSize {
			in.fail()
			break
		}
		w.store = append(w.store, record{})
		w.readRecord(in, &w.store[len(w.store)-1])
	}
	for i := range w.store {
		w.records = append(w.records, &w.store[i])
	}
	slices.SortFunc(w.records, compareRecords)
}

func (w *window) readRecord(in *reader, r *record) {
	head := flags(in.byte())
	r.kind, r.flags = Kind(head&kindMask), head&^kindMask
	if r.kind < Proposed || r.kind > Expired {
		in.fail()
	}
	r.key, r.time = in.uint48(), in.time()
	if r.is(named) {
		r.proposal = in.uint48()
	}
	if r.kind != Proposed {
		r.quest = QuestID(in.name())
		return
	}
	count, first := in.count(MaxSize<<1|1), len(w.offers)
	for range count >> 1 {
		o := offer{Offer: Offer{QuestID(in.name()), QuestType(in.name())}}
		if count&1 != 0 {
			o.settled = Kind(in.byte())
			o.fate = o.settled
		}
		w.offers = append(w.offers, o)
	}
	r.offers = w.offers[first:]
	if r.is(saysHeld) {
		first := len(w.quests)
		for range in.count(maxMaxActive) {
			w.quests = append(w.quests, QuestID(in.name()))
		}
		r.held = w.quests[first:]
	}
	if r.is(directed) {
		r.director, r.propensity = in.name(), in.float()
	}
}

func appendRecords(b []byte, records []*record, d *dictionary) []byte {
	for _, r := range records {
		b = r.append(b, d)
	}
	return b
}
