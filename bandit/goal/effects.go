package goal

import (
	"math"
	"slices"
	"sync/atomic"

	"github.com/questlog/questlog/bandit/catalog"
	"github.com/questlog/questlog/bandit/player"
	"github.com/questlog/questlog/quest"
)

// Effects is what finishing quests does to a goal, over all the play that follows. For Stay that is in the chance that
// the player is kept, and for a metric in its own units. It names no player, never changes, and can be stored as JSON.
type Effects struct {
	Goal Goal `json:"goal"`
	// Boards is how many it was learned from.
	Boards int `json:"boards"`
	// Quests has the effect of each, when it is first finished by a player who is as sated with its type as usual.
	Quests map[quest.ID]Effect `json:"quests"`
	// Usual is the average effect of taking one on.
	Usual float64 `json:"usual"`
	// Repeated is added for a quest that the player has finished before, and Sated for each 1 by which their satiety is above UsualSated.
	Repeated   float64 `json:"repeated"`
	Sated      float64 `json:"sated"`
	UsualSated float64 `json:"usual_sated"`
	// Belief is the chance that it matters to the goal which quests are finished. Directors heed the effects that far.
	Belief float64 `json:"belief"`
	// Exploration is the share of boards that is worth drawing at random, to learn more.
	Exploration float64 `json:"exploration"`

	byPosition atomic.Pointer[worths]
}

// Effect is a belief about one. It is for each finish, and takes in the failures that come with that.
type Effect struct {
	Mean     float64 `json:"mean"`
	Variance float64 `json:"variance"`
	// Completion is the share of its accepts that are finished. Mean times that is the effect of taking it on.
	Completion float64 `json:"completion"`
	// VarianceApart is that of how far taking it on differs from Usual.
	VarianceApart float64 `json:"variance_apart"`
}

// Interval is an effect with its 95% interval.
type Interval struct {
	Mean float64 `json:"mean"`
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// Of returns the effect of taking a quest on, whether it is then finished or not, or nil if that is not known. e may be nil.
func (e *Effects) Of(id quest.ID) *Interval {
	if !e.has(id) {
		return nil
	}
	q := e.Quests[id]
	return e.interval(q.Completion*q.Mean, q.Completion*q.Completion*q.Variance)
}

// AgainstUsual is like Of, for how far the effect is above that of the average quest. That is known far
// better, since much of the doubt is over what it does to finish any quest at all.
func (e *Effects) AgainstUsual(id quest.ID) *Interval {
	if !e.has(id) {
		return nil
	}
	apart := e.interval(e.Quests[id].Completion*e.Quests[id].Mean-e.Usual, e.Quests[id].VarianceApart)
	if apart.Mean *= e.Belief; e.Belief < 0.975 { // it may well be that no quest differs
		apart.Low, apart.High = min(apart.Low, 0), max(apart.High, 0)
	}
	return apart
}

// leastCompletion is the share of a quest's accepts that must be finished for its finishes to speak for them.
const leastCompletion = 0.05

func (e *Effects) has(id quest.ID) bool {
	return e != nil && e.Quests[id].Completion >= leastCompletion
}

func (e *Effects) interval(mean, variance float64) *Interval {
	const z95 = 1.959963984540054
	margin, most := z95*math.Sqrt(variance), math.Inf(1)
	if e.Goal.Name == Stay { // it is a change in a chance
		most = 1
	}
	possible := func(x float64) float64 { return min(max(x, -most), most) }
	return &Interval{possible(mean), possible(mean - margin), possible(mean + margin)}
}

// worths is Effects for one catalog, as factors on the chance of a finish.
type worths struct {
	catalog *catalog.Catalog
	quests  []float64
	// perEffect turns an effect into a worth, and usual is the median of quests.
	perEffect, usual float64
}

const (
	// optimism is how many standard deviations of doubt count in a quest's favour.
	optimism = 1.0
	// leastWorth is what the better quests are worth at the least, as a share of the typical size of an effect.
	leastWorth = 0.25
)

func (e *Effects) worthsOf(quests *catalog.Catalog) *worths {
	if w := e.byPosition.Load(); w != nil && w.catalog == quests {
		return w
	}
	sign := e.Goal.sign()
	upper := func(effect Effect) float64 { return sign*effect.Mean + optimism*math.Sqrt(effect.Variance) }
	var uppers, sizes []float64
	for _, effect := range e.Quests {
		uppers, sizes = append(uppers, upper(effect)), append(sizes, math.Sqrt(effect.Mean*effect.Mean+effect.Variance))
	}
	size, better := max(quantile(sizes, 0.5), math.SmallestNonzeroFloat64), quantile(uppers, 0.75)
	// Even if no finish did any good, a board must be filled, and then best with what the player likes.
	lift := max(leastWorth*size-better, 0)
	w := &worths{catalog: quests, perEffect: e.Belief / (better + lift)}
	for position := range quests.Len() {
		effectAtBest := better // for a quest that has been added since
		if effect, ok := e.Quests[quests.At(position).ID]; ok {
			effectAtBest = upper(effect)
		}
		w.quests = append(w.quests, 1-e.Belief+w.perEffect*(effectAtBest+lift))
	}
	w.perEffect, w.usual = sign*w.perEffect, quantile(slices.Clone(w.quests), 0.5)
	e.byPosition.Store(w)
	return w
}

// Worths sets worths to what it is worth that a player finishes each of a catalog's quests now, by position. The better quests
// are worth about 1, and one that does harm less than 0. It returns the worth of a middling one.
func (e *Effects) Worths(worths []float64, quests *catalog.Catalog, p *player.Player) (usual float64) {
	w := e.worthsOf(quests)
	copy(worths, w.quests)
	e.AddOwn(worths, w.perEffect, quests, p)
	return w.usual
}

// AddOwn adds to a list, by position, scale times how far each quest's effect on a player now differs from its usual one.
func (e *Effects) AddOwn(list []float64, scale float64, quests *catalog.Catalog, p *player.Player) {
	layout := quests.Layout()
	for id := range p.Finished() {
		if position, ok := layout.Positions[id]; ok {
			list[position] += scale * e.Repeated
		}
	}
	const remembered = 12 // boards, after which little satiety is left
	var room [16]float64
	satiety, left := append(room[:0], make([]float64, len(layout.Starts)-1)...), 1.0
	for _, b := range slices.Backward(p.Recent()[max(len(p.Recent())-remembered, 0):]) {
		for i := range b.Offers {
			if o := &b.Offers[i]; o.Fate == quest.FateSubmitted {
				if t, ok := quests.TypePosition(o.Type); ok {
					satiety[t] += left
				}
			}
		}
		if b.Status == quest.Seen {
			left *= satedFor
		}
	}
	for t, amount := range satiety {
		change := scale * e.Sated * (amount/(amount+1) - e.UsualSated)
		for position := layout.Starts[t]; position < layout.Starts[t+1]; position++ {
			list[position] += change
		}
	}
}
