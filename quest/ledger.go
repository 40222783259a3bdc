package quest

import (
	"cmp"
	"math"
	"slices"
)

// replaceWithin is how far apart, in milliseconds, a game's own board and the one
// that it replaces may be dated. Beyond it, the id is taken to have been reused.
const replaceWithin = 24 * 60 * 60 * 1000

// Ledger follows one player's quests through time. Its size is bounded, however long
// they play, and its zero value is a new player.
//
// An accept is credited to the latest showing of its quest on the board that it names, or on
// any board if it names none. If there was no such showing, it takes the first one after.
// The next submit, abandon or expiry of that quest ends it.
type Ledger struct {
	boards []*Board // in the order that they were seen, or else proposed
	strays []*Stray // oldest first
	views  []view   // of boards that are yet to come, oldest first
	holds  []hold   // longest held first

	started  bool
	through  int64
	proposed int // boards since the ledger last forgot some
	lost     int // strays that it has forgotten

	// anyDrawn and anyOwn are set once it has had a board that a director drew, and one of the game's own.
	anyDrawn, anyOwn bool

	changes Changes
	arena   *Arena
}

type view struct {
	proposal ProposalID
	session  string
}

// Changes lists what a call of Apply added or changed, each once. The next call may change them again.
type Changes struct {
	Boards []*Board
	Strays []*Stray

	forgotten []*Board
}

// Apply sorts events and applies them. Exact copies count once, and unknown kinds not at all.
//
// However a player's events are cut into calls, the result is the same, as long as each call's events
// are all later than Through. Any that are not are applied as if they had just happened.
func (l *Ledger) Apply(events []Event) Changes {
	if !inOrder(events) {
		slices.SortFunc(events, func(a, b Event) int { return compareEvents(&a, &b) })
	}
	for len(events) > 0 {
		n := 1
		for n < len(events) && events[n].Time == events[0].Time {
			n++
		}
		l.applyInstant(events[:n])
		events = events[n:]
	}
	changes := l.changes
	l.changes = Changes{}
	for _, b := range changes.Boards {
		b.changed = false
	}
	for _, s := range changes.Strays {
		s.changed = false
	}
	return changes
}

func inOrder(events []Event) bool {
	for i := 1; i < len(events); i++ {
		if compareEvents(&events[i-1], &events[i]) > 0 {
			return false
		}
	}
	return true
}

// Through returns the time of the latest event applied, or math.MinInt64 if there was none.
func (l *Ledger) Through() int64 {
	if !l.started {
		return math.MinInt64
	}
	return l.through
}

// Boards returns the boards that later events can still change, oldest first.
func (l *Ledger) Boards() []*Board { return slices.Clone(l.boards) }

// Strays returns the accepts that still wait for a board, oldest first.
func (l *Ledger) Strays() []*Stray { return slices.Clone(l.strays) }

// applyInstant applies events that share a time, in the order that makes sense of them:
// quests already held end, boards are shown, quests are accepted, and those end in turn.
func (l *Ledger) applyInstant(events []Event) {
	l.through, l.started = max(l.Through(), events[0].Time), true
	var room [4]*Event
	rest := room[:0]
	for i := range events {
		e := &events[i]
		switch {
		case i > 0 && compareEvents(e, &events[i-1]) == 0:
		case e.Kind.ends() && l.isHeld(e.Quest):
			l.end(e)
		default:
			rest = append(rest, e)
		}
	}
	for _, e := range rest {
		switch e.Kind {
		case Proposed:
			l.propose(e)
		case Viewed:
			l.view(e)
		case Accepted:
			l.accept(e)
		case Submitted, Abandoned, Expired:
			l.end(e)
		}
	}
}

func (l *Ledger) touch(b *Board) {
	if !b.changed {
		b.changed = true
		l.changes.Boards = append(l.changes.Boards, b)
	}
}

func (l *Ledger) propose(e *Event) {
	b := l.arena.newBoard(Board{
		Key: e.Key, ProposedAt: e.Time, Proposal: e.Proposal, Name: cmp.Or(e.Board, DefaultBoard),
		Director: e.Director, Propensity: e.Propensity, Request: e.Request, Note: e.Note, ToldHeld: e.Held != nil,
		Status: Unopened, Time: e.Time, Session: e.Session,
	}, len(e.Shown))
	for _, shown := range e.Shown {
		b.Offers = append(b.Offers, Offer{Shown: shown})
	}
	l.forgetOld()
	l.replace(b)
	l.keep(b)
	l.touch(b)
	if e.Held != nil {
		l.correctHolds(e.Held, e.Time)
	}
	if b.Status == Replaced {
		return
	}
	if !e.Prefetched {
		l.show(b, e.Time, e.Session)
		return
	}
	// A slow clock can date the opening of a board before the board.
	viewed := slices.IndexFunc(l.views, func(v view) bool { return v.proposal == b.Proposal })
	switch {
	case viewed >= 0:
		l.show(b, e.Time, l.views[viewed].session)
		l.views = slices.Delete(l.views, viewed, viewed+1)
	case slices.ContainsFunc(l.strays, func(s *Stray) bool { return s.Proposal != "" && s.fits(b) }):
		l.show(b, e.Time, e.Session)
	}
}

