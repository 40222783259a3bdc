package fit

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/irl/lookahead"
	"github.com/questlog/questlog/irl/story"
)

const (
	kMeansStarts = 10
	kMeansRounds = 25
	// summarySize bounds the dimensions of a trace's summary. Further features share them.
	summarySize = 256
)

// firstGuesses returns memberships, by style and trace, for EM to start from. With
// long traces EM hardly moves a trace from where it began, so a random start is
// no use. These come from k-means on what each trace achieved, on the same
// within each ending, and on what it spent its steps on.
func firstGuesses(g *lookahead.Graph, traces []int, styles int, rng *rand.Rand) [][][]float64 {
	size := min(summarySize, len(g.Story.Features))
	var achieved, spent [][]float64
	var terms []story.Term
	for _, t := range g.Pick(traces) {
		total, rate := make([]float64, size), make([]float64, size)
		for i, state := range t.States[1:] {
			terms = g.Story.Change(terms[:0], t.States[i], state)
			for _, term := range terms {
				total[term.Feature%size] += term.Value / g.Scale[term.Feature]
			}
			// The features of ink and Twine are changes only.
			if g.Story.Kind == story.World || g.Story.Kind == story.Choice {
				terms = g.Story.Change(terms[:0], nil, state)
			}
			for _, term := range terms {
				rate[term.Feature%size] += term.Value / g.Scale[term.Feature] / float64(len(t.Actions))
			}
		}
		achieved, spent = append(achieved, total), append(spent, rate)
	}
	var guesses [][][]float64
	for _, points := range [][][]float64{achieved, withinEndings(g, traces, achieved), spent} {
		standardise(points)
		memberships := make([][]float64, styles)
		for k := range memberships {
			memberships[k] = make([]float64, len(traces))
		}
		for i, k := range kMeans(points, styles, rng) {
			memberships[k][i] = 1
		}
		// The same clusters may come in another order.
		repeats := func(earlier [][]float64) bool {
			return !slices.ContainsFunc(memberships, func(membership []float64) bool {
				return !slices.ContainsFunc(earlier, func(other []float64) bool { return slices.Equal(membership, other) })
			})
		}
		if !slices.ContainsFunc(guesses, repeats) {
			guesses = append(guesses, memberships)
		}
	}
	return guesses
}

// withinEndings takes from each point the mean of those with the same ending,
// which would otherwise hide differences in the manner of play.
func withinEndings(g *lookahead.Graph, traces []int, points [][]float64) [][]float64 {
	byEnding := map[string][]int{}
	for i, t := range g.Pick(traces) {
		ending := g.Story.Ending(t.Last())
		byEnding[ending] = append(byEnding[ending], i)
	}
	centred := make([][]float64, len(points))
	for _, members := range byEnding {
		mean := make([]float64, len(points[0]))
		for _, i := range members {
			floats.AddScaled(mean, 1/float64(len(members)), points[i])
		}
		for _, i := range members {
			centred[i] = floats.SubTo(make([]float64, len(mean)), points[i], mean)
		}
	}
	return centred
}

// standardise shrinks each dimension that spans more than 1 to span 1.
func standardise(points [][]float64) {
	for j := range points[0] {
		lo, hi := math.Inf(1), math.Inf(-1)
		for _, p := range points {
			lo, hi = min(lo, p[j]), max(hi, p[j])
		}
		for _, p := range points {
			p[j] /= max(1, hi-lo)
		}
	}
}

// kMeans returns the cluster of each point: the tightest of several runs of Lloyd's algorithm.
func kMeans(points [][]float64, k int, rng *rand.Rand) []int {
	var best []int
	bestSpread := math.Inf(1)
	for range kMeansStarts {
		centres := make([][]float64, k)
		order := rng.Perm(len(points))
		for c := range centres {
			centres[c] = slices.Clone(points[order[c%len(order)]])
		}
		cluster := make([]int, len(points))
		spread := math.Inf(1)
		for range kMeansRounds {
			previous := spread
			if spread = assign(points, centres, cluster); spread == previous {
				break
			}
			sizes := make([]float64, k)
			for i, c := range cluster {
				sizes[c]++ // a running mean, which forgets the old centre at once
				floats.Scale(1-1/sizes[c], centres[c])
				floats.AddScaled(centres[c], 1/sizes[c], points[i])
			}
		}
		if best == nil || spread < bestSpread {
			best, bestSpread = cluster, spread
		}
	}
	return best
}

func assign(points, centres [][]float64, cluster []int) (spread float64) {
	for i, p := range points {
		nearest := math.Inf(1)
		for c, centre := range centres {
			if d := floats.Distance(p, centre, 2); d < nearest {
				nearest, cluster[i] = d, c
			}
		}
		spread += nearest * nearest
	}
	return spread
}
