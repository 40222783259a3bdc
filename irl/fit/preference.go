package fit

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/questlog/questlog/irl/lookahead"
	"github.com/questlog/questlog/irl/model"
)

// weigh puts the i-th weight into words.
func weigh(g *lookahead.Graph, p model.Planner, w []float64, i int) Weight {
	verb, f := "seeks ", g.Story.Features[i]
	if w[i] < 0 {
		verb = "avoids "
	}
	return Weight{Feature: f.Name, Weight: w[i], Effect: p.Beta * w[i] * g.Scale[i], Words: verb + f.Words}
}

func byEffect(a, b Weight) int { return cmp.Compare(math.Abs(b.Effect), math.Abs(a.Effect)) }

func RankWeights(g *lookahead.Graph, p model.Planner, w []float64) []Weight {
	weights := []Weight{}
	for i := range w {
		if w[i] != 0 {
			weights = append(weights, weigh(g, p, w, i))
		}
	}
	slices.SortStableFunc(weights, byEffect)
	return weights
}

// falseClaims is the expected share of stated preferences whose interval misses the
// truth, and the chance that any is stated when players have none.
const falseClaims = 0.05

// findPreferences states the weights that all of a group's players establish, and that the model agrees with.
func (st *Study) findPreferences(ctx context.Context, candidates []candidate) error {
	intervals, err := establish(ctx, st.all, candidates, st.player)
	best := slices.MinFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.behind, b.behind) })
	st.Preferences = []Weight{}
	for i, feature := range st.Story.Features {
		if ci, established := intervals[i]; established && st.Model.Weights[feature.Name]*best.Weights[i] > 0 {
			w := weigh(st.Graph, best.planner, best.Weights, i)
			w.CI = ci
			st.Preferences = append(st.Preferences, w)
		}
	}
	slices.SortStableFunc(st.Preferences, byEffect)
	return err
}

// establish returns, by feature, the intervals that exclude 0.
//
// A model that looks a step further credits a passage with what lies beyond it, so two
// horizons, or two peaks at one, can fit alike and still disagree on a sign. An interval
// therefore spans all the candidates, as one from a profile likelihood would: a candidate
// that is a deviance of D behind reaches √(t² − D) standard errors to each side. The
// critical t allows for the number of features (Benjamini and Yekutieli 2005), and is
// never below that of a 97.5% interval.
func establish(ctx context.Context, s *lookahead.Sample, candidates []candidate, player []int) (map[int][2]float64, error) {
	_, players := positions(s, player)
	if players < 2 {
		return nil, nil
	}
	candidates = slices.SortedStableFunc(slices.Values(candidates), func(a, b candidate) int { return cmp.Compare(a.behind, b.behind) })
	var stdErrs [][]float64 // of the first candidates
	excludeZero := func(critical float64) map[int][2]float64 {
		intervals := map[int][2]float64{}
		for feature := range s.Scale {
			ci := [2]float64{math.Inf(1), math.Inf(-1)}
			for i, c := range candidates[:len(stdErrs)] {
				if room := critical*critical - c.behind; room > 0 {
					margin := math.Sqrt(room) * stdErrs[i][feature]
					ci = [2]float64{min(ci[0], c.Weights[feature]-margin), max(ci[1], c.Weights[feature]+margin)}
				}
			}
			if ci[0] > 0 || ci[1] < 0 {
				intervals[feature] = ci
			}
		}
		return intervals
	}
	var intervals map[int][2]float64
	critical, features := math.Inf(1), 0
	// Each further candidate can only take intervals away, and so raise the critical t.
	for _, c := range candidates {
		if c.behind >= critical*critical {
			break
		}
		errs, err := standardErrors(ctx, s, c.planner, c.Weights, player)
		if err != nil {
			return nil, err
		}
		if stdErrs = append(stdErrs, errs); len(stdErrs) == 1 {
			features = max(0, len(errs)-maxTested) + len(slices.DeleteFunc(slices.Clone(errs), func(e float64) bool { return math.IsInf(e, 1) }))
		}
		for stated := features; ; stated = len(intervals) {
			if stated == 0 {
				return nil, nil
			}
			critical = CriticalT(falseClaims/2*min(0.5, float64(stated)/float64(features)), players)
			if intervals = excludeZero(critical); len(intervals) >= stated {
				break
			}
		}
	}
	return intervals, nil
}

// Weight is one weight of a model, in words.
type Weight struct {
	Feature string  `json:"feature"`
	Weight  float64 `json:"weight"`
	// CI is the interval of a preference's weight. It is 97.5% or wider, to allow for the number of features.
	CI [2]float64 `json:"ci,omitzero"`
	// Effect is the most that one action changes βQ through this feature.
	Effect float64 `json:"effect"`
	Words  string  `json:"words"`
}
