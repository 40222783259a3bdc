package bandit

import (
	"slices"

	"github.com/questlog/questlog/quest"
)

// openFor is for how long, in milliseconds, a player may still be choosing from a board.
const openFor = 60_000

// leastGoalEffect is the least by which a goal raises the log-odds of the quests that serve it.
// A player who names one is to be helped towards it, even where the data show that it sways nobody.
const leastGoalEffect = 1

// appraisal is what the model and a player's tastes say of a catalog's quests, in one context.
type appraisal struct {
	catalog *Catalog
	tastes  *tastes
	// base is the part that every quest has, and traits that of each of the catalog's traits.
	base   estimate
	traits []estimate
	// goals marks those of traits that the request named.
	goals      []bool
	goalEffect float64
	// met marks the quests that the player has a taste for.
	met []bool
	// unmet is the estimate of a quest's own part before any evidence. crossed lists the audiences whose taste for single quests matters.
	unmet    estimate
	crossed  []feature
	optimism optimism
}

// estimate is a part of a quest's log-odds.
type estimate struct {
	mean [stages]float64
	// shared is the variance that more players would remove, and own that which only this player can.
	shared, own [stages]float64
}

func (e *estimate) add(other *estimate) {
	e.mean[accept] += other.mean[accept]
	e.mean[finish] += other.mean[finish]
	e.shared[accept] += other.shared[accept]
	e.shared[finish] += other.shared[finish]
	e.own[accept] += other.own[accept]
	e.own[finish] += other.own[finish]
}

func (e estimate) logOdds(s stage) normal { return normal{e.mean[s], e.shared[s] + e.own[s]} }

// appraise returns the appraisal for the request in hand, which it makes once.
func (c *choice) appraise() *appraisal {
	a := &c.appraisal
	if a.tastes == nil {
		// Asking for a board closes the one before it, unless it is only a prefetch.
		open := func(b *quest.Board) bool {
			return (c.request.Prefetch || b.Name != c.rules.Name) && !b.Taken() && c.request.Time.UnixMilli()-b.Time < openFor && c.player.isLatest(b)
		}
		audiences := audienceFeatures(audiencesOf(c.rules.Name, c.request.Context))
		a.reset(c.catalog, study(c.model, c.player, c.player.boards, open), audiences, c.request.Goals)
		a.base.mean[accept] += a.tastes.signWeights[signHolding] * holding(c.player.heldFrom(c.rules.Name, c.request.Active))
	}
	return a
}

func (a *appraisal) reset(catalog *Catalog, t *tastes, audiences []feature, goals []string) {
	t.setContext(audiences)
	a.catalog, a.tastes = catalog, t
	a.base, a.goalEffect = a.trait(all), max(t.signWeights[signGoal], leastGoalEffect)
	a.traits, a.goals = zeroed(a.traits, len(catalog.traits)), zeroed(a.goals, len(catalog.traits))
	for i, trait := range catalog.traits {
		a.traits[i] = a.trait(trait.feature)
		a.goals[i] = trait.kind() == kindReward && slices.Contains(goals, trait.value)
	}

	a.met = zeroed(a.met, catalog.Len())
	for trait := range t.places {
		if position, ok := catalog.positions[trait]; ok {
			a.met[position] = true
		}
	}
	anyQuest := questTrait("")
	prior := t.model.prior(all, anyQuest)
	a.unmet = estimate{shared: [stages]float64{prior[accept].variance, prior[finish].variance}, own: t.model.playerSpread(anyQuest)}
	a.crossed = a.crossed[:0]
	for _, audience := range t.audiences {
		first := firstSpread(kindContext, kindQuest)
		if spread := t.model.prior(audience, anyQuest); max(spread[accept].variance, spread[finish].variance) > 2*first {
			a.crossed = append(a.crossed, audience)
		}
	}
}

func (a *appraisal) release() {
	if a.tastes != nil {
		a.tastes.release()
		a.tastes = nil
	}
}

func (a *appraisal) trait(trait feature) estimate {
	t := a.tastes
	w := t.model.sum(t.audiences, trait)
	e := estimate{mean: [stages]float64{w[accept].mean, w[finish].mean}, shared: [stages]float64{w[accept].variance, w[finish].variance}}
	own := t.find(trait)
	if own == nil {
		e.own = t.model.playerSpread(trait)
		return e
	}
	e.addOwn(own)
	if trait.kind() == kindType {
		e.mean[accept] += t.signWeights[signSated] * own.sated()
	}
	return e
}

func (e *estimate) addOwn(own *taste) {
	for s, w := range own.own {
		e.mean[s] += w.mean
		e.own[s] = w.variance
	}
}

// quest returns the whole estimate for the quest at a position.
func (a *appraisal) quest(position int) (e estimate) {
	a.estimate(&e, position)
	return e
}

// estimate is quest for the loop that runs over every quest on every request.
// It returns the share of the doubt about the quest's own weight that is left.
func (a *appraisal) estimate(e *estimate, position int) (doubt float64) {
	t, id := a.tastes, a.catalog.ids[position]
	*e = a.unmet
	if w, ok := t.model.weights[keyOf(all, id)]; ok {
		e.mean[accept], e.mean[finish], e.shared[accept], e.shared[finish] = w[accept].mean, w[finish].mean, w[accept].variance, w[finish].variance
	}
	doubt = e.shared[accept] / a.unmet.shared[accept]
	for _, audience := range a.crossed {
		w := t.model.weights[keyOf(audience, id)]
		e.mean[accept] += w[accept].mean
		e.mean[finish] += w[finish].mean
	}
	if a.met[position] {
		own := t.find(id)
		e.addOwn(own)
		var values [signs]float64
		t.questSigns(own, &values)
		e.mean[accept] += t.signWeights[signRefused]*values[signRefused] + t.signWeights[signTaken]*values[signTaken]
	}
	e.add(&a.base)
	servesGoal := false
	for _, i := range a.catalog.shares[position] {
		e.add(&a.traits[i])
		servesGoal = servesGoal || a.goals[i]
	}
	if servesGoal {
		e.mean[accept] += a.goalEffect
	}
	return doubt
}

// knowsEndings reports whether there is anything to tell finishing from accepting by.
func (a *appraisal) knowsEndings() bool { return a.tastes.endings || a.tastes.model.endings > 0 }
