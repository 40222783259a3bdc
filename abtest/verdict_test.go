package abtest_test

import (
	"math"
	"slices"
	"testing"

	"github.com/questlog/questlog/abtest"
)

var standard = abtest.Rule{Alpha: 0.05, Lift: 0.05, Comparisons: 1}

func compare(variant, control []float64) abtest.Evidence {
	return abtest.Independent(abtest.Stratum{Variant: variant, Control: control})
}

// ramp returns n evenly spread values with the given mean and a standard deviation near 0.29.
func ramp(n int, mean float64) []float64 {
	x := make([]float64, n)
	for i := range x {
		x[i] = mean + (float64(i)+0.5)/float64(n) - 0.5
	}
	return x
}

// happened returns the values of n players, of whom some have a 1.
func happened(some, n int) []float64 {
	return append(slices.Repeat([]float64{1}, some), make([]float64, n-some)...)
}

func TestVerdicts(t *testing.T) {
	// The guardrail's margin is 0.2, and its interval reaches about 0.11 down and 0.1 up.
	moved := func(by float64) abtest.Evidence { return compare(ramp(200, 4+by), ramp(200, 4)) }
	lowerIsBetter := func(e abtest.Evidence) abtest.Evidence {
		e.LowerIsBetter = true
		return e
	}
	rule := standard
	rule.Guardrails = 1
	for _, c := range []struct {
		name               string
		primary, guardrail abtest.Evidence
		outcome            abtest.Outcome
		reason             abtest.Reason
	}{
		{"a gain", moved(0.3), moved(0), abtest.Better, abtest.PrimaryMoved},
		{"a loss", moved(-0.3), moved(0.3), abtest.Worse, abtest.PrimaryMoved},
		{"less of a bad thing", lowerIsBetter(moved(-0.3)), lowerIsBetter(moved(-0.3)), abtest.Better, abtest.PrimaryMoved},
		{"more of a bad thing", moved(0.3), lowerIsBetter(moved(0.3)), abtest.Worse, abtest.GuardrailHarmed},
		{"a gain while the guardrail falls", moved(0.3), moved(-0.3), abtest.Worse, abtest.GuardrailHarmed},
		{"a gain at a price within the margin", moved(0.3), moved(-0.08), abtest.Better, abtest.PrimaryMoved},
		{"a gain at a price near the margin", moved(0.3), moved(-0.17), abtest.TooEarly, abtest.GuardrailDoubtful},
		{"a gain, with a guardrail too noisy to tell", moved(0.3), compare(happened(6, 200), happened(6, 200)), abtest.TooEarly, abtest.GuardrailDoubtful},
		{"a gain, with a guardrail not yet observed", moved(0.3), abtest.Independent(), abtest.TooEarly, abtest.GuardrailDoubtful},
		{"a gain, and nobody crashes", moved(0.3), lowerIsBetter(compare(happened(0, 200), happened(0, 200))), abtest.Better, abtest.PrimaryMoved},
		{"only the guardrail gains", moved(0), moved(0.3), abtest.NoDifference, abtest.WithinLift},
		{"nothing is settled", compare(ramp(200, 1), ramp(200, 1)), moved(0), abtest.TooEarly, abtest.Undecided},
		{"five a side", compare(ramp(5, 0), ramp(5, 9)), moved(0), abtest.TooEarly, abtest.FewPlayers},
		{"ten who do better", compare(ramp(10, 9), ramp(200, 0)), moved(0), abtest.TooEarly, abtest.FewPlayers},
		{"ten who all crash", moved(0), lowerIsBetter(compare(happened(10, 10), happened(1, 200))), abtest.Worse, abtest.GuardrailHarmed},
		{"an empty variant", compare(nil, happened(50, 50)), moved(0), abtest.TooEarly, abtest.FewPlayers},
		{"all equal", compare(happened(50, 50), happened(50, 50)), moved(0), abtest.TooEarly, abtest.NoVariation},
		{"all against none", compare(happened(50, 50), happened(0, 50)), moved(0), abtest.Better, abtest.PrimaryMoved},
		{"a small variant without a rare event", compare(happened(0, 100), happened(30, 1900)), moved(0), abtest.TooEarly, abtest.Undecided},
		{"going first helps, in unequal orders", twoOrders(ramp(150, 1), ramp(30, -1)), moved(0), abtest.TooEarly, abtest.Undecided},
		{"a gain in both orders", twoOrders(ramp(150, 1.5), ramp(30, -0.5)), moved(0), abtest.Better, abtest.PrimaryMoved},
	} {
		if got := rule.Judge(c.primary, abtest.Guardrail{Evidence: c.guardrail, Margin: abtest.Margin{Share: 0.05}}); got.Outcome != c.outcome || got.Reason != c.reason {
			t.Errorf("%s: %s (%s), want %s (%s)", c.name, got.Outcome, got.Reason, c.outcome, c.reason)
		}
	}
}

func TestFewerPayersWhoPayMoreAreNoHarm(t *testing.T) {
	dearer := happened(200, 10000)
	for i := range dearer {
		dearer[i] *= 2
	}
	if got := standard.Judge(compare(dearer, happened(400, 10000))); got.Outcome != abtest.TooEarly {
		t.Errorf("the same revenue from half the payers is %s", got.Outcome)
	}
}

