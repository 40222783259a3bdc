package model

import (
	"math"
	"slices"
	"sync"

	"github.com/questlog/questlog/bandit/feature"
	"github.com/questlog/questlog/bandit/player"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/quest"
)

const (
	// studiedBoards is how many of a player's latest boards their tastes are worked out from.
	studiedBoards = 48
	// satedFor is the share of a player's satiety with a type that is left after each board.
	satedFor = 0.75
	// RefusalMemory is for how many boards a refusal counts as recent.
	RefusalMemory = 3
)

// tastes is how one player departs from the population: a weight of their own for each attribute that they have met.
// It is worked out afresh from their boards and the model of the day, so it gains from all that is learned later.
type tastes struct {
	model  *Model
	places places
	list   []taste
	// boards is how many have been studied, and endings whether any of their quests ended.
	boards  int
	endings bool
	// sloped is set if the derivatives of the tastes are worked out too, which only teaching needs.
	sloped bool

	// keep[n] is the share of a taste that lasts n boards.
	keep        [studiedBoards + 1]float64
	signWeights [signs]float64
	// ofTraits are the audiences that the player's traits put them in.
	ofTraits []feature.Feature
	// audiences are those of the board in hand that the model knows, from the set context. contexts counts how often they have changed.
	audiences []feature.Feature
	context   feature.Set
	contexts  int
	spreads   []groupSpread
	offers    []studiedOffer
}

// taste is a player's own weight for one attribute.
type taste struct {
	attribute feature.Feature
	own       [stages]ownWeight
	spread    [stages]float64
	// at is the number of boards up to which it has drifted.
	at int
	// population is the model's mean for the attribute, in the context with the number context.
	population [stages]float64
	context    int

	// surprise sums the slopes of its latest outcomes, and expected their curvatures, which is the variance of that sum.
	surprise, expected [stages]float64

	shown     int
	evidence  float64 // shown, discounted by drift
	taken     bool
	justTaken float64 // quests taken, discounted by satedFor
	refusedAt int     // the number of the last board on which it was not kept, from 1
}

// ownWeight is a belief, with its derivatives by the spread and by the drift. The Census learns those two from them.
type ownWeight struct {
	normal
	bySpread, byDrift normal
}

// studiedOffer is an offer on the board in hand.
type studiedOffer struct {
	attributes []feature.Feature
	tastes     []int // places in tastes.list
	signs      [signs]float64
}

type groupSpread struct {
	group  feature.Group
	spread [stages]float64
}

var tastesPool = sync.Pool{New: func() any { return new(tastes) }}

// study works out a player's tastes from boards, which are the player's own or the first of them. A board that is
// open may still be accepted from, so only its accepts count. With a nil open, the result is fit to teach from. The caller must release the result.
func study(m *Model, traits person.Traits, boards []*quest.Board, open func(*quest.Board) bool) *tastes {
	t := tastesPool.Get().(*tastes)
	t.sloped = open == nil
	t.places.clear()
	t.model, t.list, t.boards, t.endings, t.spreads = m, t.list[:0], 0, false, t.spreads[:0]
	var room [16]feature.Feature
	t.ofTraits = m.known(t.ofTraits[:0], feature.AppendTraits(room[:0], traits))
	t.audiences, t.context, t.contexts = append(t.audiences[:0], t.ofTraits...), "", 1
	t.keep[0] = 1
	for s := range signs {
		t.signWeights[s] = m.setting(s.feature())
	}
	lasts := 1 - m.setting(drift)
	for n := range studiedBoards {
		t.keep[n+1] = t.keep[n] * lasts
	}

	first, count := len(boards), 0
	for first > 0 && count < studiedBoards {
		first--
		if player.Teaches(boards[first]) {
			count++
		}
	}
	for _, b := range boards[first:] {
		if result := player.ResultOf(b); result.Teaches {
			t.setBoard(b)
			t.learn(result, open != nil && open(b))
		}
	}
	return t
}

func (t *tastes) release() {
	t.model, t.context = nil, ""
	tastesPool.Put(t)
}

