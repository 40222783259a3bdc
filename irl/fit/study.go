// Package fit learns models from the likelihood of traces: the horizon, the weights and what they
// establish, own weights, quitting and styles.
package fit

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/irl/goal"
	"github.com/questlog/questlog/irl/lookahead"
	"github.com/questlog/questlog/irl/model"
	"github.com/questlog/questlog/irl/story"
)

// strongPriors are tried in this order on the weights within two standard errors of 0.
var strongPriors = []float64{2, 20, 200, 20_000}

// tie is a difference in log-likelihood on the validation players that is too small to give up a simpler model for.
const tie = 2

// Fitter learns models of the traces of one graph.
type Fitter struct {
	*lookahead.Graph
	// Planner is how the models look ahead. With a horizon of 0, each that the graph serves is tried.
	Planner model.Planner
	// Styles fixes the number of styles, unless it is 0.
	Styles int
	Seed   uint64
}

func (t *Fitter) planner(horizon int) model.Planner {
	p := t.Planner
	p.Horizon = horizon
	return p
}

// Progress is told what is starting, and roughly what share of the work is done.
type Progress func(doing string, done float64)

// Part reports on the part of the work that runs from one share of it to another.
func (p Progress) Part(from, to float64) Progress {
	return func(doing string, done float64) { p(doing, from+(to-from)*done) }
}

// Study learns the default model of one group of traces. The held-out players
// have no part in its weights, so that a later model can be compared with this one fairly.
type Study struct {
	*Fitter
	Split
	train, validation, Seen, all *lookahead.Sample
	report                       Progress

	candidates []candidate // as fitted on the training players, best first by validation
	Trials     []HorizonFit
	chosen     candidate // as fitted on the seen players
	// By feature: the precision of the prior that preferences are tested under, and of the model's.
	prior, precision []float64
	shrinkage        shrinkage
	Model            model.Model
	Stopped          string
	Pursuits         []goal.Pursuit // nil unless the model has goals

	// These are from all players, and have no part in the model.
	Contenders  []candidate // those that fit as well as the best
	Preferences []Weight
}

// Learn runs a study. With memberships, which are by trace of the graph, each trace counts by its own.
func (t *Fitter) Learn(ctx context.Context, sp Split, memberships []float64, report Progress) (*Study, error) {
	st := &Study{
		Fitter: t, Split: sp, report: report, train: weighted(t.Graph, sp.train, memberships), validation: weighted(t.Graph, sp.validation, memberships),
		Seen: weighted(t.Graph, sp.Seen(), memberships), all: weighted(t.Graph, slices.Concat(sp.Seen(), sp.HeldOut), memberships),
	}
	st.prior = slices.Repeat([]float64{weakPrior}, len(t.Scale))
	if err := st.fitHorizons(ctx); err != nil {
		return nil, err
	}
	report("weighing the evidence", 0.6)
	candidates, err := st.refit(ctx, st.rank(st.candidates), st.Seen)
	if err != nil {
		return nil, err
	}
	// Validation players are few, so they choose only among what all the seen players allow.
	st.chosen = within(candidates, asGood)[0]
	if err := st.fitModel(ctx); err != nil {
		return nil, err
	}
	if candidates, err = st.refit(ctx, candidates, st.all); err != nil {
		return nil, err
	}
	st.Contenders = within(candidates, asGood)
	return st, st.findPreferences(ctx, candidates)
}

func (st *Study) fitModel(ctx context.Context) error {
	err := st.choosePriors(ctx)
	c := st.chosen
	if err == nil && st.precision != nil {
		c.Peak, err = newObjective(st.Seen, c.planner, st.precision).maximise(ctx, c.Weights, maxIterations)
	}
	if err != nil {
		return err
	}
	st.Stopped = c.Stopped
	st.Model, err = st.complete(ctx, st.Seen, c.planner, c.Weights)
	// Models are compared by their choices alone, so quitting can learn from everyone.
	st.Model.Quitting, st.Model.Conversations = CountStops(st.all).fit(), countConversations(st.all)
	return err
}

