package abtest_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/questlog/questlog/abtest"
)

func TestIdenticalVariantsSeldomGetAVerdict(t *testing.T) {
	t.Parallel()
	trials := []trial{
		{name: "ramp", players: 2000, shares: []float64{0.05, 0.5}, metrics: []draw{exponential, exponential}, growing: true},
		{name: "with history", players: 2000, shares: []float64{0.1}, metrics: []draw{lognormal}, history: true},
	}
	// These go on to three times their horizon.
	trials = append(trials, trial{name: "past the horizon", players: 500, lift: 0.5, shares: even, metrics: []draw{exponential}})
	if long {
		trials = append(trials,
			trial{name: "past the horizon", players: 12000, lift: 0.1, shares: even, metrics: []draw{exponential}},
			trial{name: "past the horizon, with two guardrails", players: 3000, planned: 1000, shares: even, metrics: []draw{exponential, exponential, exponential}},
			trial{name: "past the horizon, with context", players: 3000, lift: 0.16, shares: even, metrics: []draw{exponential}, context: 1},
			trial{name: "lognormal, past a planned horizon", players: 1500, planned: 500, shares: []float64{0.1}, metrics: []draw{lognormal}},
			trial{name: "spending, past a planned horizon", players: 6000, planned: 2000, shares: even, metrics: []draw{spending(0.03, 0.03)}},
			trial{name: "rare, past a planned horizon", players: 15000, planned: 5000, shares: []float64{0.1}, metrics: []draw{yesOrNo(0.005, 0.005)}})
	}
	for _, metric := range []struct {
		name string
		draw draw
	}{{"lognormal", lognormal}, {"spending", spending(0.03, 0.03)}, {"rare", yesOrNo(0.005, 0.005)}} {
		for _, share := range []float64{0.05, 0.1, 0.5} {
			// With no guardrail to hold a win back, errors show on both sides.
			trials = append(trials, trial{name: metric.name, players: 400, shares: []float64{share}, metrics: []draw{metric.draw}})
			if long {
				trials = append(trials,
					trial{name: metric.name, players: 10000, shares: []float64{share}, metrics: []draw{metric.draw}},
					trial{name: metric.name + " with guardrails", players: 2000, shares: []float64{share}, metrics: []draw{metric.draw, metric.draw, metric.draw}, lower: 2})
			}
		}
	}
	for _, c := range trials {
		seldom(t, c.name+": a false verdict", c.rates(t, 30).verdict)
	}
}

func TestALossBeyondTheMarginIsSeldomBetter(t *testing.T) {
	t.Parallel()
	for _, c := range []trial{
		{name: "revenue down 25%", players: 7000, shares: even, metrics: []draw{normal(0.5), times(0.75, spending(0.03, 0.03))}},
		{name: "a guardrail down by just its margin", players: 2000, shares: even, metrics: []draw{normal(0.5), normal(-0.5)}},
		{name: "a skewed one, in a canary", players: 2000, shares: []float64{0.05}, metrics: []draw{normal(1), times(0.95, lognormal)}},
		// The Nightingale study: 75 against 133 players, with acceptance up a little and playtime down a fifth.
		{name: "Nightingale", players: 208, shares: []float64{75.0 / 208}, metrics: []draw{normal(0.3), times(0.8, exponential)}},
		{name: "Nightingale with a plain gain", players: 208, shares: []float64{75.0 / 208}, metrics: []draw{normal(2), times(0.8, exponential)}},
	} {
		seldom(t, c.name+": better", c.rates(t, 20).ever[abtest.Better])
	}
	if long {
		c := trial{name: "a guardrail with σ/μ = 1, down by just its margin", players: 20000, shares: even, metrics: []draw{normal(0.5), times(0.95, exponential)}}
		seldom(t, c.name+": better", c.rates(t, 0).ever[abtest.Better])
	}
}

