package abtest_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/questlog/questlog/abtest"
)

var standard = abtest.Rule{Sequential: abtest.Sequential{Alpha: 0.05, Planned: abtest.DefaultPlannedPlayers}, Comparisons: 1}

type distribution struct {
	name string
	draw func(*rand.Rand) float64
}

var (
	normal    = distribution{"normal", (*rand.Rand).NormFloat64}
	lognormal = distribution{"lognormal 1.5", func(r *rand.Rand) float64 { return math.Exp(1.5 * r.NormFloat64()) }}
	mild      = distribution{"exponential", (*rand.Rand).ExpFloat64}
	spending  = distribution{"5% spend", func(r *rand.Rand) float64 {
		if r.Float64() >= 0.05 {
			return 0
		}
		return math.Exp(r.NormFloat64())
	}}
)

// A trial is a simulated experiment that is looked at 20 times as its players arrive.
type trial struct {
	metric     distribution
	players    int
	weights    []float64
	guardrails int     // more metrics of the same distribution, which no variant changes
	shift      float64 // added to the primary metric outside the control
}

func (c trial) String() string {
	return fmt.Sprintf("%s, %d players split %v, %d guardrails", c.metric.name, c.players, c.weights, c.guardrails)
}

// rates returns the share of runs that ever get a verdict, that have one at the
// last look, and that ever see p < 0.05 in a Welch test of the primary metric.
func (c trial) rates(runs int) (ever, last, peeking float64) {
	const looks = 20
	rng := rand.New(rand.NewPCG(2027, 1))
	rule := standard
	rule.Comparisons = len(c.weights) - 1
	count := func(total *float64, happened bool) {
		if happened {
			*total += 1 / float64(runs)
		}
	}
	for run := range runs {
		values := make([][][]float64, len(c.weights)) // by variant, metric and player
		for v := range values {
			values[v] = make([][]float64, 1+c.guardrails)
		}
		var decided, decidedNow, peeked bool
		for look, player := 1, 0; look <= looks; look++ {
			for ; player < c.players*look/looks; player++ {
				v := abtest.Assign(fmt.Sprint("run-", run, "-"), fmt.Sprint(player), c.weights)
				for m := range values[v] {
					value := c.metric.draw(rng)
					if v > 0 && m == 0 {
						value += c.shift
					}
					values[v][m] = append(values[v][m], value)
				}
			}
			decidedNow = false
			for _, variant := range values[1:] {
				var evidence []abtest.Evidence
				for m := range variant {
					evidence = append(evidence, abtest.Independent(variant[m], values[0][m]))
				}
				decidedNow = decidedNow || rule.Judge(evidence[0], evidence[1:]...).Outcome != abtest.TooEarly
				welch, err := abtest.Welch(abtest.Describe(variant[0]), abtest.Describe(values[0][0]), 0.95)
				peeked = peeked || err == nil && welch.P < 0.05
			}
			decided = decided || decidedNow
		}
		count(&ever, decided)
		count(&last, decidedNow)
		count(&peeking, peeked)
	}
	return ever, last, peeking
}

func TestIdenticalVariantsSeldomGetAVerdict(t *testing.T) {
	even, uneven := []float64{50, 50}, []float64{90, 10}
	runs, trials := 100, []trial{
		{metric: lognormal, players: 250, weights: even, guardrails: 1},
		{metric: lognormal, players: 1000, weights: uneven},
		{metric: mild, players: 400, weights: []float64{1, 1, 1, 1}, guardrails: 2},
	}
	if os.Getenv("QUESTLOG_TEST_LONG") == "1" {
		runs, trials = 1000, []trial{{metric: mild, players: 1000, weights: []float64{1, 1, 1, 1}, guardrails: 3}}
		for _, metric := range []distribution{lognormal, mild, spending} {
			for _, players := range []int{250, 5000} {
				trials = append(trials, trial{metric, players, even, 1, 0}, trial{metric, players, uneven, 1, 0})
			}
		}
	}
	for _, c := range trials {
		ever, _, peeking := c.rates(runs)
		t.Logf("%v: verdict %.1f%%, peeking at Welch %.1f%%", c, 100*ever, 100*peeking)
		if ever > 0.05 {
			t.Errorf("%v: %.1f%% got a false verdict", c, 100*ever)
		}
	}
}

