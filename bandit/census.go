package bandit

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/questlog/questlog/quest"
)

const (
	// maxOpen is how many boards may wait for their accepts. An accept that comes later corrects what its board taught.
	maxOpen = 256
	// dailyEvents is how many of a player's events count in full on one day. The rest together count for as many again.
	dailyEvents = 100
	// fullRepeats is the same for the showings of one quest among a player's latest boards.
	fullRepeats = 2
	// leastWeight is the weight below which a board is not worth learning from.
	leastWeight = 0.01
	// memory is the most precision that the evidence on one weight keeps, which is that of some 2,500 offers.
	// Older evidence gives way to newer, so the model follows change.
	memory = 500
	// halfLife is the age, in milliseconds, at which a board counts half in a refit.
	halfLife = 30 * day
)

// Census learns about the population from some players' events, as they are folded. It holds no
// player, and its size follows the features. It is not safe for concurrent use.
//
// Each outcome updates Gaussian beliefs about the weights in closed form (assumed-density filtering).
// A board stays open, since it may yet be accepted from, until its player sees another or Settle is called.
// The census keeps what the outcomes added, so the tallies of many censuses sum to one Model.
type Census struct {
	// Present, if set, is a time before which boards count for less the older they are.
	// It is for a refit, which meets players one after another and not in order of time.
	Present time.Time

	tally  Tally
	places map[cellKey]int
	// others are the tallies of other players, for a census that makes its own model.
	others []*Tally
	// adopted is the last model given, and model is that with what has been learned since. It is nil until it is needed.
	adopted, model *Model
	// learned counts the boards that model has had added.
	learned int
	open    []*lesson // oldest first

	terms   []term
	changes []change
}

// NewCensus returns a census that goes on from own, which may be nil. Until it adopts a model,
// it makes its own from time to time, of its tally and those of others.
func NewCensus(own *Tally, others ...*Tally) *Census {
	c := &Census{tally: cmp.Or(own, new(Tally)).clone(), others: others}
	c.index()
	return c
}

func (c *Census) index() {
	c.places = make(map[cellKey]int, len(c.tally.cells))
	for i, cell := range c.tally.cells {
		c.places[keyOf(cell.audience, cell.trait)] = i
	}
}

// Adopt has the census learn against a model that was merged from its own latest Tally and those of the censuses beside it.
func (c *Census) Adopt(m *Model) {
	if m != c.adopted {
		c.adopted, c.model = m, nil
	}
}

// Model returns all that the census knows, without the boards that are still open. It changes with the census.
func (c *Census) Model() *Model {
	switch {
	case c.adopted != nil && c.model == nil:
		c.model, c.learned = c.adopted.clone(), 0
	// Merging fits the spreads again. It is done more seldom as they settle, and as it gets dearer.
	case c.adopted == nil && (c.model == nil || c.learned > max(min(int(c.tally.boards)/16, 2000), len(c.model.weights)/32, 16)):
		c.model, c.learned = NewModel(append(slices.Clip(c.others), &c.tally)...), 0
	}
	return c.model
}

// Apply is p.Apply, and learns from what the event changed.
func (c *Census) Apply(p *Player, e Event) bool {
	audiences := audiencesOf(e.Board, e.Context)
	lastEnded := p.marks[questTrait(e.Quest)].ended
	changes, added := p.apply(&e, audiences, c.changes[:0])
	c.changes = changes
	weight := fade(int(p.eventsThatDay), dailyEvents)
	if !c.Present.IsZero() {
		weight *= math.Exp2(-float64(max(c.Present.UnixMilli()-e.Time, 0)) / halfLife)
	}
	if !added || weight < leastWeight {
		return added
	}
	c.notice(p, e.Key, audiences)
	for _, change := range changes {
		// An offer that is taken up and dropped again and again ends once.
		if o := change.board.Offer(e.Quest); e.Kind != quest.Accepted && o != nil && o.Fate.Ended() && lastEnded >= o.AcceptedAt && lastEnded != 0 {
			continue
		}
		c.revise(p, e.Player, change, weight)
	}
	clear(changes)
	return true
}

