package abtest_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/questlog/questlog/abtest"
)

// The players in this file are simulated.

const looks = 20

var long = os.Getenv("QUESTLOG_TEST_LONG") == "1"

// A draw gives one player's value.
type draw func(rng *rand.Rand, inVariant bool) float64

func lognormal(rng *rand.Rand, _ bool) float64   { return math.Exp(1.5 * rng.NormFloat64()) }
func exponential(rng *rand.Rand, _ bool) float64 { return rng.ExpFloat64() }

func yesOrNo(control, variant float64) draw {
	return func(rng *rand.Rand, inVariant bool) float64 {
		if chance := rng.Float64(); inVariant && chance < variant || !inVariant && chance < control {
			return 1
		}
		return 0
	}
}

// spending has some players pay a lognormal amount.
func spending(control, variant float64) draw {
	pays := yesOrNo(control, variant)
	return func(rng *rand.Rand, inVariant bool) float64 {
		if pays(rng, inVariant) == 0 {
			return 0
		}
		return lognormal(rng, inVariant)
	}
}

func times(factor float64, d draw) draw {
	return func(rng *rand.Rand, inVariant bool) float64 {
		if inVariant {
			return factor * d(rng, inVariant)
		}
		return d(rng, inVariant)
	}
}

// normal has a mean of 10 and a standard deviation of 1.
func normal(shift float64) draw {
	return func(rng *rand.Rand, inVariant bool) float64 {
		if inVariant {
			return 10 + shift + rng.NormFloat64()
		}
		return 10 + rng.NormFloat64()
	}
}

// A trial is an experiment that is looked at 20 times as its players arrive.
type trial struct {
	name    string
	players int
	// shares is the variant's share of players in each of some equal phases.
	shares []float64
	// metrics has the primary, then the guardrails.
	metrics []draw
	// lower is the index of a guardrail of which less is better, or 0.
	lower int
	// growing makes a value grow with the time since its player joined.
	growing bool
	// history gives each player an earlier value, which their value is half made of.
	history bool
	// bot is added to the primary metric of the control's first player.
	bot float64
}

// sample is one metric's values so far, by phase.
type sample struct{ values, earlier, joined []abtest.Stratum }

func add(to *abtest.Stratum, inVariant bool, v float64) {
	if inVariant {
		to.Variant = append(to.Variant, v)
	} else {
		to.Control = append(to.Control, v)
	}
}

// capped overwrites dst with the values as they stand at a look.
func (c trial) capped(dst *[]float64, strata, joined []abtest.Stratum, look int) []abtest.Stratum {
	all, out := (*dst)[:0], make([]abtest.Stratum, len(strata))
	side := func(values, joined []float64) []float64 {
		all = append(all, values...)
		own := all[len(all)-len(values):]
		for i := range joined {
			own[i] *= float64(look) + 1 - joined[i]
		}
		return own
	}
	for i, s := range strata {
		out[i] = abtest.Stratum{Variant: side(s.Variant, joined[i].Variant), Control: side(s.Control, joined[i].Control)}
	}
	limits := abtest.Cap(all, abtest.DefaultCap)
	for i, v := range all {
		if v > limits[1] {
			all[i] = limits[1]
		}
	}
	return out
}

