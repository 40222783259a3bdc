package analysis_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/analysis/enrol"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/metric"
	"github.com/questlog/questlog/person"
)

var (
	verdicts = []abtest.Outcome{abtest.Better, abtest.Worse}
	spent    = map[string]metric.Definition{"goal": {Event: "spend", Field: "amount"}}
	goal     = analysis.Goals{Primary: "goal"}
)

// spinning has the variant spin some times as much on each day since assignment.
func spinning(name string, factor func(day int) float64) game {
	return game{name: name, players: 1200, days: 10, runsOn: 7, metrics: spent, goals: analysis.Goals{Primary: "goal", MinDays: 14},
		start: alone(func(rng *rand.Rand, p *player, inVariant bool) {
			keenness := math.Exp(0.3 * rng.NormFloat64())
			for n := range 17 {
				p.send("spend", int64(n)*day+1, keenness*pick(inVariant, 1, factor(n))*rng.ExpFloat64())
			}
		})}
}

func TestNoveltyIsNoWin(t *testing.T) {
	t.Parallel()
	g := spinning("novelty", func(day int) float64 { return pick(day < 2, 0.8, 3.5) })
	g.seldom(t, abtest.Better)
	r := g.result(t)
	c := r.Metrics["goal"].Comparisons["new"]
	if v := r.Verdict.Variants["new"]; v.Reason != analysis.Fades || c.Judged.Change != analysis.Improved || c.Fades.From != 2 || math.Abs(*c.Fades.Lift+0.2) > 0.06 {
		t.Errorf("%s: %+v, and %+v", v.Reason, c.Judged.Evidence.Difference, c.Fades)
	}
	if days := c.ByDay; days[1].CI[0] < 1 || days[5].Day != 5 || days[5].CI[0] > -0.2 || days[5].CI[1] < -0.2 || days[13].Players > 500 {
		t.Errorf("%+v", days)
	}
	for name, factor := range map[string]func(int) float64{
		"lasting":            func(int) float64 { return 1.3 },
		"only at first":      func(day int) float64 { return pick(day == 0, 1, 6) },
		"a dip that is over": func(day int) float64 { return []float64{7, 0.5, 0.5, 0.5, 1}[min(day, 4)] },
	} {
		if v := spinning(name, factor).result(t).Verdict; v.Outcome != abtest.Better {
			t.Errorf("%s: %s", name, v.Variants["new"].Reason)
		}
	}
}

func TestBringingPurchasesForwardIsNoWin(t *testing.T) {
	t.Parallel()
	game{
		name: "open windows", players: 1000, days: 14, runsOn: 3, goals: goal, definition: experiment.Definition{PlannedPlayers: 400},
		metrics: map[string]metric.Definition{"goal": {Event: "order", Aggregate: "any", Window: 7 * 24 * time.Hour}},
		start: alone(func(rng *rand.Rand, p *player, inVariant bool) {
			if rng.IntN(3) == 0 {
				p.send("order", int64(pick(inVariant, 6.5, 0.5)*day), 1)
			}
		}),
	}.seldom(t, verdicts...)
}

func TestAGuardrailsEarlyHarmIsShownSoFar(t *testing.T) {
	t.Parallel()
	r := game{
		players: 1000, days: 3, goals: analysis.Goals{Primary: "goal", Guardrails: []analysis.Guardrail{{Metric: "refunded"}}},
		metrics: map[string]metric.Definition{"goal": spent["goal"], "refunded": {Event: "refund", Aggregate: "any", Window: 7 * 24 * time.Hour, LowerIsBetter: new(true)}},
		start: alone(func(rng *rand.Rand, p *player, inVariant bool) {
			if p.send("spend", 1, rng.ExpFloat64()); rng.Float64() < pick(inVariant, 0.02, 0.2) {
				p.send("refund", 1, 1)
			}
		}),
	}.result(t)
	if v := r.Verdict.Variants["new"]; v.Outcome != abtest.TooEarly || !slices.Equal(v.LikelyHarmed, []string{"refunded"}) || *r.Metrics["refunded"].Comparisons["new"].SoFar.Estimate < 0.1 {
		t.Errorf("%+v", v)
	}
}

