package bandit

import (
	"bytes"
	"slices"
)

// A player's latest events are kept whole, so that their order of arrival is of no
// account. When there are windowSize of them, the oldest settleSize become totals.
const (
	windowSize = 256
	settleSize = 64
)

// Player is what the directors know of one player: a pure fold of that player's
// events, with no wall clock, catalog or randomness in it. The zero value is a new player.
//
// Up to 255 events, the state is the same in any order of arrival. Beyond that it is
// the same as long as accepts name their boards uniquely, and a board, its accepts and
// their ends all arrive before 192 later events have. Its size is bounded, however long the player plays.
//
// Any number of goroutines may read a Player while none calls Apply. A copy of a
// Player shares memory with it, and must not be used once either has changed.
type Player struct {
	window    []byte   // records, as they arrived
	settled   *settled // nil until the window first fills
	events    uint16   // how many records window holds
	maxActive uint16
	pending   bool // a Census has yet to count its latest events
}

// Apply folds e into p, and reports whether it was new. A repeat changes nothing,
// nor does an event of an unknown Kind. Every call must pass rules with the same Fingerprint.
func (p *Player) Apply(rules Rules, e Event) bool {
	if e.Kind < Proposed || e.Kind > Expired {
		return false
	}
	maxActive := min(max(rules.WithDefaults().MaxActive, 1), maxMaxActive)
	var offers [8]offer
	r := newRecord(&e, maxActive, offers[:0])
	if p.holds(r.key) || p.settled.covers(&r) {
		return false
	}
	if p.settled.passed(&r) {
		r.flags |= stale
	}
	p.maxActive = uint16(maxActive)

	var room [128]byte
	packed := r.append(room[:0], &sharedNames)
	if size := len(p.window) + len(packed); size > cap(p.window) {
		// Left to itself append would double the window, and half of all memory would lie idle.
		p.window = append(slices.Grow([]byte(nil), size+size/16), p.window...)
	}
	p.window = append(p.window, packed...)
	if p.events++; p.events == windowSize {
		p.settle()
	}
	return true
}

// holds reports whether the window has a record with this key.
func (p *Player) holds(key uint64) bool {
	var room [size48]byte
	if !bytes.Contains(p.window, append48(room[:0], key)) {
		return false
	}
	h := p.unpack()
	defer h.release()
	return slices.ContainsFunc(h.records, func(r *record) bool { return r.key == key })
}

// Boards returns how many boards the player has been shown.
func (p *Player) Boards() int {
	h := p.unpack()
	defer h.release()
	return h.past.boards + countBoards(h.records)
}

// Accepted returns how many quests the player has accepted. A quest on one board
// counts once, and so does an accept whose board is unknown.
func (p *Player) Accepted() int {
	h := p.replay()
	defer h.release()
	return h.past.accepted + countAccepted(h.records)
}

// Active returns the quests that the player holds, longest held first. It is never nil.
func (p *Player) Active() []QuestID {
	h := p.replay()
	defer h.release()
	active := make([]QuestID, len(h.held))
	for i, held := range h.held {
		active[i] = held.quest
	}
	return active
}

// PastBoard is a board that a player was shown.
type PastBoard struct {
	Time       int64
	Shown      []Offer
	Director   string
	Propensity float64
	// Fates has, for each of Shown, the kind of the last event to touch it: 0 if it
	// was ignored, and Accepted while it is held.
	Fates []Kind
	// Taught is false if the player had no room for another quest.
	Taught bool
}

// Board returns the latest board with this id, if it is among the player's recent events.
func (p *Player) Board(id ProposalID) (PastBoard, bool) {
	var room [size48]byte
	hash := hashProposal(id)
	if !bytes.Contains(p.window, append48(room[:0], hash)) {
		return PastBoard{}, false
	}
	h := p.replay()
	defer h.release()
	for _, r := range slices.Backward(h.records) {
		if r.kind != Proposed || !r.is(named) || r.proposal != hash {
			continue
		}
		b := PastBoard{Time: r.time, Director: r.director, Propensity: r.propensity, Taught: r.teaches()}
		for _, o := range r.offers {
			b.Shown, b.Fates = append(b.Shown, o.Offer), append(b.Fates, o.fate)
		}
		return b, true
	}
	return PastBoard{}, false
}
