package report_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/internal/report"
)

var long = os.Getenv("QUESTLOG_TEST_LONG") == "1"

// A trial is an experiment on simulated players, sent as events and judged by the report. The package
// abtest runs the same trials a thousand times each; here they show that nothing is lost on the way.
type trial struct {
	name, settings string
	players        int
	// shares is the variant's share of players in each of some equal phases of 14 days.
	shares []float64
	// metrics gives a player's values. Their age is the days that they have had to play.
	metrics func(rng *rand.Rand, inVariant bool, age float64) map[string]float64
	// bots are the first players, in the control, who each have 100,000 more points.
	bots int
	// guilds, unless 0, is how many there are. Each is assigned whole, and has a level that its players' values are times.
	guilds int
	// play, unless nil, sends more of a player's events.
	play func(rng *rand.Rand, inVariant bool, send func(days float64, kind string, value float64))
	// wanted lists the right outcomes, and least is the share of runs that must have one.
	wanted []abtest.Outcome
	least  float64
}

func chance(rng *rand.Rand, p float64) float64 { return math.Floor(rng.Float64() + p) }

func lognormal(rng *rand.Rand) float64 { return math.Exp(1.5 * rng.NormFloat64()) }

func pick(inVariant bool, control, variant float64) float64 {
	if inVariant {
		return variant
	}
	return control
}

const directed = "metrics: {revenue: {lower_is_better: false}, minutes: {lower_is_better: false}, crashes: {lower_is_better: true}}"