func (l *Ledger) keep(b *Board) {
	l.boards = append(l.boards, b)
	l.anyDrawn, l.anyOwn = l.anyDrawn || b.Drawn(), l.anyOwn || !b.Drawn()
}

// replace settles which of two boards with one id was seen: the game shows its own when
// ours does not reach it in time. Either may be dated first.
func (l *Ledger) replace(b *Board) {
	if b.Proposal == "" || b.Drawn() && !l.anyOwn || !b.Drawn() && !l.anyDrawn {
		return
	}
	for _, earlier := range slices.Backward(l.boards) {
		if b.ProposedAt-earlier.ProposedAt > replaceWithin || earlier.Drawn() == b.Drawn() || earlier.Proposal != b.Proposal {
			continue
		}
		if b.Drawn() {
			b.Status = Replaced
		} else if !earlier.Taken() {
			earlier.Status = Replaced
			l.touch(earlier)
		}
	}
}

func (l *Ledger) view(e *Event) {
	for _, b := range slices.Backward(l.boards) {
		if b.Proposal == e.Proposal {
			if b.Status == Unopened {
				l.show(b, e.Time, e.Session)
			}
			return
		}
	}
	l.views = keepLatest(append(l.views, view{e.Proposal, e.Session}), maxWaiting)
}

// show marks b as seen, and gives it the accepts that were waiting for it.
func (l *Ledger) show(b *Board, time int64, session string) {
	b.Status, b.Time, b.Session, b.Held = Seen, time, cmp.Or(session, b.Session), l.countHeld(b.Name)
	l.touch(b)
	if last := len(l.boards) - 1; l.boards[last] != b {
		i := slices.Index(l.boards, b)
		l.boards = append(slices.Delete(l.boards, i, i+1), b)
	}
	l.strays = slices.DeleteFunc(l.strays, func(s *Stray) bool {
		if s.fits(b) {
			l.match(s, b)
		}
		return s.Matched
	})
}

// match credits a stray accept to the board that has come for it.
func (l *Ledger) match(s *Stray, b *Board) {
	s.Matched = true
	if !s.changed {
		l.changes.Strays = append(l.changes.Strays, s)
	}
	b.Offer(s.Quest).continueWith(s.outcome)
	h := l.hold(s.Quest)
	if h == nil || h.stray != s {
		return
	}
	h.board, h.stray, h.since = b, nil, b.Time
	if s.Proposal != "" { // it was not yet held when earlier boards said so
		l.setFate(h, FateActive, 0)
	}
}

func (l *Ledger) accept(e *Event) {
	b := l.source(e)
	if b != nil && b.Status == Unopened { // it was opened, though that went unreported
		l.show(b, e.Time, e.Session)
	}
	l.release(e.Quest, FateLapsed, e.Time)
	taken := Outcome{Fate: FateActive, AcceptedAt: e.Time}
	if b != nil {
		b.Offer(e.Quest).continueWith(taken)
		l.touch(b)
		l.take(hold{quest: e.Quest, since: b.Time, board: b}, e.Time)
		return
	}
	s := &Stray{Key: e.Key, Time: e.Time, Session: e.Session, Proposal: e.Proposal, Quest: e.Quest, outcome: taken, changed: true}
	l.changes.Strays = append(l.changes.Strays, s)
	if len(l.strays) == maxWaiting {
		l.lost++
		if h := l.hold(l.strays[0].Quest); h != nil && h.stray == l.strays[0] {
			h.stray = nil
		}
	}
	l.strays = keepLatest(append(l.strays, s), maxWaiting)
	l.take(hold{quest: e.Quest, since: e.Time, stray: s}, e.Time)
}

// source returns the board that an accept was made from, or nil.
func (l *Ledger) source(accept *Event) *Board {
	for _, b := range slices.Backward(l.boards) {
		fits := b.Status == Seen
		if accept.Proposal != "" {
			fits = b.Proposal == accept.Proposal && b.Status != Replaced
		}
		if fits && b.Offer(accept.Quest) != nil {
			return b
		}
	}
	return nil
}

func (l *Ledger) end(e *Event) { l.release(e.Quest, e.Kind.Fate(), e.Time) }

func keepLatest[T any](list []T, n int) []T { return slices.Delete(list, 0, max(len(list)-n, 0)) }