func TestAGainOrALossOfTheLiftIsSeldomNoDifference(t *testing.T) {
	t.Parallel()
	players, lift := 1500, 0.25
	if long {
		players, lift = 12000, 0.1
	}
	for _, factor := range []float64{1 + lift, 1 - lift} {
		c := trial{name: fmt.Sprint("times ", factor), players: players, lift: lift, shares: even, metrics: []draw{times(factor, exponential)}}
		seldom(t, c.name+": no difference", c.rates(t, 40).ever[abtest.NoDifference])
	}
	if got := (trial{name: "flat", players: players, lift: lift, shares: even, metrics: []draw{exponential}}).rates(t, 40).ever[abtest.NoDifference]; got < 0.85 {
		t.Errorf("only %.1f%% of flat experiments ended", 100*got)
	}
}

// whales has a share of players spend from 1,000 to 3,000, and 8% about 10. The variant multiplies each of those by a factor.
func whales(share, large, small float64) draw {
	return func(rng *rand.Rand, inVariant bool) float64 {
		chance := rng.Float64()
		switch {
		case chance < share:
			return times(large, func(*rand.Rand, bool) float64 { return 1000 + 2000*rng.Float64() })(rng, inVariant)
		case chance < share+0.08:
			return times(small, func(*rand.Rand, bool) float64 { return 5 + 9*rng.Float64() })(rng, inVariant)
		}
		return 0
	}
}

func TestLargeSpendersWhoGoTheOtherWayAreWaitedFor(t *testing.T) {
	t.Parallel()
	for _, c := range []trial{
		{name: "1 in 1,000 spend 90% less", players: 20000, metrics: []draw{whales(0.001, 0.1, 3)}, amount: new(0)},
		{name: "1 in 500 stop", players: 20000, metrics: []draw{whales(0.002, 0, 5)}, amount: new(0)},
		{name: "1 in 1,000 spend half", players: 20000, metrics: []draw{whales(0.001, 0.5, 2)}, amount: new(0)},
		{name: "in a guardrail", players: 20000, metrics: []draw{normal(0.5), whales(0.001, 0.1, 3)}, amount: new(1)},
	} {
		c.shares = even
		seldom(t, c.name+": better", c.rates(t, 10).ever[abtest.Better])
	}
}

func TestAGainInSpendingIsBetter(t *testing.T) {
	t.Parallel()
	for _, c := range []trial{
		{name: "small payers triple, and there are no others", players: 11000, metrics: []draw{whales(0, 1, 3)}},
		{name: "twice as many pay", players: 20000, metrics: []draw{spending(0.03, 0.06)}},
		{name: "twice as many pay, with three bots", players: 20000, metrics: []draw{spending(0.03, 0.06)}, bots: 3},
	} {
		c.shares, c.amount = even, new(0)
		if got := c.atLast(t, 30, abtest.Better); got < 0.7 {
			t.Errorf("%s: only %.1f%% were better", c.name, 100*got)
		}
	}
}

func TestAHarmfulCanaryIsCaught(t *testing.T) {
	t.Parallel()
	canary := []float64{0.05}
	for _, c := range []trial{
		{name: "cannot pay, and crashes", players: 20000, shares: canary, metrics: []draw{normal(0), spending(0.04, 0), yesOrNo(0.005, 0.05)}, lower: 2},
		{name: "cannot pay", players: 20000, shares: canary, metrics: []draw{normal(0), spending(0.04, 0)}},
		{name: "crashes", players: 20000, shares: canary, metrics: []draw{normal(0), yesOrNo(0.005, 0.05)}, lower: 1},
	} {
		if got := c.atLast(t, 3, abtest.Worse); got < 0.99 {
			t.Errorf("%s: only %.1f%% were worse", c.name, 100*got)
		}
	}
}

