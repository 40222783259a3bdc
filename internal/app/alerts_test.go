package app_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/internal/access"
	"github.com/questlog/questlog/internal/alerts"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
)

const canaries = `
metrics: {gold: {event: loot, field: gold}}
experiments:
  - {id: canary, primary: gold, on_harm: stop, overrides: {tester: fine}, variants: [{name: old, params: {gold: 20}}, {name: broken, params: {gold: 8}}, {name: fine, params: {gold: 20}}]}
  - {id: quiet, primary: gold, on_harm: stop, variants: [{name: a}, {name: b}]}
`

func TestAHarmfulVariantIsStoppedAndAnnouncedOnce(t *testing.T) {
	t.Parallel()
	var (
		mu    sync.Mutex
		tries []string
		heard []alerts.Alert
	)
	r := apptest.StartOn(t, embeddedtest.Start(t), apptest.Config(t, canaries), app.Ingest, app.Declare, app.Learner)
	flaky := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		body, _ := io.ReadAll(req.Body)
		signer, _ := webhooks.NewWebhook(access.AlertSecret(r.Log.Notices()))
		var alert alerts.Alert
		if err := errors.Join(signer.Verify(body, req.Header), json.Unmarshal(body, &alert)); err != nil {
			t.Errorf("%s: %v", body, err)
		}
		if tries = append(tries, req.Header.Get("webhook-id")); len(tries) == 1 {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		heard = append(heard, alert)
	}))
	t.Cleanup(flaky.Close)
	hanging := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-t.Context().Done() }))
	t.Cleanup(hanging.Close)
	startSite := func() *apptest.Running {
		none, _ := config.Parse(nil, "")
		flags := app.HTTP{Listen: "127.0.0.1:0", Access: httpapi.Access{RateLimit: 1e6}, Receivers: alerts.Receivers{URLs: []string{hanging.URL, flaky.URL}}}
		return apptest.Serve(t, r.Stack, none, flags, app.Queries, app.Reporting, app.Alerting)
	}
	sites := []*apptest.Running{startSite(), startSite()}

	// Simulated players, whose loot is what their variant says, give or take. The tester's would hide the harm.
	rng, inBroken := rand.New(rand.NewPCG(1, 2)), ""
	var loot []string
	for i := range 600 {
		id := fmt.Sprint("p", i)
		if i == 0 {
			id = "tester"
		}
		got := apptest.Post[api.Assignments](r, "/v1/assignments", fmt.Sprintf(`{"player":%q}`, id)).Assignments["canary"]
		gold := 20 + 4*rng.NormFloat64()
		if got.Variant == "broken" {
			gold, inBroken = gold-12, id
		}
		loot = append(loot, fmt.Sprintf(`{"id":"l","type":"loot","player":%q,"time":%q,"gold":%.1f}`, id, time.Now().Add(time.Millisecond).Format(time.RFC3339Nano), gold))
	}
	apptest.Post[any](r, "/v1/events", "["+strings.Join(loot, ",")+"]")
	embeddedtest.WaitFor(t, "the alert", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(heard) > 0
	})
	awaitRevision(t, r, 2)
	if revision := r.Revisions.History().Revisions[1]; revision.Author != "questlog" {
		t.Errorf("the stop is by %q", revision.Author)
	}
	if got := apptest.Post[api.Assignments](r, "/v1/assignments", fmt.Sprintf(`{"player":%q}`, inBroken)).Assignments["canary"]; string(got.Params["gold"]) != "20" {
		t.Errorf("a player of the broken variant now gets %+v", got)
	}
	// The harm may have been seen before the last partitions were reduced.
	embeddedtest.WaitFor(t, "all but the tester to count", func() bool {
		players := apptest.Get[struct{ Players map[string]int }](sites[0], "/v1/experiments/canary").Players
		return players["old"]+players["broken"]+players["fine"] == 599
	})

	// Whoever sends next knows what was said.
	for _, site := range sites {
		if err := site.Stop(); err != nil {
			t.Fatal(err)
		}
	}
	next := startSite()
	embeddedtest.WaitFor(t, "the next service to try the receiver that hangs", func() bool {
		_, series := next.Do("GET", "/metrics", nil)
		return strings.Contains(string(series), `questlog_experiment_harm{experiment="canary",variant="broken"} 0`) &&
			strings.Contains(string(series), "questlog_alert_receivers_failing 1")
	})
	mu.Lock()
	defer mu.Unlock()
	if len(heard) != 1 || heard[0].Kind != "harm" || !slices.Equal(heard[0].Stopped, []string{"broken"}) || tries[0] != tries[1] {
		t.Errorf("the receiver heard %+v, in the tries %q", heard, tries)
	}
	if now := r.Config.Current().Revision.Number; now != 2 {
		t.Errorf("there are %d revisions", now)
	}
}
