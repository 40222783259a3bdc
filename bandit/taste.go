package bandit

import (
	"math"
	"slices"
	"sync"

	"github.com/questlog/questlog/quest"
)

const (
	// studiedBoards is how many of a player's latest boards their tastes are worked out from.
	studiedBoards = 48
	// digest is what a quest taken keeps, with each board, of its hold on the appetite for its type.
	digest = 0.75
	// refusalMemory is for how many boards a refusal counts as recent.
	refusalMemory = 3
)

// tastes is how one player departs from the population: a weight of their own for each trait that they have met.
// It is worked out afresh from their boards and the model of the day, so it gains from all that is learned later.
type tastes struct {
	model  *Model
	places map[feature]int
	list   []taste
	// boards is how many have been studied, and endings whether any of their quests ended.
	boards  int
	endings bool

	// keep[n] is the share of a taste that lasts n boards.
	keep        [studiedBoards + 1]float64
	signWeights [signs]float64
	// audiences are those of the board in hand. contexts counts how often they have changed.
	audiences []feature
	contexts  int
	offers    []studiedOffer
}

// taste is a player's own weight for one trait.
type taste struct {
	own    [stages]ownWeight
	spread [stages]float64
	// at is the number of boards up to which it has drifted.
	at int
	// population is the model's mean for the trait, in the context with the number context.
	population [stages]float64
	context    int

	shown     int
	evidence  float64 // shown, discounted by drift
	taken     bool
	justTaken float64 // quests taken, discounted by digest
	refusedAt int     // the number of the last board on which it was not kept, from 1
}

// ownWeight is a belief, with its derivatives by the spread and by the drift. The Census learns those two from them.
type ownWeight struct {
	normal
	bySpread, byDrift normal
}

// studiedOffer is an offer on the board in hand.
type studiedOffer struct {
	tastes []int // places in tastes.list
	signs  [signs]float64
}

var tastesPool = sync.Pool{New: func() any { return &tastes{places: map[feature]int{}} }}

// study works out a player's tastes from boards, which are the player's own or the first of them. A board that is
// open may still be accepted from, so only its accepts count. The caller must release the result.
func study(m *Model, p *Player, boards []*quest.Board, open func(*quest.Board) bool) *tastes {
	t := tastesPool.Get().(*tastes)
	clear(t.places)
	t.model, t.list, t.boards, t.endings = m, t.list[:0], 0, false
	t.audiences, t.contexts = t.audiences[:0], 1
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
		if p.details[boards[first].Key].last.teaches {
			count++
		}
	}
	for _, b := range boards[first:] {
		if d := p.details[b.Key]; d.last.teaches {
			t.learn(d, b.Held, open != nil && open(b))
		}
	}
	return t
}

func (t *tastes) release() {
	t.model = nil
	tastesPool.Put(t)
}

// isLatest reports whether the player has seen no later board of b's name.
func (p *Player) isLatest(b *quest.Board) bool {
	for _, other := range slices.Backward(p.boards) {
		if other.Name == b.Name && other.Status == quest.Seen {
			return other == b
		}
	}
	return false
}

// setContext makes the audiences that the model knows, among these, those of the board in hand.
func (t *tastes) setContext(audiences []feature) {
	var room [16]feature
	if known := t.model.known(room[:0], audiences); !slices.Equal(known, t.audiences) {
		t.audiences = append(t.audiences[:0], known...)
		t.contexts++
	}
}

// find returns the taste for a trait as it is now, or nil if the player has not met it.
func (t *tastes) find(trait feature) *taste {
	i, ok := t.places[trait]
	if !ok {
		return nil
	}
	t.age(&t.list[i])
	return &t.list[i]
}

// place returns where the taste for a trait is in t.list, ready for the board in hand.
func (t *tastes) place(trait feature) int {
	i, ok := t.places[trait]
	if !ok {
		i = len(t.list)
		t.places[trait] = i
		first := taste{spread: t.model.playerSpread(trait), at: t.boards}
		for s, spread := range first.spread {
			first.own[s] = ownWeight{normal: normal{0, spread}, bySpread: normal{0, 1}}
		}
		t.list = append(t.list, first)
	}
	own := &t.list[i]
	t.age(own)
	if own.context != t.contexts {
		own.population, own.context = t.model.means(t.audiences, trait), t.contexts
	}
	return i
}

