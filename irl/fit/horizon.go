package fit

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/irl/lookahead"
	"github.com/questlog/questlog/irl/model"
)

// How far behind the best a candidate may be, as a deviance.
const (
	// asGood is a likelihood ratio of 20.
	asGood = 6
	// worthRefitting is wide, since more players may yet close the gap.
	worthRefitting = 30
)

// candidate is one peak of the likelihood at one horizon.
type candidate struct {
	planner    model.Planner
	trained    Peak      // on the training players
	validation []float64 // the log-likelihood of each validation player under that

	Peak             // the latest, which may be on more players
	logs   []float64 // of each of those players under it
	behind float64   // the deviance from the best candidate on them
}

// HorizonFit is the highest peak of the training players' likelihood at one horizon.
type HorizonFit struct {
	model.Planner
	Peak
	Validation float64 // the log-likelihood per step of the validation players
}

func byValidation(a, b candidate) int {
	return cmp.Compare(floats.Sum(b.validation), floats.Sum(a.validation))
}

// fitHorizons fits each horizon on the training players. Candidates come best
// first by the likelihood of the validation players, and trials by horizon.
// A costly horizon is tried only if the one before it gained on all that were shorter.
func (st *Study) fitHorizons(ctx context.Context) error {
	var best candidate
	for h := cmp.Or(st.Planner.Horizon, 1); h <= st.Depth; h++ {
		if len(st.candidates) > 0 && best.planner.Horizon < h-1 && st.Seen.Costly(h) {
			break
		}
		st.report(fmt.Sprintf("fitting h=%d", h), 0.6*float64(h-1)/float64(st.Depth))
		p := st.planner(h)
		peaks, err := search(ctx, st.train, p, st.Seed)
		if err != nil {
			return err
		}
		for _, f := range peaks {
			st.candidates = append(st.candidates, candidate{
				planner: p, trained: f, Peak: f, validation: st.logs(st.validation, p, f.Weights), logs: st.logs(st.Seen, p, f.Weights),
			})
		}
		highest := st.candidates[len(st.candidates)-len(peaks)]
		if best.logs == nil || floats.Sum(highest.validation) > floats.Sum(best.validation)+tie || LeadOf(highest.logs, best.logs).deviance() > asGood {
			best = highest
		}
		st.Trials = append(st.Trials, HorizonFit{p, peaks[0], floats.Sum(highest.validation) / st.validation.Weight})
	}
	slices.SortStableFunc(st.candidates, byValidation)
	return nil
}

// rank sets how far behind the best each candidate is, counting the prior.
func (st *Study) rank(candidates []candidate) []candidate {
	penalty := func(c candidate) float64 { return penalty(c.Weights, st.Units(c.planner), st.prior) }
	best := slices.MaxFunc(candidates, func(a, b candidate) int {
		return cmp.Compare(floats.Sum(a.logs)-penalty(a), floats.Sum(b.logs)-penalty(b))
	})
	for i, c := range candidates {
		l := LeadOf(best.logs, c.logs)
		l.total += penalty(c) - penalty(best)
		candidates[i].behind = l.deviance()
	}
	return candidates
}

// refit fits ranked candidates again on more players, but for those far behind, and ranks them anew.
func (st *Study) refit(ctx context.Context, candidates []candidate, players *lookahead.Sample) (refitted []candidate, err error) {
	for _, c := range within(candidates, worthRefitting) {
		if c.Peak, err = newObjective(players, c.planner, st.prior).maximise(ctx, c.Weights, maxIterations); err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(refitted, func(other candidate) bool {
			return other.planner == c.planner && samePeak(st.Graph, c.planner, other.Peak, c.Peak)
		}) {
			c.logs = st.logs(players, c.planner, c.Weights)
			refitted = append(refitted, c)
		}
	}
	return st.rank(refitted), nil
}

func within(candidates []candidate, deviance float64) []candidate {
	return slices.DeleteFunc(slices.Clone(candidates), func(c candidate) bool { return c.behind >= deviance })
}

// HorizonsOf lists the horizons of some candidates, in order.
func HorizonsOf(candidates []candidate) (horizons []int) {
	for _, c := range candidates {
		horizons = append(horizons, c.planner.Horizon)
	}
	slices.Sort(horizons)
	return slices.Compact(horizons)
}
