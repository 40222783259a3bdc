package player

import (
	"cmp"
	"iter"
	"slices"

	"github.com/questlog/questlog/quest"
)

// Bounds on what is kept of a player's whole past.
const (
	maxCounts   = 256
	maxOutcomes = 256
)

// Count is what a player has ever done with the quests of one type that were shown
// while there was room for them.
type Count struct {
	Type      quest.Type `json:"type"`
	Shown     int        `json:"shown"`
	Accepted  int        `json:"accepted"`
	Abandoned int        `json:"abandoned"`
	Expired   int        `json:"expired"`
}

// totals sums the boards that are too old for a player to keep.
type totals struct {
	boards, accepted int
	counts           []Count   // least recently shown first
	outcomes         []Outcome // likewise
}

// Outcome is what cmab learns from a board, with how often it came about.
type Outcome struct {
	// Types are those accepted or, if Refused, those shown.
	Types   []quest.Type
	Refused bool
	Times   int
}

// outcomeOf returns b's outcome, with its types appended to room.
func outcomeOf(b *quest.Board, room []quest.Type) Outcome {
	refused := !b.Taken()
	for _, o := range Offers(b) {
		if refused || o.Fate.Accepted() {
			room = append(room, o.Type)
		}
	}
	return Outcome{Types: room, Refused: refused, Times: 1}
}

func countAccepted(b *quest.Board) int {
	n := 0
	for _, o := range b.Offers {
		if o.Fate.Accepted() {
			n++
		}
	}
	return n
}

func (t *totals) add(b *quest.Board) {
	if b.Status == quest.Seen {
		t.boards++
		t.accepted += countAccepted(b)
	}
	if Teaches(b) {
		t.count(b)
		o := outcomeOf(b, nil)
		slices.Sort(o.Types)
		t.addOutcome(o)
	}
}

func (t *totals) count(b *quest.Board) {
	for _, o := range b.Offers {
		c := Count{Type: o.Type, Shown: 1}
		if o.Fate.Accepted() {
			c.Accepted = 1
		}
		if o.Fate == quest.FateAbandoned {
			c.Abandoned = 1
		}
		if o.Fate == quest.FateExpired {
			c.Expired = 1
		}
		t.addCount(c)
	}
}

func (t *totals) addCount(c Count) {
	if i := slices.IndexFunc(t.counts, func(old Count) bool { return old.Type == c.Type }); i >= 0 {
		old := t.counts[i]
		c = Count{old.Type, c.Shown + old.Shown, c.Accepted + old.Accepted, c.Abandoned + old.Abandoned, c.Expired + old.Expired}
		t.counts = slices.Delete(t.counts, i, i+1)
	}
	t.counts = append(t.counts[max(len(t.counts)+1-maxCounts, 0):], c)
}

func (t *totals) addOutcome(o Outcome) {
	if i := slices.IndexFunc(t.outcomes, func(old Outcome) bool { return old.Refused == o.Refused && slices.Equal(old.Types, o.Types) }); i >= 0 {
		o.Times += t.outcomes[i].Times
		t.outcomes = slices.Delete(t.outcomes, i, i+1)
	}
	t.outcomes = append(t.outcomes[max(len(t.outcomes)+1-maxOutcomes, 0):], o)
}

func (t *totals) merge(other *totals) {
	t.boards, t.accepted = t.boards+other.boards, t.accepted+other.accepted
	for _, c := range other.counts {
		t.addCount(c)
	}
	for _, o := range other.outcomes {
		t.addOutcome(o)
	}
}

// Counts returns a count for each type that the player has been shown, sorted by type.
func (p *Player) Counts() []Count {
	t := totals{counts: slices.Clone(p.settled().counts)}
	for _, b := range p.boards {
		if Teaches(b) {
			t.count(b)
		}
	}
	slices.SortFunc(t.counts, func(a, b Count) int { return cmp.Compare(a.Type, b.Type) })
	return t.counts
}

// Outcomes yields those of all the boards that taught. Equal ones among the older boards come
// together, and the recent boards follow in order. Each is valid until the next.
func (p *Player) Outcomes() iter.Seq[Outcome] {
	return func(yield func(Outcome) bool) {
		for _, o := range p.settled().outcomes {
			if !yield(o) {
				return
			}
		}
		var room [MaxOffers]quest.Type
		for _, b := range p.boards {
			if Teaches(b) && !yield(outcomeOf(b, room[:0])) {
				return
			}
		}
	}
}

// settled returns the totals, which for a merged player are those of its parts.
func (p *Player) settled() *totals {
	sum := &p.totals
	for _, part := range p.parts {
		if other := part.settled(); sum.boards == 0 {
			sum = other
		} else if other.boards > 0 {
			sum = &totals{sum.boards, sum.accepted, slices.Clone(sum.counts), slices.Clone(sum.outcomes)}
			sum.merge(other)
		}
	}
	return sum
}
