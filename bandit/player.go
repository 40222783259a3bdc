package bandit

import (
	"cmp"
	"slices"

	"github.com/questlog/questlog/quest"
)

const day = 24 * 60 * 60 * 1000 // milliseconds

// Player is what the directors know of one player: a pure fold of that player's events, with no
// wall clock, catalog, model or randomness in it. The zero value is a new player.
//
// The order in which events arrive is of no account, within the limits of a [quest.History].
// Its size is bounded, however long the player plays.
//
// Any number of goroutines may read a Player while none calls Apply. It must not be copied.
type Player struct {
	history quest.History
	// details has an entry for each of history's boards, by its key.
	details map[uint64]*details
	totals  totals
	marks   marks
	// toldHeld is the last time that the game said what the player holds.
	toldHeld int64
	// lastDay is the last day on which events were received, and eventsThatDay how many.
	lastDay, eventsThatDay int64

	// These follow from history, or from the players that were merged.
	boards []*quest.Board
	held   []quest.Hold
	strays int
}

// details is what the directors know of a board, beyond its life.
type details struct {
	audiences []feature
	// traits has those of each offer that is learned from.
	traits [][]feature
	// goals has a bit for each offer that pays one of the request's goals.
	goals uint32
	// maxActive is the limit on quests held from the board, or 0. toldHeld is set if the game said what was held.
	maxActive int
	toldHeld  bool
	request   uint64

	// last is the board's result after the last event, from which a Census tells what the next one changes.
	last result
}

// result is what a board has to teach. Its sets have a bit for each offer.
type result struct {
	teaches                    bool
	accepted, finished, failed uint32
}

func newDetails(e *Event, audiences []audience) *details {
	d := &details{maxActive: max(e.MaxActive, 0), toldHeld: e.Held != nil, request: e.Request, audiences: audienceFeatures(audiences)}
	for i, shown := range e.Shown[:min(len(e.Shown), MaxSize)] {
		var traits Traits
		if i < len(e.Traits) {
			traits = e.Traits[i]
		}
		d.traits = append(d.traits, featuresOf(namedTraits(shown.Quest, shown.Type, traits)))
		if slices.ContainsFunc(traits.Rewards, func(item string) bool { return slices.Contains(e.Goals, item) }) {
			d.goals |= 1 << i
		}
	}
	return d
}

// teaches reports whether the board was seen by a player with room for another quest. One whose events
// show more than the limit has endings that go unreported, and is taken to have room.
func (d *details) teaches(b *quest.Board) bool {
	full := d.maxActive > 0 && (b.Held == d.maxActive || d.toldHeld && b.Held > d.maxActive)
	return b.Status == quest.Seen && !full
}

func (d *details) result(b *quest.Board) result {
	r := result{teaches: d.teaches(b)}
	for i, o := range b.Offers[:len(d.traits)] {
		if o.Fate.Accepted() {
			r.accepted |= 1 << i
		}
		if o.Fate == quest.FateSubmitted {
			r.finished |= 1 << i
		} else if o.Fate.Ended() {
			r.failed |= 1 << i
		}
	}
	return r
}

// change is a board whose result an event has changed.
type change struct {
	board  *quest.Board
	before result
}

// Apply folds e into p, and reports whether it was new. A copy changes nothing, nor does an event of an unknown Kind.
func (p *Player) Apply(e Event) bool {
	_, added := p.apply(&e, audiencesOf(e.Board, e.Context), nil)
	return added
}

