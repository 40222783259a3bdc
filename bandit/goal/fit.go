// Package goal learns what finishing each quest does to the director's goal: that players stay, or that a metric rises.
//
// After each board, the log-odds that the player stays, and the amount that a metric gains, are sums over
// the quests that they have finished, the earlier ones counting for less. [Fit] learns both from people's histories.
package goal

import (
	"errors"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/questlog/questlog/bandit/catalog"
	"github.com/questlog/questlog/bandit/feature"
	"github.com/questlog/questlog/quest"
)

// The goals that are not metrics.
const (
	// Stay is that the player plays on, and comes back.
	Stay = "stay"
	// Finished is that quests are finished, which takes no fit.
	Finished = "finished"
)

// Goal is what a director aims at.
type Goal struct {
	// Name is Stay, or that of a metric.
	Name          string `json:"name"`
	LowerIsBetter bool   `json:"lower_is_better,omitempty"`
}

func (g Goal) sign() float64 {
	if g.LowerIsBetter {
		return -1
	}
	return 1
}

// EnoughBoards is how many a fit should be given, at most. It then takes a few seconds.
const EnoughBoards = 150_000

// fewestOutcomes is how many players must have left, or boards have moved the metric, for a fit.
const fewestOutcomes = 30

// The reasons why there is no fit.
var (
	ErrFewLeft  = errors.New("too few players are known to have left")
	ErrNotSent  = errors.New("the game has not sent the metric for any player who saw a board")
	ErrFewMoves = errors.New("the metric has moved after too few boards")
)

// Fit learns the effects of a catalog's quests from histories, each of which has a board. The same ones in the same order give the same result.
func Fit(goal Goal, histories []History, quests *catalog.Catalog) (*Effects, error) {
	if err := enoughFor(goal, histories); err != nil {
		return nil, err
	}
	d := newDesign(histories, quests)
	effects := &Effects{Goal: goal, Boards: d.known, Quests: map[quest.ID]Effect{}}
	// Of a metric, a player who stays is worth what they go on to add.
	worthOfStaying, boardsToCome := 1.0, min(float64(d.known)/float64(d.left+1), MaxBoards)
	if goal.Name != Stay {
		y, mean, deviation := d.standardAmounts()
		if deviation == 0 {
			return nil, ErrFewMoves
		}
		// At this precision, weights that are usual for log-odds are usual for amounts.
		const perWeight = 0.25
		for i := range y {
			y[i] /= perWeight
		}
		p, err := d.fit(amount{perWeight * perWeight}, y, 0)
		if err != nil {
			return nil, err
		}
		effects.add(d, p, quests, perWeight*deviation, mostExploration/2)
		// To lose a player is no way to lower a metric.
		if worthOfStaying = mean * boardsToCome; goal.LowerIsBetter != (mean < 0) {
			worthOfStaying = 0
		}
	}
	if d.left >= fewestOutcomes && d.left < d.known && worthOfStaying != 0 {
		p, err := d.fit(yesOrNo{}, d.stayed, math.Log(float64(d.known-d.left)/float64(d.left)))
		if err != nil {
			return nil, err
		}
		perLogOdds := 0.0
		for _, curvature := range p.curvatures {
			perLogOdds += curvature / float64(d.known)
		}
		effects.add(d, p, quests, perLogOdds*worthOfStaying, min(4*perLogOdds, mostExploration))
	} else if goal.Name == Stay {
		return nil, ErrFewLeft
	}
	return effects, nil
}

// A director that only ever showed the quests that are taken most could never learn that others do more for the goal. So up to
// mostExploration of its boards are random: fewer where few players leave, and fewer as the doubt about a quest's weight falls below fullDoubt.
const (
	mostExploration = 0.3
	fullDoubt       = 0.15
)

// enoughFor is a quick look at whether there is anything to fit.
func enoughFor(goal Goal, histories []History) error {
	moves := 0
	if goal.Name == Stay {
		observed := observe(histories)
		for i := range histories {
			if stayed, known := observed.outcome(&histories[i], len(histories[i].Boards)-1); known && !stayed {
				moves++
			}
		}
		if moves < fewestOutcomes {
			return ErrFewLeft
		}
		return nil
	}
	for _, h := range histories {
		for _, b := range h.Boards {
			if b.Amount != 0 {
				moves++
			}
		}
	}
	switch {
	case moves == 0:
		return ErrNotSent
	case moves < fewestOutcomes:
		return ErrFewMoves
	}
	return nil
}

// standardAmounts returns the amounts with a mean of 0 and a deviation of 1 over the rows that count, the largest hundredth being capped first.
func (d *design) standardAmounts() (y []float64, mean, deviation float64) {
	var sizes, counted []float64
	for i, a := range d.amounts {
		if a != 0 && d.rows[i].counted {
			sizes = append(sizes, math.Abs(a))
		}
	}
	if len(sizes) < fewestOutcomes {
		return nil, 0, 0
	}
	y, most := slices.Clone(d.amounts), quantile(sizes, 0.99)
	for i := range y {
		if y[i] = min(max(y[i], -most), most); d.rows[i].counted {
			counted = append(counted, y[i])
		}
	}
	mean, deviation = stat.MeanStdDev(counted, nil)
	for i := range y {
		y[i] = (y[i] - mean) / deviation
	}
	return y, mean, deviation
}

