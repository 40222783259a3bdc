package abtest_test

import (
	"cmp"
	"iter"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/abtest"
)

// The players in this file are simulated.

const looks = 50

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

// A trial is an experiment that is looked at after every 2% of its players.
type trial struct {
	name    string
	players int
	// shares is the variant's share of players in each of some equal phases.
	shares []float64
	// metrics has the primary, then the guardrails.
	metrics []draw
	// lower is the index of a guardrail of which less is better, or 0.
	lower int
	// amount, unless nil, is the index of a metric that is an amount of money.
	amount *int
	// lift is 5% unless it is set, and planned is the rule's.
	lift    float64
	planned int
	// growing makes a value grow with the time since its player joined.
	growing bool
	// history gives each player an earlier value, which their value is half made of.
	history bool
	// context, unless 0, gives each player one of six platforms, which explains a third of the variance
	// of the primary metric. That must be exponential, and context its mean in the variant.
	context float64
	// bots are the first players, in the control. They have 100,000 more of the primary metric.
	bots int
	// beyond is how many more looks follow the last player's, at the same pace.
	beyond int
	// once leaves out all looks but the last.
	once bool
}

// sample is one metric's values so far, by player.
type sample struct{ values, earlier []float64 }

// A run is one experiment of a trial.
type run struct {
	trial
	rng     *rand.Rand
	samples []sample
	// sides has each player's: twice their phase, and 1 more in the variant. sizes counts each side's players.
	sides    []uint8
	sizes    []int
	joined   []float64
	features abtest.Features
	buffers  [3][]float64
}

func (r *run) phaseOf(player int) int { return min(player*len(r.shares)/r.players, len(r.shares)-1) }

func (r *run) enrol(look int) {
	player := len(r.joined)
	inVariant := player >= r.bots && r.rng.Float64() < r.shares[r.phaseOf(player)]
	side := 2 * r.phaseOf(player)
	if inVariant {
		side++
	}
	r.sides, r.joined = append(r.sides, uint8(side)), append(r.joined, float64(look))
	r.sizes[side]++
	for m := range r.samples {
		s, value := &r.samples[m], r.metrics[m](r.rng, inVariant)
		if r.history {
			s.earlier = append(s.earlier, r.metrics[m](r.rng, false))
			value = (value + s.earlier[player]) / 2
		}
		if r.context > 0 && m == 0 {
			// The platforms' means have a variance of 1/3. The rest is then cut to 2/3, about the same mean.
			platform, mean := r.rng.IntN(6), 1.0
			if inVariant {
				mean = r.context
			}
			value = mean + (value-mean)*math.Sqrt(2.0/3) + mean*(float64(platform)-2.5)/math.Sqrt(8.75)
			r.features.Set(platform, 1)
			r.features.Next()
		}
		if player < r.bots && m == 0 {
			value += 100_000
		}
		s.values = append(s.values, value)
	}
}

// arrange copies players' values into a buffer, in the order of their sides.
func (r *run) arrange(buffer int, values []float64) []float64 {
	arranged, next := r.buffer(buffer), make([]int, len(r.sizes))
	for side := 1; side < len(next); side++ {
		next[side] = next[side-1] + r.sizes[side-1]
	}
	for player, side := range r.sides {
		arranged[next[side]] = values[player]
		next[side]++
	}
	return arranged
}

func (r *run) buffer(n int) []float64 {
	r.buffers[n] = slices.Grow(r.buffers[n][:0], len(r.sides))[:len(r.sides)]
	return r.buffers[n]
}

func (r *run) strata(arranged []float64) []abtest.Stratum {
	strata := make([]abtest.Stratum, len(r.shares))
	for i := range strata {
		control, variant := r.sizes[2*i], r.sizes[2*i+1]
		strata[i], arranged = abtest.Stratum{Control: arranged[:control], Variant: arranged[control:][:variant]}, arranged[control+variant:]
	}
	return strata
}

// capAt holds values to a quantile, and counts those that it changed.
func capAt(values []float64, quantile float64) (changed int) {
	limits := abtest.Cap(values, quantile)
	for i, v := range values {
		if v < limits[0] || v > limits[1] {
			values[i], changed = limits.Clamp(v), changed+1
		}
	}
	return changed
}

func capped(values []float64) []float64 {
	values = slices.Clone(values)
	capAt(values, abtest.DefaultCap)
	return values
}