// apply appends the boards whose results e changed to changes.
func (p *Player) apply(e *Event, audiences []audience, changes []change) ([]change, bool) {
	event := e.Event
	event.Session, event.Time = "", quest.Dated(e.Time, e.Received)
	if event.Kind > quest.Accepted && event.Kind <= quest.Expired {
		p.marks.end(event.Quest, event.Time, event.Kind == quest.Submitted)
	}
	update, added := p.history.Add(event, e.Received)
	if !added {
		return changes, false
	}
	if event.Kind == quest.Proposed {
		if p.details == nil {
			p.details = map[uint64]*details{}
		}
		p.details[event.Key] = newDetails(e, audiences)
		if event.Held != nil {
			p.toldHeld = max(p.toldHeld, event.Time)
		}
	}
	if today := e.Received / day; today > p.lastDay {
		p.lastDay, p.eventsThatDay = today, 1
	} else if today == p.lastDay {
		p.eventsThatDay++
	}
	for _, b := range update.Final {
		p.totals.add(b, p.details[b.Key].teaches(b))
		p.marks.show(b)
		delete(p.details, b.Key)
	}
	for _, b := range update.Changed {
		d := p.details[b.Key]
		if now := d.result(b); now != d.last {
			changes, d.last = append(changes, change{b, d.last}), now
		}
	}
	p.follow()
	return changes, true
}

func (p *Player) follow() {
	p.boards, p.held, p.strays = p.history.Boards(), p.history.Held(), p.history.Strays()
}

// Boards returns how many boards the player has seen.
func (p *Player) Boards() int {
	n := p.totals.boards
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
	n := p.totals.accepted + p.strays
	for _, b := range p.boards {
		n += countAccepted(b)
	}
	return n
}

// Active returns the quests that the player holds, longest held first. It is never nil.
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

// heldFrom returns how many quests the player holds from the board of this name. told is the game's word on what they hold, or nil.
func (p *Player) heldFrom(board string, told []quest.ID) int {
	n := 0
	for _, h := range p.held {
		if h.Board == board && (told == nil || slices.Contains(told, h.Quest)) {
			n++
		}
	}
	return n
}

// PastBoard is a board that was proposed to a player. It must not be changed.
type PastBoard struct {
	*quest.Board
	// Request is the Fingerprint of the request that it answered, or 0 if that is unknown.
	Request uint64
}

// Board returns the latest board with this id, if it is among the player's recent ones.
func (p *Player) Board(id quest.ProposalID) (PastBoard, bool) {
	return p.latest(func(b *quest.Board) bool { return b.Proposal == id })
}

func (p *Player) latest(fits func(*quest.Board) bool) (PastBoard, bool) {
	for _, b := range slices.Backward(p.boards) {
		if b.Status != quest.Replaced && fits(b) {
			return PastBoard{b, p.details[b.Key].request}, true
		}
	}
	return PastBoard{}, false
}

// Merge returns one player with the pasts of several, such as a guest and the account that it
// became. It changes none of them. The result is only to be read, and only until one of them changes.
func Merge(players ...*Player) *Player {
	if len(players) == 1 {
		return players[0]
	}
	m := &Player{details: map[uint64]*details{}}
	for _, p := range players {
		m.boards = append(m.boards, p.boards...)
		for key, d := range p.details {
			m.details[key] = d
		}
		m.totals.merge(&p.totals)
		m.marks.merge(p.marks)
		m.toldHeld, m.strays = max(m.toldHeld, p.toldHeld), m.strays+p.strays
	}
	slices.SortStableFunc(m.boards, func(a, b *quest.Board) int { return cmp.Compare(a.Time, b.Time) })
	// The same event may have been sent under two ids.
	m.boards = slices.DeleteFunc(m.boards, func(b *quest.Board) bool { return len(m.details[b.Key].traits) != min(len(b.Offers), MaxSize) })
	for _, p := range players {
		for _, h := range p.held {
			ended := m.marks[questTrait(h.Quest)].ended
			endedElsewhere := ended >= h.Since && ended > p.marks[questTrait(h.Quest)].ended
			droppedElsewhere := m.toldHeld > max(h.Since, p.toldHeld)
			if !endedElsewhere && !droppedElsewhere && !slices.ContainsFunc(m.held, func(o quest.Hold) bool { return o.Quest == h.Quest }) {
				m.held = append(m.held, h)
			}
		}
	}
	slices.SortStableFunc(m.held, func(a, b quest.Hold) int { return cmp.Compare(a.Since, b.Since) })
	return m
}
