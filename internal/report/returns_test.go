package report_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/questlog/questlog/internal/report"
)

func TestPushesOnOneSideAreNoRetention(t *testing.T) {
	w := newWorld(t)
	for experiment, session := range map[string]string{"named": "s", "unnamed": ""} {
		for i := range 100 {
			player, variant := fmt.Sprint(experiment, i), []string{"a", "b"}[i%2]
			w.assign(player, experiment, variant, 0)
			w.send(player, time.Minute, "level", "'session':%q", session)
			if i%10 < 2 {
				w.send(player, 7*day+time.Hour, "level", "'session':%q", session)
			}
			for d := range time.Duration(i % 2 * 9) {
				w.send(player, d*day+5*time.Hour, "push_sent", "")
			}
		}
	}
	const figures = `[metrics.retention_day_7.variants.a.mean,metrics.retention_day_7.variants.b.mean,health.#(name="passive_events").status]`
	w.report("named", report.Options{}).is(figures, "[0.2,0.2]")
	r := w.report("unnamed", report.Options{})
	r.is(figures, "[0.2,1,'failed']")
	r.is("verdict.outcome", "'withheld'")
	r.warns(`Only one side gets "push_sent"`)

	w.declare(10*day, "passive_events: [push_sent]")
	w.report("unnamed", report.Options{}).is(figures, "[0.2,0.2]")
}

func TestPlayerInTwoVariantsOfOneTableHasSwitched(t *testing.T) {
	w := newWorld(t)
	for _, row := range [][2]string{{"both", "a"}, {"both", "b"}, {"one", "a"}} {
		w.send(row[0], 0, "player_row", "'experiment':'e','variant':%q,'metrics':{'spend':%d}", row[1], row[1][0]-'a')
	}
	w.selects("SELECT player, excluded FROM assignments ORDER BY ALL", "both switched | one ")
	w.report("e", report.Options{Paired: true}).is("metrics.spend.variants.[a.sum,b.sum]", "[0,1]")
}