func TestStrataAreWeighedByTheirInformation(t *testing.T) {
	// By hand: differences of 1 and 4, with weights 2·2/4 = 1 and 2·6/8 = 1.5, and squared errors 2 and 1.2.
	got := abtest.Independent(
		abtest.Stratum{Variant: []float64{1, 3}, Control: []float64{0, 2}},
		abtest.Stratum{Variant: []float64{14, 16}, Control: []float64{10, 12, 10, 12, 10, 12}},
		abtest.Stratum{Control: []float64{1000}})
	near(t, "difference", got.Difference.Value, 2.8, 1e-12)
	near(t, "standard error", got.Difference.SE, math.Sqrt(2+1.5*1.5*1.2)/2.5, 1e-12)
	near(t, "baseline", got.Baseline, 7, 1e-12)
	if got.Observations != 12 || got.Smallest != 4 {
		t.Errorf("%d players, %d on the smaller side", got.Observations, got.Smallest)
	}
}

func TestOrdinaryValuesGetTheOrdinaryInterval(t *testing.T) {
	e := compare(ramp(2000, 1), ramp(3000, 0))
	got, want := standard.Among(1).Read(e).CI, abtest.Sequential{Alpha: 0.05}.Interval(e.Difference, 5000)
	near(t, "low", got[0], want[0], 1e-4)
	near(t, "high", got[1], want[1], 1e-4)
}

func TestHistoryNarrowsTheIntervalUnlessTheVariantHadReachedIt(t *testing.T) {
	noisy := func(mean float64) []float64 {
		x := ramp(200, mean)
		for i := range x {
			x[i] += 0.1 * float64(i%2)
		}
		return x
	}
	outcomes := []abtest.Stratum{{Variant: noisy(1.05), Control: noisy(1)}}
	e, reduction := abtest.Adjusted(outcomes, []abtest.Stratum{{Variant: ramp(200, 1), Control: ramp(200, 1)}})
	// By hand: of a variance of 1/12 + 0.05², only the second part is left.
	near(t, "reduction", reduction, 0.971, 0.001)
	near(t, "difference", e.Difference.Value, 0.05, 1e-9)

	e, reduction = abtest.Adjusted(outcomes, []abtest.Stratum{{Variant: ramp(200, 1.2), Control: ramp(200, 1)}})
	near(t, "reduction after a restart", reduction, 0, 0)
	near(t, "difference after a restart", e.Difference.Value, 0.05, 1e-9)
}

func TestCaps(t *testing.T) {
	counting := make([]float64, 5000)
	for i := range counting {
		counting[i] = float64(1 + i*7%5000)
	}
	none := math.Inf(-1)
	for name, c := range map[string]struct {
		values []float64
		want   abtest.Interval
	}{
		"five in 5,000":       {counting, abtest.Interval{none, 4995}},
		"the largest of few":  {[]float64{3, 900, 1, 2}, abtest.Interval{none, 3}},
		"a huge debt":         {[]float64{3, -900, 1, 2}, abtest.Interval{1, 2}},
		"three payers in all": {append(make([]float64, 9000), 5, 70, 9), abtest.Interval{none, 9}},
		"one payer":           {append(make([]float64, 50), 5), abtest.Unlimited},
		"one player":          {[]float64{5}, abtest.Unlimited},
	} {
		if got := abtest.Cap(c.values, abtest.DefaultCap); got != c.want {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}

func TestAGuardrailThatIsWellAheadNeedsFewMorePlayers(t *testing.T) {
	// The gain is 2.9 standard errors, and the margin a fortieth of it. To settle an unchanged one would take 10,000 times the players.
	ahead := abtest.Guardrail{Evidence: compare(ramp(50, 1.17), ramp(50, 1)), Margin: abtest.Margin{Share: 0.004}}
	if got := standard.Judge(compare(ramp(50, 1), ramp(50, 0)), ahead); got.Reason != abtest.GuardrailDoubtful || got.Growth > 10 {
		t.Errorf("%s, with %.0f times the players", got.Reason, got.Growth)
	}
}

func TestTheForecastNumberOfPlayersBringsTheVerdict(t *testing.T) {
	rule := standard
	rule.Guardrails = 1
	for name, c := range map[string]struct{ gain, maxLoss float64 }{"the primary metric": {0.05, 0.5}, "a guardrail": {0.5, 0.03}} {
		judge := func(n float64) abtest.Verdict {
			return rule.Judge(compare(ramp(int(n), c.gain), ramp(int(n), 0)), abtest.Guardrail{Evidence: compare(ramp(int(n), 1), ramp(int(n), 1)), Margin: abtest.Margin{Share: c.maxLoss}})
		}
		needed := 100 * judge(100).Growth
		// A guardrail's forecast allows for the noise in its estimate, of which these values have none.
		if early, late := judge(needed*map[bool]float64{true: 0.95, false: 0.7}[c.gain < 0.1]), judge(needed*1.01); early.Outcome != abtest.TooEarly || late.Outcome != abtest.Better {
			t.Errorf("%s, around %.0f players a side: %s, then %s", name, needed, early.Outcome, late.Outcome)
		}
	}
}
