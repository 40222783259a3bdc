package report_test

import (
	"testing"
	"time"

	"github.com/questlog/questlog/internal/report"
)

// A learner that has just loaded its config dates an assignment exactly, and another from the start of the second.
func TestTheFirstAssignmentOfASecondIsTheFirstReceived(t *testing.T) {
	w := newWorld(t)
	assign := func(id, variant string, dated, received time.Duration) {
		w.send(id, dated, "assignment", "'experiment':'e','variant':%q,'_received_at':%q", variant, opening.Add(received).Format(time.RFC3339Nano))
	}
	assign("other", "control", 0, 0)
	assign("guest", "new", 500*time.Millisecond, 501*time.Millisecond)
	assign("account", "control", 0, 600*time.Millisecond)
	w.send("account", time.Minute, "alias", "'previous':'guest'")
	w.report("e", report.Options{}).is("[players,excluded.switched]", "[{'control':1,'new':1},0]")
}

func TestAfterALoginAPersonCountsOnlyInTheFirstOfALayer(t *testing.T) {
	w := newStorageWorld(t)
	w.declare(-day, "experiments:\n- {id: price, layer: shop, traffic: 50%, "+twoVariants+"}\n- {id: bundle, layer: shop, traffic: 50%, "+twoVariants+"}")
	w.assign("guest", "bundle", "b", 0)
	w.assign("account", "price", "a", time.Hour)
	const counted = "SELECT experiment, player, excluded FROM assignments ORDER BY ALL"
	w.selects(counted, "bundle guest  | price account ")
	w.send("account", day, "alias", "'previous':'guest'")
	w.selects(counted, "bundle account  | price account layer")
}

func TestOverridesAndPatternsNeverCount(t *testing.T) {
	w := newWorld(t)
	for _, player := range []string{"qa", "loadtest-1", "loader"} {
		w.assign(player, "e", "a", 0)
	}
	w.send("qa", time.Hour, "alias", "'previous':'qa-phone'")
	w.declare(-day, "experiments: [{id: e, "+twoVariants+"}]")
	w.declare(day, "experiments: [{id: e, overrides: {qa-phone: b}, "+twoVariants+"}]")
	w.declare(2*day, "excluded: ['loadtest-*']\nexperiments: [{id: e, "+twoVariants+"}]")
	w.selects("SELECT player, excluded FROM assignments ORDER BY ALL", "loader  | loadtest-1 listed | qa override")
	w.selects("SELECT * FROM left_out", "loadtest-1 listed")
}

func TestAPlayerCountsFromWhenTheirGameHadTheAnswer(t *testing.T) {
	w := newWorld(t)
	for _, player := range []string{"crashed", "never", "slow", "wobbly"} {
		w.assign(player, "e", "a", 0)
		if player != "crashed" { // whose game had the answer, and was never heard from again
			w.send(player, time.Hour, "metric", "'name':'gold','value':1")
			w.send(player, 2*day, "metric", "'name':'gold','value':10")
		}
	}
	w.send("never", 2*time.Second, "assignment_missed", "'experiment':'e'")
	w.send("slow", 2*time.Second, "assignment_missed", "'experiment':'e'")
	w.send("slow", day, "assignment_received", "'experiment':'e'")
	w.send("wobbly", day, "assignment_missed", "'experiment':'e'") // long after it had the first
	w.selects("SELECT player, value FROM player_metrics WHERE metric = 'gold' ORDER BY ALL", "crashed 0 | slow 10 | wobbly 11")
	w.report("e", report.Options{}).is("excluded.unanswered", "1")
}
