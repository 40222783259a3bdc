package quest

import "slices"

// Status says whether a player saw a board.
type Status uint8

// Only a board that was Seen counts in a report, or teaches a director.
const (
	Seen     Status = iota
	Unopened        // prefetched, and not yet viewed
	Replaced        // the game showed its own board under the same proposal id
)

// Board is a board that was proposed to a player, and what came of it.
type Board struct {
	// Key and ProposedAt are those of its Proposed event, and never change.
	Key        uint64
	ProposedAt int64

	Proposal   ProposalID
	Name       string
	Director   string
	Propensity float64
	Request    uint64
	Note       string

	Status Status
	// Time and Session are when it was seen: for a prefetched board, when it was opened.
	Time    int64
	Session string
	// Held is how many quests the player held then from boards of this name.
	// A quest whose board is unknown counts towards DefaultBoard.
	Held int
	// ToldHeld is set if the game said, with the board, what they held.
	ToldHeld bool
	Offers   []Offer

	changed bool // it is listed in the Changes of the Apply under way
}

// Drawn reports whether one of Questlog's directors drew the board, and not the game.
func (b *Board) Drawn() bool { return b.Director != "" && b.Propensity > 0 }

// Offer returns the board's offer of a quest, or nil.
func (b *Board) Offer(quest ID) *Offer {
	for i := range b.Offers {
		if b.Offers[i].Quest == quest {
			return &b.Offers[i]
		}
	}
	return nil
}

// Taken reports whether any of the board's quests was accepted.
func (b *Board) Taken() bool {
	return slices.ContainsFunc(b.Offers, func(o Offer) bool { return o.Fate.Accepted() })
}

// Offer is one quest on a Board, and what came of it.
type Offer struct {
	Shown
	Outcome
}

// Outcome is what came of an offer, or of an accept with no offer.
type Outcome struct {
	Fate Fate
	// AcceptedAt is the time of the first accept, if there was one.
	AcceptedAt int64
	// EndedAt is when it stopped being held, unless it is ignored or active.
	EndedAt int64
}

// continueWith continues o with what came of a later accept of the same offer.
func (o *Outcome) continueWith(next Outcome) {
	if o.Fate.Accepted() {
		next.AcceptedAt = o.AcceptedAt
	}
	*o = next
}

// Fate is the state that an offer has reached.
type Fate uint8

// The fates of an offer.
const (
	FateIgnored Fate = iota
	FateActive
	FateSubmitted
	FateAbandoned
	FateExpired
	// FateLapsed is a quest that is no longer held, though no ending was reported: it was
	// accepted again from another board, or the game left it out of what the player holds.
	FateLapsed
)

var fateNames = [...]string{"ignored", "active", "submitted", "abandoned", "expired", "lapsed"}

func (f Fate) String() string { return fateNames[f] }

// FateNamed is the reverse of String. It gives FateIgnored for any other name.
func FateNamed(name string) Fate { return Fate(max(slices.Index(fateNames[:], name), 0)) }

// Accepted reports whether the quest was accepted, whatever happened next.
func (f Fate) Accepted() bool { return f != FateIgnored }

// Ended reports whether the game reported an ending.
func (f Fate) Ended() bool { return f >= FateSubmitted && f <= FateExpired }

// Fate returns that of a quest which ends with an event of this kind.
func (k Kind) Fate() Fate { return FateSubmitted + Fate(k-Submitted) }

// Stray is an accept that no known board accounts for. Clocks differ, so its board may be dated later.
type Stray struct {
	Key      uint64
	Time     int64
	Session  string
	Proposal ProposalID
	Quest    ID
	// Matched is set once its board has come, and it is a stray no longer.
	Matched bool

	outcome Outcome
	changed bool
}

// fits reports whether the accept could have been made from b.
func (s *Stray) fits(b *Board) bool {
	return (s.Proposal == "" || s.Proposal == b.Proposal) && b.Offer(s.Quest) != nil
}
