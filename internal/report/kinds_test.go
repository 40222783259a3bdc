package report_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/report"
)

// shop has each of 40 players a side make the purchases that are given for them.
func (w *world) shop(experiment string, purchases func(variant string, n int) []string) {
	for _, variant := range []string{"control", "new"} {
		for n := range 40 {
			player := fmt.Sprint(experiment, variant, n)
			w.assign(player, experiment, variant, 0)
			for i, fields := range purchases(variant, n) {
				w.send(player, time.Duration(i+1)*time.Hour, "purchase", fields)
			}
		}
	}
}

func TestRevenueIsNetOfTestsAndCopiesInOneCurrency(t *testing.T) {
	w := newStorageWorld(t)
	w.shop("e", func(variant string, n int) []string {
		if n%4 > 0 && variant == "control" || n%2 > 0 {
			return []string{"'price':500,'store':'test','receipt':1"}
		}
		return []string{"'price':2,'currency':'USD','receipt':1", "'price':2,'currency':'USD','receipt':1", fmt.Sprintf("'price':%d,'currency':'jpy','receipt':2", 100*n)}
	})
	w.flush()
	w.declare(day, `primary: revenue
guardrails: []
currencies: {USD: 1, JPY: 0.01}
metrics:
  revenue: {event: purchase, field: price, where: event.store != "test", once_per: receipt}
  bought: {event: purchase, aggregate: any, where: event.store != "test"}
  arppu: {ratio: [revenue, bought]}
  dearest: {event: purchase, field: price, where: event.store != "test", percentile: 90}
  third: {event: purchase, after: 3h, window: 4h}`)
	w.send("econtrol0", day, "session_start", "")
	w.send("econtrol1", day, "session_start", "")
	// By hand: players 0, 4, … 36 of the control pay 2 + n, and players 0, 2, … 38 of the other.
	r := w.report("e", report.Options{})
	for metric, want := range map[string]string{"revenue": "[5,10.5]", "arppu": "[20,21]", "dearest": "[24,26]", "third": "[0.25,0.5]"} {
		r.is("metrics."+metric+".variants.[control.mean,new.mean]", want)
	}
	w.selects("SELECT metric, value, samples FROM player_metrics WHERE player = 'enew6' AND metric IN ('arppu', 'dearest') ORDER BY 1", "arppu 8 [] | dearest 6 [2,2,6]")

	players, err := w.reports.Players(t.Context(), nil, "e", report.Options{To: opening.Add(2 * time.Hour)})
	w.must(err)
	var csv strings.Builder
	if w.must(players.WriteCSV(&csv)); !strings.HasPrefix(csv.String(), "player,variant,assigned_at,revenue,") || !strings.Contains(csv.String(), "\nenew6,new,2025-03-01T12:00:00.000Z,2,") {
		t.Error(csv.String())
	}
}

func TestValuesThatCannotBeReadAreNeverZero(t *testing.T) {
	w := newWorld(t)
	w.declare(-day, "primary: revenue\nguardrails: []\nmetrics: {revenue: {event: purchase, field: price}}")
	price := func(n int) string { return fmt.Sprintf("'price':%d", 5+n%3) }
	w.shop("commas", func(variant string, n int) []string {
		if variant == "new" && n%2 == 0 {
			return []string{"'price':'5,00'"}
		}
		return []string{price(n)}
	})
	w.shop("one", func(variant string, n int) []string {
		if variant == "control" && n == 0 {
			return []string{"'price':'free'"}
		}
		return map[string][]string{"control": {price(n)}, "new": {price(n), price(n)}}[variant]
	})
	w.shop("yen", func(variant string, n int) []string {
		if variant == "new" && n%4 == 0 {
			return []string{"'price':900,'currency':'JPY'"}
		}
		return []string{price(n) + ",'currency':'EUR'"}
	})
	r := w.report("commas", report.Options{})
	r.is("[verdict.outcome,metrics.revenue.unreadable]", "['withheld',20]")
	r.says(`revenue leaves out 20 purchase events whose value is not a number: "5,00".`)
	r = w.report("one", report.Options{})
	r.is("[verdict.outcome,metrics.revenue.unreadable]", "['better',1]")
	r.warns(`"free"`)
	r = w.report("yen", report.Options{})
	r.is("verdict.outcome", "'withheld'")
	r.says(`Give EUR, JPY each one under currencies.`)
}

func TestAWindowCountsOnlyOnceItHasClosed(t *testing.T) {
	w := newWorld(t)
	w.declare(-day, "primary: bought\nguardrails: []\nmetrics: {bought: {event: order, aggregate: any, window: 7d}}")
	for n := range 400 {
		// Half of each side orders: the control on their sixth day, and the others on their first. The data end on day 10.
		player, variant, joins := fmt.Sprint(n), []string{"control", "new"}[n%2], time.Duration(n/40)*day-30*day
		w.assign(player, "e", variant, joins)
		if orders := joins + time.Duration(5-n%2*5)*day; n/2%2 == 0 && orders < -20*day {
			w.send(player, orders, "order", "")
		}
		w.send(player, -20*day, "login", "")
	}
	w.report("e", report.Options{}).is("metrics.bought.variants.[control.mean,new.mean,new.n]", "[0.5,0.5,80]")
}

func TestAGameWithNoQuestsHasNoMetricsOfThem(t *testing.T) {
	w := newWorld(t)
	w.enrol("control", 30, 0, gold(10))
	w.enrol("new", 30, 0, gold(15))
	r := w.report("e", report.Options{})
	r.is("metric_order", "['gold','playtime_minutes','retention_day_1','retention_day_7','sessions']")
	r.never("acceptance_rate", "quests_shown")
}

func TestStoryMetricsFollowPlaythroughs(t *testing.T) {
	dir := t.TempDir()
	w := newStorageWorld(t)
	w.must(os.WriteFile(filepath.Join(dir, "fork.twee"), []byte(":: Start\n[[Road]] [[Sea]]\n\n:: Road\n[[Town]]\n\n:: Town\nHome.\n\n:: Sea\nDrowned.\n"), 0o600))
	const settings = "stories: [{id: fork, file: fork.twee}]\n" +
		"metrics: {ended: {story: fork}, home: {story: fork, ending: Town}, left: {story: fork, quit: true, at: Road}, typo: {story: fork, ending: Tovn}}"
	w.must(os.WriteFile(filepath.Join(dir, "questlog.yaml"), []byte(settings), 0o600))
	c, err := config.Load(filepath.Join(dir, "questlog.yaml"))
	w.must(err)
	w.reports = report.NewService(w.store, config.NewLive(c), embeddedtest.Logger(t))
	for player, path := range map[string][]string{"walker": {"Road", "Town"}, "sailor": {"Sea"}, "quitter": {"Road"}, "idle": nil} {
		w.assign(player, "e", "a", 0)
		for step, link := range path {
			w.send(player, time.Duration(step+1)*time.Minute, "story_action", "'story':'fork','trace':'t','step':%d,'verb':'choose','args':[%q]", step, link)
		}
	}
	r := w.reportWith(c, "e", report.Options{})
	r.is("metrics.[ended.variants.a.mean,home.variants.a.mean,left.variants.a.mean]", "[0.5,0.25,0.25]")
	r.warns(`the story fork has no ending "Tovn"`)
}
