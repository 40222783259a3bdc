package sim

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/optimize"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/bandit/player"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/quest"
)

const (
	fewestToFit    = 20
	mostTypesToFit = 100
	eagernessGrid  = 15 // Gauss-Hermite nodes
)

// Fit is a population fitted to real players. What each quest adds to the log-odds, in each context, is
// taken from the population's model. The rest is by maximum likelihood: a player's rate for a type is
// Beta-distributed around logistic(logit(Rate) + Eagerness·z), with one standard normal z for the player. Without z,
// players who merely accept more of everything would pass for players with tastes, and flatter every learner.
type Fit struct {
	// Players is how many there were to sample from.
	Players int       `json:"players"`
	Types   []TypeFit `json:"types"`
	// Eagerness is how much players differ over all types, as a deviation in log-odds.
	Eagerness float64 `json:"eagerness"`
	// Concentration is the Beta's a + b. The lower it is, the more personal the tastes.
	Concentration float64 `json:"concentration"`
	// QuestSpread is how much quests differ within a type, and ContextSpread how much a player's
	// context moves a quest, as deviations in log-odds.
	QuestSpread   float64 `json:"quest_spread"`
	ContextSpread float64 `json:"context_spread"`
	MedianBoards  int     `json:"median_boards"`

	stays []int
	// contexts are those of the sampled players, and effects gives the quests' in one of them.
	contexts []person.Context
	effects  *effects
}

// TypeFit is the fit for one quest type.
type TypeFit struct {
	Type quest.Type `json:"type"`
	// Shown is how many such quests the sample saw. At 0, the type is taken to be like the rest.
	Shown int `json:"shown"`
	// Rate is the acceptance rate of a player of middling eagerness.
	Rate float64 `json:"rate"`
	// Abandon and Expire are the shares of accepted quests that ended so.
	Abandon float64 `json:"abandon"`
	Expire  float64 `json:"expire"`
}

// Fit fits a population that knows this catalog to the sample.
func (s *Sample) Fit(catalog *bandit.Catalog) (*Fit, error) {
	types := catalog.Types()
	if len(s.players) < fewestToFit {
		return nil, fmt.Errorf("the stored telemetry has %d players with a quest board, and a fit needs %d: import more", len(s.players), fewestToFit)
	}
	if len(types) > mostTypesToFit {
		return nil, fmt.Errorf("there are %d quest types, and a fit takes at most %d: name a catalog with fewer", len(types), mostTypesToFit)
	}
	var contexts []person.Context
	for _, p := range s.players {
		contexts = append(contexts, p.context)
	}
	effects := newEffects(bandit.NewModel(s.census.Tally()), catalog, contexts)
	data := newLikelihood(s.players, types, effects)
	if len(data.cells) == 0 {
		return nil, fmt.Errorf("the stored boards show none of the catalog's quest types, but others such as %.40q: use the catalog that they came from", s.players[0].counts[0].Type)
	}
	// The parameters are each type's log-odds, then Eagerness, then log Concentration.
	start := append(slices.Repeat([]float64{data.usual}, len(types)), 0.5, math.Log(usualConcentration))
	problem := optimize.Problem{
		Func: data.loss,
		Grad: func(grad, x []float64) { fd.Gradient(grad, data.loss, x, &fd.Settings{Formula: fd.Central}) },
	}
	best, err := optimize.Minimize(problem, start, &optimize.Settings{GradientThreshold: 1e-5, MajorIterations: 200}, &optimize.BFGS{})
	// The line search gives up where rounding hides any further gain, which is at the optimum.
	if err != nil && !errors.Is(err, optimize.ErrLinesearcherFailure) && !errors.Is(err, optimize.ErrNoProgress) {
		return nil, fmt.Errorf("fit a population to the telemetry: %w", err)
	}

	fit := &Fit{Players: s.seen, Eagerness: math.Abs(best.X[len(types)]), Concentration: concentration(best.X[len(types)+1])}
	fit.contexts, fit.effects, fit.QuestSpread, fit.ContextSpread = contexts, effects, effects.questSpread, effects.contextSpread
	for t, total := range data.totals {
		share := func(n int) float64 { return float64(n) / float64(max(total.Accepted, 1)) }
		fit.Types = append(fit.Types, TypeFit{Type: types[t], Shown: total.Shown, Rate: logistic(best.X[t]), Abandon: share(total.Abandoned), Expire: share(total.Expired)})
	}
	for _, p := range s.players {
		fit.stays = append(fit.stays, p.boards)
	}
	slices.Sort(fit.stays)
	fit.MedianBoards = fit.stays[len(fit.stays)/2]
	return fit, nil
}