// evidence reads a metric as a report does.
func (r *run) evidence(m, look int, bounds abtest.Bounds) abtest.Evidence {
	values := r.samples[m].values
	if r.growing {
		values = slices.Clone(values)
		for player := range values {
			values[player] *= float64(look) + 1 - r.joined[player]
		}
	}
	var earlier []float64
	if r.history {
		earlier = r.arrange(0, capped(r.samples[m].earlier))
	} else if r.context > 0 && m == 0 {
		earlier = r.arrange(0, abtest.Predict(capped(values), &r.features, func(player int) int { return player % abtest.Folds }))
	}
	read := func(values []float64) (e abtest.Evidence) {
		if earlier != nil {
			e, _ = abtest.Adjusted(r.strata(values), r.strata(earlier))
		} else {
			e = abtest.Independent(r.strata(values)...)
		}
		e.LowerIsBetter = m > 0 && m == r.lower
		return e
	}
	whole, held := r.arrange(1, values), r.buffer(2)
	if copy(held, whole); capAt(held, abtest.DefaultCap) <= 1 {
		return read(held)
	}
	bots := abtest.BotLimit(whole)
	var places []int
	for i, v := range whole {
		if v > bots {
			places = append(places, i)
		}
	}
	capAt(whole, 1)
	for _, i := range places {
		whole[i] = held[i]
	}
	e, uncapped := read(held), read(whole)
	if floats.Sub(whole, held); bounds.CapMisleads(e, uncapped, abtest.Independent(r.strata(whole)...)) {
		return uncapped
	}
	return e
}

// awaitsSpenders reports whether a report would hold a win back for large spenders.
func (r *run) awaitsSpenders(arriving bool, primary abtest.Evidence, guardrails []abtest.Guardrail) bool {
	if r.amount == nil {
		return false
	}
	lead, sides := primary.Difference.Value, r.strata(r.arrange(1, r.samples[*r.amount].values))[0]
	if *r.amount > 0 {
		g := guardrails[*r.amount-1]
		lead = g.Difference.Value + g.Of(g.Evidence)
	}
	s, isSpending := abtest.SpendersOf(sides.Variant, sides.Control)
	return isSpending && s.Growth(lead, arriving) > 1
}

// looks yields a run at each look, with its verdict.
func (c trial) looks(rng *rand.Rand) iter.Seq2[*run, abtest.Verdict] {
	rule, margin := standard, abtest.Margin{Share: 0.05}
	rule.Guardrails, rule.Lift, rule.Planned = len(c.metrics)-1, cmp.Or(c.lift, rule.Lift), c.planned
	return func(yield func(*run, abtest.Verdict) bool) {
		r := &run{trial: c, rng: rng, samples: make([]sample, len(c.metrics)), sizes: make([]int, 2*len(c.shares))}
		for look := 1; look <= looks+c.beyond; look++ {
			for len(r.joined) < c.players*look/looks {
				r.enrol(look)
			}
			if c.once && look < looks {
				continue
			}
			var guardrails []abtest.Guardrail
			for m := 1; m < len(c.metrics); m++ {
				guardrails = append(guardrails, abtest.Guardrail{Evidence: r.evidence(m, look, rule.Guardrail(margin)), Margin: margin})
			}
			primary := r.evidence(0, look, rule.Primary())
			v := rule.Judge(primary, guardrails...)
			if v.Outcome == abtest.Better && r.awaitsSpenders(look < looks, primary, guardrails) {
				v.Outcome = abtest.TooEarly
			}
			if !yield(r, v) {
				return
			}
		}
	}
}

// atLast returns the share of runs that have an outcome at the last look.
func (c trial) atLast(t *testing.T, runs int, outcome abtest.Outcome) float64 {
	c.once = true
	return c.rates(t, runs).last[outcome]
}

// rates holds shares of runs: with each outcome at some look, better or worse at some look, and with each at the last.
type rates struct {
	ever, last map[abtest.Outcome]float64
	verdict    float64
}

func (c trial) rates(t *testing.T, runs int) rates {
	if long {
		runs = 1000
	}
	rng := rand.New(rand.NewPCG(2027, 1))
	r, one := rates{ever: map[abtest.Outcome]float64{}, last: map[abtest.Outcome]float64{}}, 1/float64(runs)
	for range runs {
		seen, last := map[abtest.Outcome]bool{}, abtest.TooEarly
		for _, v := range c.looks(rng) {
			if last = v.Outcome; !seen[last] {
				r.ever[last] += one
			}
			seen[last] = true
		}
		if r.last[last] += one; seen[abtest.Better] || seen[abtest.Worse] {
			r.verdict += one
		}
	}
	if c.once {
		t.Logf("%s, %d players, shares %v: at the last look better %.1f%%, worse %.1f%%", c.name, c.players, c.shares, 100*r.last[abtest.Better], 100*r.last[abtest.Worse])
		return r
	}
	t.Logf("%s, %d players, shares %v: ever better %.1f%%, worse %.1f%%, either %.1f%%, no different %.1f%%; at the last look better %.1f%%, worse %.1f%%, no different %.1f%%", c.name, c.players, c.shares,
		100*r.ever[abtest.Better], 100*r.ever[abtest.Worse], 100*r.verdict, 100*r.ever[abtest.NoDifference], 100*r.last[abtest.Better], 100*r.last[abtest.Worse], 100*r.last[abtest.NoDifference])
	return r
}

// seldom fails a test if something that may happen 5% of the time did so more often. A short test has too few runs to tell 5% from 10%.
func seldom(t *testing.T, what string, share float64) {
	t.Helper()
	if long && share > 0.05 || share > 0.1 {
		t.Errorf("%s in %.1f%% of runs", what, 100*share)
	}
}

var even = []float64{0.5}