var digested = func() (left [studiedBoards + 1]float64) {
	for n := range left {
		left[n] = math.Pow(digest, float64(n))
	}
	return left
}()

// age lets a taste drift back towards the population's: mean·r, and r²·variance + (1 − r²)·spread.
func (t *tastes) age(own *taste) {
	n := t.boards - own.at
	if n == 0 {
		return
	}
	r, dr := t.keep[n], -float64(n)*t.keep[n-1]
	own.at, own.evidence, own.justTaken = t.boards, own.evidence*r, own.justTaken*digested[n]
	for s, spread := range own.spread {
		w := &own.own[s]
		w.byDrift = normal{r*w.byDrift.mean + dr*w.mean, r*r*w.byDrift.variance + 2*r*dr*(w.variance-spread)}
		w.bySpread = normal{r * w.bySpread.mean, r*r*w.bySpread.variance + 1 - r*r}
		w.normal = normal{r * w.mean, r*r*w.variance + (1-r*r)*spread}
	}
}

// sated is the sign signSated, from the taste for a type.
func (own *taste) sated() float64 { return own.justTaken / (own.justTaken + 1) }

// holding is the sign signHolding, from the number of quests held.
func holding(held int) float64 { return float64(held) / float64(held+1) }

// questSigns sets the signs that follow from the taste for one quest.
func (t *tastes) questSigns(own *taste, values *[signs]float64) {
	if own.refusedAt > 0 && t.boards-own.refusedAt < refusalMemory {
		values[signRefused] = 1
	}
	if own.taken {
		values[signTaken] = 1
	}
}

// lay sets out a board's offers in t.offers, as the player met them.
func (t *tastes) lay(d *details, held int) {
	t.setContext(d.audiences)
	t.offers = slices.Grow(t.offers[:0], len(d.traits))[:len(d.traits)]
	for i, traits := range d.traits {
		o := &t.offers[i]
		o.tastes, o.signs = o.tastes[:0], [signs]float64{signGoal: float64(d.goals >> i & 1), signHolding: holding(held)}
		for _, trait := range traits {
			o.tastes = append(o.tastes, t.place(trait))
		}
		o.signs[signSated] = t.list[o.tastes[atType]].sated()
		t.questSigns(&t.list[o.tastes[atQuest]], &o.signs)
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

func (t *tastes) learn(d *details, held int, open bool) {
	t.lay(d, held)
	for i := range t.offers {
		o, bit := &t.offers[i], uint32(1)<<i
		accepted, failed := d.last.accepted&bit != 0, d.last.failed&bit != 0
		if open && !accepted {
			continue
		}
		t.observe(o, accept, accepted)
		if failed || d.last.finished&bit != 0 {
			t.observe(o, finish, !failed)
			t.endings = true
		}
		ofType, ofQuest := &t.list[o.tastes[atType]], &t.list[o.tastes[atQuest]]
		ofType.evidence++
		ofQuest.shown++
		if accepted {
			ofType.justTaken += 1 / digest // it is digested once before the next board
			ofQuest.taken = true
		}
		if !accepted || failed {
			ofQuest.refusedAt = t.boards + 1
		}
	}
	t.boards++
}

// observe is one step of assumed-density filtering, carried through to the derivatives.
func (t *tastes) observe(o *studiedOffer, s stage, happened bool) {
	slope, curvature := t.logOdds(o, s).surprise(happened)
	byDrift := 0.0
	for _, i := range o.tastes {
		byDrift += t.list[i].own[s].byDrift.mean
	}
	for _, i := range o.tastes {
		w := &t.list[i].own[s]
		left := 1 - w.variance*curvature
		w.bySpread = normal{left*w.bySpread.mean + w.bySpread.variance*slope, left * left * w.bySpread.variance}
		w.byDrift = normal{w.byDrift.mean + w.byDrift.variance*slope - w.variance*curvature*byDrift, left * left * w.byDrift.variance}
		w.normal = normal{w.mean + w.variance*slope, w.variance * left}
	}
}
