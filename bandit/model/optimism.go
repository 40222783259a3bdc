package model

import (
	"math"

	"github.com/questlog/questlog/bandit/catalog"
	"github.com/questlog/questlog/bandit/feature"
)

// ownOptimism is how many standard deviations of doubt about the player's own taste count in a quest's favour.
const ownOptimism = 0.5

// questWeights is what a model holds of one catalog's quests, by position, so that a request looks none of them up.
type questWeights struct {
	catalog *catalog.Catalog
	// optimism is how much doubt about the population counts in a quest's favour, as a factor on its variance. It grows with
	// the offers of the average quest, as in UCB: what one player shows of a quest serves all who come later, so a busy game can afford to ask.
	optimism float64
	quests   []questWeight
}

type questWeight struct {
	weight weight
	// doubt is the share of the variance of its weight that is left. untried is what that adds to the variance
	// that counts in its favour, which must take a quest that is still untried past the best of a large catalog.
	doubt, untried float64
}

func (m *Model) weightsOf(quests *catalog.Catalog) *questWeights {
	if w := m.byPosition.Load(); w != nil && w.catalog == quests {
		return w
	}
	ids, prior := quests.Layout().IDs, m.prior(all, feature.Quest(""))
	offers := m.offers / float64(max(len(ids), 1))
	w := &questWeights{catalog: quests, optimism: 0.4 * math.Log1p(offers/5), quests: make([]questWeight, len(ids))}
	untriedBonus := 12 * math.Log1p(offers/50)
	for i, id := range ids {
		q := &w.quests[i]
		var known bool
		if q.weight, known = m.weights[keyOf(all, id)]; !known {
			q.weight = prior
		}
		q.doubt = q.weight[accept].variance / prior[accept].variance
		q.untried = untriedBonus * q.doubt * q.doubt * q.weight[accept].variance
	}
	m.byPosition.Store(w)
	return w
}

// optimistic is a part of a quest's log-odds, with the variance whose root counts in its favour.
type optimistic struct{ accept, finish, acceptDoubt, finishDoubt float64 }

func (a *Appraisal) optimistic(e *estimate) optimistic {
	const own = ownOptimism * ownOptimism
	optimism := a.weights.optimism
	return optimistic{e.mean[accept], e.mean[finish], optimism*e.shared[accept] + own*e.own[accept], optimism*e.shared[finish] + own*e.own[finish]}
}

// UpperChances sets chances to an upper estimate of each quest's chance of being accepted and finished, by position.
// This is the loop that runs over every quest on every request.
func (a *Appraisal) UpperChances(chances []float64) {
	a.parts = a.parts[:0]
	for i := range a.attributes {
		a.parts = append(a.parts, a.optimistic(&a.attributes[i]))
	}
	common := a.base
	common.add(&estimate{own: a.ownSpread})
	base, optimism, endings := a.optimistic(&common), a.weights.optimism, a.knowsEndings()
	parts, special := a.parts, len(a.goals)+len(a.crossed) > 0
	for position, shared := range a.layout.Shared {
		q := &a.weights.quests[position]
		h := optimistic{
			base.accept + q.weight[accept].mean, base.finish + q.weight[finish].mean,
			base.acceptDoubt + optimism*q.weight[accept].variance + q.untried, base.finishDoubt + optimism*q.weight[finish].variance,
		}
		for _, i := range shared {
			part := &parts[i]
			h = optimistic{h.accept + part.accept, h.finish + part.finish, h.acceptDoubt + part.acceptDoubt, h.finishDoubt + part.finishDoubt}
		}
		if special {
			mean := a.inSegments(position)
			if h.accept, h.finish = h.accept+mean[accept], h.finish+mean[finish]; a.servedGoal(position) >= 0 {
				h.accept += a.goalEffect
			}
		}
		chances[position] = h.chance(endings)
	}
	// The few quests that the player has met are worked out again in full.
	for i := range a.tastes.list {
		if id := a.tastes.list[i].attribute; id.Kind() != feature.KindQuest {
			continue
		} else if position, ok := a.layout.Positions[id]; ok {
			e := a.quest(position)
			h := a.optimistic(&e)
			h.acceptDoubt += a.weights.quests[position].untried
			chances[position] = h.chance(endings)
		}
	}
}

func (h optimistic) chance(endings bool) float64 {
	against := 1 + RoughExp(-h.accept-math.Sqrt(h.acceptDoubt))
	if endings {
		against *= 1 + RoughExp(-h.finish-math.Sqrt(h.finishDoubt))
	}
	return 1 / against
}

// RoughExp is (1 + x/256)^256, which rises as exp does and is several times as quick. It only shapes the
// odds: the chances that are logged are exact for the odds that were used.
func RoughExp(x float64) float64 {
	if x < -100 {
		x = -100
	} else if x > 100 {
		x = 100
	}
	x = 1 + x/256
	x *= x
	x *= x
	x *= x
	x *= x
	x *= x
	x *= x
	x *= x
	return x * x
}