func weighted(g *lookahead.Graph, traces []int, memberships []float64) *lookahead.Sample {
	if memberships == nil {
		return g.Sample(traces, nil)
	}
	weights := make([]float64, len(traces))
	for i, trace := range traces {
		weights[i] = memberships[trace]
	}
	if floats.Max(weights) == 0 { // a rare style may have nobody on this side of the split
		floats.AddConst(negligible, weights)
	}
	return g.Sample(traces, weights)
}

// logs returns the log-likelihood of each player of a sample under features alone.
func (st *Study) logs(s *lookahead.Sample, p model.Planner, w []float64) []float64 {
	return byPlayer(s, st.player, s.ByTrace(p, w))
}

// choosePriors decides, on the validation players, how hard to shrink the weights
// that may well be 0, and then the own weights.
func (st *Study) choosePriors(ctx context.Context) error {
	standsOut, err := st.standOut(ctx)
	if err != nil {
		return err
	}
	c := st.chosen
	weights, best := c.trained.Weights, floats.Sum(c.validation)
	for _, strong := range strongPriors {
		precision := slices.Repeat([]float64{strong}, len(weights))
		for i := range standsOut {
			precision[i] = weakPrior
		}
		if !slices.Contains(precision, strong) {
			break
		}
		f, err := newObjective(st.train, c.planner, precision).maximise(ctx, weights, maxIterations)
		if err != nil {
			return err
		}
		log := floats.Sum(st.logs(st.validation, c.planner, f.Weights))
		if log < best-tie {
			break
		}
		// If no weight stands out, a tie goes to the strongest prior, which is uniform play.
		if log >= best || strong == slices.Max(strongPriors) && !slices.Contains(precision, weakPrior) {
			weights, best, st.precision = f.Weights, max(best, log), precision
		}
	}
	st.shrinkage, err = chooseShrinkage(ctx, st.train, st.validation, st.Seen.Logits(c.planner, weights))
	return err
}

// standOut sets the study's prior, and returns the features that have a part in a hypothesis of over two standard errors.
func (st *Study) standOut(ctx context.Context) (map[int]bool, error) {
	c := &st.chosen
	sp, err := newSpread(ctx, st.Seen, c.planner, c.Weights, st.prior, st.player)
	if err != nil {
		return nil, err
	}
	if prior := sp.priorOfPlaces(); !slices.Equal(prior, st.prior) {
		st.prior, st.precision = prior, prior
		if c.Peak, err = newObjective(st.Seen, c.planner, prior).maximise(ctx, c.Weights, maxIterations); err != nil {
			return nil, err
		}
		if sp, err = newSpread(ctx, st.Seen, c.planner, c.Weights, prior, st.player); err != nil {
			return nil, err
		}
	}
	hypotheses, features := sp.hypotheses(), map[int]bool{}
	stdErrs, err := sp.stdErrs(ctx, hypotheses)
	for i, stdErr := range stdErrs {
		if hypothesis := hypotheses[i]; math.Abs(hypothesis.of(c.Weights)) > 2*stdErr {
			features[hypothesis.feature], features[hypothesis.over] = true, true
		}
	}
	delete(features, nothing)
	return features, err
}

// complete makes a model of weights, with own weights and quitting fitted on a sample.
// Features are fitted first and alone, so that all that they can explain carries over to an edited story.
func (st *Study) complete(ctx context.Context, s *lookahead.Sample, p model.Planner, w []float64) (model.Model, error) {
	own := newOwnFit(s.Tally(), s.Logits(p, w))
	err := own.fit(ctx, st.shrinkage)
	m := model.New(st.Story, p, w)
	m.Own, m.Quitting, m.Conversations = own.weights(), CountStops(s).fit(), countConversations(s)
	if st.Story.Kind == story.Twine {
		m.Own.Offers = offerWeights(s.Graph, m, own.Tally)
	}
	return m, err
}
