package irl

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/irl/story"
)

// OwnWeights say what the features do not. Each is added to βQ of the options that
// it names, for the choice at hand but not in looking ahead. What has none weighs 0,
// so a new passage is judged by its features alone.
type OwnWeights struct {
	Actions map[string]float64 `json:"actions"` // by command, wherever it is given
	Places  map[string]float64 `json:"places"`  // by the passage or room that an action leads to
	Choices map[string]float64 `json:"choices"` // by command in one place
	// Offers is for a Twine story, whose code may hide links. Where it is not known which a player
	// is shown, these make up for how often each was hidden. They are by passage, and then by link.
	Offers map[string]map[string]float64 `json:"offers,omitempty"`
}

// The families of own weights.
const (
	ofAction = iota
	ofPlace
	ofChoice
	families
)

func (o *OwnWeights) byFamily() [families]map[string]float64 {
	return [families]map[string]float64{ofAction: o.Actions, ofPlace: o.Places, ofChoice: o.Choices}
}

func (o *OwnWeights) validate() error {
	if o == nil {
		return nil
	}
	err := cmp.Or(checkWeights(o.Actions), checkWeights(o.Places), checkWeights(o.Choices))
	for _, passage := range slices.Sorted(maps.Keys(o.Offers)) {
		err = cmp.Or(err, checkWeights(o.Offers[passage]))
	}
	return err
}

func (o *OwnWeights) sum(names [families]string) float64 {
	return o.Actions[names[ofAction]] + o.Places[names[ofPlace]] + o.Choices[names[ofChoice]]
}

// situation is an action with the places before and after it.
type situation struct {
	from, to string
	action   story.Action
}

func situate(s *story.Story, state story.State, moves *story.Moves, action story.Action, move int) situation {
	at := situation{from: s.Place(state), action: action}
	if at.to = at.from; move != idle {
		at.to = s.Place(moves.Next(move))
	}
	return at
}

// names returns the keys of a situation's own weights, with "" for none.
func (at situation) names(s *story.Story) (names [families]string) {
	names[ofAction], names[ofChoice] = s.Command(at.action).String(), s.Key(at.action)
	if s.Kind == story.World {
		names[ofChoice] = at.from + "/" + names[ofChoice]
	}
	if at.to != at.from {
		names[ofPlace] = at.to
	}
	return names
}

// addOwn adds own weights to logits, which are by option.
func (m *menu) addOwn(logits []float64, own *OwnWeights) {
	byKind := make([]float64, len(m.ids))
	for family, weights := range own.byFamily() {
		for kind, ids := range m.ids {
			if ids[family] != noName {
				byKind[kind] += weights[m.names[family][ids[family]]]
			}
		}
	}
	for o, kind := range m.kind {
		logits[o] += byKind[kind]
	}
}

// shrinkage is, for each family, the a of a Gamma(a, a) prior on exp(weight): how
// often a choice must be expected before its own count says as much as the model.
// With 0 the family is not used.
type shrinkage [families]float64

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
	*tally
	odds    []float64           // by option: exp(logit), up to a factor for each root
	counts  [families][]float64 // by name: times chosen
	factors [families][]float64 // by name: exp(weight)
	product []float64           // by kind
}

func newOwnFit(t *tally, logits []float64) *ownFit {
	f := &ownFit{tally: t, odds: make([]float64, len(logits)), product: slices.Repeat([]float64{1}, len(t.ids))}
	for family, names := range t.names {
		f.counts[family], f.factors[family] = make([]float64, len(names)), slices.Repeat([]float64{1}, len(names))
	}
	for _, root := range t.visited {
		lo, hi := t.options(root)
		best := floats.Max(logits[lo:hi])
		for o := lo; o < hi; o++ {
			f.odds[o] = math.Exp(logits[o] - best)
			for family, id := range t.ids[t.kind[o]] {
				if id != noName {
					f.counts[family][id] += t.chosen[o]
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
	exposure, expected := make([]float64, len(f.ids)), []float64(nil)
	for range ownRounds {
		clear(exposure)
		for _, root := range f.visited {
			lo, hi := f.options(root)
			total := 0.0
			for o := lo; o < hi; o++ {
				total += f.odds[o] * f.product[f.kind[o]]
			}
			for o, scale := lo, f.visits[root]/total; o < hi; o++ {
				exposure[f.kind[o]] += f.odds[o] * scale
			}
		}
		moved := 1.0
		for family, a := range prior {
			if a == 0 {
				continue
			}
			expected = zeroed(expected, len(f.names[family]))
			for kind := range f.ids {
				if id := f.ids[kind][family]; id != noName {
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
			for kind := range f.ids {
				if id := f.ids[kind][family]; id != noName {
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
	for _, root := range of.visited {
		lo, hi := of.options(root)
		total := 0.0
		for o := lo; o < hi; o++ {
			odds := of.odds[o] * f.product[f.kind[o]]
			if total += odds; of.chosen[o] > 0 {
				sum += of.chosen[o] * math.Log(max(odds, math.SmallestNonzeroFloat64))
			}
		}
		sum -= of.visits[root] * math.Log(total)
	}
	return sum
}

func (f *ownFit) weights() *OwnWeights {
	own := &OwnWeights{Actions: map[string]float64{}, Places: map[string]float64{}, Choices: map[string]float64{}}
	for family, weights := range own.byFamily() {
		for id, factor := range f.factors[family] {
			if w := ownWeight(factor); w != 0 {
				weights[f.names[family][id]] = w
			}
		}
	}
	return own
}

func ownWeight(factor float64) float64 { return math.Round(math.Log(factor)*ownSteps) / ownSteps }

// chooseShrinkage loosens each family in turn for as long as that helps to predict the
// validation players. A family is used only if it gains them 1 in log-likelihood, or 0.02 a step.
func chooseShrinkage(ctx context.Context, train, validation *sample, logits []float64) (shrinkage, error) {
	leastGain := min(1, 0.02*validation.weight)
	var chosen shrinkage
	kept, judge := newOwnFit(train.tally(), logits), newOwnFit(validation.tally(), logits)
	keptLog := kept.logLikelihood(judge)
	for family := range families {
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
