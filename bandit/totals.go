package bandit

import (
	"cmp"
	"maps"
	"slices"

	"github.com/questlog/questlog/quest"
)

// Bounds on what is kept of a player's whole past.
const (
	maxCounts   = 256
	maxOutcomes = 256
	maxMarks    = 8192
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
	taught           int       // boards learned from
	counts           []Count   // least recently shown first
	outcomes         []outcome // likewise
}

// outcome is what cmab learns from a board, with how often it came about.
type outcome struct {
	// types are those accepted or, if refused, those shown.
	types   []quest.Type
	refused bool
	times   int
}

// outcomeOf returns b's outcome, with its types appended to room.
func outcomeOf(b *quest.Board, room []quest.Type) outcome {
	refused := !b.Taken()
	for _, o := range b.Offers[:min(len(b.Offers), MaxSize)] {
		if refused || o.Fate.Accepted() {
			room = append(room, o.Type)
		}
	}
	return outcome{types: room, refused: refused, times: 1}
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

func (t *totals) add(b *quest.Board, teaches bool) {
	if b.Status == quest.Seen {
		t.boards++
		t.accepted += countAccepted(b)
	}
	if teaches {
		t.taught++
		t.count(b)
		o := outcomeOf(b, nil)
		slices.Sort(o.types)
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

func (t *totals) addOutcome(o outcome) {
	if i := slices.IndexFunc(t.outcomes, func(old outcome) bool { return old.refused == o.refused && slices.Equal(old.types, o.types) }); i >= 0 {
		o.times += t.outcomes[i].times
		t.outcomes = slices.Delete(t.outcomes, i, i+1)
	}
	t.outcomes = append(t.outcomes[max(len(t.outcomes)+1-maxOutcomes, 0):], o)
}

func (t *totals) merge(other *totals) {
	t.boards, t.accepted, t.taught = t.boards+other.boards, t.accepted+other.accepted, t.taught+other.taught
	for _, c := range other.counts {
		t.addCount(c)
	}
	for _, o := range other.outcomes {
		t.addOutcome(o)
	}
}

// Counts returns a count for each type that the player has been shown, sorted by type.
func (p *Player) Counts() []Count {
	t := totals{counts: slices.Clone(p.totals.counts)}
	for _, b := range p.boards {
		if p.details[b.Key].teaches(b) {
			t.count(b)
		}
	}
	slices.SortFunc(t.counts, func(a, b Count) int { return cmp.Compare(a.Type, b.Type) })
	return t.counts
}

// marks has what a catalog's rules need to know of each quest, by its trait.
type marks map[feature]mark

type mark struct {
	// shown is when it was last on a board that the player no longer keeps, and ended when it last ended. Either may be 0.
	shown, ended int64
	finished     bool
}

func (m *marks) end(id quest.ID, time int64, finished bool) {
	m.add(questTrait(id), mark{ended: time, finished: finished})
}

func (m *marks) show(b *quest.Board) {
	if b.Status == quest.Seen {
		for _, o := range b.Offers {
			m.add(questTrait(o.Quest), mark{shown: b.Time})
		}
	}
}

func (m *marks) merge(other marks) {
	for _, f := range slices.Sorted(maps.Keys(other)) {
		m.add(f, other[f])
	}
}

func (m *marks) add(f feature, next mark) {
	if *m == nil {
		*m = marks{}
	}
	old := (*m)[f]
	(*m)[f] = mark{max(old.shown, next.shown), max(old.ended, next.ended), old.finished || next.finished}
	if len(*m) > maxMarks {
		m.trim()
	}
}

// trim drops an eighth of the marks: those touched longest ago, and finished quests last.
func (m marks) trim() {
	order := slices.SortedFunc(maps.Keys(m), func(f, g feature) int {
		a, b := m[f], m[g]
		if a.finished != b.finished {
			if a.finished {
				return 1
			}
			return -1
		}
		return cmp.Or(cmp.Compare(max(a.shown, a.ended), max(b.shown, b.ended)), cmp.Compare(f, g))
	})
	for _, f := range order[:maxMarks/8] {
		delete(m, f)
	}
}
