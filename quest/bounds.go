package quest

import "slices"

// The bounds of a Ledger. They are part of what an accept means, so changing one changes stored facts.
const (
	// A ledger remembers the latest minBoards, and up to maxBoards from the last clockError
	// milliseconds, so that an accept finds its board from any time zone.
	minBoards  = 64
	maxBoards  = 256
	clockError = 26 * 60 * 60 * 1000
	// It also remembers the latest board of each of this many names, and those with a quest still held.
	maxNames = 32
	// It forgets the rest once in this many boards.
	forgetEvery = 16

	maxWaiting = 256 // accepts, and views, whose boards are yet to come
	maxHeld    = 100
)

// forgetOld drops the boards that no event is expected for any more.
func (l *Ledger) forgetOld() {
	l.proposed = (l.proposed + 1) % forgetEvery
	if l.proposed != 0 || len(l.boards) <= minBoards {
		return
	}
	var names []string
	before := len(l.changes.forgotten)
	for i, b := range slices.Backward(l.boards) {
		newer := len(l.boards) - 1 - i
		recent := newer < minBoards || newer < maxBoards && l.through-b.Time <= clockError
		latestOfName := b.Status == Seen && len(names) < maxNames && !slices.Contains(names, b.Name)
		if latestOfName {
			names = append(names, b.Name)
		}
		active := slices.ContainsFunc(b.Offers, func(o Offer) bool { return o.Fate == FateActive })
		if !recent && !latestOfName && !active {
			l.holds = slices.DeleteFunc(l.holds, func(h hold) bool { return h.board == b })
			l.boards[i] = nil
			l.changes.forgotten = append(l.changes.forgotten, b)
		}
	}
	slices.Reverse(l.changes.forgotten[before:])
	l.boards = slices.DeleteFunc(l.boards, func(b *Board) bool { return b == nil })
}
