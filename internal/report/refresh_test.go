package report_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/report"
)

func (w *world) refresher() func() error {
	refresh := report.NewService(w.store, config.NewLive(w.config("staff: []")), embeddedtest.Logger(w.TB)).Refresher()
	return func() error {
		w.flush()
		return refresh(w.Context())
	}
}

func TestFailingExperimentDoesNotKeepTheOthersRefreshing(t *testing.T) {
	w := newWorld(t)
	w.assign("p", "sound", "a", 0)
	for i := range 102 {
		w.assign(fmt.Sprint("q", i), "broken", fmt.Sprint(i/2), 0)
	}
	refresh := w.refresher()
	if err := refresh(); err == nil || !strings.Contains(err.Error(), "51 variants") {
		t.Fatalf("the first refresh: %v", err)
	}
	const stored = "SELECT DISTINCT experiment FROM experiment_results"
	w.selects(stored, "sound")

	// A refresh that did any work would store the report again.
	w.must(w.store.Exec(t.Context(), "TRUNCATE TABLE result_log"))
	w.must(refresh())
	w.selects(stored, "")

	w.assign("r", "sound", "b", 0)
	w.must(refresh()) // broken has no new facts
	w.selects(stored, "sound")

	w.send("q0", 0, "move", "")
	if refresh() == nil {
		t.Error("new events did not bring another try")
	}
}

func TestStrayExperimentsDoNotHoldUpTheRealOnes(t *testing.T) {
	w := newWorld(t)
	w.declare(-day, "experiments: [{id: defined, "+twoVariants+"}]")
	w.assign("p", "defined", "a", 0)
	for i := range 5000 {
		w.assign("vandal", fmt.Sprint("stray", i), "a", time.Hour)
	}
	w.assign("p", "popular", "a", 0)
	w.assign("q", "popular", "b", 0)
	w.must(w.refresher()())
	w.selects("SELECT uniqExactIf(experiment, experiment IN ('defined', 'popular')), uniqExact(experiment) < 100 FROM experiment_results", "2 1")
}

func TestOldHistoryKeepsEachDaysLastReport(t *testing.T) {
	w := newWorld(t)
	recent := time.Since(opening) - time.Hour
	for experiment, times := range map[string][]time.Duration{"e": {0, time.Hour, day, day + 2*time.Hour, recent, recent + time.Second}, "f": {0}} {
		for i, after := range times {
			w.must(report.Save(t.Context(), w.store, &report.Report{Experiment: experiment, ComputedAt: opening.Add(after), PlannedPlayers: i}))
		}
	}
	w.must(w.refresher()())
	// The refresh stores a report of its own, with the default plan of 500.
	w.selects("SELECT experiment, value FROM experiment_history WHERE figure = 'planned_players' ORDER BY ALL", "e 1 | e 3 | e 4 | e 5 | e 500 | f 0 | f 500")
}
