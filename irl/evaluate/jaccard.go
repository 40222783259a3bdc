package evaluate

import (
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

// maxCompared bounds the traces on each side of a comparison of all pairs.
const maxCompared = 200

// Thin thins traces evenly to at most maxCompared.
func Thin(traces []*trace.Trace) []*trace.Trace {
	kept := make([]*trace.Trace, min(len(traces), maxCompared))
	for i := range kept {
		kept[i] = traces[i*len(traces)/len(kept)]
	}
	return kept
}

// Jaccard summarises the Jaccard index of the plot points of each of these
// traces with each of those. It returns nil if there is nothing to compare.
func Jaccard(s *story.Story, these, those []*trace.Trace) *Summary {
	if len(s.PlotPoints) == 0 {
		return nil
	}
	sets := func(traces []*trace.Trace) [][]int {
		sets := make([][]int, len(traces))
		for i, t := range traces {
			PlotPoints(s, t, func(_, plotPoint int) { sets[i] = append(sets[i], plotPoint) })
			slices.Sort(sets[i])
		}
		return sets
	}
	var indexes []float64
	others := sets(those)
	for i, a := range sets(these) {
		for j, b := range others {
			if these[i] != those[j] {
				indexes = append(indexes, jaccard(a, b))
			}
		}
	}
	n := len(indexes)
	if n == 0 {
		return nil
	}
	slices.Sort(indexes)
	summary := &Summary{Mean: stat.Mean(indexes, nil), Median: (indexes[(n-1)/2] + indexes[n/2]) / 2, Min: indexes[0], Max: indexes[n-1]}
	if n > 1 {
		summary.SD = new(stat.StdDev(indexes, nil))
	}
	return summary
}

// jaccard is |a ∩ b| / |a ∪ b| for sorted sets. Two empty sets are alike.
func jaccard(a, b []int) float64 {
	if len(a)+len(b) == 0 {
		return 1
	}
	shared := 0
	for _, x := range a {
		if _, found := slices.BinarySearch(b, x); found {
			shared++
		}
	}
	return float64(shared) / float64(len(a)+len(b)-shared)
}

// Summary describes some Jaccard indexes.
type Summary struct {
	Mean   float64  `json:"mean"`
	SD     *float64 `json:"sd"` // nil for a single index
	Median float64  `json:"median"`
	Min    float64  `json:"min"`
	Max    float64  `json:"max"`
}

// Baselines are Jaccard indexes against the same traces as the model's. One that does not exist is nil.
type Baselines struct {
	Sampled      *Summary `json:"sampled"`       // the model's own sampled runs
	Random       *Summary `json:"random"`        // uniformly random play
	ShortestPath *Summary `json:"shortest_path"` // to the group's commonest ending
	Players      *Summary `json:"players"`       // the group's other players
}