// setAudiences makes those that the model knows, among these and the player's traits', the audiences of the board in hand.
func (t *tastes) setAudiences(audiences []feature.Feature) {
	var room [32]feature.Feature
	if known := append(t.model.known(room[:0], audiences), t.ofTraits...); !slices.Equal(known, t.audiences) {
		t.audiences = append(t.audiences[:0], known...)
		t.contexts++
	}
}

// spread returns the variance of players' own weights for an attribute.
func (t *tastes) spread(attribute feature.Feature) [stages]float64 {
	for i := range t.spreads {
		if t.spreads[i].group == attribute.Group() {
			return t.spreads[i].spread
		}
	}
	spread := t.model.playerSpread(attribute)
	if len(t.spreads) < 2*feature.MaxTags {
		t.spreads = append(t.spreads, groupSpread{attribute.Group(), spread})
	}
	return spread
}

// find returns the taste for an attribute as it is now, or nil if the player has not met it.
func (t *tastes) find(attribute feature.Feature) *taste {
	i, ok := t.places.find(attribute)
	if !ok {
		return nil
	}
	t.age(&t.list[i])
	return &t.list[i]
}

// place returns where the taste for an attribute is in t.list, ready for the board in hand.
func (t *tastes) place(attribute feature.Feature) int {
	i, ok := t.places.find(attribute)
	if !ok {
		i = len(t.list)
		t.places.add(attribute, i)
		t.list = append(t.list, taste{})
		first := &t.list[i]
		first.attribute, first.spread, first.at = attribute, t.spread(attribute), t.boards
		for s, spread := range first.spread {
			first.own[s].variance, first.own[s].bySpread.variance = spread, 1
		}
	}
	own := &t.list[i]
	if own.at != t.boards {
		t.age(own)
	}
	if own.context != t.contexts {
		own.population, own.context = t.model.means(t.audiences, attribute), t.contexts
	}
	return i
}

var satedLeft = func() (left [studiedBoards + 1]float64) {
	for n := range left {
		left[n] = math.Pow(satedFor, float64(n))
	}
	return left
}()

// age lets a taste drift back towards the population's: mean·r, and r²·variance + (1 − r²)·spread.
func (t *tastes) age(own *taste) {
	n := min(t.boards-own.at, studiedBoards)
	if n == 0 {
		return
	}
	r, dr := t.keep[n], -float64(n)*t.keep[n-1]
	own.at, own.evidence, own.justTaken = t.boards, own.evidence*r, own.justTaken*satedLeft[n]
	for s := range own.spread {
		w, spread := &own.own[s], own.spread[s]
		if t.sloped {
			w.byDrift = normal{r*w.byDrift.mean + dr*w.mean, r*r*w.byDrift.variance + 2*r*dr*(w.variance-spread)}
			w.bySpread = normal{r * w.bySpread.mean, r*r*w.bySpread.variance + 1 - r*r}
		}
		w.normal = normal{r * w.mean, r*r*w.variance + (1-r*r)*spread}
	}
}

// sated is the sign signSated, from the taste for a type.
func (own *taste) sated() float64 { return own.justTaken / (own.justTaken + 1) }

// holding is the sign signHolding, from the number of quests held.
func holding(held int) float64 { return float64(held) / float64(held+1) }

// questSigns sets the signs that follow from the taste for one quest.
func (t *tastes) questSigns(own *taste, values *[signs]float64) {
	if own.refusedAt > 0 && t.boards-own.refusedAt < RefusalMemory {
		values[signRefused] = 1
	}
	if own.taken {
		values[signTaken] = 1
	}
}