func TestAHarmlessGainIsBetter(t *testing.T) {
	t.Parallel()
	for _, c := range []trial{
		{name: "a guardrail with σ/μ = 1", players: 40000, shares: even, metrics: []draw{normal(0.5), exponential}},
		{name: "up 25%, with a bot", players: 4000, shares: even, metrics: []draw{times(1.25, exponential)}, bots: 1},
		{name: "up 25%, with three bots", players: 4000, shares: even, metrics: []draw{times(1.25, exponential)}, bots: 3},
		{name: "up 60% among few, with three bots", players: 800, shares: even, metrics: []draw{times(1.6, exponential)}, bots: 3},
	} {
		if got := c.atLast(t, 4, abtest.Better); got < 0.9 {
			t.Errorf("%s: only %.1f%% were better", c.name, 100*got)
		}
	}
}

func TestThePlannedPlayersGiveThePlannedPower(t *testing.T) {
	t.Parallel()
	const runs = 400
	rule := standard
	rule.Guardrails = 1
	for _, need := range []abtest.Need{{SD: 1, Distance: 0.3}, {SD: 1, Distance: 0.25, Guardrail: true}} {
		players, rng, met := rule.Players(need, 0.5, 0.8), rand.New(rand.NewPCG(3, 4)), 0
		rule.Planned = players
		side := func(mean float64) (x []float64) {
			for range players / 2 {
				x = append(x, mean+rng.NormFloat64())
			}
			return x
		}
		for range runs {
			v := rule.Judge(compare(side(10.3), side(10)), abtest.Guardrail{Evidence: compare(side(10), side(10)), Margin: abtest.Margin{Share: 0.025}})
			if need.Guardrail && v.Guardrails[0].Safety == abtest.Safe || !need.Guardrail && v.Primary.Change == abtest.Gained {
				met++
			}
		}
		near(t, fmt.Sprintf("power for %+v with %d players", need, players), float64(met)/runs, 0.8, 0.07)
	}
}

func TestASkewedCrossoverSeldomGetsAVerdict(t *testing.T) {
	t.Parallel()
	const runs = 200
	rng, verdicts := rand.New(rand.NewPCG(5, 6)), 0
	for range runs {
		// Whichever comes first is played far longer, and four in five meet the control first.
		var variantFirst, controlFirst []float64
		for range 20 {
			for range 5 {
				variantFirst = append(variantFirst, lognormal(rng, true))
				controlFirst = append(controlFirst, -lognormal(rng, true), -lognormal(rng, true), -lognormal(rng, true), -lognormal(rng, true))
			}
			if outcome := standard.Judge(twoOrders(variantFirst, controlFirst)).Outcome; outcome == abtest.Better || outcome == abtest.Worse {
				verdicts++
				break
			}
		}
	}
	if t.Logf("%d of %d got a verdict", verdicts, runs); verdicts > runs/20 {
		t.Fail()
	}
}

func TestARiseOfJustAWideMarginIsSeldomSafe(t *testing.T) {
	t.Parallel()
	const runs = 2000
	rule, rng, safe := standard, rand.New(rand.NewPCG(7, 8)), 0
	rule.Guardrails, rule.Planned = 1, 200
	for range runs {
		var variant, control []float64
		for range 100 {
			variant, control = append(variant, 20+rng.NormFloat64()), append(control, 10+rng.NormFloat64())
		}
		e := compare(variant, control)
		e.LowerIsBetter = true
		if rule.Judge(abtest.Evidence{}, abtest.Guardrail{Evidence: e, Margin: abtest.Margin{Share: 1}}).Guardrails[0].Safety == abtest.Safe {
			safe++
		}
	}
	// This one look at the horizon is owed 0.35 × 4.75%. With no allowance for the control's error in the margin it would take 9%.
	near(t, "the share that was safe", float64(safe)/runs, 0.0166, 0.01)
}

func TestABotInTheVariantDoesNotStandInForALargeSpender(t *testing.T) {
	variant, control := make([]float64, 10_000), make([]float64, 10_000)
	for i := range 300 {
		variant[i], control[i] = 30, 10
	}
	variant[300], control[300] = 1e7, 2000
	if s, _ := abtest.SpendersOf(variant, control); math.Abs(s.Doubt-7*1970.0/10_000) > 1e-9 {
		t.Error(s)
	}
}
