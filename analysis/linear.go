package analysis

import (
	"math"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/metric"
)

// A ratio or a percentile is no mean of players' values, but it varies as one does: that of each player's influence on it.
// So each is turned into a number for each player whose mean over a variant is its figure, and is then judged as any other metric.

// taming says what is done to outliers.
type taming uint8

const (
	asTheyAre taming = iota
	// straysTamed holds back only what may be bots, and tamed holds all to the caps.
	straysTamed
	tamed
)

// overAll reports whether a metric is a figure of all of a variant's players together.
func (v *values) overAll() bool { return v.Kind == metric.Ratio || v.Kind == metric.Percentile }

func (v *values) under(t taming) []float64 {
	switch {
	case t == asTheyAre:
		return v.raw
	case t == straysTamed && v.whole != nil:
		return v.whole
	}
	return v.capped
}

// hasTail reports whether the caps hold back more than strays.
func (v *values) hasTail() bool {
	return v.whole != nil || v.Kind == metric.Ratio && (v.parts[0].whole != nil || v.parts[1].whole != nil)
}

// linear returns numbers whose means are a metric's figures for some variants, and the fewest players that any of those rests on.
func (c *cohort) linear(v *values, t taming, variants ...string) (numbers []float64, fewest int) {
	if !v.overAll() {
		return v.under(t), math.MaxInt
	}
	has := func(place int32) bool { return !math.IsNaN(v.raw[place]) }
	if v.Kind == metric.Ratio {
		has = func(place int32) bool { return !math.IsNaN(v.parts[0].raw[place] + v.parts[1].raw[place]) }
	}
	numbers, fewest = c.spread(nil, math.NaN()), math.MaxInt
	for _, weights := range c.weigh(has, variants) {
		if v.Kind == metric.Ratio {
			fewest = min(fewest, linearRatio(numbers, weights, v.parts[0].under(t), v.parts[1].under(t)))
		} else {
			fewest = min(fewest, v.samples.linear(numbers, weights, v.Percentile, t))
		}
	}
	return numbers, fewest
}

// weighted is a player, and their part in a figure.
type weighted struct {
	place  int32
	weight float64
}

// weigh returns each variant's players who have something, with weights that sum to 1. Where two variants are
// compared, each split of the players weighs on both sides as abtest.Independent weighs it.
func (c *cohort) weigh(has func(int32) bool, variants []string) [][]weighted {
	sides, sizes := make([][]weighted, len(variants)), make([][]float64, len(variants))
	for i, variant := range variants {
		sides[i], sizes[i] = make([]weighted, 0, len(c.byVariant[variant])), make([]float64, len(c.splits))
		for _, place := range c.byVariant[variant] {
			if has(place) {
				sides[i] = append(sides[i], weighted{place: place, weight: 1})
				sizes[i][c.splitOf[place]]++
			}
		}
	}
	for i, side := range sides {
		var total float64
		for j, p := range side {
			if split := c.splitOf[p.place]; len(variants) == 2 && c.careers == nil {
				side[j].weight = sizes[1-i][split] / (sizes[0][split] + sizes[1][split])
			}
			total += side[j].weight
		}
		for j := range side {
			side[j].weight /= max(total, math.SmallestNonzeroFloat64)
		}
	}
	return sides
}

// linearRatio gives each player R + (y − Rx)/mean(x), where R = Σy/Σx: the delta method. It returns how many have any x.
func linearRatio(numbers []float64, players []weighted, y, x []float64) (n int) {
	var meanY, meanX float64
	for _, p := range players {
		meanY, meanX = meanY+p.weight*y[p.place], meanX+p.weight*x[p.place]
	}
	if meanX == 0 {
		return 0
	}
	for _, p := range players {
		if numbers[p.place] = (meanY + y[p.place] - meanY/meanX*x[p.place]) / meanX; x[p.place] != 0 {
			n++
		}
	}
	return n
}

// linear gives each player their influence on a percentile. The share of events up to it is a ratio over players, and the samples
// around it turn that share's error into the percentile's (Woodruff 1952), by the steeper side. It returns how many
// players that rests on, which is at most four times those who have events in the thinner tail.
func (s *samples) linear(numbers []float64, players []weighted, percentile float64, t taming) int {
	// perEvent is by place.
	perEvent, below := make([]float64, len(numbers)), make([]float64, len(numbers))
	var total float64
	for _, p := range players {
		if perEvent[p.place] = p.weight; t != asTheyAre {
			perEvent[p.place] *= min(1, s.most/s.counts[p.place])
		}
		total += perEvent[p.place] * s.counts[p.place]
	}
	if total == 0 {
		return 0
	}
	quantile := func(share float64) (value float64) {
		left := share*total*(1-1e-10) + math.SmallestNonzeroFloat64
		for i := 0; i < len(s.values) && left > 0; i++ {
			if weight := perEvent[s.places[i]]; weight > 0 {
				value, left = s.values[i], left-weight
			}
		}
		return value
	}
	q, reaches := quantile(percentile/100), map[int32]bool{}
	var share float64
	for i, place := range s.places {
		if s.values[i] <= q {
			below[place]++
			share += perEvent[place] / total
		}
		if len(reaches) < 100*abtest.MinPlayers && perEvent[place] > 0 && (s.values[i] == q || s.values[i] > q == (percentile >= 50)) {
			reaches[place] = true
		}
	}

	var variance float64
	for _, p := range players {
		below[p.place] = (share*s.counts[p.place] - below[p.place]) * perEvent[p.place] / total
		variance += below[p.place] * below[p.place]
	}
	const errors = 3 // about as far as an always-valid interval reaches
	var slope float64
	if reach := errors * math.Sqrt(variance); reach > 1e-12 {
		slope = max(quantile(percentile/100+reach)-q, q-quantile(max(percentile/100-reach, 0))) / reach
	}
	for _, p := range players {
		if numbers[p.place] = q; p.weight > 0 {
			numbers[p.place] += slope * below[p.place] / p.weight
		}
	}
	return min(len(players), 4*len(reaches))
}

// overAll returns one variant's ratio or percentile, or nil if it has none.
func (c *cohort) overAll(v *values, variant string) *float64 {
	if v.Kind == metric.Ratio {
		return pooled{c, v.parts[0].raw, v.parts[1].raw}.rate(variant)
	}
	own, n := make([]bool, len(c.players)), 0
	for _, place := range c.byVariant[variant] {
		if own[place] = hasValue(v.raw[place]); own[place] {
			n += int(v.samples.counts[place])
		}
	}
	left := metric.Rank(v.Percentile, n)
	for i, place := range v.samples.places {
		if own[place] {
			if left--; left < 0 {
				return &v.samples.values[i]
			}
		}
	}
	return nil
}
