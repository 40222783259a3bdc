package fit

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/irl/lookahead"
	"github.com/questlog/questlog/irl/model"
	"github.com/questlog/questlog/irl/policy"
)

// offerWeights makes a model that is shown every link of a passage take each as often as it
// would among the links that players were really shown. Without them a modelled player
// would walk through every locked door. One visit's worth of no hiding is mixed in.
func offerWeights(g *lookahead.Graph, m model.Model, t *lookahead.Tally) map[string]map[string]float64 {
	policy := policy.Unchecked(m, g.Story)
	expected, visits := map[string]map[string]float64{}, map[string]float64{}
	for _, root := range t.Visited {
		state := t.States[root]
		n, passage := t.Visits[root], g.Story.Place(state)
		if visits[passage] += n; expected[passage] == nil {
			expected[passage] = map[string]float64{}
		}
		for _, o := range policy.Options(state) {
			expected[passage][g.Story.Key(o.Action)] += n * o.Probability
		}
	}
	offers := map[string]map[string]float64{}
	for passage, n := range visits {
		weights := map[string]float64{}
		unfiltered, _ := g.Story.Start(passage)
		for _, o := range policy.Options(unfiltered) {
			key := g.Story.Key(o.Action)
			if w := ownWeight((expected[passage][key]/max(o.Probability, 1e-12) + 1) / (n + 1)); w != 0 {
				weights[key] = w
			}
		}
		if len(weights) > 0 {
			offers[passage] = weights
		}
	}
	return offers
}

// shrinkage is, for each family, the a of a Gamma(a, a) prior on exp(weight): how
// often a choice must be expected before its own count says as much as the model.
// With 0 the family is not used.
type shrinkage [model.Families]float64

// shrinkages are tried in this order, for as long as validation gains.
var shrinkages = []float64{30, 10, 3, 1.5, 0.7, 0.3, 0.1}

const (
	ownRounds    = 50
	ownTolerance = 0.01 // a round that changes no weight by more is the last
	// An own weight is stored to this step, and left out if it rounds to 0.
	ownSteps = 100
)

// ownFit finds the likeliest own weights by minorising and maximising (Caron and
// Doucet 2012, "Efficient Bayesian inference for generalized Bradley-Terry models"):
//
//	exp(weight) = (times chosen + a) / (times expected without this weight + a)
type ownFit struct {
	*lookahead.Tally
	odds    []float64                 // by option: exp(logit), up to a factor for each root
	counts  [model.Families][]float64 // by name: times chosen
	factors [model.Families][]float64 // by name: exp(weight)
	product []float64                 // by kind
}

func newOwnFit(t *lookahead.Tally, logits []float64) *ownFit {
	f := &ownFit{Tally: t, odds: make([]float64, len(logits)), product: slices.Repeat([]float64{1}, len(t.Ids))}
	for family, names := range t.Names {
		f.counts[family], f.factors[family] = make([]float64, len(names)), slices.Repeat([]float64{1}, len(names))
	}
	for _, root := range t.Visited {
		lo, hi := t.Options(root)
		best := floats.Max(logits[lo:hi])
		for o := lo; o < hi; o++ {
			f.odds[o] = math.Exp(logits[o] - best)
			for family, id := range t.Ids[t.Kind[o]] {
				if id != lookahead.NoName {
					f.counts[family][id] += t.Chosen[o]
				}
			}
		}
	}
	return f
}

func (f *ownFit) clone() *ownFit {
	c := *f
	c.product = slices.Clone(f.product)
	for family := range c.factors {
		c.factors[family] = slices.Clone(f.factors[family])
	}
	return &c
}

func (f *ownFit) fit(ctx context.Context, prior shrinkage) error {
	exposure, expected := make([]float64, len(f.Ids)), []float64(nil)
	for range ownRounds {
		clear(exposure)
		for _, root := range f.Visited {
			lo, hi := f.Options(root)
			total := 0.0
			for o := lo; o < hi; o++ {
				total += f.odds[o] * f.product[f.Kind[o]]
			}
			for o, scale := lo, f.Visits[root]/total; o < hi; o++ {
				exposure[f.Kind[o]] += f.odds[o] * scale
			}
		}
		moved := 1.0
		for family, a := range prior {
			if a == 0 {
				continue
			}
			expected = lookahead.Zeroed(expected, len(f.Names[family]))
			for kind := range f.Ids {
				if id := f.Ids[kind][family]; id != lookahead.NoName {
					expected[id] += exposure[kind] * f.product[kind]
				}
			}
			change := expected // takes its place
			for id, factor := range f.factors[family] {
				change[id] = (f.counts[family][id] + a) / (expected[id] + a*factor)
				f.factors[family][id] *= change[id]
				if change[id] > moved || change[id]*moved < 1 {
					moved = max(change[id], 1/change[id])
				}
			}
			for kind := range f.Ids {
				if id := f.Ids[kind][family]; id != lookahead.NoName {
					f.product[kind] *= change[id]
				}
			}
		}
		if moved < 1+ownTolerance || ctx.Err() != nil {
			break
		}
	}
	return ctx.Err()
}

// logLikelihood is that of other traces, which the odds must cover.
func (f *ownFit) logLikelihood(of *ownFit) (sum float64) {
	for _, root := range of.Visited {
		lo, hi := of.Options(root)
		total := 0.0
		for o := lo; o < hi; o++ {
			odds := of.odds[o] * f.product[f.Kind[o]]
			if total += odds; of.Chosen[o] > 0 {
				sum += of.Chosen[o] * math.Log(max(odds, math.SmallestNonzeroFloat64))
			}
		}
		sum -= of.Visits[root] * math.Log(total)
	}
	return sum
}

func (f *ownFit) weights() *model.OwnWeights {
	own := &model.OwnWeights{Actions: map[string]float64{}, Places: map[string]float64{}, Choices: map[string]float64{}}
	for family, weights := range own.ByFamily() {
		for id, factor := range f.factors[family] {
			if w := ownWeight(factor); w != 0 {
				weights[f.Names[family][id]] = w
			}
		}
	}
	return own
}

func ownWeight(factor float64) float64 { return math.Round(math.Log(factor)*ownSteps) / ownSteps }

// chooseShrinkage loosens each family in turn for as long as that helps to predict the
// validation players. A family is used only if it gains them 1 in log-likelihood, or 0.02 a step.
func chooseShrinkage(ctx context.Context, train, validation *lookahead.Sample, logits []float64) (shrinkage, error) {
	leastGain := min(1, 0.02*validation.Weight)
	var chosen shrinkage
	kept, judge := newOwnFit(train.Tally(), logits), newOwnFit(validation.Tally(), logits)
	keptLog := kept.logLikelihood(judge)
	for family := range model.Families {
		prior, trial, previous, needed := chosen, kept, keptLog, keptLog+leastGain
		for _, prior[family] = range shrinkages {
			trial = trial.clone()
			if err := trial.fit(ctx, prior); err != nil {
				return chosen, err
			}
			log := trial.logLikelihood(judge)
			if log < previous {
				break
			}
			if previous = log; log > needed {
				chosen, kept, keptLog = prior, trial, log
			}
		}
	}
	return chosen, nil
}
