package quest

import "slices"

// Hold is a quest that a player holds.
type Hold struct {
	Quest ID
	// Board is the name of the board that it came from, or DefaultBoard if that is unknown.
	Board string
	// Since is when that board was seen, or else when the quest was accepted.
	Since int64
}

// hold is an accept that awaits its ending. At most one of board and stray is set.
type hold struct {
	quest ID
	// since is the time of its board, or of the accept if there is none.
	since int64
	board *Board
	stray *Stray
	// lapsed is set once the game has said that it is not held. Its ending may still be reported.
	lapsed bool
}

func (h *hold) boardName() string {
	if h.board == nil {
		return DefaultBoard
	}
	return h.board.Name
}

// Held returns the quests that the player holds, longest held first.
func (l *Ledger) Held() []Hold {
	held := make([]Hold, 0, len(l.holds))
	for _, h := range l.holds {
		if !h.lapsed {
			held = append(held, Hold{h.quest, h.boardName(), h.since})
		}
	}
	return held
}

func (l *Ledger) find(quest ID) int {
	return slices.IndexFunc(l.holds, func(h hold) bool { return h.quest == quest })
}

func (l *Ledger) hold(quest ID) *hold {
	if i := l.find(quest); i >= 0 {
		return &l.holds[i]
	}
	return nil
}

func (l *Ledger) isHeld(quest ID) bool {
	h := l.hold(quest)
	return h != nil && !h.lapsed
}

// countHeld leaves out accepts that name a board yet to come, which a slow clock has dated too early.
func (l *Ledger) countHeld(board string) int {
	n := 0
	for _, h := range l.holds {
		if !h.lapsed && h.boardName() == board && (h.stray == nil || h.stray.Proposal == "") {
			n++
		}
	}
	return n
}

// setFate records a hold's fate on its offer.
func (l *Ledger) setFate(h *hold, fate Fate, endedAt int64) {
	if h.lapsed && fate == FateLapsed {
		return
	}
	h.lapsed = fate == FateLapsed
	switch {
	case h.board != nil:
		offer := h.board.Offer(h.quest)
		offer.Fate, offer.EndedAt = fate, endedAt
		l.touch(h.board)
	case h.stray != nil:
		h.stray.outcome.Fate, h.stray.outcome.EndedAt = fate, endedAt
	}
}

// release ends the hold on a quest, if there is one.
func (l *Ledger) release(quest ID, fate Fate, time int64) {
	if i := l.find(quest); i >= 0 {
		l.setFate(&l.holds[i], fate, time)
		l.holds = slices.Delete(l.holds, i, i+1)
	}
}

func (l *Ledger) take(h hold, time int64) {
	if len(l.holds) == maxHeld {
		oldest := max(slices.IndexFunc(l.holds, func(h hold) bool { return h.lapsed }), 0)
		l.release(l.holds[oldest].quest, FateLapsed, time)
	}
	l.holds = append(l.holds, h)
}

// correctHolds takes the game's word on what is held.
func (l *Ledger) correctHolds(held []ID, time int64) {
	for i := range l.holds {
		if h := &l.holds[i]; h.since < time && !slices.Contains(held, h.quest) {
			l.setFate(h, FateLapsed, time)
		}
	}
	for _, quest := range held[:min(len(held), maxHeld)] {
		h := l.hold(quest)
		if h == nil {
			l.take(hold{quest: quest, since: time - 1}, time)
		} else if h.lapsed {
			l.setFate(h, FateActive, 0)
		}
	}
}
