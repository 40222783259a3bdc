// Package player is what the directors know of one player, as a fold of that player's events.
package player

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/bandit/feature"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/quest"
)

// Player is a pure fold of one player's events, with no wall clock, catalog, model or randomness
// in it. The zero value is a new player.
//
// The order in which events arrive is of no account, within the limits of a [quest.History].
// Its size is bounded, however long the player plays.
//
// Any number of goroutines may read a Player while none changes or stores it. It must not be copied.
type Player struct {
	// Traits are for the caller to set, as they come from other events. They are not stored.
	Traits person.Traits

	history quest.History
	totals  totals
	marks   marks
	// toldHeld is the last time that the game said what the player holds.
	toldHeld int64
	// context is that of the latest board that had one, which was drawn at contextAt.
	context   string
	contextAt int64

	// These follow from history, or else from parts, the players that were merged.
	parts  []*Player
	boards []*quest.Board
	held   []quest.Hold
	strays int
}

// Apply folds events into p, and reports whether any was new. A copy changes nothing, nor does an event of an unknown Kind.
// It keeps their text and lists. Several at once cost less than each alone, and come to the same.
func (p *Player) Apply(events ...Event) bool {
	added := p.add(events)
	if added {
		p.readHistory()
	}
	return added
}

func (p *Player) add(events []Event) (added bool) {
	p.history.Expect(len(events))
	for i := range events {
		e := &events[i]
		at := quest.Dated(e.Time, e.Received)
		if e.Kind > quest.Accepted && e.Kind <= quest.Expired {
			p.marks.add(Mark{Quest: feature.Quest(e.Quest), Ended: at, Finished: e.Kind == quest.Submitted})
		}
		final, isNew := p.history.Add(e.Event, e.Received)
		if !isNew {
			continue
		}
		added = true
		if e.Kind == quest.Proposed && e.Held != nil {
			p.toldHeld = max(p.toldHeld, at)
		}
		if e.context != "" && (p.context == "" || cmp.Or(cmp.Compare(at, p.contextAt), cmp.Compare(e.context, p.context)) > 0) {
			p.context, p.contextAt = e.context, at
		}
		for _, b := range final {
			p.totals.add(b)
			p.marks.show(b)
		}
	}
	return added
}

func (p *Player) readHistory() {
	p.boards, p.held, p.strays = p.history.Boards(), p.history.Held(), p.history.Strays()
}

// Recent returns the boards that the player keeps whole, oldest first. They must not be changed, and last until the next Apply.
func (p *Player) Recent() []*quest.Board { return p.boards }

// Context returns the latest that came with a board.
func (p *Player) Context() person.Context {
	context := person.Context{}
	for field, value := range events.ContextFields(gjson.Parse(p.context)) {
		context[field] = value
	}
	return context
}

// Boards returns how many boards the player has seen.
func (p *Player) Boards() int {
	n := p.settled().boards
	for _, b := range p.boards {
		if b.Status == quest.Seen {
			n++
		}
	}
	return n
}

// Accepted returns how many quests the player has accepted. A quest on one board
// counts once, and so does an accept whose board is unknown.
func (p *Player) Accepted() int {
	n := p.settled().accepted + p.strays
	for _, b := range p.boards {
		n += countAccepted(b)
	}
	return n
}

// AcceptedLongAgo reports whether the player accepted from any board that is no longer recent.
func (p *Player) AcceptedLongAgo() bool { return p.settled().accepted > 0 }

// Held returns the quests that the player holds, longest held first. They must not be changed.
func (p *Player) Held() []quest.Hold { return p.held }

// Active returns the ids of Held. It is never nil.
func (p *Player) Active() []quest.ID {
	active := make([]quest.ID, len(p.held))
	for i, h := range p.held {
		active[i] = h.Quest
	}
	return active
}

// ActiveByBoard is Active, by the name of the board that each quest came from.
func (p *Player) ActiveByBoard() map[string][]quest.ID {
	active := map[string][]quest.ID{}
	for _, h := range p.held {
		active[h.Board] = append(active[h.Board], h.Quest)
	}
	return active
}

// HeldFrom returns how many quests the player holds from the board of this name. told is the game's word on what they hold, or nil.
func (p *Player) HeldFrom(board string, told []quest.ID) int {
	n := 0
	for _, h := range p.held {
		if h.Board == board && (told == nil || slices.Contains(told, h.Quest)) {
			n++
		}
	}
	return n
}

// Board returns the latest board with this id, or nil if none is among the player's recent ones.
func (p *Player) Board(id quest.ProposalID) *quest.Board {
	return p.Latest(func(b *quest.Board) bool { return b.Proposal == id })
}

// Latest returns the last of the player's recent boards that fits and was not replaced, or nil.
func (p *Player) Latest(fits func(*quest.Board) bool) *quest.Board {
	for _, b := range slices.Backward(p.boards) {
		if b.Status != quest.Replaced && fits(b) {
			return b
		}
	}
	return nil
}

// IsLatest reports whether the player has seen b, and no later board of its name.
func (p *Player) IsLatest(b *quest.Board) bool {
	return b == p.Latest(func(other *quest.Board) bool { return other.Name == b.Name && other.Status == quest.Seen })
}

// Merge returns one player with the pasts of several, such as a guest and the account that it became, and with no
// Traits. It changes none of them. The result is only to be read, and only until one of them changes.
func Merge(players ...*Player) *Player {
	m := &Player{parts: players}
	for _, p := range players {
		m.boards = mergeBoards(m.boards, p.boards)
		m.toldHeld, m.strays = max(m.toldHeld, p.toldHeld), m.strays+p.strays
		if p.context != "" && p.contextAt >= m.contextAt {
			m.context, m.contextAt = p.context, p.contextAt
		}
	}
	for _, p := range players {
		for _, h := range p.held {
			id := feature.Quest(h.Quest)
			ended := m.Mark(id).Ended
			endedElsewhere := ended >= h.Since && ended > p.Mark(id).Ended
			droppedElsewhere := m.toldHeld > max(h.Since, p.toldHeld)
			if !endedElsewhere && !droppedElsewhere && !slices.ContainsFunc(m.held, func(o quest.Hold) bool { return o.Quest == h.Quest }) {
				m.held = append(m.held, h)
			}
		}
	}
	slices.SortStableFunc(m.held, func(a, b quest.Hold) int { return cmp.Compare(a.Since, b.Since) })
	return m
}

// mergeBoards interleaves two lists by time. It may return either.
func mergeBoards(a, b []*quest.Board) []*quest.Board {
	if len(a) == 0 {
		return b
	}
	if len(b) == 0 {
		return a
	}
	merged := make([]*quest.Board, 0, len(a)+len(b))
	for len(a) > 0 && len(b) > 0 {
		if b[0].Time < a[0].Time {
			merged, b = append(merged, b[0]), b[1:]
		} else {
			merged, a = append(merged, a[0]), a[1:]
		}
	}
	return append(append(merged, a...), b...)
}