// fade returns the weight of the nth of some things. The first few count in full, and all the rest for no more than those.
func fade(n, few int) float64 {
	share := float64(few) / float64(max(n, few))
	return share * share
}

// notice counts the player towards each of a board's audiences, which becomes a segment once enough players are in it.
func (c *Census) notice(p *Player, board uint64, audiences []audience) {
	for _, a := range audiences {
		m := c.Model()
		if _, ok := m.segments[a.feature]; !ok {
			if p.wasIn(a.feature, board) {
				continue
			}
			if len(c.tally.sightings) == maxSightings {
				clear(c.tally.sightings)
				clear(m.sightings)
			}
			c.tally.sightings[a.feature]++
			m.sightings[a.feature]++
			if m.sightings[a.feature] < playersToKnow || !m.hasRoomFor(a.feature) {
				continue
			}
			m.segments[a.feature] = segment{field: a.field, value: a.label()}
		}
		if _, ok := c.tally.segments[a.feature]; !ok {
			c.tally.segments[a.feature] = segment{field: a.field, value: a.label()}
			delete(c.tally.sightings, a.feature)
		}
	}
}

// wasIn reports whether any of the player's recent boards but one had this audience.
func (p *Player) wasIn(audience feature, except uint64) bool {
	return slices.ContainsFunc(p.boards, func(b *quest.Board) bool {
		return b.Key != except && slices.Contains(p.details[b.Key].audiences, audience)
	})
}

func (m *Model) hasRoomFor(audience feature) bool {
	alike := 0
	for f := range m.segments {
		if f.group() == audience.group() {
			alike++
		}
	}
	return len(m.segments) < maxSegments && alike < maxGroupSegments
}

// revise learns from a board whose result has changed.
func (c *Census) revise(p *Player, who uint64, change change, weight float64) {
	b, before := change.board, change.before
	d := p.details[b.Key]
	if i := c.findOpen(who, b); i >= 0 && before.teaches {
		c.open[i].result = d.last
		return
	}
	news := result{true, d.last.accepted &^ before.accepted, d.last.finished &^ before.finished, d.last.failed &^ before.failed}
	if !d.last.teaches || before.teaches && news == (result{teaches: true}) {
		return
	}
	earlier := p.boards[:slices.Index(p.boards, b)]
	if !before.teaches {
		c.closeLatest(who, earlier, b.Name)
	}
	l := newLesson(c.Model(), p, earlier, d, b.Held)
	l.key, l.weight, l.result = who^b.Key, weight, d.last
	if before.teaches {
		l.result = news
		c.correct(l)
		return
	}
	if len(c.open) == maxOpen {
		c.close(0)
	}
	c.open = append(c.open, l)
}

func (c *Census) findOpen(who uint64, b *quest.Board) int {
	for i, l := range slices.Backward(c.open) {
		if l.key == who^b.Key {
			return i
		}
	}
	return -1
}

// closeLatest learns from the board of this name that a player has now moved on from.
func (c *Census) closeLatest(who uint64, boards []*quest.Board, name string) {
	for _, b := range slices.Backward(boards) {
		if b.Name == name && b.Status == quest.Seen {
			if i := c.findOpen(who, b); i >= 0 {
				c.close(i)
			}
			return
		}
	}
}

func (c *Census) close(i int) {
	l := c.open[i]
	c.open = slices.Delete(c.open, i, i+1)
	c.learn(l)
}

// Settle learns from the boards that are still open, and reports whether there were any.
// It is for a caller who expects no accepts soon.
func (c *Census) Settle() bool {
	open := len(c.open) > 0
	for len(c.open) > 0 {
		c.close(0)
	}
	return open
}

// Answered reports whether any open board has been accepted from. If none has, their players may all still be choosing.
func (c *Census) Answered() bool {
	return slices.ContainsFunc(c.open, func(l *lesson) bool { return l.result.accepted != 0 })
}

// Tally returns what the census has learned, without the boards that are still open.
func (c *Census) Tally() *Tally { return new(c.tally.clone()) }
