package model

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/questlog/questlog/bandit/feature"
	"github.com/questlog/questlog/bandit/player"
	"github.com/questlog/questlog/quest"
)

const (
	// maxOpen is how many boards may wait for their accepts. An accept that comes later corrects what its board taught.
	maxOpen = 256
	// dailyBoards is how many of a player's boards count in full within a day of each other. The rest together count for about as many again.
	dailyBoards = 40
	day         = 24 * 60 * 60 * 1000 // milliseconds
	// leastOwnWeight is the least that a board of the game's own counts for.
	leastOwnWeight = 0.2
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
	open    []*example // oldest first

	newcomers newcomers

	terms  []term
	before []earlierResult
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
		c.places[keyOf(cell.audience, cell.attribute)] = i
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
		c.model, c.learned = New(append(slices.Clip(c.others), &c.tally)...), 0
	}
	return c.model
}

// earlierResult is a board's result as it was before some events.
type earlierResult struct {
	key    uint64
	result player.Result
}

// Apply is p.Apply, and learns from what the events changed. They must all be of one Player.
func (c *Census) Apply(p *player.Player, events ...player.Event) bool {
	c.before = c.before[:0]
	for _, b := range p.Recent() {
		result := player.ResultOf(b)
		for i, o := range player.Offers(b) {
			// An offer that is taken up and dropped again and again ends once.
			if o.Fate != quest.FateActive {
				continue
			}
			if ended := p.Mark(feature.Quest(o.Quest)).Ended; ended != 0 && ended > o.AcceptedAt {
				result.Finished, result.Failed = result.Finished|1<<i, result.Failed|1<<i
			}
		}
		c.before = append(c.before, earlierResult{b.Key, result})
	}
	if !p.Apply(events...) {
		return false
	}
	c.teach(p, events[0].Player, c.before)
	return true
}

// Learn takes in all of a player's recent boards, which it has not met before.
func (c *Census) Learn(p *player.Player) {
	c.teach(p, 0, nil)
	c.Settle()
}

// teach learns from each of a player's boards whose result is not what it was before.
func (c *Census) teach(p *player.Player, who uint64, before []earlierResult) {
	var t *tastes
	boards, next := p.Recent(), 0
	hasAccepted := p.AcceptedLongAgo()
	for i, b := range boards {
		var was player.Result
		if next >= len(before) || before[next].key != b.Key {
			next = slices.IndexFunc(before, func(old earlierResult) bool { return old.key == b.Key })
		}
		if next >= 0 {
			was = before[next].result
		}
		next++

		now := player.ResultOf(b)
		news := newsIn(now, was)
		if was.Teaches && was != now {
			if open := c.findOpen(who, b); open >= 0 {
				c.open[open].result, news.Teaches = now, false
			}
		} else if news.Teaches {
			c.closeLatest(who, boards[:i], b.Name)
			c.countAudiences(p, boards[:i], b)
		}
		// Tastes are worked out up to the first board with news, and carried on from there.
		if news.Teaches && t == nil {
			t = study(c.Model(), p.Traits, boards[:i], nil)
			defer t.release()
		}
		if t != nil && now.Teaches {
			t.setBoard(b)
			if weight := c.weigh(boards[:i], b); news.Teaches && weight >= leastWeight {
				ex := newExample(t)
				ex.key, ex.weight, ex.result, ex.drawn, ex.newcomer = who^b.Key, weight, news, b.Drawn(), !hasAccepted && was.Accepted == 0
				c.holdOrCorrect(ex, was.Teaches)
			}
			t.learn(now, false)
		}
		hasAccepted = hasAccepted || now.Accepted != 0
	}
}

// newsIn returns what a result has to teach that an earlier one of the same board did not.
func newsIn(now, was player.Result) player.Result {
	if !now.Teaches || !was.Teaches {
		return now
	}
	news := player.Result{Accepted: now.Accepted &^ was.Accepted, Finished: now.Finished &^ was.Finished, Failed: now.Failed &^ was.Failed}
	news.Teaches = news != player.Result{}
	return news
}

