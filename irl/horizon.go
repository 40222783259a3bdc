package irl

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"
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
	planner    Planner
	trained    fit       // on the training players
	validation []float64 // the log-likelihood of each validation player under that

	fit              // the latest, which may be on more players
	logs   []float64 // of each of those players under it
	behind float64   // the deviance from the best candidate on them
}

func byValidation(a, b candidate) int {
	return cmp.Compare(floats.Sum(b.validation), floats.Sum(a.validation))
}

// fitHorizons fits each horizon on the training players. Candidates come best
// first by the likelihood of the validation players, and trials by horizon.
// A costly horizon is tried only if the one before it gained on all that were shorter.
func (st *study) fitHorizons(ctx context.Context) error {
	stage := st.stage(st.seen.members)
	var best candidate
	for h := cmp.Or(st.Horizon, 1); h <= st.horizon; h++ {
		if len(st.candidates) > 0 && best.planner.Horizon < h-1 && st.seen.costly(h) {
			break
		}
		st.progress(fmt.Sprintf("fitting h=%d", h), 0.6*float64(h-1)/float64(st.horizon))
		p := st.planner(h)
		peaks, err := st.train.search(ctx, p, st.Seed)
		if err != nil {
			return err
		}
		for _, f := range peaks {
			st.candidates = append(st.candidates, candidate{
				planner: p, trained: f, fit: f, validation: st.logs(st.validation, p, f.weights), logs: st.logs(st.seen, p, f.weights),
			})
		}
		highest, run := st.candidates[len(st.candidates)-len(peaks)], st.greedy(stage, p, peaks[0].weights)
		if best.logs == nil || floats.Sum(highest.validation) > floats.Sum(best.validation)+tie || leadOf(highest.logs, best.logs).deviance() > asGood {
			best = highest
		}
		st.trials = append(st.trials, Trial{
			Horizon: h, Beta: p.Beta, Curve: peaks[0].curve, Ending: endingOf(st.story, &run),
			Validation: new(floats.Sum(highest.validation) / st.validation.weight),
		})
	}
	slices.SortStableFunc(st.candidates, byValidation)
	return nil
}

// costly reports whether a horizon has many edges to go over, and over twice as many as the one before.
// That is so in a world, where each step ahead leads to new states, and not in a story of passages.
func (s *sample) costly(horizon int) bool {
	const manyEdges = 100_000
	edges := func(horizon int) (n int) {
		for _, share := range s.shares {
			for _, nodes := range share.part.within[:horizon] {
				n += int(share.part.first[nodes])
			}
		}
		return n
	}
	return edges(horizon) > max(manyEdges, 2*edges(horizon-1))
}

// rank sets how far behind the best each candidate is, counting the prior.
func (g *graph) rank(candidates []candidate) []candidate {
	penalty := func(c candidate) float64 {
		x := floats.MulTo(make([]float64, len(c.weights)), c.weights, g.units(c.planner))
		return weakPrior / 2 * floats.Dot(x, x)
	}
	best := slices.MaxFunc(candidates, func(a, b candidate) int {
		return cmp.Compare(floats.Sum(a.logs)-penalty(a), floats.Sum(b.logs)-penalty(b))
	})
	for i, c := range candidates {
		l := leadOf(best.logs, c.logs)
		l.total += penalty(c) - penalty(best)
		candidates[i].behind = l.deviance()
	}
	return candidates
}

// refit fits ranked candidates again on more players, but for those far behind, and ranks them anew.
func (st *study) refit(ctx context.Context, candidates []candidate, players *sample) (refitted []candidate, err error) {
	for _, c := range within(candidates, worthRefitting) {
		if c.fit, err = players.objective(c.planner, nil).maximise(ctx, c.weights, maxIterations); err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(refitted, func(other candidate) bool {
			return other.planner == c.planner && st.samePeak(c.planner, other.fit, c.fit)
		}) {
			c.logs = st.logs(players, c.planner, c.weights)
			refitted = append(refitted, c)
		}
	}
	return st.rank(refitted), nil
}

func within(candidates []candidate, deviance float64) []candidate {
	return slices.DeleteFunc(slices.Clone(candidates), func(c candidate) bool { return c.behind >= deviance })
}

func horizonsOf(candidates []candidate) (horizons []int) {
	for _, c := range candidates {
		horizons = append(horizons, c.planner.Horizon)
	}
	slices.Sort(horizons)
	return slices.Compact(horizons)
}
