package bandit

import (
	"slices"
	"sync"
)

// clockSlip is the least error, in milliseconds, for which an accept that is dated
// after its own end is put down to a wrong clock.
const clockSlip = 60 * 60 * 1000

// history is a Player unpacked: the one place where the board's rules are applied.
// Players do not keep one, since it is ten times their size.
type history struct {
	window
	past      *settled // never nil
	maxActive int
	held      []hold    // after the last record
	taught    []*record // the boards to learn from, oldest first
	loose     []*record // ends of quests that were not held
	tastes    tastes
}

// hold is a quest that the player holds.
type hold struct {
	quest QuestID
	// since is the time of the board that it came from. Only later boards find it
	// held, even if a slow clock dated its accept before them all.
	since int64
	taken *offer // nil if the board is unknown or settled
}

var (
	histories = sync.Pool{New: func() any { return new(history) }}
	noPast    settled
)

// unpack returns p's records in order. The caller must release them.
func (p *Player) unpack() *history {
	h := histories.Get().(*history)
	h.read(&reader{data: p.window, names: &sharedNames})
	h.past, h.maxActive = p.settled, int(p.maxActive)
	if h.past == nil {
		h.past = &noPast
	}
	return h
}

func (h *history) release() { histories.Put(h) }

// replay unpacks p and works out what became of every offer.
func (p *Player) replay() *history {
	h := p.unpack()
	for i, r := range h.records {
		if r.kind == Accepted && !r.is(spent) {
			h.credit(i)
		}
	}
	h.walk(h.records)
	h.taught = appendTaught(h.taught[:0], h.records)
	return h
}

// credit finds the offer that the accept records[i] took: the latest before it
// that fits or, since clocks differ, the first one after it.
func (h *history) credit(i int) {
	accept := h.records[i]
	for j := i - 1; j >= 0; j-- {
		if h.records[j].kind == Proposed && accept.takeFrom(h.records[j]) {
			return
		}
	}
	for _, r := range h.records[i+1:] {
		if r.kind == Proposed && accept.takeFrom(r) {
			return
		}
	}
}

// takeFrom credits the accept r to board, if it fits.
func (r *record) takeFrom(board *record) bool {
	if r.is(named) && r.proposal != board.proposal {
		return false
	}
	for i := range board.offers {
		if o := &board.offers[i]; o.Quest == r.quest {
			r.board, r.taken = board, o
			return true
		}
	}
	return false
}

// walk follows what is held from the settled past through records.
func (h *history) walk(records []*record) {
	h.held, h.loose = append(h.held[:0], h.past.held...), h.loose[:0]
	for len(records) > 0 {
		n := 1
		for n < len(records) && records[n].time == records[0].time {
			n++
		}
		h.instant(records[:n])
		records = records[n:]
	}
}

// instant applies records that share a time, in the order that makes sense of
// them: quests already held end, boards are shown, and quests are accepted, each
// followed by its own end if it has one.
func (h *history) instant(records []*record) {
	for _, r := range records {
		r.done = r.ends() && h.end(r)
	}
	for i, r := range records {
		switch {
		case r.kind == Proposed:
			h.show(r)
		case r.kind == Accepted:
			h.accept(r, records[i+1:])
		case !r.done && !h.end(r):
			h.loose = append(h.loose, r)
		}
	}
}

func (h *history) find(quest QuestID) int {
	return slices.IndexFunc(h.held, func(held hold) bool { return held.quest == quest })
}

// end frees r's quest, and reports whether it was held.
func (h *history) end(r *record) bool {
	i := h.find(r.quest)
	if i < 0 {
		return false
	}
	h.held[i].taken.meet(r.kind)
	h.held = slices.Delete(h.held, i, i+1)
	return true
}

func (o *offer) meet(fate Kind) {
	if o != nil {
		o.fate = fate
	}
}

func (h *history) show(board *record) {
	if board.is(saysHeld) && !board.is(stale) {
		h.held = slices.DeleteFunc(h.held, func(held hold) bool {
			return held.since < board.time && !slices.Contains(board.held, held.quest)
		})
		for _, quest := range board.held {
			if h.find(quest) < 0 {
				h.take(hold{quest: quest, since: board.time - 1})
			}
		}
		board.full = len(board.held) >= h.maxActive
		return
	}
	count := 0
	for _, held := range h.held {
		if held.since < board.time {
			count++
		}
	}
	board.full = count >= h.maxActive
}

func (h *history) accept(r *record, sameTime []*record) {
	r.taken.meet(Accepted)
	if r.is(stale) {
		return
	}
	since := r.time
	if r.board != nil {
		since = r.board.time
	}
	// An end that falls between the board and a much later accept is that accept's.
	for _, end := range h.loose {
		if !end.done && end.quest == r.quest && since <= end.time && end.time < r.time-clockSlip {
			r.taken.meet(end.kind)
			r.endedBy, end.done = end, true
			return
		}
	}
	if i := h.find(r.quest); i >= 0 {
		h.held = slices.Delete(h.held, i, i+1)
	}
	for _, end := range sameTime {
		if end.ends() && !end.done && end.quest == r.quest {
			r.taken.meet(end.kind)
			end.done = true
			return
		}
	}
	h.take(hold{quest: r.quest, since: since, taken: r.taken})
}

// take adds a hold. If there was no room, the end of the oldest must have gone unreported.
func (h *history) take(held hold) {
	if h.held = append(h.held, held); len(h.held) > h.maxActive {
		h.held = slices.Delete(h.held, 0, 1)
	}
}

func (r *record) teaches() bool { return r.kind == Proposed && !r.full && !r.is(stale) }

// appendTaught appends the boards that teach, oldest first. Those from a clock far
// ahead count as the oldest, or they would outweigh the present for years.
func appendTaught(taught, records []*record) []*record {
	for _, wanted := range [...]flags{ahead, 0} {
		for _, r := range records {
			if r.flags&ahead == wanted && r.teaches() {
				taught = append(taught, r)
			}
		}
	}
	return taught
}

func countBoards(records []*record) int {
	n := 0
	for _, r := range records {
		if r.kind == Proposed {
			n++
		}
	}
	return n
}

func countAccepted(records []*record) int {
	n := 0
	for _, r := range records {
		if r.kind == Accepted && r.taken == nil && !r.is(spent) {
			n++
		}
		for _, o := range r.offers {
			if o.fate != 0 {
				n++
			}
		}
	}
	return n
}
