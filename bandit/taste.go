package bandit

import (
	"cmp"
	"slices"
)

// Settled totals have these built in, so a change to one needs a new formatVersion.
const (
	// forget is what a board's evidence keeps of its weight with each later board.
	forget = 0.9
	// digest is the same for the quests that a player may have had enough of.
	digest = 0.75
	// priorStrength is how many showings the population's rate is worth beside a player's own.
	priorStrength = 2
)

// maxTastes bounds the types that one player's state can name.
const maxTastes = 512

// Count is what a player has ever done with the quests of one type that were shown
// while there was room for them.
type Count struct {
	Type      QuestType `json:"type"`
	Shown     int       `json:"shown"`
	Accepted  int       `json:"accepted"`
	Abandoned int       `json:"abandoned"`
}

// Counts returns a count for each type that the player has been shown, sorted by type.
func (p *Player) Counts() []Count {
	h := p.replay()
	defer h.release()
	var counts []Count
	for _, t := range h.tastesNow() {
		counts = append(counts, t.Count)
	}
	slices.SortFunc(counts, func(a, b Count) int { return cmp.Compare(a.Type, b.Type) })
	return counts
}

// kept reports whether the offer was accepted and not abandoned: what adaptive aims for.
func (o *offer) kept() bool { return o.fate != 0 && o.fate != Abandoned }

// taste is a Count, and the same again with older boards discounted.
type taste struct {
	Count
	recentShown, recentKept float64 // by forget
	justKept                float64 // by digest
}

// signs returns what the player's past says about the next quest of this type.
func (t *taste) signs() signs {
	return signs{
		own:    t.recentKept / (t.recentShown + priorStrength),
		weight: t.recentShown / (t.recentShown + priorStrength),
		sated:  t.justKept / (t.justKept + 1),
	}
}

// tastes holds a taste for each type that a player has been shown.
type tastes []taste

func (ts tastes) find(questType QuestType) *taste {
	for i := range ts {
		if ts[i].Type == questType {
			return &ts[i]
		}
	}
	return nil
}

// of returns the taste for a type, which is blank if it has not been shown.
func (ts tastes) of(questType QuestType) taste {
	if t := ts.find(questType); t != nil {
		return *t
	}
	return taste{Count: Count{Type: questType}}
}

// after returns ts, changed in place, once the player has seen one more board.
func (ts tastes) after(board *record) tastes {
	for i := range ts {
		t := &ts[i]
		t.recentShown, t.recentKept, t.justKept = t.recentShown*forget, t.recentKept*forget, t.justKept*digest
	}
	for i := range board.offers {
		o := &board.offers[i]
		t := ts.find(o.Type)
		if t == nil {
			if len(ts) == maxTastes {
				continue
			}
			ts = append(ts, taste{Count: Count{Type: o.Type}})
			t = &ts[len(ts)-1]
		}
		t.Shown++
		t.recentShown++
		switch {
		case o.kept():
			t.Accepted++
			t.recentKept++
			t.justKept++
		case o.fate == Abandoned:
			t.Accepted++
			t.Abandoned++
		}
	}
	return ts
}

// tastesNow returns the player's tastes, which last until h is released.
func (h *history) tastesNow() tastes {
	h.tastes = append(h.tastes[:0], h.past.tastes...)
	for _, board := range h.taught {
		h.tastes = h.tastes.after(board)
	}
	return h.tastes
}
