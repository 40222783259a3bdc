package model

import (
	"cmp"
	"math"
	"slices"

	"github.com/questlog/questlog/bandit/catalog"
	"github.com/questlog/questlog/bandit/feature"
	"github.com/questlog/questlog/bandit/player"
	"github.com/questlog/questlog/quest"
)

// z90 is the normal quantile of a 90% interval.
const z90 = 1.6448536269514722

// Belief is what adaptive holds about one player and one type of quest.
type Belief struct {
	player.Count
	// Mean is the chance that the player accepts a middling quest of the type and, if the game reports endings, finishes it.
	Mean float64 `json:"mean"`
	// Low and High bound that chance with about 90% probability.
	Low  float64 `json:"low"`
	High float64 `json:"high"`
	// Evidence is how many showings the belief rests on, the older ones discounted.
	Evidence float64 `json:"evidence"`
}

// Beliefs returns a belief for each type that the player has been shown, or that the catalog has, sorted by type.
// They are for the context of the latest board, which is open: only its accepts count. The catalog may be nil.
func (m *Model) Beliefs(p *player.Player, quests *catalog.Catalog) []Belief {
	quests = cmp.Or(quests, new(catalog.Catalog))
	var audiences []feature.Feature
	if boards := p.Recent(); len(boards) > 0 {
		audiences = player.Audiences(boards[len(boards)-1]).AppendTo(nil)
	}
	var a Appraisal
	a.reset(quests, study(m.orEmpty(), p.Traits, p.Recent(), p.IsLatest), audiences, nil)
	defer a.Release()

	beliefs := []Belief{}
	for _, count := range p.Counts() {
		beliefs = append(beliefs, Belief{Count: count})
	}
	for _, questType := range quests.Types() {
		if !slices.ContainsFunc(beliefs, func(b Belief) bool { return b.Type == questType }) {
			beliefs = append(beliefs, Belief{Count: player.Count{Type: questType}})
		}
	}
	slices.SortFunc(beliefs, func(a, b Belief) int { return cmp.Compare(a.Type, b.Type) })
	// If nobody else has ended a quest, the player's first finish must not bring in a doubt about finishing, and so lower every belief.
	doubtsFinish := a.tastes.model.endings > 0 || slices.ContainsFunc(beliefs, func(b Belief) bool { return b.Abandoned+b.Expired > 0 })
	for i := range beliefs {
		b := &beliefs[i]
		e := a.ofType(b.Type)
		at := func(z float64) float64 {
			chance := e.logOdds(accept).quantile(z)
			if doubtsFinish {
				chance *= e.logOdds(finish).chance()
			}
			return chance
		}
		b.Low, b.Mean, b.High = at(-z90), at(0), at(z90)
		if own := a.tastes.find(feature.Type(b.Type)); own != nil {
			b.Evidence = own.evidence
		}
	}
	return beliefs
}

// quantile returns the chance at z standard deviations from the mean of the log-odds n.
func (n normal) quantile(z float64) float64 { return logistic(n.mean + z*math.Sqrt(n.variance)) }

// ofType returns the doubt about a type, around the mean of its quests.
func (a *Appraisal) ofType(questType quest.Type) estimate {
	e := a.attribute(feature.Type(questType))
	e.add(&a.base)
	if t, ok := a.catalog.TypePosition(questType); ok {
		first, last := a.layout.Starts[t], a.layout.Starts[t+1]
		e.mean = [stages]float64{}
		for position := first; position < last; position++ {
			for s, mean := range a.quest(position).mean {
				e.mean[s] += mean / float64(last-first)
			}
		}
	}
	return e
}