// guilds are assigned whole, and each spends at a level of its own. Their sizes are lognormal with some σ.
func guilds(count int, sizes, factor float64, unit string) game {
	return game{
		name: fmt.Sprintf("%d guilds, sizes with σ = %v, unit %q", count, sizes, unit), players: 25 * count, days: 10, metrics: spent, goals: goal,
		definition: experiment.Definition{Unit: unit, PlannedPlayers: 20 * count},
		start: func(rng *rand.Rand) (func() (bool, []enrol.Field), func(*player, bool)) {
			var levels, upTo []float64
			var variants []bool
			total, guild := 0.0, 0
			for range count {
				total += math.Exp(sizes * rng.NormFloat64())
				levels, variants, upTo = append(levels, math.Exp(0.5*rng.NormFloat64())), append(variants, rng.IntN(2) == 0), append(upTo, total)
			}
			return func() (bool, []enrol.Field) {
					guild, _ = slices.BinarySearch(upTo, total*rng.Float64())
					return variants[guild], []enrol.Field{text("guild", guild), text("platform", rng.IntN(3))}
				}, func(p *player, inVariant bool) {
					p.send("spend", 1, pick(inVariant, 1, factor)*levels[guild]*rng.ExpFloat64())
				}
		},
	}
}

func TestAGuildCountsAsOne(t *testing.T) {
	t.Parallel()
	for _, g := range []game{guilds(60, 0, 1, "guild"), guilds(60, 0, 1, ""), guilds(60, 1, 1, "guild"), guilds(20, 0.5, 1, "guild")} {
		t.Run(g.name, func(t *testing.T) { g.seldom(t, verdicts...) })
	}
	r := guilds(60, 0, 2.5, "").result(t)
	if r.Unit != "guild" || r.Units["old"]+r.Units["new"] != 60 || r.Untrusted() || r.Verdict.Outcome != abtest.Better {
		t.Errorf("%s of %s, by %v: %v", r.Verdict.Outcome, r.Unit, r.Units, r.Health)
	}
}

func TestAPlanForGuildsGivesItsPower(t *testing.T) {
	t.Parallel()
	g, rng := guilds(400, 0, 1, "guild"), rand.New(rand.NewPCG(1, 2))
	s, _ := g.study(t, g.play(rng), looks)
	plan, err := s.Plan(g.design(t), analysis.PlanOptions{Lift: 0.4}, time.UnixMilli(opening+10*day))
	if err != nil {
		t.Fatal(err)
	}
	// By hand: a guild's mean has a coefficient of variation of 0.58, so 4 (3.25 × 0.58 / 0.4)² + 6 are needed.
	if plan.Unit != "guild" || plan.Units < 80 || plan.Units > 120 || plan.Players/plan.Units < 23 || plan.Players/plan.Units > 27 {
		t.Errorf("%+v", plan)
	}
}

func TestARatioIsNoWinForLosingItsSmallPayers(t *testing.T) {
	t.Parallel()
	shop := func(small, large float64) game {
		return game{
			name: "small payers stop", players: 3000, days: 10, goals: analysis.Goals{Primary: "arppu"},
			metrics: map[string]metric.Definition{"goal": spent["goal"], "bought": {Event: "spend", Aggregate: "any"}, "arppu": {Ratio: []string{"goal", "bought"}}},
			start: alone(func(rng *rand.Rand, p *player, inVariant bool) {
				if chance := rng.Float64(); chance < 0.1 {
					p.send("spend", 1, pick(inVariant, 1, large)*(10+20*rng.Float64()))
				} else if chance < 0.1+pick(inVariant, 0.2, small) {
					p.send("spend", 1, 1)
				}
			}),
		}
	}
	shop(0.04, 1).seldom(t, abtest.Better)
	if v := shop(0.04, 1).result(t).Verdict.Variants["new"]; v.Reason != analysis.NumeratorDoubtful {
		t.Error(v.Reason)
	}
	if v := shop(0.2, 2).result(t).Verdict.Variants["new"]; v.Outcome != abtest.Better {
		t.Error(v.Reason)
	}
}

func TestAGuardrailWithNoDirectionLosesEitherWay(t *testing.T) {
	t.Parallel()
	moving := func(factor float64) game {
		return game{
			name: fmt.Sprint("a guardrail times ", factor), players: 2000, days: 10, goals: analysis.Goals{Primary: "goal", Guardrails: []analysis.Guardrail{{Metric: "crashes_and_freezes"}}},
			metrics: map[string]metric.Definition{"goal": spent["goal"], "crashes_and_freezes": {Event: "freeze", Field: "amount"}},
			start: alone(func(rng *rand.Rand, p *player, inVariant bool) {
				p.send("spend", 1, pick(inVariant, 1, 2)*rng.ExpFloat64())
				p.send("freeze", 1, pick(inVariant, 1, factor)*(1+0.2*rng.NormFloat64()))
			}),
		}
	}
	moving(1.05).seldom(t, abtest.Better)
	for factor, want := range map[float64]abtest.Outcome{2.87: abtest.Worse, 0.5: abtest.Worse, 1: abtest.Better} {
		if got := moving(factor).result(t).Verdict.Outcome; got != want {
			t.Errorf("times %v: %s", factor, got)
		}
	}
}