// weigh returns what a board counts for, after the player's earlier ones. It goes by the boards' own times, so an import teaches as the live game did.
func (c *Census) weigh(earlier []*quest.Board, b *quest.Board) float64 {
	first, _ := slices.BinarySearchFunc(earlier, b.Time-day, func(b *quest.Board, time int64) int { return cmp.Compare(b.Time, time) })
	weight := fade(len(earlier)-first, dailyBoards)
	// In a game whose boards Questlog draws, the few that it did not are the easiest thing to make up.
	if !b.Drawn() {
		weight *= max(min(2*(1-c.tally.drawn), 1), leastOwnWeight)
	}
	if !c.Present.IsZero() {
		weight *= math.Exp2(-float64(max(c.Present.UnixMilli()-b.Time, 0)) / halfLife)
	}
	return weight
}

// holdOrCorrect corrects what a board has taught already, or else holds it open.
func (c *Census) holdOrCorrect(ex *example, corrects bool) {
	if corrects {
		c.correct(ex)
		return
	}
	if len(c.open) == maxOpen {
		c.close(0)
	}
	c.open = append(c.open, ex)
}

// questEvidenceShare is what a showing counts for towards the quest's own weight, if the player has lately had so many. No player can make or sink a quest.
func questEvidenceShare(repeats int) float64 { return fade(1+repeats, 1) / float64(1+repeats) }

// fade returns the weight of the nth of some things. The first few count in full, and all the rest for no more than those.
func fade(n, few int) float64 {
	share := float64(few) / float64(max(n, few))
	return share * share
}

// countAudiences counts the player towards each of a board's audiences, which becomes a segment once enough players are in it.
func (c *Census) countAudiences(p *player.Player, earlier []*quest.Board, b *quest.Board) {
	var (
		room   [32]feature.Feature
		labels map[feature.Feature]feature.Label
	)
	m, ofContext := c.Model(), player.Audiences(b).AppendTo(room[:0])
	// A trait may come at any time, and its bands give nobody away, so each board counts towards those.
	for _, a := range feature.AppendTraits(ofContext, p.Traits) {
		if _, ok := m.segments[a]; !ok && (wasIn(a, earlier) || !c.countSighting(a)) {
			continue
		}
		s := c.tally.segments[a]
		if s.Field != "" {
			continue
		}
		if s.Label = m.segments[a].Label; s.Field == "" {
			if labels == nil {
				labels = feature.Labels(b.Name, p.Context(), p.Traits)
			}
			s.Label = labels[a]
			m.segments[a] = segment{s.Label, m.segments[a].boards}
		}
		c.tally.segments[a] = s
		delete(c.tally.sightings, a)
	}
}

// countSighting counts one more player in an audience, and reports whether that makes it a segment.
func (c *Census) countSighting(audience feature.Feature) bool {
	m := c.Model()
	if len(c.tally.sightings) == maxSightings {
		clear(c.tally.sightings)
		clear(m.sightings)
	}
	c.tally.sightings[audience]++
	m.sightings[audience]++
	return m.sightings[audience] >= playersToKnow && m.hasRoomFor(audience)
}

// wasIn reports whether any of some boards had an audience.
func wasIn(audience feature.Feature, boards []*quest.Board) bool {
	var room [32]feature.Feature
	for _, b := range slices.Backward(boards) {
		if slices.Contains(player.Audiences(b).AppendTo(room[:0]), audience) {
			return true
		}
	}
	return false
}

func (m *Model) hasRoomFor(audience feature.Feature) bool {
	alike := 0
	for f := range m.segments {
		if f.Group() == audience.Group() {
			alike++
		}
	}
	return len(m.segments) < maxSegments && alike < maxGroupSegments
}

func (c *Census) findOpen(who uint64, b *quest.Board) int {
	for i, ex := range slices.Backward(c.open) {
		if ex.key == who^b.Key {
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
	ex := c.open[i]
	c.open = slices.Delete(c.open, i, i+1)
	c.learn(ex)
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
	return slices.ContainsFunc(c.open, func(ex *example) bool { return ex.result.Accepted != 0 })
}

// Tally returns what the census has learned, without the boards that are still open.
func (c *Census) Tally() *Tally { return new(c.tally.clone()) }
