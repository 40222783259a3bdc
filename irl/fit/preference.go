package fit

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/questlog/questlog/irl/lookahead"
	"github.com/questlog/questlog/irl/model"
)

// Weight is one weight of a model, in words.
type Weight struct {
	Feature string `json:"feature"`
	// Over lists the features that this one is preferred to, where only that can be established. The figures
	// are then those of its lead over the first, which is the nearest.
	Over   []string `json:"over,omitempty"`
	Weight float64  `json:"weight"`
	// CI is the interval of a preference's weight. It is 97.5% or wider, to allow for the number of features.
	CI [2]float64 `json:"ci,omitzero"`
	// Effect is the most that one action changes βQ through this feature.
	Effect float64 `json:"effect"`
	Words  string  `json:"words"`
}

// In returns what some weights, which are by feature, have in place of w.Weight.
func (w Weight) In(weights map[string]float64) float64 {
	if len(w.Over) == 0 {
		return weights[w.Feature]
	}
	return weights[w.Feature] - weights[w.Over[0]]
}

// weigh puts a feature's weight into words.
func weigh(g *lookahead.Graph, p model.Planner, feature int, weight float64) Weight {
	verb, f := "seeks ", g.Story.Features[feature]
	if weight < 0 {
		verb = "avoids "
	}
	return Weight{Feature: f.Name, Weight: weight, Effect: p.Beta * weight * g.Scale[feature], Words: verb + f.Words}
}

func byEffect(a, b Weight) int { return cmp.Compare(math.Abs(b.Effect), math.Abs(a.Effect)) }

// RankWeights puts the weights that are not 0 into words, largest effect first.
func RankWeights(g *lookahead.Graph, p model.Planner, w []float64) []Weight {
	weights := []Weight{}
	for i := range w {
		if w[i] != 0 {
			weights = append(weights, weigh(g, p, i, w[i]))
		}
	}
	slices.SortStableFunc(weights, byEffect)
	return weights
}

// falseClaims is the expected share of stated preferences whose interval misses the
// truth, and the chance that any is stated when players have none.
const falseClaims = 0.05

// findPreferences states what all of a group's players establish, and the model agrees with. Named features come before places.
func (st *Study) findPreferences(ctx context.Context, candidates []candidate) error {
	candidates = slices.SortedStableFunc(slices.Values(candidates), func(a, b candidate) int { return cmp.Compare(a.behind, b.behind) })
	intervals, err := st.establish(ctx, candidates)
	best, served := candidates[0], st.Model.Vector(st.Story)
	maps.DeleteFunc(intervals, func(c hypothesis, _ [2]float64) bool { return c.of(served)*c.of(best.Weights) <= 0 })
	leads, beaten := map[int][]hypothesis{}, map[int]bool{}
	for c, ci := range maps.Clone(intervals) {
		_, first := intervals[hypothesis{c.feature, nothing}]
		_, second := intervals[hypothesis{c.over, nothing}]
		if c.over == nothing || first || second {
			continue
		}
		if ci[0] < 0 {
			c, ci = hypothesis{c.over, c.feature}, [2]float64{-ci[1], -ci[0]}
		}
		intervals[c], leads[c.feature], beaten[c.over] = ci, append(leads[c.feature], c), true
	}
	var named, ofPlaces []Weight
	for i, f := range st.Story.Features {
		list := &named
		if f.OfPlace {
			list = &ofPlaces
		}
		if ci, established := intervals[hypothesis{i, nothing}]; established {
			w := weigh(st.Graph, best.planner, i, best.Weights[i])
			w.CI = ci
			*list = append(*list, w)
		}
		// Of the places that one passage leads to, only the favourite is worth a line.
		if len(leads[i]) > 0 && (!f.OfPlace || !beaten[i]) {
			*list = append(*list, st.weighLeads(best, leads[i], intervals))
		}
	}
	slices.SortStableFunc(named, byEffect)
	slices.SortStableFunc(ofPlaces, byEffect)
	st.Preferences = append(append([]Weight{}, named...), ofPlaces...)
	return err
}