func TestARareGuardrailCanBeSettled(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		maxLoss *analysis.Loss
		want    abtest.Outcome
	}{"by default": {nil, abtest.Better}, "in points": {&analysis.Loss{Value: 0.005, InPoints: true}, abtest.Better}, "as a share": {&analysis.Loss{Value: 0.05}, abtest.TooEarly}} {
		crashes := map[bool]int{}
		r := game{
			players: 15000, days: 10, goals: analysis.Goals{Primary: "goal", Guardrails: []analysis.Guardrail{{Metric: "crashed", MaxLoss: c.maxLoss}}},
			metrics: map[string]metric.Definition{"goal": spent["goal"], "crashed": {Event: "crash", Aggregate: "any", LowerIsBetter: new(true)}},
			start: alone(func(rng *rand.Rand, p *player, inVariant bool) {
				p.send("spend", 1, pick(inVariant, 1, 1.2)*rng.ExpFloat64())
				if crashes[inVariant]++; crashes[inVariant]%100 == 0 {
					p.send("crash", 1, 1)
				}
			}),
		}.result(t)
		if v := r.Verdict; v.Outcome != c.want || v.Outcome == abtest.TooEarly && (*v.MoreDays < 365 || v.Instead.Metric != "crashed" || v.Instead.Days != 28) {
			t.Errorf("%s: %+v", name, v)
		}
	}
}

func TestContextAndTraitsNarrowTheInterval(t *testing.T) {
	t.Parallel()
	var expected float64
	r := game{players: 4000, days: 10, metrics: spent, goals: goal, start: func(rng *rand.Rand) (func() (bool, []enrol.Field), func(*player, bool)) {
		return func() (bool, []enrol.Field) {
				// Each of the three has a variance of 1, and so has what is left.
				platform, level := rng.IntN(2), rng.NormFloat64()
				expected = float64(2*platform) + (level*level-1)/math.Sqrt2
				return rng.IntN(2) == 0, []enrol.Field{text("platform", platform), {Name: "level", Value: person.NumberValue(level)}, text("device", rng.IntN(500))}
			}, func(p *player, inVariant bool) {
				bold := rng.Float64()
				p.Exposures[0].Traits = []enrol.Number{{Name: "bold", Value: bold}}
				p.send("spend", 1, pick(inVariant, 10, 10.3)+expected+bold*math.Sqrt(12)+rng.NormFloat64())
			}
	}}.result(t)
	if j := r.JudgedOf("goal", "new"); r.Unit != "" || j.VarianceReduction < 0.68 || j.VarianceReduction > 0.77 || j.CI[0] > 0.3 || j.CI[1] < 0.3 || j.Change != analysis.Improved {
		t.Errorf("%+v", j)
	}
}

func TestRatiosAndPercentilesAreCoveredOnSkewedData(t *testing.T) {
	t.Parallel()
	// A few players send most of the events, and each has a level of their own. The variant's amounts are a tenth larger.
	g := game{
		players: 1000, days: 1, definition: experiment.Definition{PlannedPlayers: 1000},
		metrics: map[string]metric.Definition{
			"goal": spent["goal"], "orders": {Event: "spend"}, "basket": {Ratio: []string{"goal", "orders"}},
			"median": {Event: "spend", Field: "amount", Percentile: 50}, "slow": {Event: "spend", Field: "amount", Percentile: 95},
		},
		start: alone(func(rng *rand.Rand, p *player, inVariant bool) {
			level := 0.8 * rng.NormFloat64()
			for n := range int(math.Exp(0.5 + 1.2*rng.NormFloat64())) {
				p.send("spend", int64(n), pick(inVariant, 1, 1.1)*math.Exp(level+0.6*rng.NormFloat64()))
			}
		}),
	}
	runs, least := 20, 17
	if long {
		runs, least = 1000, 950
	}
	// The amounts are lognormal with σ = 1.
	for name, truth := range map[string]float64{"basket": 0.1 * math.Exp(0.5), "median": 0.1, "slow": 0.1 * math.Exp(1.6449)} {
		rng, covered, coveredAtOneLook := rand.New(rand.NewPCG(2027, 5)), 0, 0
		g.goals.Primary = name
		for range runs {
			_, r := g.study(t, g.play(rng), looks)
			j := r.JudgedOf(name, "new")
			if j.CI.Clamp(truth) == truth {
				covered++
			}
			if j.Evidence.Difference.Interval(0.95).Clamp(truth) == truth {
				coveredAtOneLook++
			}
		}
		if t.Logf("%s: covered in %d of %d runs, and by 1.96 standard errors in %d", name, covered, runs, coveredAtOneLook); covered < least {
			t.Error("that is too few")
		}
	}
}

