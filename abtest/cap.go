package abtest

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// DefaultCap is the quantile at which a verdict caps a metric that has no bounds.
const DefaultCap = 0.999

// Up to mostBots values are taken for bots, and not for the largest spenders, if they are botGap times
// the next. So are those that are only nearGap times the next, but botMeans times the mean of the rest.
const mostBots, botGap, nearGap, botMeans = 3, 1000, 20, 30_000

// Unlimited caps nothing.
var Unlimited = Interval{math.Inf(-1), math.Inf(1)}

// Cap returns the limits to clamp all variants' values to, so that one bot or one whale does not
// decide an experiment. The upper is at the quantile, and below the single largest value and any bots however
// few the players are. So at the quantile 1 it tames only those. A metric with negative values has a lower limit too, found in the same way.
func Cap(values []float64, quantile float64) Interval {
	limits := Unlimited
	if len(values) < 2 {
		return limits
	}
	limits[1] = upperLimit(values, quantile)
	if slices.ContainsFunc(values, func(v float64) bool { return v < 0 }) {
		limits[0] = -upperLimit(scaled(values, -1), quantile)
	}
	if limits[1] == 0 && (limits[0] == 0 || limits[0] == Unlimited[0]) {
		return Unlimited // the one player who paid is all that there is to see
	}
	return limits
}

func upperLimit(values []float64, quantile float64) float64 {
	above := max(int(float64(len(values))*(1-quantile)+negligible), 1)
	limit := largestFirst(values, above+1)[above]
	if above < mostBots {
		limit = min(limit, BotLimit(values))
	}
	if limit != 0 {
		return limit
	}
	// Too few players pay for the quantile to reach any, so take it among those who do.
	positive := slices.DeleteFunc(slices.Clone(values), func(v float64) bool { return v <= 0 })
	if len(positive) < 2 {
		return 0
	}
	return upperLimit(positive, quantile)
}

// BotLimit returns the largest value that is no bot, or infinity if there are none.
func BotLimit(values []float64) float64 {
	limit := math.Inf(1)
	if len(values) <= 2*mostBots {
		return limit
	}
	largest, rest := largestFirst(values, mostBots+1), floats.Sum(values)
	for i := 1; i <= mostBots; i++ {
		bot, next := largest[i-1], largest[i]
		rest -= bot
		if next > 0 && (bot >= botGap*next || bot >= nearGap*next && bot >= botMeans*math.Abs(rest)/float64(len(values)-i)) {
			limit = next
		}
	}
	return limit
}

// largestFirst returns the k largest values. It sorts only those that might be among them.
func largestFirst(values []float64, k int) []float64 {
	kept, least := make([]float64, 0, 2*k), math.Inf(-1)
	for _, v := range values {
		if v <= least {
			continue
		}
		if kept = append(kept, v); len(kept) == 2*k {
			slices.Sort(kept)
			kept = slices.Delete(kept, 0, k)
			least = kept[0]
		}
	}
	slices.Sort(kept)
	slices.Reverse(kept)
	return kept[:k]
}

// Clamp returns the nearest value within the interval.
func (i Interval) Clamp(v float64) float64 { return min(max(v, i[0]), i[1]) }
