package report_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/questlog/questlog/internal/report"
)

func TestTheLargestSpendersAreNotCappedAway(t *testing.T) {
	w := newWorld(t)
	for variant, amounts := range map[string][2]int{"control": {10, 1000}, "new": {3 * 10, 100}} {
		w.enrol(variant, 4000, 0, func(n int) map[string]int {
			switch {
			case n < 4:
				return map[string]int{"gold": amounts[1] * (2 + n%3) / 2}
			case n < 204:
				return map[string]int{"gold": amounts[0]}
			}
			return nil
		})
	}
	r := w.report("e", report.Options{Primary: "gold"})
	r.is("[verdict.outcome,metrics.gold.comparisons.new.judged.tail.counted]", "['too_early',true]")
	r.says("the largest spenders went the other way from the rest")
	r.never("The verdict caps gold")
	r = w.reportWith(w.config("primary: gold\nmetrics: {gold: {cap: 100}}"), "e", report.Options{})
	r.is("verdict.outcome", "'better'")
	r.says("without its cap, the difference is -0.113")
}

func TestALowCapSaysWhoWasRaised(t *testing.T) {
	w := newWorld(t)
	w.enrol("control", 30, 0, gold(3))
	w.enrol("new", 30, 0, gold(3))
	w.send("new0", 0, "metric", "'name':'gold','value':-9000")
	w.report("e", report.Options{Primary: "gold"}).says("The verdict has the gold of 1 player raised to 1.")
}

func TestALargeChangeIsNamedWithoutADirection(t *testing.T) {
	w := newWorld(t)
	w.enrol("control", 50, 0, func(n int) map[string]int { return map[string]int{"gold": 10 + n%5, "revenue": 100 + n%7} })
	w.enrol("new", 50, 0, func(n int) map[string]int { return map[string]int{"gold": 15 + n%5, "revenue": 2} })
	r := w.report("e", report.Options{Primary: "gold"})
	r.is("verdict.headline", "'Better: new beat control on gold. Check this: new lowers revenue by 98%.'")
	r.says("Under new, revenue is down")
}

func TestAHeadlineLeadsWithLikelyHarmAndForecastsInDays(t *testing.T) {
	w := newWorld(t)
	// For ten days until now, 20 players a day join. Some crash.
	for n := range 200 {
		joined, variant := time.Now().Add(time.Duration(n-200)*day/20), []string{"control", "new"}[n%2]
		send := func(id, fields string, args ...any) {
			w.receive(fmt.Appendf(nil, `{"id":%q,"time":%d,"player":"p%d",%s}`, id, joined.UnixMilli(), n, fmt.Sprintf(fields, args...)), joined)
		}
		send("1", `"type":"assignment","experiment":"e","variant":%q`, variant)
		for name, value := range map[string]int{"gold": 10 + n%2*5 + n/2%5, "steady": 100 + n/2%2*30, "noisy": n / 2 % 2 * 100, "flat": 100 + n/2%2} {
			send(name, `"type":"metric","name":%q,"value":%d`, name, value)
		}
		if n/2%50 < 2+n%2*6 {
			send("2", `"type":"crash","version":"1.%d"`, 1+min(n/2%50/2, 1))
		}
	}
	const metrics = "metrics: {steady: {lower_is_better: false}, noisy: {lower_is_better: false}, crashed: {event: crash, aggregate: any, lower_is_better: true}}\n"
	for goals, want := range map[string]string{
		"primary: gold\nguardrails: [{metric: steady, max_loss: 3%}]": "Too early to tell: new raises gold by 42%, but a loss of 6.9% in steady is not ruled out. It needs about 22 more days.",
		"primary: gold\nguardrails: [noisy]":                          "Too early to tell: new raises gold by 42%, but a loss of 53% in noisy is not ruled out. That would take about 660 more days, but 28 more days could settle a max_loss of 24%.",
		"primary: gold\nguardrails: [crashed]":                        "Likely harm: new raises crashed from 4.0% to 16.0%. Too early to tell: new raises gold by 42%, but a loss of 27.6 points in crashed is not ruled out. It needs about 4 more days.",
		"primary: steady\nlift: 3%":                                   "Too early to tell: new moves steady by -6.9% to +6.9%. It needs about 29 more days.",
		"primary: flat":                                               "No difference: under new, a gain or a loss of 5% in flat is ruled out.",
	} {
		w.reportWith(w.config(metrics+goals), "e", report.Options{}).is("verdict.headline", "'"+want+"'")
	}
	c := w.config(metrics + "primary: steady\nlift: 3%\nguardrails: [crashed]")
	r := w.reportWith(c, "e", report.Options{By: "event.version"})
	r.is("[fields,verdict.variants.new.horizon.players]", "[['event.version'],760]")
	r.is("breakdowns.#(metric=crashed).parts.#.[value,players.control,players.new]", "[['1.2',0,12],['1.1',4,4]]")
	r.says("This is a description and not a cause")
}

func TestAMisspeltConditionIsNamed(t *testing.T) {
	w := newWorld(t)
	w.declareGold(-day, `when: 'context.platforn == "pc" && context.level > 2', `+controlAndNew)
	now := time.Now()
	w.receive(fmt.Appendf(nil, `{"id":"1","type":"session_start","time":%d,"player":"p","context":{"platform":"pc","level":3}}`, now.UnixMilli()), now)
	r := w.report("e", report.Options{})
	r.says(`Nobody has been enrolled: no request that was logged this week has had the field "platforn". Check its spelling: they have had "level", "platform".`)
	r.never("more players")
}

func TestAPlayerWhoChangesGuildCountsUnderTheFirst(t *testing.T) {
	w := newWorld(t)
	w.declareGold(-day, "unit: guild, "+controlAndNew)
	assign := func(player, variant, guild string, after time.Duration) {
		w.send(player, after, "assignment", "'experiment':'e','variant':%q,'context':{'guild':%q}", variant, guild)
	}
	assign("mover", "control", "owls", 0)
	assign("mover", "new", "bats", day)
	assign("bat", "new", "bats", 0)
	assign("owl", "control", "owls", 0)
	w.report("e", report.Options{}).is("[players,unit,units,excluded.switched]", "[{'control':2,'new':1},'guild',{'control':1,'new':1},0]")
}
