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
	// Low and High bound that chance with 90% probability, by a Beta distribution.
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
	tastes, habit := h.tastesNow(), pop.habit()
	types := slices.Clone(also)
	for _, t := range tastes {
		types = append(types, t.Type)
	}
	slices.Sort(types)
	beliefs := make([]Belief, 0, len(types))
	for _, questType := range slices.Compact(types) {
		t := tastes.of(questType)
		mean := habit.expect(t.signs(), pop.Rate(questType))
		a, b := mean*(priorStrength+t.recentShown), (1-mean)*(priorStrength+t.recentShown)
		beliefs = append(beliefs, Belief{
			Count: t.Count, Mean: mean, Evidence: t.recentShown,
			Low: min(mathext.InvRegIncBeta(a, b, 0.05), mean), High: max(mathext.InvRegIncBeta(a, b, 0.95), mean),
		})
	}
	return beliefs
}
