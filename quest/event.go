package quest

import "cmp"

// ID names a quest.
type ID string

// Type is a kind of quest, such as "kill".
type Type string

// ProposalID names one showing of a board to a player.
type ProposalID string

// DefaultBoard is the name of a board that was given none.
const DefaultBoard = "default"

// Kind says what happened in an Event.
type Kind uint8

// The kinds of event in the life of a quest.
const (
	Proposed Kind = iota + 1
	Viewed        // a prefetched board was opened
	Accepted
	Submitted
	Abandoned
	Expired
)

func (k Kind) ends() bool { return k >= Submitted && k <= Expired }

// Event is one thing that happened to one player. Its quests need not be in any catalog.
type Event struct {
	Kind Kind
	// Key is a hash of the event's identity, which its copies share.
	Key uint64
	// Time is when it happened, in Unix milliseconds.
	Time    int64
	Session string
	// Proposal names the board that was Proposed, Viewed or Accepted from. An
	// accept without one belongs to the latest showing of its quest.
	Proposal ProposalID
	// Quest is the quest that was Accepted, or that ended.
	Quest ID

	// The rest is set for Proposed alone.

	// Board is the board's name, or empty for DefaultBoard.
	Board      string
	Prefetched bool
	// Director and Propensity are both set on a board that Questlog drew. Any other is the game's own.
	Director   string
	Propensity float64
	Shown      []Shown
	// Held is the game's own word on what the player held, or nil if it gave none.
	Held []ID
	// Request is a hash of the request that the board answered, or 0.
	Request uint64
	// Note is the caller's own, as is that of each quest shown. It is kept with the board, and never read.
	Note string
}

// Shown is a quest as it was shown on a board.
type Shown struct {
	Quest ID
	Type  Type
	// Propensity is the chance that it had of being on the board, or 0 if that is unknown.
	Propensity float64
	Note       string
}

// compareEvents orders events by time. Ids decide only between events that say the same.
func compareEvents(a, b *Event) int {
	if a.Time != b.Time {
		return cmp.Compare(a.Time, b.Time)
	}
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Proposal, b.Proposal), cmp.Compare(a.Quest, b.Quest), cmp.Compare(shortKey(a), shortKey(b)), cmp.Compare(a.Key, b.Key))
}