// setBoard sets out a board's offers in t.offers, as the player met them.
func (t *tastes) setBoard(b *quest.Board) {
	if context := player.Audiences(b); context != t.context {
		var room [32]feature.Feature
		t.setAudiences(context.AppendTo(room[:0]))
		t.context = context
	}
	offers := player.Offers(b)
	t.offers = slices.Grow(t.offers[:0], len(offers))[:len(offers)]
	for i := range offers {
		o := &t.offers[i]
		o.attributes = player.AppendAttributes(o.attributes[:0], &offers[i].Shown)
		o.tastes, o.signs = o.tastes[:0], [signs]float64{signHolding: holding(b.Held)}
		if player.ServesGoal(b, i) {
			o.signs[signGoal] = 1
		}
		for _, attribute := range o.attributes {
			o.tastes = append(o.tastes, t.place(attribute))
		}
		o.signs[signSated] = t.list[o.tastes[player.AtType]].sated()
		t.questSigns(&t.list[o.tastes[player.AtQuest]], &o.signs)
	}
}

// logOdds takes the population's weights as known, so its variance is that of the player's own.
func (t *tastes) logOdds(o *studiedOffer, s stage) normal {
	var sum normal
	for _, i := range o.tastes {
		own := &t.list[i]
		sum.mean += own.population[s] + own.own[s].mean
		sum.variance += own.own[s].variance
	}
	if s == accept {
		for i, value := range o.signs {
			sum.mean += t.signWeights[i] * value
		}
	}
	return sum
}

// learn takes in what came of the board in hand.
func (t *tastes) learn(result player.Result, open bool) {
	for i := range t.offers {
		o, bit := &t.offers[i], uint32(1)<<i
		accepted, failed := result.Accepted&bit != 0, result.Failed&bit != 0
		if open && !accepted {
			continue
		}
		t.observe(o, accept, accepted)
		if failed || result.Finished&bit != 0 {
			t.observe(o, finish, !failed)
			t.endings = true
		}
		ofType, ofQuest := &t.list[o.tastes[player.AtType]], &t.list[o.tastes[player.AtQuest]]
		ofType.evidence++
		ofQuest.shown++
		if accepted {
			ofType.justTaken += 1 / satedFor // it wanes once before the next board
			ofQuest.taken = true
		}
		if !accepted || failed {
			ofQuest.refusedAt = t.boards + 1
		}
	}
	t.boards++
}

// observe is one step of assumed-density filtering.
func (t *tastes) observe(o *studiedOffer, s stage, happened bool) {
	slope, curvature := t.logOdds(o, s).surprise(happened)
	if t.sloped {
		t.carrySlopes(o, s, slope, curvature)
	}
	for _, i := range o.tastes {
		w := &t.list[i].own[s]
		w.mean, w.variance = w.mean+w.variance*slope, w.variance*(1-w.variance*curvature)
	}
	t.list[o.tastes[player.AtType]].widenIfSurprised(s, slope, curvature)
}

// carrySlopes takes the derivatives through the step that observe is about to make.
func (t *tastes) carrySlopes(o *studiedOffer, s stage, slope, curvature float64) {
	byDrift := 0.0
	for _, i := range o.tastes {
		byDrift += t.list[i].own[s].byDrift.mean
	}
	for _, i := range o.tastes {
		w := &t.list[i].own[s]
		left := 1 - w.variance*curvature
		w.bySpread = normal{left*w.bySpread.mean + w.bySpread.variance*slope, left * left * w.bySpread.variance}
		w.byDrift = normal{w.byDrift.mean + w.byDrift.variance*slope - w.variance*curvature*byDrift, left * left * w.byDrift.variance}
	}
}

// A player whose outcomes keep surprising is unlike the rest, however alike those are.
const (
	// surpriseLasts is the share of a surprise that is left after each further outcome.
	surpriseLasts = 0.9
	// outlierZ is how many standard deviations of surprise make a taste as open as outlierVariance.
	outlierZ        = 2.8
	outlierVariance = 2
)

// widenIfSurprised opens a taste to change if the outcomes that it had a part in have kept going one way.
func (own *taste) widenIfSurprised(s stage, slope, curvature float64) {
	own.surprise[s] = surpriseLasts*own.surprise[s] + slope
	own.expected[s] = surpriseLasts*surpriseLasts*own.expected[s] + curvature
	if own.surprise[s]*own.surprise[s] > outlierZ*outlierZ*(own.expected[s]+0.5) {
		own.own[s].variance = max(own.own[s].variance, outlierVariance)
	}
}
