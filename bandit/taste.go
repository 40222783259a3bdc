package bandit

import "slices"

// forget is what a board's evidence keeps of its weight with each later board.
// Settled totals have it built in, so a change to it needs a new formatVersion.
const forget = 0.9

// maxTastes bounds the types that one player's state can name.
const maxTastes = 512

// taste is what a player did with the quests of one type. A quest is kept if it
// was accepted and not abandoned.
type taste struct {
	questType               QuestType
	shown, kept             int
	recentShown, recentKept float64 // the same, discounted by forget
}

func findTaste(tastes []taste, questType QuestType) int {
	for i := range tastes {
		if tastes[i].questType == questType {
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
				i, tastes = len(tastes), append(tastes, taste{questType: o.Type})
			}
			t := &tastes[i]
			t.shown++
			t.recentShown += weight
			if o.fate != 0 && o.fate != Abandoned {
				t.kept++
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