// Population returns players drawn from the fit, who stay as long as the real ones
// did. They bring with them the catalog that was fitted.
func (f *Fit) Population() Population {
	return Population{
		Name:  "fitted",
		About: fmt.Sprintf("are fitted to %d stored players", f.Players),
		Stays: f.stays,
		Setup: func(*bandit.Catalog, *rand.Rand) (*bandit.Catalog, Draw) { return f.effects.catalog, f.draw },
	}
}

func (f *Fit) draw(rng *rand.Rand) Person {
	context, shift := f.contexts[rng.IntN(len(f.contexts))], f.Eagerness*rng.NormFloat64()
	logOdds := make([]float64, len(f.Types))
	for t, fit := range f.Types {
		logOdds[t] = logit(drawRate(logistic(logit(fit.Rate)+shift), f.Concentration, rng))
	}
	ofAccept, ofFinish := f.effects.in(context)
	tastes := make([]Taste, len(ofAccept))
	for i, t := range f.effects.typeOf {
		tastes[i].Accept = logistic(logOdds[t] + ofAccept[i])
		if fit := f.Types[t]; fit.Abandon+fit.Expire > 0 {
			scale := logistic(logit(min(fit.Abandon+fit.Expire, 1))-ofFinish[i]) / (fit.Abandon + fit.Expire)
			tastes[i].Abandon, tastes[i].Expire = scale*fit.Abandon, scale*fit.Expire
		}
	}
	return Person{Tastes: tastes, Context: context}
}

const usualConcentration = 20

// logistic and concentration are bounded, so that no Beta distribution degenerates.
func logistic(x float64) float64      { return 1 / (1 + math.Exp(-min(max(x, -12), 12))) }
func concentration(x float64) float64 { return math.Exp(min(max(x, -1), 9)) }
func logit(p float64) float64         { return math.Log(p / (1 - p)) }

// likelihood holds a sample's counts. Many players share a count, and its term is worked out once.
type likelihood struct {
	cells          []cell
	players        [][]int // places in cells
	totals         []player.Count
	usual          float64 // log-odds of acceptance over all types
	nodes, weights []float64
}

type cell struct {
	questType, shown, accepted int
	// offset is the mean effect of the quests that were shown.
	offset float64
}

func newLikelihood(players []sampled, types []quest.Type, effects *effects) *likelihood {
	l := &likelihood{totals: make([]player.Count, len(types)), nodes: make([]float64, eagernessGrid), weights: make([]float64, eagernessGrid)}
	quad.Hermite{}.FixedLocations(l.nodes, l.weights, math.Inf(-1), math.Inf(1))
	places := map[cell]int{}
	shown, accepted := 2.0, 1.0
	for _, p := range players {
		var own []int
		offsets := effects.meanByType(p.context, p.shown)
		for _, count := range p.counts {
			t := slices.Index(types, count.Type)
			if t < 0 {
				continue
			}
			c := cell{t, count.Shown, count.Accepted, math.Round(10*offsets[t]) / 10}
			if _, ok := places[c]; !ok {
				places[c], l.cells = len(l.cells), append(l.cells, c)
			}
			own = append(own, places[c])
			l.totals[t].Shown += count.Shown
			l.totals[t].Accepted += count.Accepted
			l.totals[t].Abandoned += count.Abandoned
			l.totals[t].Expired += count.Expired
			shown, accepted = shown+float64(count.Shown), accepted+float64(count.Accepted)
		}
		l.players = append(l.players, own)
	}
	l.usual = logit(accepted / shown)
	return l
}

// loss is the negative log-likelihood per player. It holds whichever director chose
// the boards, since a director's choices depend only on what is in the log. Weak
// priors settle what the data leave open, such as a type that nobody has seen.
func (l *likelihood) loss(x []float64) float64 {
	types := len(l.totals)
	eagerness, k := x[types], concentration(x[types+1])
	terms := make([]float64, 0, len(l.cells)*eagernessGrid)
	for _, c := range l.cells {
		for _, node := range l.nodes {
			a := k * logistic(x[c.questType]+c.offset+eagerness*math.Sqrt2*node)
			terms = append(terms, mathext.Lbeta(a+float64(c.accepted), k-a+float64(c.shown-c.accepted))-mathext.Lbeta(a, k-a))
		}
	}
	square := func(v float64) float64 { return v * v }
	loss := (square(eagerness) + square(x[types+1]-math.Log(usualConcentration))) / 18
	for _, logOdds := range x[:types] {
		loss += square(logOdds-l.usual) / 18
	}
	logWeights, joint := make([]float64, eagernessGrid), make([]float64, eagernessGrid)
	for i, w := range l.weights {
		logWeights[i] = math.Log(w)
	}
	for _, own := range l.players {
		copy(joint, logWeights)
		for _, c := range own {
			floats.Add(joint, terms[c*eagernessGrid:][:eagernessGrid])
		}
		loss -= floats.LogSumExp(joint)
	}
	return loss / float64(len(l.players))
}
