package abtest_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/questlog/questlog/abtest"
)

// growthBookWins is GrowthBook's sequential test at its defaults: two-sided at 5%, tuned for 5,000 players, on the relative lift by the delta method.
func growthBookWins(r *run) bool {
	s := r.strata(r.arrange(0, r.samples[0].values))[0]
	lift, err := abtest.Lift(abtest.Describe(s.Variant), abtest.Describe(s.Control))
	return err == nil && abtest.Sequential{Alpha: 0.05, Planned: 5000}.Interval(lift, len(r.joined))[0] > 0
}

// playersNeeded returns those by which 80% of runs have had the verdict better, and have won in GrowthBook.
func (c trial) playersNeeded(runs int) (ours, theirs float64) {
	rng := rand.New(rand.NewPCG(2027, 3))
	own, other := slices.Repeat([]float64{math.Inf(1)}, runs), slices.Repeat([]float64{math.Inf(1)}, runs)
	for i := range runs {
		for r, v := range c.looks(rng) {
			if v.Outcome == abtest.Better {
				own[i] = min(own[i], float64(len(r.joined)))
			}
			if math.IsInf(other[i], 1) && growthBookWins(r) {
				other[i] = float64(len(r.joined))
			}
			if !math.IsInf(own[i]+other[i], 1) {
				break
			}
		}
	}
	slices.Sort(own)
	slices.Sort(other)
	return own[runs*4/5-1], other[runs*4/5-1]
}

// oneLook returns the players that a test with one look needs for 80% power, where the standard deviation equals the mean.
func oneLook(limit, factor, difference float64) float64 {
	root := (limit + 0.8416) / difference
	return 2 * (1 + factor*factor) * root * root
}

func TestAVerdictTakesFewMorePlayersThanOneLook(t *testing.T) {
	if !long {
		t.Skip("set QUESTLOG_TEST_LONG=1")
	}
	for _, c := range []struct {
		trial
		oneLook, target float64
		runs            int
	}{
		{trial{name: "up by the lift", metrics: []draw{times(1.05, exponential)}}, oneLook(1.96, 1.05, 0.05), 1.3, 4000},
		{trial{name: "an unchanged guardrail", metrics: []draw{normal(0.5), exponential}}, oneLook(1.645, 1, 0.05), 1.35, 4000},
		{trial{name: "up by four times the lift", metrics: []draw{times(1.2, exponential)}}, oneLook(1.96, 1.2, 0.2), 2.4, 4000},
		{trial{name: "up by two fifths of it", metrics: []draw{times(1.02, exponential)}}, oneLook(1.96, 1.02, 0.02), 3, 1000},
		{trial{name: "up by the lift, with context", metrics: []draw{times(1.05, exponential)}, context: 1.05}, oneLook(1.96, 1.05, 0.05), 0.87, 4000},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.players, c.shares, c.beyond = int(c.target*c.oneLook), even, max(int(looks*(2.1/c.target-1)), 5)
			ours, theirs := c.playersNeeded(c.runs)
			t.Logf("%.0f players, %.2f times one look; GrowthBook %.0f, %.2f times", ours, ours/c.oneLook, theirs, theirs/c.oneLook)
			if ours > float64(c.players) || c.context > 0 && ours > theirs/2 {
				t.Error("that is too many")
			}
		})
	}
}

func TestAPlaytestFindsHalfAStandardDeviation(t *testing.T) {
	c := trial{name: "a playtest", players: 250, planned: 250, shares: even, metrics: []draw{normal(0.5)}}
	if got := c.atLast(t, 100, abtest.Better); got < 0.85 {
		t.Errorf("it was found in only %.1f%%", 100*got)
	}
}