// run returns the outcome at each look.
func (c trial) run(rng *rand.Rand) (outcomes []abtest.Outcome) {
	rule := standard
	rule.Guardrails = len(c.metrics) - 1
	samples := make([]sample, len(c.metrics))
	for m := range samples {
		samples[m] = sample{make([]abtest.Stratum, len(c.shares)), make([]abtest.Stratum, len(c.shares)), make([]abtest.Stratum, len(c.shares))}
	}
	now, then := make([]float64, c.players), make([]float64, c.players)
	for look, player := 1, 0; look <= looks; look++ {
		for ; player < c.players*look/looks; player++ {
			phase := player * len(c.shares) / c.players
			inVariant := player > 0 && rng.Float64() < c.shares[phase]
			for m, s := range samples {
				value := c.metrics[m](rng, inVariant)
				if c.history {
					before := c.metrics[m](rng, false)
					value = (value + before) / 2
					add(&s.earlier[phase], inVariant, before)
				}
				if c.growing {
					add(&s.joined[phase], inVariant, float64(look))
				}
				if player == 0 && m == 0 {
					value += c.bot
				}
				add(&s.values[phase], inVariant, value)
			}
		}
		var metrics []abtest.Guardrail
		for m, s := range samples {
			var e abtest.Evidence
			if values := c.capped(&now, s.values, s.joined, look); c.history {
				e, _ = abtest.Adjusted(values, c.capped(&then, s.earlier, s.joined, look))
			} else {
				e = abtest.Independent(values...)
			}
			e.LowerIsBetter = m > 0 && m == c.lower
			metrics = append(metrics, abtest.Guardrail{Evidence: e, MaxLoss: 0.05})
		}
		outcomes = append(outcomes, rule.Judge(metrics[0].Evidence, metrics[1:]...).Outcome)
	}
	return outcomes
}

// rates holds shares of runs: with each outcome at some look, with any verdict at some look, and with each at the last.
type rates struct {
	ever, last map[abtest.Outcome]float64
	verdict    float64
}

func (c trial) rates(t *testing.T, shortRuns int) rates {
	runs := shortRuns
	if long {
		runs = 1000
	}
	rng := rand.New(rand.NewPCG(2027, 1))
	r, one := rates{ever: map[abtest.Outcome]float64{}, last: map[abtest.Outcome]float64{}}, 1/float64(runs)
	for range runs {
		seen, outcomes := map[abtest.Outcome]bool{}, c.run(rng)
		for _, outcome := range outcomes {
			if !seen[outcome] {
				r.ever[outcome] += one
			}
			seen[outcome] = true
		}
		if r.last[outcomes[looks-1]] += one; seen[abtest.Better] || seen[abtest.Worse] {
			r.verdict += one
		}
	}
	t.Logf("%s, %d players, shares %v: ever better %.1f%%, ever worse %.1f%%, ever either %.1f%%; at the last look better %.1f%%, worse %.1f%%", c.name, c.players, c.shares,
		100*r.ever[abtest.Better], 100*r.ever[abtest.Worse], 100*r.verdict, 100*r.last[abtest.Better], 100*r.last[abtest.Worse])
	return r
}

var even = []float64{0.5}

func TestIdenticalVariantsSeldomGetAVerdict(t *testing.T) {
	trials := []trial{
		{name: "ramp", players: 2000, shares: []float64{0.05, 0.5}, metrics: []draw{exponential, exponential}, growing: true},
		{name: "with history", players: 2000, shares: []float64{0.1}, metrics: []draw{lognormal}, history: true},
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
		if got := c.rates(t, 100).verdict; got > 0.05 {
			t.Errorf("%s: %.1f%% got a false verdict", c.name, 100*got)
		}
	}
}

func TestALossBeyondTheMarginIsSeldomBetter(t *testing.T) {
	for _, c := range []trial{
		{name: "revenue down 25%", players: 7000, shares: even, metrics: []draw{normal(0.5), times(0.75, spending(0.03, 0.03))}},
		{name: "a guardrail down by just its margin", players: 2000, shares: even, metrics: []draw{normal(0.5), normal(-0.5)}},
		{name: "a skewed one, in a canary", players: 2000, shares: []float64{0.05}, metrics: []draw{normal(1), times(0.95, lognormal)}},
		// The Nightingale study: 75 against 133 players, with acceptance up a little and playtime down a fifth.
		{name: "Nightingale", players: 208, shares: []float64{75.0 / 208}, metrics: []draw{normal(0.3), times(0.8, exponential)}},
		{name: "Nightingale with a plain gain", players: 208, shares: []float64{75.0 / 208}, metrics: []draw{normal(2), times(0.8, exponential)}},
	} {
		if got := c.rates(t, 100).ever[abtest.Better]; got > 0.05 {
			t.Errorf("%s: %.1f%% were better", c.name, 100*got)
		}
	}
}

