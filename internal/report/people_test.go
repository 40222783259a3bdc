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
