package bandit

import (
	"slices"

	"gonum.org/v1/gonum/mathext"
)

// Belief is what adaptive holds about one player and one type of quest.
type Belief struct {
	Count
	// Mean is the chance that the player accepts such a quest and does not abandon it.
	Mean float64 `json:"mean"`
	// Low and High bound that chance with 90% probability.
	Low  float64 `json:"low"`
	High float64 `json:"high"`
	// Evidence is how many showings the belief rests on, the older ones discounted.
	Evidence float64 `json:"evidence"`
}

// Beliefs returns a belief for each type that the player has been shown, and for
// each of also, sorted by type. pop may be nil.
func (p *Player) Beliefs(pop *Population, also ...QuestType) []Belief {
	h := p.replay()
	defer h.release()
	tastes := h.allTastes()
	types := slices.Clone(also)
	for _, t := range tastes {
		types = append(types, t.Type)
	}
	slices.Sort(types)
	model := newTasteModel(tastes, pop)
	beliefs := make([]Belief, 0, len(types))
	for _, questType := range slices.Compact(types) {
		t := model.taste(questType)
		a, b := model.posterior(t)
		beliefs = append(beliefs, Belief{
			Count: t.Count, Mean: a / (a + b),
			Low: mathext.InvRegIncBeta(a, b, 0.05), High: mathext.InvRegIncBeta(a, b, 0.95),
			Evidence: t.recentShown,
		})
	}
	return beliefs
}

// tasteModel joins a player's own evidence to the population's.
type tasteModel struct {
	tastes []taste
	pop    *Population
}

func newTasteModel(tastes []taste, pop *Population) tasteModel {
	return tasteModel{tastes, pop}
}

func (m tasteModel) taste(questType QuestType) taste {
	if i := findTaste(m.tastes, questType); i >= 0 {
		return m.tastes[i]
	}
	return taste{Count: Count{Type: questType}}
}

// posterior returns the parameters of the Beta distribution of t's rate.
func (m tasteModel) posterior(t taste) (a, b float64) {
	prior := m.pop.Rate(t.Type)
	return priorStrength*prior + t.recentKept, priorStrength*(1-prior) + t.recentShown - t.recentKept
}
