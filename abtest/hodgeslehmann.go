package abtest

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// A Shift is how far x lies above y.
type Shift struct {
	// Estimate is the median of all the differences between an x and a y.
	Estimate float64
	// CI is nil when the samples are too small to reach the confidence level.
	CI *Interval
}

// HodgesLehmann estimates the shift that the Mann-Whitney test looks for. The
// interval is R's wilcox.test(conf.int = TRUE), found exactly where R searches to
// a tolerance. It takes O(n log n) time and never lists the pairs.
func HodgesLehmann(x, y []float64, level float64) (Shift, error) {
	if len(x) == 0 || len(y) == 0 {
		return Shift{}, ErrEmpty
	}
	pairs := pairwise{tally(sorted(x)), tally(sorted(y))}
	n := len(x) * len(y)
	shift := Shift{Estimate: (pairs.smallest((n+1)/2) + pairs.smallest(n/2+1)) / 2}

	var k int // the interval runs from the kth smallest difference to the kth largest
	ties := pairs.x.ties + pairs.y.ties
	shared := func(v float64) bool { _, found := slices.BinarySearch(pairs.y.values, v); return found }
	if max(len(x), len(y)) < exactBelow && ties == 0 && !slices.ContainsFunc(x, shared) {
		counts := rankSumCounts(len(x), len(y))
		for tail := (1 - level) / 2 * floats.Sum(counts); counts[k] < tail*(1-1e-12); k++ {
			tail -= counts[k]
		}
	} else {
		// Once x is shifted, only the ties within each sample remain.
		k = int(math.Ceil(float64(n)/2 - 0.5 - normalLimit(level)*rankSumSD(len(x), len(y), ties)))
	}
	if k >= 1 {
		shift.CI = &Interval{pairs.smallest(k), pairs.smallest(n + 1 - k)}
	}
	return shift, nil
}

// A tallied sample lists each value once, in order.
type tallied struct {
	values []float64
	before []int // before[i] counts the sample below values[i]; one more entry holds its size
	ties   float64
}

func tally(sorted []float64) tallied {
	t := tallied{before: []int{0}}
	for i := 0; i < len(sorted); {
		run := runLength(sorted[i:])
		t.values = append(t.values, sorted[i])
		t.ties += tieTerm(run)
		i += run
		t.before = append(t.before, i)
	}
	return t
}

// pairwise stands for every difference between an x and a y.
type pairwise struct{ x, y tallied }

// smallest returns the kth smallest difference, counting from 1. Each step halves
// the floats between two differences that bracket it, so there are at most 64.
func (p pairwise) smallest(k int) float64 {
	x, y := p.x.values, p.y.values
	low, high := x[0]-y[len(y)-1], x[len(x)-1]-y[0]
	for low < high {
		if count, below, above := p.split(midway(low, high)); count >= k {
			high = below
		} else {
			low = above
		}
	}
	return low
}

// split counts the differences up to limit, and finds the nearest on each side of it.
func (p pairwise) split(limit float64) (count int, below, above float64) {
	below, above = math.Inf(-1), math.Inf(1)
	y, size := p.y.values, p.y.before[len(p.y.values)]
	j := 0
	for i, x := range p.x.values {
		for j < len(y) && x-y[j] > limit {
			j++
		}
		count += (p.x.before[i+1] - p.x.before[i]) * (size - p.y.before[j])
		if j < len(y) && x-y[j] > below {
			below = x - y[j]
		}
		if j > 0 && x-y[j-1] < above {
			above = x - y[j-1]
		}
	}
	return count, below, above
}

// midway returns a float in [low, high) with about as many floats on either side.
func midway(low, high float64) float64 {
	switch {
	case low < 0 && high > 0:
		return 0
	case low < 0:
		return -math.Float64frombits((math.Float64bits(-low) + math.Float64bits(math.Abs(high)) + 1) / 2)
	}
	return math.Float64frombits((math.Float64bits(math.Abs(low)) + math.Float64bits(high)) / 2)
}