func TestHalfAStandardDeviationIsUsuallyFound(t *testing.T) {
	runs := 200
	if os.Getenv("QUESTLOG_TEST_LONG") == "1" {
		runs = 1000
	}
	for guardrails := range 2 {
		c := trial{metric: normal, players: 250, weights: []float64{50, 50}, guardrails: guardrails, shift: 0.5}
		ever, last, _ := c.rates(runs)
		t.Logf("%v: verdict at some look %.1f%%, at the last %.1f%%", c, 100*ever, 100*last)
		if ever < 0.75 {
			t.Errorf("%v: only %.1f%% got a verdict", c, 100*ever)
		}
	}
}

// ramp returns n evenly spread values with the given mean and a standard deviation near 0.29.
func ramp(n int, mean float64) []float64 {
	x := make([]float64, n)
	for i := range x {
		x[i] = mean + (float64(i)+0.5)/float64(n) - 0.5
	}
	return x
}

func TestVerdicts(t *testing.T) {
	moved := func(by float64) abtest.Evidence { return abtest.Independent(ramp(200, by), ramp(200, 0)) }
	fewerCrashes := moved(-0.3)
	fewerCrashes.LowerIsBetter = true
	ones := slices.Repeat([]float64{1}, 50)
	for _, c := range []struct {
		name               string
		primary, guardrail abtest.Evidence
		outcome            abtest.Outcome
		reason             abtest.Reason
	}{
		{"a gain", moved(0.3), moved(0), abtest.Better, abtest.PrimaryMoved},
		{"a loss", moved(-0.3), moved(0.3), abtest.Worse, abtest.PrimaryMoved},
		{"less of a bad thing", fewerCrashes, fewerCrashes, abtest.Better, abtest.PrimaryMoved},
		{"a gain while the guardrail falls", moved(0.3), moved(-0.3), abtest.Worse, abtest.GuardrailHarmed},
		{"a gain while it falls at p = 0.03", moved(0.3), moved(-0.063), abtest.TooEarly, abtest.GuardrailDoubtful},
		{"only the guardrail gains", moved(0), moved(0.3), abtest.TooEarly, abtest.Undecided},
		{"five a side", abtest.Independent(ramp(5, 9), ramp(5, 0)), moved(0), abtest.TooEarly, abtest.FewPlayers},
		{"an empty variant", abtest.Independent(nil, ones), moved(0), abtest.TooEarly, abtest.FewPlayers},
		{"all equal", abtest.Independent(ones, ones), moved(0), abtest.TooEarly, abtest.NoVariation},
		{"all against none", abtest.Independent(ones, make([]float64, 50)), moved(0), abtest.Better, abtest.PrimaryMoved},
		{"a small variant without the big spender", abtest.Independent(ramp(30, 0), append(ramp(300, 1), 60)), moved(0), abtest.TooEarly, abtest.Skewed},
		{"going first helps, in unequal orders", twoOrders(ramp(150, 1), ramp(30, -1)), moved(0), abtest.TooEarly, abtest.Undecided},
		{"a gain in both orders", twoOrders(ramp(150, 1.5), ramp(30, -0.5)), moved(0), abtest.Better, abtest.PrimaryMoved},
	} {
		if got := standard.Judge(c.primary, c.guardrail); got.Outcome != c.outcome || got.Reason != c.reason {
			t.Errorf("%s: %s (%s), want %s (%s)", c.name, got.Outcome, got.Reason, c.outcome, c.reason)
		}
	}
}

func TestTheForecastNumberOfPlayersBringsTheVerdict(t *testing.T) {
	judge := func(n float64) abtest.Verdict {
		return standard.Judge(abtest.Independent(ramp(int(n), 0.05), ramp(int(n), 0)))
	}
	needed := 100 * judge(100).Growth
	if early, late := judge(needed*0.95), judge(needed*1.01); early.Outcome != abtest.TooEarly || late.Outcome != abtest.Better {
		t.Errorf("around %.0f players a side: %s, then %s", needed, early.Outcome, late.Outcome)
	}
}
