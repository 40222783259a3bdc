package report_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/report"
	"github.com/questlog/questlog/internal/report/wording"
)

func TestServiceReportsOverHTTPAndRefreshesResults(t *testing.T) {
	t.Parallel()
	running := apptest.StartOn(t, embeddedtest.Start(t), apptest.Config(t, "experiments: [{id: e, "+twoVariants+"}]"),
		app.Ingest, app.Declare, app.Queries, app.Reporting)
	w := &world{TB: t, store: running.Stack.Store}
	enrol := func(from, to int) {
		var lines []string
		for i := from; i < to; i++ {
			lines = append(lines,
				fmt.Sprintf(`{"id":1,"type":"assignment","time":"2025-03-01T00:00:00Z","player":"p%d","experiment":"e","variant":"%c"}`, i, 'a'+i%2),
				fmt.Sprintf(`{"id":2,"type":"metric","time":"2025-03-02T00:00:00Z","player":"p%d","name":"gold","value":%[1]d}`, i))
		}
		apptest.Post[struct{}](running, "/v1/events", strings.Join(lines, "\n"))
		embeddedtest.WaitFor(t, "the facts", func() bool { return w.rows("SELECT sum(events) FROM page_facts FINAL") == fmt.Sprint(2*to) })
	}
	enrol(0, 4)

	r := apptest.Get[wording.Report](running, "/v1/experiments/e?control=b&from=2025-03-02&paired=false")
	if got := r.Metrics["gold"].Comparisons["a"].Difference; r.Control != "b" || *got != -1 {
		t.Errorf("against %s the difference is %v", r.Control, *got)
	}
	for path, want := range map[string]string{
		"nope":                            `404 {"error":"there is no experiment \"nope\": the known ones are \"e\""}`,
		"e?from=1/2/2025":                 `400 {"error":"from is \"1/2/2025\"`,
		"e?to=20250302":                   `400 {"error":"to is \"20250302\"`,
		"e?from=2025-03-02&to=2025-03-01": `400 {"error":"from must be before to`,
		"e?paired=maybe":                  `400 {"error":"paired is`,
		"e?contrl=b":                      `400 {"error":"there is no parameter \"contrl\"`,
	} {
		status, body := running.Do(http.MethodGet, "/v1/experiments/"+path, nil)
		if got := fmt.Sprintf("%d %s", status, body); !strings.HasPrefix(got, want) {
			t.Errorf("%s: %s", path, got)
		}
	}

	if _, body := running.Do(http.MethodGet, "/v1/experiments/e?format=markdown", nil); !strings.HasPrefix(string(body), "# Experiment e\n") {
		t.Errorf("as Markdown: %s", body)
	}

	refresh := func(players string) {
		ctx, stop := context.WithCancel(t.Context())
		var group errgroup.Group
		group.Go(func() error {
			return report.NewService(w.store, running.Config, running.Logger).Run(ctx)
		})
		embeddedtest.WaitFor(t, "a refresh", func() bool {
			return w.rows("SELECT sum(value) FROM experiment_results WHERE section = 'players'") == players
		})
		stop()
		w.must(group.Wait())
	}
	refresh("4")
	enrol(4, 6)
	refresh("6")
	w.selects("SELECT figure, round(value, 4) FROM experiment_results WHERE metric = 'gold' AND variant = 'b' AND figure IN ('mean', 'welch.t', 'welch.ci_low') ORDER BY 1",
		"mean 3 | welch.ci_low -3.5339 | welch.t 0.6124") // by hand: 1, 3, 5 against 0, 2, 4 has SE = sqrt(8/3) on 4 degrees of freedom
	w.selects("SELECT DISTINCT value FROM experiment_history WHERE metric = 'gold' AND variant = 'b' AND figure = 'mean' ORDER BY 1", "2 | 3")
	listed := apptest.Get[struct{ Experiments []wording.Listing }](running, "/v1/experiments").Experiments
	if len(listed) != 1 || listed[0].Players != 6 || !listed[0].Defined || listed[0].Outcome != "too_early" {
		t.Errorf("listed %+v", listed)
	}
}