// weighLeads puts one feature's leads over others into words, such as "prefers passages tagged romance to danger and to lore".
func (st *Study) weighLeads(best candidate, leads []hypothesis, intervals map[hypothesis][2]float64) Weight {
	const mostNamed = 3
	slices.SortFunc(leads, func(a, b hypothesis) int {
		return cmp.Or(cmp.Compare(a.of(best.Weights), b.of(best.Weights)), a.over-b.over)
	})
	w, words := weigh(st.Graph, best.planner, leads[0].feature, leads[0].of(best.Weights)), st.Story.Features[leads[0].feature].Words
	var others []string
	for _, c := range leads {
		other := st.Story.Features[c.over]
		shared, _, _ := strings.Cut(words, strings.TrimPrefix(w.Feature, family(w.Feature)))
		w.Over, others = append(w.Over, other.Name), append(others, strings.TrimPrefix(other.Words, strings.TrimSuffix(shared, `"`)))
	}
	if len(others) > mostNamed {
		others = append(others[:mostNamed-1], fmt.Sprintf("%d more", len(others)-mostNamed+1))
	}
	w.CI, w.Words = intervals[leads[0]], "prefers "+words+" to "+strings.Join(others, " and to ")
	return w
}

// establish returns the intervals that exclude 0. The candidates come best first.
//
// A model that looks a step further credits a passage with what lies beyond it, so two
// horizons, or two peaks at one, can fit alike and still disagree on a sign. An interval
// therefore spans all the candidates, as one from a profile likelihood would: a candidate
// that is a deviance of D behind reaches √(t² − D) standard errors to each side. The
// critical t allows for the number of hypotheses (Benjamini and Yekutieli 2005), and is
// never below that of a 97.5% interval.
func (st *Study) establish(ctx context.Context, candidates []candidate) (map[hypothesis][2]float64, error) {
	_, players := positions(st.all, st.player)
	if players < 2 {
		return nil, nil
	}
	var hypotheses []hypothesis
	var stdErrs [][]float64 // of the first candidates
	excludeZero := func(critical float64) map[hypothesis][2]float64 {
		intervals := map[hypothesis][2]float64{}
		for j, hypothesis := range hypotheses {
			ci := [2]float64{math.Inf(1), math.Inf(-1)}
			for i, c := range candidates[:len(stdErrs)] {
				if room := critical*critical - c.behind; room > 0 {
					margin := math.Sqrt(room) * stdErrs[i][j]
					ci = [2]float64{min(ci[0], hypothesis.of(c.Weights)-margin), max(ci[1], hypothesis.of(c.Weights)+margin)}
				}
			}
			if ci[0] > 0 || ci[1] < 0 {
				intervals[hypothesis] = ci
			}
		}
		return intervals
	}
	var intervals map[hypothesis][2]float64
	critical, tests := math.Inf(1), 0
	// Each further candidate can only take intervals away, and so raise the critical t.
	for i, c := range candidates {
		if c.behind >= critical*critical {
			break
		}
		cov, err := newSpread(ctx, st.all, c.planner, c.Weights, st.prior, st.player)
		if err != nil {
			return nil, err
		}
		if i == 0 {
			hypotheses = slices.DeleteFunc(cov.hypotheses(), func(c hypothesis) bool { return st.Story.Features[c.feature].Habit })
			tests = max(0, len(c.Weights)-maxTested) + len(hypotheses)
		}
		errs, err := cov.stdErrs(ctx, hypotheses)
		if err != nil {
			return nil, err
		}
		stdErrs = append(stdErrs, errs)
		for stated := tests; ; stated = len(intervals) {
			if stated == 0 {
				return nil, nil
			}
			critical = CriticalT(falseClaims/2*min(0.5, float64(stated)/float64(tests)), players)
			if intervals = excludeZero(critical); len(intervals) >= stated {
				break
			}
		}
	}
	return intervals, nil
}
