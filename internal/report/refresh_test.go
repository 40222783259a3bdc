package report_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/report"
)

// another returns a service that remembers nothing, as a command's does.
func (w *world) another() *report.Service {
	return report.NewService(w.store, nil, embeddedtest.Logger(w.TB))
}

func (w *world) list(s *report.Service) string {
	w.Helper()
	w.flush()
	listings, err := s.ListCurrent(w.Context(), nil)
	w.must(err)
	var lines []string
	for _, l := range listings.Experiments {
		lines = append(lines, strings.TrimSpace(fmt.Sprintln(l.Experiment, l.State, l.Players, l.Outcome, strings.Join(l.Notes, " "))))
	}
	return strings.Join(lines, " | ")
}

func TestARefreshEqualsAReportFromScratch(t *testing.T) {
	const settings = `
staff: [p3]
metrics:
  spent: {event: purchase, field: price, where: event.price > 1, window: 3d}
  slow: {event: purchase, field: price, percentile: 80}
  orders: {sql: "countIf(type = 'purchase')"}
experiments: [{id: e, primary: spent, variants: [{name: a}, {name: b}, {name: c, stopped: %v}]}]`
	w, rng := newStorageWorld(t), rand.New(rand.NewPCG(1, 2))
	w.declare(-day, fmt.Sprintf(settings, false))
	for round := range 6 {
		for range 150 {
			n, after := rng.IntN(20+15*round), time.Duration(rng.IntN(48*(round+1)))*time.Hour
			switch player := fmt.Sprint("p", n); rng.IntN(12) {
			case 0, 1, 2:
				w.assign(player, []string{"e", "e", "f"}[rng.IntN(3)], string(rune('a'+(n+rng.IntN(30)/29)%3)), after)
			case 3, 4, 5:
				w.play(player, after, rng.IntN(3), time.Duration(rng.IntN(90))*time.Minute)
			case 6:
				w.send(player, after, "alias", "'previous':'p%d'", rng.IntN(400))
			case 7:
				w.send(player, after, "metric", "'name':'m%d','value':%d", rng.IntN(round+1), rng.IntN(5))
			default:
				w.send(player, after, "purchase", "'price':%d", rng.IntN(9))
			}
		}
		if round == 3 {
			w.declare(5*day, fmt.Sprintf(settings, true))
		}
		if w.flush(); round%3 == 2 { // another process goes first
			w.must(w.another().Refresh(t.Context()))
		}
		w.must(w.reports.Refresh(t.Context()))
	}
	stored := func() (all string) {
		for _, view := range []string{"player_metrics", "assignments", "left_out", "(SELECT * EXCEPT computed_at FROM experiment_results)"} {
			all += w.rows("SELECT * FROM " + view + " ORDER BY ALL")
		}
		return all
	}
	kept, refreshed := w.report("e", report.Options{}).json, stored()
	w.must(w.store.Exec(t.Context(), "TRUNCATE TABLE player_results"))
	w.must(w.store.Exec(t.Context(), "TRUNCATE TABLE latest_results"))
	w.reports = w.another()
	if stored() != refreshed || w.report("e", report.Options{}).json != kept {
		t.Error("the refreshed report, or its players, are not those of one made from scratch")
	}
	w.selects("SELECT countIf(metric = 'orders') > 30, uniqExact(experiment) FROM player_metrics", "1 2")
}

func TestAReportInMemoryGivesWayToOneThatAnotherProcessStored(t *testing.T) {
	w := newStorageWorld(t)
	const experiment = "experiments: [{id: e, variants: [{name: a}, {name: b}]}]"
	w.declare(-day, experiment)
	w.assign("ann", "e", "a", 0)
	w.assign("bo", "e", "a", 0)
	w.report("e", report.Options{}).is("players.a", "2")

	w.declare(day, "staff: [bo]\n"+experiment)
	w.flush()
	w.must(w.another().Refresh(t.Context()))
	w.send("outsider", day, "session_start", "")
	w.flush()
	w.must(w.reports.Refresh(t.Context()))
	w.report("e", report.Options{}).is("players.a", "1")
}

