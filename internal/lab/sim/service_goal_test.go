package sim

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/api/adminapi"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/report/wording"
)

// steering waits until the service has learned from at least so many boards, and goes by that.
func (g *liveGame) steering(boards int) (learned adminapi.Qualities) {
	embeddedtest.WaitFor(g.t, "the goal to be learned", func() bool {
		learned = g.qualities()
		return learned.Goal.Steering && learned.Goal.Boards >= boards
	})
	return learned
}

// The short form has a smaller history, and only looks at what is learned from it.
func TestAnImportedHistoryFollowedByBoardsOverHTTPKeepsPlayersOfLasting(t *testing.T) {
	seeds, players := uint64(1), 1200
	if long {
		seeds, players = 5, 6000
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed-", seed+1), func(t *testing.T) {
			world := mustFind(t, "lasting").World(nil, seed+1)
			g := startGame(t, world, "")
			g.importFile(history(t, world, players))
			var fillers, rest abtest.Ratio
			marked := map[bool]int{}
			for _, q := range g.steering(8 * players).Quests {
				if strings.HasPrefix(string(q.Quest), "filler") {
					fillers.Add(q.Effect.Mean, 1)
				} else {
					rest.Add(q.Effect.Mean, 1)
				}
				if q.AgainstUsual.High < 0 {
					marked[strings.HasPrefix(string(q.Quest), "filler")]++
				}
			}
			if f, r := EstimateOf(&fillers), EstimateOf(&rest); f.Value >= 0 || r.Value <= 0 {
				t.Errorf("a filler's effect is %.4f, and another quest's %.4f", *f, *r)
			}
			if t.Logf("%d of 12 fillers are clearly worse than the average quest, and %d of the other 108", marked[true], marked[false]); marked[true] < 4 {
				t.Error("want more fillers")
			}
			if !long {
				return
			}
			var stay abtest.Ratio
			for _, p := range g.play(players, players+900, 60) {
				stay.Add(float64(p.boards), 1)
			}
			if t.Logf("%.1f boards", *EstimateOf(&stay)); EstimateOf(&stay).Value < 25 {
				t.Error("want 25")
			}
		})
	}
}

func TestAnyKindOfMetricCanBeTheGoal(t *testing.T) {
	needLong(t, "fit five goals in a running service")
	world := mustFind(t, "spending").World(nil, 1)
	const metrics = `
metrics:
  revenue: {}
  paid: {event: metric, where: 'event.name == "revenue"', aggregate: any}
  refunds: {event: metric, field: value, currency: none, lower_is_better: true}
  per_board: {ratio: [revenue, boards_opened]}
  unsent: {}
goal: `
	g := startGame(t, world, metrics+"unsent")
	g.importFile(history(t, world, 700))
	embeddedtest.WaitFor(t, "a metric that is never sent to be noticed", func() bool {
		about := g.qualities().Goal
		return !about.Steering && strings.Contains(about.Why, "has not sent")
	})
	for _, name := range []string{"revenue", "paid", "refunds", "per_board"} {
		g.declare(metrics + name)
		var learned adminapi.Qualities
		embeddedtest.WaitFor(t, name+" to be learned", func() bool {
			learned = g.qualities()
			return learned.Goal.Name == name && learned.Goal.Boards > 0
		})
		effects := map[string]*abtest.Ratio{"easy": {}, "hard": {}}
		for _, q := range learned.Quests {
			row, _ := world.Catalog.Quest(q.Quest)
			effects[row.Tags["difficulty"]].Add(q.Effect.Mean, 1)
		}
		easy, hard := EstimateOf(effects["easy"]).Value, EstimateOf(effects["hard"]).Value
		t.Logf("%s: %.3f for an easy quest, and %.3f for a hard one", name, easy, hard)
		// A purchase of 5 follows 25% of hard quests, and 2% of easy ones.
		if gap := hard - easy; gap <= 0 || !learned.Goal.Steering || learned.Goal.LowerIsBetter != (name == "refunds") || name == "revenue" && (gap < 0.6 || gap > 1.7) {
			t.Errorf("%+v", learned.Goal)
		}
	}
}

// A player's own acceptance rate gains little from cmab, as most leave before it has learned, so those two variants get most of the players.
func TestInTheStudysPlaytestCMABRaisesAcceptanceAndAdaptiveRaisesPlaytime(t *testing.T) {
	needLong(t, "serve 160,000 boards")
	g := startGame(t, mustFind(t, "playtest").World(NightingaleCatalog(), 1), `
primary: playtime_minutes
experiments: [{id: study, planned_players: 9000, variants: [{name: random, weight: 4}, {name: cmab, weight: 4}, {name: adaptive, weight: 1}]}]`)
	g.start = time.Now().Add(-27 * 24 * time.Hour)
	g.play(0, 9000, 60)
	found := apptest.Get[wording.Report](g.Running, "/v1/experiments/study")
	t.Log(found.Verdict.Headline)
	lift := func(metric, variant string) abtest.Interval {
		c := found.Metrics[metric].Comparisons[variant].Judged
		t.Logf("%s under %s: %+.3f %.3f", metric, variant, *c.Lift, *c.LiftCI)
		return *c.LiftCI
	}
	if lift("acceptance_rate", "cmab")[0] <= 0 || lift("playtime_minutes", "cmab")[0] > 0 || lift("playtime_minutes", "adaptive")[0] <= 0 {
		t.Error("that is not so")
	}
}
