package bandit

import (
	"encoding/json"
	"math"

	"github.com/cespare/xxhash/v2"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/quest"
)

// Event is one thing that happened to one player. Its quests need not be in any catalog.
type Event struct {
	quest.Event
	// Player is a hash of the player's id. A Census tells by it the boards of two players that share a Key, and does not store it.
	Player uint64
	// Received is when the event entered the log, in Unix milliseconds, or 0 if that
	// is unknown. It must be the same on every replay.
	Received int64

	// The rest is set for a board alone.

	Context person.Context
	Goals   []string
	// Traits, if there are any, go with Shown one for one.
	Traits []Traits
	// MaxActive is how many quests could be held from the board, or 0 for no limit.
	MaxActive int
	// Request is the Fingerprint of the request that the board answered, or 0.
	Request uint64
}

// Traits are what a quest shares with others, besides its type.
type Traits struct {
	Tags map[string]string
	// Rewards names the items that it pays.
	Rewards []string
}

// FromEvent returns a logged event as directors learn from it. Its Kind is 0 if they do not.
// maxActive gives the limit of a named board, for boards that were logged without theirs.
func FromEvent(e *events.Event, maxActive func(board string) int) Event {
	b := Event{Event: quest.FromEvent(e), Player: xxhash.Sum64String(e.Player), Received: e.ReceivedAt.UnixMilli()}
	if b.Kind != quest.Proposed {
		return b
	}
	request := e.BoardRequest()
	b.Context, b.Goals, b.MaxActive, b.Request = e.Context(), request.Goals, request.MaxActive, request.Fingerprint
	if b.MaxActive == 0 {
		b.MaxActive = maxActive(e.Board)
	}
	for _, offer := range e.Offers() {
		b.Traits = append(b.Traits, Traits{offer.Tags, offer.Rewards})
	}
	return b
}

// Event returns what a player is to be told of a board that the director drew for a request.
// The caller gives it a Key and a Proposal.
func (d *Director) Event(request Request, board Board) Event {
	e := Event{Received: request.Time.UnixMilli(), Context: request.Context, Goals: request.Goals, MaxActive: d.rules.MaxActive}
	e.Event = quest.Event{
		Kind: quest.Proposed, Time: request.Time.UnixMilli(), Board: d.rules.Name, Prefetched: request.Prefetch,
		Director: d.name, Propensity: board.Propensity, Held: request.Active,
	}
	for _, pick := range board.Picks {
		e.Shown = append(e.Shown, quest.Shown{Quest: pick.ID, Type: pick.Type, Propensity: pick.Propensity})
		e.Traits = append(e.Traits, pick.Traits())
	}
	return e
}

// maxLoggedList is how many bytes of a request's eligible or excluded quests are logged. A backtest cannot use a board with more.
const maxLoggedList = 8 << 10

// Draft returns base as the quest_proposal that logs a board which the director drew for a request.
// The caller gives it an ID, a Proposal and a Player.
func (d *Director) Draft(base events.Draft, request Request, board Board) events.Draft {
	e := base
	e.Type, e.Time, e.Board, e.Prefetched, e.Director, e.Propensity = events.QuestProposal, request.Time, d.rules.Name, request.Prefetch, d.name, board.Propensity
	e.Context, e.Goals, e.MaxActive = request.Context, request.Goals, d.rules.MaxActive
	e.Active, e.Eligible, e.Exclude = names(request.Active, math.MaxInt), names(request.Eligible, maxLoggedList), names(request.Exclude, maxLoggedList)
	e.Available = make(map[string]int, len(board.Available))
	for questType, count := range board.Available {
		e.Available[string(questType)] = count
	}
	for _, pick := range board.Picks {
		traits := pick.Traits()
		reason, _ := json.Marshal(pick.Reason) // its numbers are finite
		e.Quests = append(e.Quests, events.Offer{
			ID: string(pick.ID), Type: string(pick.Type), Propensity: pick.Propensity, Tags: traits.Tags, Rewards: traits.Rewards, Reason: reason,
		})
	}
	return e
}

// names returns ids as text, or nil if they are nil or would take more than limit bytes of JSON.
func names(ids []quest.ID, limit int) []string {
	if ids == nil {
		return nil
	}
	list := make([]string, len(ids))
	for i, id := range ids {
		list[i] = string(id)
		limit -= len(id) + len(`"",`)
	}
	if limit < 0 {
		return nil
	}
	return list
}
