package irl

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// candidate is the fit at one horizon.
type candidate struct {
	fit
	planner    Planner
	validation []float64 // the log-likelihood of each validation trace
}

// fitHorizons fits each horizon on the training players. Candidates come best
// first by the likelihood of the validation players, and trials by horizon.
func (t *training) fitHorizons(ctx context.Context, gr group, sp split, shareOfWork float64) ([]candidate, []Trial, error) {
	train, validation, st := t.sample(sp.train, nil), t.sample(sp.validation, nil), t.stage(sp.seen())
	var candidates []candidate
	var trials []Trial
	for h := cmp.Or(t.Horizon, 1); h <= t.horizon; h++ {
		t.report(fmt.Sprintf("%s: fitting h=%d", gr.name, h), shareOfWork*float64(h-1)/float64(t.horizon))
		p := t.planner(h)
		f, err := train.search(ctx, p, t.Seed)
		if err != nil {
			return nil, nil, err
		}
		c, run := candidate{f, p, validation.byTrace(p, f.weights)}, t.greedy(st, p, f.weights)
		candidates = append(candidates, c)
		trials = append(trials, Trial{
			Horizon: h, Beta: p.Beta, Curve: f.curve, Ending: endingOf(t.story, &run), Validation: new(floats.Sum(c.validation) / validation.weight),
		})
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(floats.Sum(b.validation), floats.Sum(a.validation)) })
	return candidates, trials, nil
}

// chooseHorizon refits candidates on the training and validation players
// together, and keeps one. Horizons that validation cannot tell from the best
// are told apart by their greedy runs: first, where most players finish the
// story, by whether the run does; then by how like those players' its plot
// points are. A clearly worse horizon is taken only to get a run that finishes.
//
// The held-out players stay out of all this, and out of the final weights, so
// that a later model can be compared with this one fairly.
func (t *training) chooseHorizon(ctx context.Context, gr group, sp split, candidates []candidate) (candidate, error) {
	seen, st := t.sample(sp.seen(), nil), t.stage(sp.seen())
	var best candidate
	bestMerit, finished := -1.0, false
	for _, c := range candidates {
		worse := clearlyBetter(candidates[0].validation, c.validation)
		if worse && (finished || st.ending == "") {
			continue
		}
		var err error
		if c.fit, err = seen.maximise(ctx, c.planner, c.weights, maxIterations); err != nil {
			return candidate{}, err
		}
		run := t.greedy(st, c.planner, c.weights)
		ending, merit := t.story.Ending(run.last()), 0.0
		if st.ending != "" && ending != "" && (gr.by != ByEnding || ending == st.ending) {
			finished, merit = true, 2
		} else if worse {
			continue
		}
		if likeness := compare(t.story, []*Trace{&run}, st.traces); likeness != nil {
			merit += likeness.Mean
		}
		if merit > bestMerit {
			best, bestMerit = c, merit
		}
	}
	return best, nil
}

// clearlyBetter reports whether the mean gain per trace is above two standard errors.
func clearlyBetter(logs, before []float64) bool {
	mean, sd := stat.MeanStdDev(floats.SubTo(make([]float64, len(logs)), logs, before), nil)
	return mean > 2*stat.StdErr(sd, float64(len(logs)))
}
