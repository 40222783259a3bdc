package bandit

import (
	"cmp"
	"slices"
)

// forget is what a board's evidence keeps of its weight with each later board.
// Settled totals have it built in, so a change to it needs a new formatVersion.
const forget = 0.9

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

// kept is how many quests were accepted and not abandoned.
func (c Count) kept() int { return c.Accepted - c.Abandoned }

// Counts returns a count for each type that the player has been shown, sorted by type.
func (p *Player) Counts() []Count {
	h := p.replay()
	defer h.release()
	var counts []Count
	for _, t := range h.allTastes() {
		counts = append(counts, t.Count)
	}
	slices.SortFunc(counts, func(a, b Count) int { return cmp.Compare(a.Type, b.Type) })
	return counts
}

// taste is a Count, and the same again with older boards discounted by forget.
type taste struct {
	Count
	recentShown, recentKept float64
}

func findTaste(tastes []taste, questType QuestType) int {
	for i := range tastes {
		if tastes[i].Type == questType {
			return i
		}
	}
	return -1
}

// learnTastes updates tastes with boards, which run from oldest to newest.
func learnTastes(tastes []taste, boards []*record) []taste {
	fade := 1.0
	for range boards {
		fade *= forget
	}
	for i := range tastes {
		tastes[i].recentShown *= fade
		tastes[i].recentKept *= fade
	}
	weight := 1.0
	for _, board := range slices.Backward(boards) {
		for j := range board.offers {
			o := &board.offers[j]
			i := findTaste(tastes, o.Type)
			if i < 0 {
				if len(tastes) == maxTastes {
					continue
				}
				i, tastes = len(tastes), append(tastes, taste{Count: Count{Type: o.Type}})
			}
			t := &tastes[i]
			t.Shown++
			t.recentShown += weight
			if o.fate == 0 {
				continue
			}
			if t.Accepted++; o.fate == Abandoned {
				t.Abandoned++
			} else {
				t.recentKept += weight
			}
		}
		weight *= forget
	}
	return tastes
}

// allTastes returns the player's tastes, which last until h is released.
func (h *history) allTastes() []taste {
	h.tastes = learnTastes(append(h.tastes[:0], h.past.tastes...), h.taught)
	return h.tastes
}
