package bandit

// Kind says what happened in an Event.
type Kind uint8

// The kinds of event that a Player learns from.
const (
	Proposed Kind = iota + 1
	Accepted
	Submitted
	Abandoned
	Expired
)

// Offer is a quest as it was shown on a board.
type Offer struct {
	Quest QuestID
	Type  QuestType
}

// Event is one thing that happened to one player. Its quests and types need not
// be in any catalog.
type Event struct {
	Kind Kind
	// Key is a hash of the event's identity. Of events with one Key, the first counts.
	Key uint64
	// Time is when it happened, in Unix milliseconds. Events that share a Time are
	// put in the order that the board's rules allow, whatever their ids.
	Time int64
	// Received is when the event entered the log, in Unix milliseconds, or 0 if that
	// is unknown. It must be the same on every replay. It is how a clock that runs
	// years ahead is told from the present.
	Received int64
	// Proposal names the board that was Proposed, or Accepted from. An accept
	// without one belongs to the latest showing of its quest.
	Proposal ProposalID
	// Quest is set for every kind but Proposed.
	Quest QuestID

	// The rest is set for Proposed alone.

	Shown []Offer
	// Held is the game's own word on what the player held, or nil if it gave none.
	Held       []QuestID
	Director   string
	Propensity float64
}