// add takes in a fit, one of whose weights is worth so much of the goal on each board that it lasts for.
// exploration is the share of random boards that it would take if nothing were known.
func (e *Effects) add(d *design, p *posterior, quests *catalog.Catalog, worth, exploration float64) {
	worth /= 1 - p.decay
	e.UsualSated = d.finishes[sated] / max(d.finishes[feature.All], 1)
	all, unknowns := quests.Quests(), make([]float64, quests.Len())
	sums, usual := make([][]entry, len(all)), mat.NewVecDense(len(p.mean), nil)
	completions := slices.Repeat([]float64{d.usual.completion}, len(all))
	for i, q := range all {
		if seen := d.quests[q.ID]; seen != nil {
			completions[i] = seen.completion
		}
		sums[i], unknowns[i] = e.weightsOf(q, d, p, quests)
		for _, weight := range sums[i] {
			usual.SetVec(weight.column, usual.AtVec(weight.column)+completions[i]*weight.x/float64(len(all)))
		}
	}
	var withUsual mat.VecDense
	withUsual.MulVec(&p.covariance, usual)
	usualVariance, doubts := mat.Dot(usual, &withUsual), make([]float64, len(all))
	for i, q := range all {
		mean, variance := p.sum(sums[i])
		doubts[i] = variance + unknowns[i]
		share, old := completions[i], e.Quests[q.ID]
		apart := max(share*share*doubts[i]-2*share*dot(sums[i], withUsual.RawVector().Data)+usualVariance, 0)
		e.Quests[q.ID] = Effect{old.Mean + worth*mean, old.Variance + worth*worth*doubts[i], share, old.VarianceApart + worth*worth*apart}
	}
	e.Usual += worth * floats.Dot(usual.RawVector().Data, p.mean)
	e.Exploration = max(e.Exploration, exploration*min(quantile(doubts, 0.5)/fullDoubt, 1))
	e.Repeated += worth * p.mean[d.columns[repeated]]
	e.Sated += worth * p.mean[d.columns[sated]]

	// Effects begin to count once it is clear that quests differ, or that those which are being finished do harm.
	const againstDifferences, againstHarm = 3, 20
	var (
		differences []int
		average     []entry
	)
	for _, f := range slices.Sorted(maps.Keys(d.columns)) {
		if average = append(average, entry{d.columns[f], d.finishes[f]}); f != feature.All {
			differences = append(differences, d.columns[f])
		}
		differences = append(differences, d.columns[f]+int(failure)) // quests differ in how often they fail, too
	}
	mean, variance := p.sum(average)
	helps := distuv.UnitNormal.CDF(math.Copysign(1, worth) * e.Goal.sign() * mean / math.Sqrt(variance))
	odds := max(math.Exp(min(p.logBayesFactor(differences), 100))/againstDifferences, (1-helps)/max(helps, 1e-30)/againstHarm)
	e.Belief = max(e.Belief, odds/(1+odds))
}

// weightsOf returns those that add up to a quest's effect, with the failures that come with each finish, and the variance of those that the fit has no column for.
func (e *Effects) weightsOf(q catalog.Quest, d *design, p *posterior, quests *catalog.Catalog) (weights []entry, unknown float64) {
	finish, fail := []entry{{d.columns[sated], e.UsualSated}}, []entry{}
	features, failures := featuresOf(q.ID, q.Type, quests), d.usual.failures
	if seen := d.quests[q.ID]; seen != nil {
		features, failures = seen.features, seen.failures
	}
	for _, f := range features {
		g := group{f.Group(), effect}
		if column, ok := d.columns[f]; ok {
			finish, fail = append(finish, entry{column, 1}), append(fail, entry{column + int(failure), 1})
		} else if spread, ok := p.spreads[g]; ok {
			unknown += spread
		} else {
			first, _ := g.firstSpread()
			unknown += first
		}
	}
	for i, part := range [][]entry{finish, fail} {
		scale := []float64{1, failures}[i] * d.bend(p, dot(part, p.mean))
		for _, weight := range part {
			weights = append(weights, entry{weight.column, scale * weight.x})
		}
	}
	return weights, unknown
}

// bend returns how much further a weight moves the outcome, over the boards that it lasts for, than the slope at the usual outcome says.
func (d *design) bend(p *posterior, weight float64) float64 {
	if _, isChance := p.family.(yesOrNo); !isChance || math.Abs(weight) < 1e-6 {
		return 1
	}
	leaving := float64(d.left) / float64(d.known)
	var curved, straight float64
	for left := 1.0; left > 0.01; left *= p.decay {
		curved += leaving - leaving/(leaving+(1-leaving)*math.Exp(left*weight))
		straight += leaving * (1 - leaving) * left * weight
	}
	return curved / straight
}