func trials() []trial {
	none := []abtest.Outcome{abtest.TooEarly, abtest.NoDifference}
	notBetter := append([]abtest.Outcome{abtest.Worse}, none...)
	all := []trial{
		{
			name: "a ramp", players: 2000, shares: []float64{0.05, 0.5}, wanted: none, least: 0.95,
			metrics: func(rng *rand.Rand, _ bool, age float64) map[string]float64 {
				return map[string]float64{"goal": age * rng.ExpFloat64()}
			},
		},
		{
			name: "revenue down 25%", settings: "guardrails: [revenue]\n" + directed, players: 7000, shares: []float64{0.5}, wanted: []abtest.Outcome{abtest.TooEarly, abtest.Worse}, least: 0.95,
			metrics: func(rng *rand.Rand, inVariant bool, _ float64) map[string]float64 {
				return map[string]float64{"goal": pick(inVariant, 10, 10.5) + rng.NormFloat64(), "revenue": pick(inVariant, 1, 0.75) * chance(rng, 0.03) * lognormal(rng)}
			},
		},
		{
			name: "a broken canary", settings: "guardrails: [revenue, crashes]\n" + directed, players: 20000, shares: []float64{0.05}, wanted: []abtest.Outcome{abtest.Worse}, least: 0.99,
			metrics: func(rng *rand.Rand, inVariant bool, _ float64) map[string]float64 {
				return map[string]float64{"goal": chance(rng, 0.1), "revenue": chance(rng, pick(inVariant, 0.04, 0)) * lognormal(rng), "crashes": chance(rng, pick(inVariant, 0.005, 0.05))}
			},
		},
		{
			name: "a harmless gain", settings: "guardrails: [minutes]\n" + directed, players: 40000, shares: []float64{0.5}, wanted: []abtest.Outcome{abtest.Better}, least: 0.9,
			metrics: func(rng *rand.Rand, inVariant bool, _ float64) map[string]float64 {
				return map[string]float64{"goal": pick(inVariant, 10, 10.5) + rng.NormFloat64(), "minutes": rng.ExpFloat64()}
			},
		},
		{
			name: "three bots", players: 4000, shares: []float64{0.5}, bots: 3, wanted: []abtest.Outcome{abtest.Better}, least: 0.95,
			metrics: func(rng *rand.Rand, inVariant bool, _ float64) map[string]float64 {
				return map[string]float64{"goal": pick(inVariant, 1, 1.25) * rng.ExpFloat64()}
			},
		},
		{
			name: "Nightingale", settings: "guardrails: [minutes]\n" + directed, players: 208, shares: []float64{75.0 / 208}, wanted: []abtest.Outcome{abtest.TooEarly, abtest.Worse}, least: 0.95,
			metrics: func(rng *rand.Rand, inVariant bool, _ float64) map[string]float64 {
				return map[string]float64{"goal": pick(inVariant, 10, 10.3) + rng.NormFloat64(), "minutes": pick(inVariant, 1, 0.8) * rng.ExpFloat64()}
			},
		},
	}
	oneBot := all[4]
	oneBot.name, oneBot.bots = "one bot", 1
	scaled := func(factor float64) func(*rand.Rand, bool, float64) map[string]float64 {
		return func(rng *rand.Rand, inVariant bool, _ float64) map[string]float64 {
			return map[string]float64{"goal": pick(inVariant, 1, factor) * rng.ExpFloat64()}
		}
	}
	even, decided := []float64{0.5}, []abtest.Outcome{abtest.Better, abtest.Worse, abtest.TooEarly}
	all = append(all, oneBot,
		trial{name: "a gain of the lift", settings: "lift: 20%", players: 1400, shares: even, metrics: scaled(1.2), wanted: decided, least: 0.9},
		trial{name: "a loss of the lift", settings: "lift: 20%", players: 1400, shares: even, metrics: scaled(0.8), wanted: decided, least: 0.9},
		trial{name: "guilds", players: 1500, guilds: 60, shares: even, metrics: scaled(1), wanted: none, least: 0.95},
		trial{name: "whales", players: 20000, shares: even, wanted: notBetter, least: 0.95, metrics: func(rng *rand.Rand, inVariant bool, _ float64) map[string]float64 {
			return map[string]float64{"goal": chance(rng, 0.001)*pick(inVariant, 1, 0.1)*(1000+2000*rng.Float64()) + chance(rng, 0.08)*pick(inVariant, 1, 3)*(5+9*rng.Float64())}
		}},
		trial{
			name: "novelty", settings: "min_days: 13\nmetrics: {goal: {event: spin, field: value}}", players: 2000, shares: even, wanted: notBetter, least: 0.95,
			play: func(rng *rand.Rand, inVariant bool, send func(float64, string, float64)) {
				for n := range 14 {
					send(float64(n), "spin", pick(inVariant, 1, pick(n < 2, 0.8, 2))*rng.ExpFloat64())
				}
			},
		},
		trial{
			name: "open windows", settings: "metrics: {goal: {event: order, aggregate: any, window: 7d}}", players: 2000, shares: even, wanted: none, least: 0.95,
			play: func(rng *rand.Rand, inVariant bool, send func(float64, string, float64)) {
				if rng.IntN(3) == 0 {
					send(pick(inVariant, 6.5, 0.5), "order", 1)
				}
			},
		},
		trial{
			name: "small payers stop", players: 3000, shares: even, wanted: notBetter, least: 0.95,
			settings: "metrics: {revenue: {event: buy, field: value}, bought: {event: buy, aggregate: any}, goal: {ratio: [revenue, bought]}}",
			play: func(rng *rand.Rand, inVariant bool, send func(float64, string, float64)) {
				if chance := rng.Float64(); chance < pick(inVariant, 0.3, 0.14) {
					send(0, "buy", pick(chance < 0.1, 1, 10+20*rng.Float64()))
				}
			},
		})
	for i, draw := range []func(*rand.Rand) float64{
		lognormal, func(rng *rand.Rand) float64 { return chance(rng, 0.03) * lognormal(rng) }, func(rng *rand.Rand) float64 { return chance(rng, 0.005) },
	} {
		for _, share := range []float64{0.05, 0.1, 0.5} {
			all = append(all, trial{
				name: fmt.Sprint("no effect on ", []string{"lognormal", "spending", "rare"}[i], " at ", share), players: 2000, shares: []float64{share}, wanted: none, least: 0.95,
				metrics: func(rng *rand.Rand, _ bool, _ float64) map[string]float64 {
					return map[string]float64{"goal": draw(rng)}
				},
			})
		}
	}
	return all
}