func TestAFewLargeSpendersAreNoBots(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		large  int
		factor float64
	}{{3, 1.5}, {3, 1}, {1, 1}} {
		left := c.large
		v := game{players: 3000, days: 10, metrics: spent, goals: goal, start: alone(func(rng *rand.Rand, p *player, inVariant bool) {
			if p.send("spend", 1, pick(inVariant, 1, c.factor)*(5+rng.Float64())); !inVariant && left > 0 {
				p.send("spend", 2, 2500)
				left--
			}
		})}.result(t).Verdict
		if v.Outcome != abtest.TooEarly {
			t.Errorf("%+v: %s", c, v.Outcome)
		}
	}
}

func TestHarmAmongOpenWindowsHoldsBackAWin(t *testing.T) {
	t.Parallel()
	v := game{
		players: 2000, days: 14, goals: analysis.Goals{Primary: "goal", Guardrails: []analysis.Guardrail{{Metric: "paid"}}},
		metrics: map[string]metric.Definition{"goal": spent["goal"], "paid": {Event: "pay", Field: "amount", Window: 7 * 24 * time.Hour, LowerIsBetter: new(false)}},
		start: alone(func(rng *rand.Rand, p *player, inVariant bool) {
			p.send("spend", 1, pick(inVariant, 1, 2)*rng.ExpFloat64())
			p.send("pay", 1, pick(inVariant && p.joined > opening+7*day, 1, 0.7)*(10+rng.NormFloat64()))
		}),
	}.result(t).Verdict.Variants["new"]
	if v.Outcome != abtest.TooEarly || v.Reason != analysis.HarmedSoFar || !slices.Equal(v.LikelyHarmed, []string{"paid"}) {
		t.Errorf("%+v", v)
	}
}

func TestAWinInSpendingWaitsForLargeSpendersWhileMoreAreJoining(t *testing.T) {
	t.Parallel()
	tripled := alone(func(rng *rand.Rand, p *player, inVariant bool) {
		if rng.IntN(12) == 0 {
			p.send("spend", 1, pick(inVariant, 1, 3)*(5+9*rng.Float64()))
		}
	})
	for name, c := range map[string]struct {
		game
		want abtest.Reason
	}{
		"few so far":         {game{players: 3000}, analysis.SpendersDoubtful},
		"per payer":          {game{players: 3000, goals: analysis.Goals{Primary: "per_payer"}}, analysis.SpendersDoubtful},
		"enough":             {game{players: 10_500}, abtest.PrimaryMoved},
		"all that were due":  {game{players: 3000, definition: experiment.Definition{PlannedPlayers: 3000}}, abtest.PrimaryMoved},
		"no more are coming": {game{players: 3000, runsOn: 3}, abtest.PrimaryMoved},
	} {
		c.days, c.start, c.goals.Primary = 10, tripled, cmp.Or(c.goals.Primary, "goal")
		c.metrics = map[string]metric.Definition{"goal": spent["goal"], "paid": {Event: "spend", Aggregate: "any"}, "per_payer": {Ratio: []string{"goal", "paid"}}}
		v := c.result(t).Verdict.Variants["new"]
		if v.Reason != c.want || (v.Outcome == abtest.Better) != (c.want == abtest.PrimaryMoved) {
			t.Errorf("%s: %+v", name, v)
		}
		// It takes 7,000 more players, at 300 a day.
		if c.want == analysis.SpendersDoubtful && (v.MoreDays == nil || *v.MoreDays < 21 || *v.MoreDays > 26) {
			t.Errorf("%s: %+v", name, v.Forecast)
		}
	}
}
