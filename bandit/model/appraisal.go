package model

import (
	"slices"
	"time"

	"github.com/questlog/questlog/bandit/catalog"
	"github.com/questlog/questlog/bandit/feature"
	"github.com/questlog/questlog/bandit/player"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/quest"
)

// openFor is for how long, in milliseconds, a player may still be choosing from a board.
const openFor = 60_000

// leastGoalEffect is the least by which a goal raises the log-odds of the quests that serve it.
// A player who names one is to be helped towards it, even where the data show that it sways nobody.
const leastGoalEffect = 1

// Appraisal is what the model and a player's tastes say of a catalog's quests, at one request.
// It is reused from one to the next, and is not safe for concurrent use.
type Appraisal struct {
	catalog *catalog.Catalog
	layout  *catalog.Layout
	tastes  *tastes
	// weights has each quest's own, for everyone.
	weights *questWeights
	// base is the part that every quest has, and attributes that of each of the catalog's attributes.
	base       estimate
	attributes []estimate
	// goals marks those of attributes that the request named, if it named any.
	goals      []bool
	goalEffect float64
	// ownSpread is the variance of the player's weight for a quest that they have not met.
	ownSpread [stages]float64
	// crossed lists the audiences whose taste for single quests matters.
	crossed []feature.Feature

	parts []optimistic
}

// Situation is what a request says of the board that is to be drawn.
type Situation struct {
	Board    string
	Time     time.Time
	Context  person.Context
	Goals    []string
	Prefetch bool
	// Held is how many quests the player holds from boards of this name.
	Held int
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

// Reset appraises the quests for a request. The model may be nil. The caller must call Release before the player or the model changes.
func (a *Appraisal) Reset(m *Model, quests *catalog.Catalog, p *player.Player, s Situation) {
	// Asking for a board closes the one before it, unless it is only a prefetch.
	open := func(b *quest.Board) bool {
		return (s.Prefetch || b.Name != s.Board) && s.Time.UnixMilli()-b.Time < openFor && !b.Taken() && p.IsLatest(b)
	}
	var room [32]feature.Feature
	a.reset(quests, study(m.orEmpty(), p.Traits, p.Recent(), open), feature.AppendAudiences(room[:0], s.Board, s.Context), s.Goals)
	a.base.mean[accept] += a.tastes.signWeights[signHolding] * holding(s.Held)
}

func (a *Appraisal) reset(quests *catalog.Catalog, t *tastes, audiences []feature.Feature, goals []string) {
	t.setAudiences(audiences)
	a.catalog, a.layout, a.tastes, a.weights = quests, quests.Layout(), t, t.model.weightsOf(quests)
	a.base, a.goalEffect = a.attribute(all), max(t.signWeights[signGoal], leastGoalEffect)
	a.attributes, a.goals = a.attributes[:0], a.goals[:0]
	for _, attribute := range a.layout.Attributes {
		a.attributes = append(a.attributes, a.attribute(attribute.Feature))
		if len(goals) > 0 {
			a.goals = append(a.goals, attribute.Kind() == feature.KindReward && slices.Contains(goals, attribute.Value))
		}
	}

	anyQuest := feature.Quest("")
	a.ownSpread, a.crossed = t.spread(anyQuest), a.crossed[:0]
	for _, audience := range t.audiences {
		first := firstSpread(feature.KindContext, feature.KindQuest)
		if spread := t.model.prior(audience, anyQuest); max(spread[accept].variance, spread[finish].variance) > 2*first {
			a.crossed = append(a.crossed, audience)
		}
	}
}

// Ready reports whether the appraisal has been Reset, and not released since.
func (a *Appraisal) Ready() bool { return a.tastes != nil }

// Release lets go of the player and the model.
func (a *Appraisal) Release() {
	if a.tastes != nil {
		a.tastes.release()
		a.tastes, a.weights = nil, nil
	}
}

func (a *Appraisal) attribute(attribute feature.Feature) estimate {
	t := a.tastes
	w := t.model.sum(t.audiences, attribute)
	e := estimate{mean: [stages]float64{w[accept].mean, w[finish].mean}, shared: [stages]float64{w[accept].variance, w[finish].variance}}
	own := t.find(attribute)
	if own == nil {
		e.own = t.spread(attribute)
		return e
	}
	e.addOwn(own)
	if attribute.Kind() == feature.KindType {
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
func (a *Appraisal) quest(position int) estimate {
	w := &a.weights.quests[position].weight
	e := estimate{mean: a.inSegments(position), shared: [stages]float64{w[accept].variance, w[finish].variance}, own: a.ownSpread}
	e.mean[accept] += w[accept].mean
	e.mean[finish] += w[finish].mean
	if own := a.tastes.find(a.layout.IDs[position]); own != nil {
		e.addOwn(own)
		var values [signs]float64
		a.tastes.questSigns(own, &values)
		e.mean[accept] += a.tastes.signWeights[signRefused]*values[signRefused] + a.tastes.signWeights[signTaken]*values[signTaken]
	}
	e.add(&a.base)
	for _, i := range a.layout.Shared[position] {
		e.add(&a.attributes[i])
	}
	if a.servedGoal(position) >= 0 {
		e.mean[accept] += a.goalEffect
	}
	return e
}

// inSegments returns what the player's segments add to one quest alone.
func (a *Appraisal) inSegments(position int) (mean [stages]float64) {
	for _, audience := range a.crossed {
		w := a.tastes.model.weights[keyOf(audience, a.layout.IDs[position])]
		mean[accept] += w[accept].mean
		mean[finish] += w[finish].mean
	}
	return mean
}

// servedGoal returns the place among the catalog's attributes of a goal that a quest pays, or −1.
func (a *Appraisal) servedGoal(position int) int {
	if len(a.goals) > 0 {
		for _, i := range a.layout.Shared[position] {
			if a.goals[i] {
				return int(i)
			}
		}
	}
	return -1
}

// Accepts returns the chance that the player accepts the quest at a position.
func (a *Appraisal) Accepts(position int) float64 { return a.quest(position).logOdds(accept).chance() }

// knowsEndings reports whether there is anything to tell finishing from accepting by.
func (a *Appraisal) knowsEndings() bool { return a.tastes.endings || a.tastes.model.endings > 0 }
