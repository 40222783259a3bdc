package bandit

import (
	"math"
	"slices"

	"github.com/questlog/questlog/bandit/player"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/quest"
)

// Event returns what a player is to be told of a board that the director drew for a request.
// The caller gives it a Key and a Proposal.
func (d *Director) Event(request Request, board Board) Event {
	e := Event{Received: request.Time.UnixMilli()}
	details := player.Details{Context: request.Context, Goals: request.Goals, MaxActive: d.rules.MaxActive}
	e.Event = quest.Event{
		Kind: quest.Proposed, Time: request.Time.UnixMilli(), Board: d.rules.Name, Prefetched: request.Prefetch,
		Director: d.name, Propensity: board.Propensity, Held: request.Active,
	}
	for _, pick := range board.Picks {
		e.Shown = append(e.Shown, quest.Shown{Quest: pick.ID, Type: pick.Type, Propensity: pick.Propensity})
		details.Tags, details.Rewards = append(details.Tags, pick.Tags), append(details.Rewards, pick.RewardItems())
	}
	e.Describe(details)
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
	e.Active, e.Eligible, e.Exclude = loggedIDs(request.Active, math.MaxInt), loggedIDs(request.Eligible, maxLoggedList), loggedIDs(request.Exclude, maxLoggedList)
	e.Available = make(map[string]int, len(board.Available))
	for questType, count := range board.Available {
		e.Available[string(questType)] = count
	}
	e.Quests = slices.Grow(e.Quests, len(board.Picks))
	for _, pick := range board.Picks {
		e.Quests = append(e.Quests, events.Offer{
			ID: string(pick.ID), Type: string(pick.Type), Propensity: pick.Propensity, Tags: pick.Tags, Rewards: pick.RewardItems(), Reason: pick.Reason.encode(),
		})
	}
	return e
}

// loggedIDs returns ids as text, or nil if they are nil or would take more than limit bytes of JSON.
func loggedIDs(ids []quest.ID, limit int) []string {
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
