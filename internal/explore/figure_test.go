package explore

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/questlog/questlog/metric"
)

func TestASharesIntervalIsWilsons(t *testing.T) {
	// Newcombe 1998, table II, method 3.
	for counts, want := range map[[2]int][2]float64{{81, 263}: {0.2553, 0.3662}, {15, 148}: {0.0624, 0.1605}, {0, 20}: {0, 0.1611}, {1, 29}: {0.0061, 0.1718}} {
		if got := share(counts[0], counts[1]).Interval; math.Abs(got[0]-want[0]) > 5e-5 || math.Abs(got[1]-want[1]) > 5e-5 {
			t.Errorf("%d of %d: got %v, want %v", counts[0], counts[1], got, want)
		}
	}
}

func TestIntervalsHoldTheTruth(t *testing.T) {
	const runs, players = 1000, 500
	rng := rand.New(rand.NewPCG(3, 4))
	spend := func(payers float64) float64 {
		if rng.Float64() < payers {
			return math.Exp(rng.NormFloat64())
		}
		return 0
	}
	for name, c := range map[string]struct {
		metric metric.Metric
		truth  float64
		player func() metric.Value
	}{
		"revenue, of which 4% pay": {metric.Metric{}, 0.04 * math.Exp(0.5), func() metric.Value { return metric.Value{Number: spend(0.04)} }},
		"a ratio": {metric.Metric{Kind: metric.Ratio}, math.Exp(0.5) / 3, func() metric.Value {
			return metric.Value{Parts: [2]float64{spend(1), float64(1 + rng.IntN(5))}}
		}},
		// Each player's loads are alike, so they say little more than one does. The truth is qnorm(0.9) * sqrt(1 + 0.3^2).
		"a percentile": {metric.Metric{Kind: metric.Percentile, Definition: metric.Definition{Percentile: 90}}, 1.337978, func() (v metric.Value) {
			device := rng.NormFloat64()
			for range 1 + rng.IntN(6) {
				v.Samples = append(v.Samples, device+0.3*rng.NormFloat64())
			}
			slices.Sort(v.Samples)
			return v
		}},
	} {
		held := 0
		for range runs {
			var all tally
			for range players {
				v := c.player()
				v.Metric = &c.metric
				all.add(&v, true)
			}
			if interval := all.figure(&c.metric, false).Interval; interval[0] <= c.truth && c.truth <= interval[1] {
				held++
			}
		}
		if t.Logf("%s: %d of %d", name, held, runs); held < 925 || held > 975 {
			t.Errorf("%s: %d of %d intervals hold the truth", name, held, runs)
		}
	}
}