func TestOnlyThePlayersWhoChangedAreStoredAgain(t *testing.T) {
	w := newStorageWorld(t)
	w.declareGold(-day, controlAndNew)
	w.enrol("control", 30, 0, gold(10))
	w.enrol("new", 30, 0, gold(10))
	const latest = "SELECT groupArray(player) FROM player_results WHERE version = (SELECT max(version) FROM player_results)"
	w.selects("SELECT count() FROM player_metrics WHERE metric = 'gold'", "60")
	for _, player := range []string{"new7", "control3"} {
		w.send(player, time.Minute, "metric", "'name':'gold','value':1")
		w.selects(latest, "['"+player+"']")
		w.reports = w.another()
	}
}

func TestTheListFollowsARampAStopAndAWinner(t *testing.T) {
	const three = "variants: [{name: control}, {name: good}, {name: bad, stopped: %v}]"
	w := newStorageWorld(t)
	for i, step := range []struct{ settings, want string }{
		{"traffic: 10%, " + fmt.Sprintf(three, false), "e running 0 too_early"},
		{fmt.Sprintf(three, true), "e running 150 better bad is stopped."},
		{"layer: shop, " + fmt.Sprintf(three, false) + "}, {id: f, layer: shop, " + controlAndNew, "f running 0 too_early It shares the layer shop with e. | e running 150 better It shares the layer shop with f."},
		{"winner: good, " + fmt.Sprintf(three, false), "f ended 0 too_early It was taken out of the config. | e shipped 150 better Everyone who qualifies gets good."},
	} {
		w.declareGold(time.Duration(i-1)*day+2*time.Hour, step.settings)
		if got := w.list(w.reports); got != step.want {
			t.Errorf("step %d: %s\nwant %s", i, got, step.want)
		}
		for variant, amount := range map[string]int{"control": 10, "good": 15, "bad": 5} {
			if i == 0 {
				w.enrol(variant, 50, 0, gold(amount))
			}
		}
	}
}

func TestAVerdictThatIsOlderThanTheDataIsMarked(t *testing.T) {
	w := newWorld(t)
	w.assign("p", "e", "a", 0)
	w.list(w.reports)
	for _, stale := range []bool{false, true} {
		listings, err := w.reports.ListStored(t.Context())
		if w.must(err); listings.Experiments[0].Stale != stale {
			t.Errorf("%+v", listings)
		}
		w.assign("q", "e", "b", 0)
		w.flush()
	}
}

func TestAnExperimentThatCannotBeReportedHoldsUpNoOther(t *testing.T) {
	w := newWorld(t)
	w.assign("p", "sound", "a", 0)
	for i := range 102 {
		w.assign(fmt.Sprint("q", i), "broken", fmt.Sprint(i/2), 0)
	}
	w.selects("SELECT DISTINCT experiment FROM experiment_results", "sound")
	listings, err := w.reports.List(t.Context())
	if w.must(err); !strings.Contains(listings.Experiments[0].Headline, "51 variants") {
		t.Errorf("%+v", listings)
	}
}

func TestMadeUpExperimentsDoNotFillTheResults(t *testing.T) {
	w := newWorld(t)
	w.declare(-day, "experiments: [{id: defined, "+twoVariants+"}]")
	w.assign("p", "defined", "a", 0)
	for i := range 600 {
		w.assign("vandal", fmt.Sprint("stray", i), "a", time.Hour)
	}
	w.assign("p", "popular", "a", 0)
	w.assign("q", "popular", "b", 0)
	w.selects("SELECT uniqExactIf(experiment, experiment IN ('defined', 'popular')), uniqExact(experiment) < 100, (SELECT count() FROM assignments) FROM experiment_results", "2 1 603")
}

func TestOldHistoryKeepsEachDaysLastReport(t *testing.T) {
	w := newStorageWorld(t)
	recent := time.Since(opening) - time.Hour
	for experiment, times := range map[string][]time.Duration{"e": {0, time.Hour, day, day + 2*time.Hour, recent, recent + time.Second}, "f": {0}} {
		for i, after := range times {
			w.must(w.store.Exec(t.Context(), fmt.Sprintf("INSERT INTO result_log (experiment, computed_at, value) VALUES ('%s', %d, %d)", experiment, opening.Add(after).UnixMilli(), i)))
		}
	}
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- w.reports.Run(ctx) }()
	embeddedtest.WaitFor(t, "the thinning", func() bool {
		return w.rows("SELECT experiment, value FROM experiment_history ORDER BY ALL") == "e 1 | e 3 | e 4 | e 5 | f 0"
	})
	stop()
	w.must(<-done)
}