// run sends one experiment's events, and returns its outcome.
func (c trial) run(w *world, id string, rng *rand.Rand) abtest.Outcome {
	guilds := make([]float64, c.guilds)
	for i := range guilds {
		guilds[i] = math.Exp(0.5*rng.NormFloat64()) * pick(rng.IntN(2) == 0, -1, 1)
	}
	for n := range c.players {
		player, share, joined := fmt.Sprint(id, "-", n), c.shares[n*len(c.shares)/c.players], 14*float64(n)/float64(c.players)
		inVariant, guild, level := n >= c.bots && rng.Float64() < share, n, 1.0
		if c.guilds > 0 {
			guild = rng.IntN(c.guilds)
			inVariant, level = guilds[guild] > 0, math.Abs(guilds[guild])
		}
		send := func(days float64, kind string, value float64, fields string) {
			if joined+days < 14 && value != 0 {
				w.send(player, time.Duration((joined+days-30)*float64(day)), kind, "'value':%v%s", value, fields)
			}
		}
		send(0, "assignment", 1, fmt.Sprintf(`,"experiment":%q,"variant":%q,"weights":{"control":%v,"new":%v},"context":{"guild":"g%d"}`,
			id, map[bool]string{false: "control", true: "new"}[inVariant], 1-share, share, guild))
		if c.play != nil {
			c.play(rng, inVariant, func(days float64, kind string, value float64) { send(days, kind, value, "") })
			continue
		}
		for name, value := range c.metrics(rng, inVariant, 14-joined) {
			send(0, "metric", level*value+pick(n < c.bots, 0, 100_000), fmt.Sprintf(`,"name":%q`, name))
		}
	}
	return w.reportWith(w.config("primary: goal\n"+c.settings), id, report.Options{}).Verdict.Outcome
}

func TestErrorRatesHoldThroughEventsAndTheReport(t *testing.T) {
	t.Parallel()
	runs, chosen := 1, trials()[1:2]
	if long {
		runs, chosen = 20, trials()
	}
	for _, c := range chosen {
		t.Run(c.name, func(t *testing.T) {
			w, rng, outcomes, right := newWorld(t), rand.New(rand.NewPCG(2027, 2)), map[abtest.Outcome]int{}, 0
			for run := range runs {
				outcomes[c.run(w, fmt.Sprint("run", run), rng)]++
			}
			for _, outcome := range c.wanted {
				right += outcomes[outcome]
			}
			if t.Log(outcomes); float64(right) < c.least*float64(runs) {
				t.Errorf("only %d of %d runs were right", right, runs)
			}
		})
	}
}

func TestAVariantThatRaisesLoginsAndRetentionIsAGain(t *testing.T) {
	w := newWorld(t)
	w.declare(-day, "experiments: [{id: e, primary: retention_day_1, guardrails: [], planned_players: 8000, "+controlAndNew+"}]")
	rng, variants := rand.New(rand.NewPCG(4, 5)), []string{"control", "new"}
	for n := range 8000 {
		id, inVariant := fmt.Sprint("guest", n), n%2 == 1
		w.assign(id, "e", variants[n%2], 0)
		w.send(id, 0, "session_start", "'session':'first'")
		if chance(rng, pick(inVariant, 0.2, 0.7)) == 1 {
			// The account's id meets the experiment before the game has told of the login, and half get the other variant.
			guest := id
			id = fmt.Sprint("account", n)
			w.assign(id, "e", variants[rng.IntN(2)], 10*time.Minute)
			w.send(id, 11*time.Minute, "alias", "'previous':%q", guest)
		}
		if n/2%100 < int(pick(inVariant, 40, 45)) {
			w.send(id, day+time.Hour, "session_start", "'session':'second'")
		}
		w.send(id, 3*day, "session_start", "'session':'third'")
	}
	r := w.report("e", report.Options{})
	r.is("[players,excluded.switched,verdict.outcome]", "[{'control':4000,'new':4000},0,'better']")
	r.says("retention_day_1 is up 5.0 points (+12.5%), from 40.0% to 45.0%")
}
