package bandit

import (
	"bytes"
	"cmp"
	"slices"
)

// Bounds on a player's totals. Beyond them, what was seen longest ago is dropped.
const (
	maxBatches  = 16
	maxOutcomes = 256
)

// settled is the total of the events that have left a player's window.
type settled struct {
	boards, accepted int
	held             []hold
	tastes           tastes
	moments          moments[float64]
	outcomes         []outcome // least recently seen first
	taught           int       // boards learned from
	batches          []batch   // oldest first
	// floor is the reach of the batches that have been dropped. An event at or
	// below it cannot be told from a repeat.
	floor reach
}

// reach is the latest time settled from each clock.
type reach [clocks]int64

// batch remembers the events that were settled together, to know them again.
type batch struct {
	keys  [settleSize * size48]byte
	reach reach // of this batch and all before it
}

// outcome is what cmab learns from a board, with how often it came about.
type outcome struct {
	// types are those accepted or, if refused, those shown. They are sorted.
	types   []QuestType
	refused bool
	times   int
}

// covers reports whether r may have been settled already.
func (s *settled) covers(r *record) bool {
	if s == nil {
		return false
	}
	if r.time <= s.floor[r.clock()] {
		return true
	}
	var room [size48]byte
	key := append48(room[:0], r.key)
	for i := range s.batches {
		if bytes.Contains(s.batches[i].keys[:], key) {
			return true
		}
	}
	return false
}

// passed reports whether later events from r's clock have been settled.
func (s *settled) passed(r *record) bool { return s != nil && r.time < s.reach()[r.clock()] }

func (s *settled) reach() reach {
	if len(s.batches) == 0 {
		return s.floor
	}
	return s.batches[len(s.batches)-1].reach
}

// settle moves the window's oldest events into the totals.
func (p *Player) settle() {
	if p.settled == nil {
		p.settled = &settled{floor: reach{-maxTime, -maxTime, -maxTime, -maxTime}}
	}
	h := p.replay()
	defer h.release()
	old, kept := splitOldest(h.records)

	// An accept and its board may part here. Whichever stays keeps a note of the other.
	for _, r := range old {
		if r.taken != nil && !slices.Contains(old, r.board) {
			r.taken.settled = r.taken.fate
		}
	}
	for _, r := range kept {
		if r.board != nil && slices.Contains(old, r.board) {
			r.flags |= spent
		}
		if r.endedBy != nil && slices.Contains(old, r.endedBy) {
			r.flags |= stale
		}
	}
	p.window, p.events = appendRecords(p.window[:0], kept, &sharedNames), uint16(len(kept))

	s := p.settled
	s.boards += countBoards(old)
	s.accepted += countAccepted(old)
	s.learn(appendTaught(h.taught[:0], old))
	s.remember(old)
	h.walk(old)
	s.held = s.held[:0]
	for _, held := range h.held {
		s.held = append(s.held, hold{quest: held.quest, since: held.since})
	}
}

// splitOldest picks the records to settle. Those from a clock far ahead would never
// be the oldest, so they go first once they crowd the window.
func splitOldest(records []*record) (old, kept []*record) {
	var present, future []*record
	for _, r := range records {
		if r.is(ahead) {
			future = append(future, r)
		} else {
			present = append(present, r)
		}
	}
	if len(future) < settleSize {
		return records[:settleSize], records[settleSize:]
	}
	return future[:settleSize], append(present, future[settleSize:]...)
}

func (s *settled) learn(boards []*record) {
	s.taught += len(boards)
	s.tastes = study(&s.moments, s.tastes, boards)
	if len(s.tastes) > maxTastes/2 {
		slices.SortStableFunc(s.tastes, func(a, b taste) int { return cmp.Compare(b.recentShown, a.recentShown) })
		s.tastes = s.tastes[:maxTastes/2]
	}
	var room [MaxSize]QuestType
	for _, board := range boards {
		seen := outcomeOf(board, room[:0])
		slices.Sort(seen.types)
		i := slices.IndexFunc(s.outcomes, func(o outcome) bool {
			return o.refused == seen.refused && slices.Equal(o.types, seen.types)
		})
		var total outcome
		if i >= 0 {
			total = s.outcomes[i]
			s.outcomes = slices.Delete(s.outcomes, i, i+1)
		} else {
			total = outcome{types: slices.Clone(seen.types), refused: seen.refused}
		}
		total.times++
		s.outcomes = append(s.outcomes, total)
	}
	s.outcomes = slices.Delete(s.outcomes, 0, max(len(s.outcomes)-maxOutcomes, 0))
}

// outcomeOf returns board's outcome, with its types appended to room and not yet sorted.
func outcomeOf(board *record, room []QuestType) outcome {
	refused := !slices.ContainsFunc(board.offers, func(o offer) bool { return o.fate != 0 })
	for i := range board.offers {
		if o := &board.offers[i]; refused || o.fate != 0 {
			room = append(room, o.Type)
		}
	}
	return outcome{types: room, refused: refused, times: 1}
}

func (s *settled) remember(records []*record) {
	b := batch{reach: s.reach()}
	keys := b.keys[:0]
	for _, r := range records {
		keys = append48(keys, r.key)
		b.reach[r.clock()] = max(b.reach[r.clock()], r.time)
	}
	if len(s.batches) == maxBatches {
		s.floor = s.batches[0].reach
		s.batches = slices.Delete(s.batches, 0, 1)
	}
	s.batches = append(s.batches, b)
}