func TestAHarmfulCanaryIsCaught(t *testing.T) {
	canary := []float64{0.05}
	for _, c := range []trial{
		{name: "cannot pay, and crashes", players: 20000, shares: canary, metrics: []draw{normal(0), spending(0.04, 0), yesOrNo(0.005, 0.05)}, lower: 2},
		{name: "cannot pay", players: 20000, shares: canary, metrics: []draw{normal(0), spending(0.04, 0)}},
		{name: "crashes", players: 20000, shares: canary, metrics: []draw{normal(0), yesOrNo(0.005, 0.05)}, lower: 1},
	} {
		if got := c.rates(t, 15).last[abtest.Worse]; got < 0.99 {
			t.Errorf("%s: only %.1f%% were worse", c.name, 100*got)
		}
	}
}

func TestAHarmlessGainIsBetter(t *testing.T) {
	for _, c := range []trial{
		{name: "a guardrail with σ/μ = 1", players: 40000, shares: even, metrics: []draw{normal(0.5), exponential}},
		{name: "up 25%, with a bot", players: 4000, shares: even, metrics: []draw{times(1.25, exponential)}, bot: 100000},
	} {
		if got := c.rates(t, 100).last[abtest.Better]; got < 0.9 {
			t.Errorf("%s: only %.1f%% were better", c.name, 100*got)
		}
	}
}

// The rule's price: a guardrail that has not moved still takes players to be shown safe.
func TestPowerGrowsWithThePlayers(t *testing.T) {
	if got := (trial{name: "no guardrail", players: 250, shares: even, metrics: []draw{normal(0.5)}}).rates(t, 200).ever[abtest.Better]; got < 0.75 {
		t.Errorf("half a standard deviation was found in only %.1f%%", 100*got)
	}
	if !long {
		return
	}
	var before float64
	for _, players := range []int{250, 2000, 10000, 20000} {
		got := trial{name: "a guardrail with σ/μ = 1", players: players, shares: even, metrics: []draw{normal(0.5), exponential}}.rates(t, 0).last[abtest.Better]
		if got < before {
			t.Errorf("power fell to %.1f%% at %d players", 100*got, players)
		}
		before = got
	}
}

func TestThePlannedPlayersGiveThePlannedPower(t *testing.T) {
	const runs = 400
	rule := standard
	rule.Guardrails = 1
	for _, need := range []abtest.Need{{SD: 1, Distance: 0.3}, {SD: 1, Distance: 0.25, Guardrail: true}} {
		players, rng, met := rule.Players(need, 0.5, 0.8), rand.New(rand.NewPCG(3, 4)), 0
		side := func(mean float64) (x []float64) {
			for range players / 2 {
				x = append(x, mean+rng.NormFloat64())
			}
			return x
		}
		for range runs {
			v := rule.Judge(compare(side(10.3), side(10)), abtest.Guardrail{Evidence: compare(side(10), side(10)), MaxLoss: 0.025})
			if need.Guardrail && v.Guardrails[0].Safety == abtest.Safe || !need.Guardrail && v.Primary.Change == abtest.Gained {
				met++
			}
		}
		near(t, fmt.Sprintf("power for %+v with %d players", need, players), float64(met)/runs, 0.8, 0.07)
	}
}

func TestASkewedCrossoverSeldomGetsAVerdict(t *testing.T) {
	const runs = 200
	rng, verdicts := rand.New(rand.NewPCG(5, 6)), 0
	for range runs {
		// Whichever comes first is played far longer, and four in five meet the control first.
		var variantFirst, controlFirst []float64
		for range looks {
			for range 5 {
				variantFirst = append(variantFirst, lognormal(rng, true))
				controlFirst = append(controlFirst, -lognormal(rng, true), -lognormal(rng, true), -lognormal(rng, true), -lognormal(rng, true))
			}
			if standard.Judge(twoOrders(variantFirst, controlFirst)).Outcome != abtest.TooEarly {
				verdicts++
				break
			}
		}
	}
	if t.Logf("%d of %d got a verdict", verdicts, runs); verdicts > runs/20 {
		t.Fail()
	}
}
