package app_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/revisions"
	"github.com/questlog/questlog/pipeline"
)

const (
	day         = 24 * time.Hour
	goldAndShop = "quests: quests.csv\nmetrics: {gold: {event: loot, field: gold}}\n"
)

var expiring = append(slices.Clone(core), app.Expiring, app.Reporting, app.Editing, app.Privacy)

// play is history, stretched over the year that ends today, with sessions, loot, chat, traits and logins. One player stops early.
func play(seed uint64, players, boards int) (lines [][]byte) {
	rng, begins, apart := rand.New(rand.NewPCG(seed, 1)), time.Now().Truncate(day).Add(-366*day), time.Duration(360/boards)*day
	for i, d := range history(seed, players, boards) {
		seconds := d.Time.Sub(epoch) / time.Second
		if d.Player == "p1" && seconds > 600 {
			continue
		}
		d.Time, d.Session = begins.Add(seconds/60*apart+seconds%60*time.Second), fmt.Sprint("s", int(seconds/60))
		lines = append(lines, encode(d))
		add := func(kind, fields string, args ...any) {
			lines = append(lines, fmt.Appendf(nil, `{"id":"m%d","type":%q,"player":%q,"session":%q,"time":%q,%s}`,
				i, kind, d.Player, d.Session, d.Time.Add(time.Second).Format(time.RFC3339), fmt.Sprintf(fields, args...)))
		}
		switch n := rng.IntN(600); {
		case n < 100:
			add("loot", `"gold":%d`, rng.IntN(50))
		case n < 130:
			add("chat", `"text":"whisper of %s"`, d.Player)
		case n < 140:
			add("player_profile", `"traits":{"bold":%.2f}`, rng.Float64())
		case n == 140 && d.Player > "p2":
			add("alias", `"previous":"p%d"`, 1+rng.IntN(2))
		}
	}
	return lines
}

// appendLines writes to the log as an import does, with receipts that two logs share.
func appendLines(t *testing.T, r *apptest.Running, received time.Time, lines [][]byte) {
	t.Helper()
	var entries []pipeline.Entry
	for i, line := range lines {
		e, err := events.Decode(line, received)
		if err != nil {
			t.Fatal(err)
		}
		entries = append(entries, pipeline.Valid(e.Player, events.Stamp(line, received.Add(time.Duration(i-len(lines))*time.Millisecond))))
	}
	if err := r.Log.Append(t.Context(), entries...); err != nil {
		t.Fatal(err)
	}
	r.Settle()
}

func keeping(keep string) revisions.Edit {
	return revisions.Edit{Author: "test", Revise: func(h *revisions.History) (config.Document, error) {
		return h.Document.With(config.Item{Key: config.KeepEventsKey, Value: fmt.Appendf(nil, "%q", keep)}), nil
	}}
}

func keepEvents(t *testing.T, r *apptest.Running, keep string) {
	t.Helper()
	if _, _, err := r.Revisions.Save(t.Context(), keeping(keep)); err != nil {
		t.Fatal(err)
	}
}

// whatStays is all that expiry promises to leave as it was.
func whatStays(t *testing.T, r *apptest.Running, players int) map[string]any {
	t.Helper()
	if err := r.Reports().Refresh(t.Context()); err != nil {
		t.Fatal(err)
	}
	known, _ := json.MarshalIndent(states(r, players), "", " ")
	all := map[string]any{"the directors' states": string(known)}
	for _, view := range []string{"quest_offers", "sessions", "player_days", "people", "assignments", "player_metrics"} {
		all[view] = embeddedtest.Value[[]string](t, r.Stack.Store, "SELECT arraySort(groupArray(formatRow('TSV', *))) FROM "+view)
	}
	all["the report"] = string(apptest.Get[struct{ Metrics json.RawMessage }](r, "/v1/experiments/x").Metrics)
	return all
}

func TestADeploymentThatExpiresEqualsOneThatDoesNot(t *testing.T) {
	t.Parallel()
	skipIfShort(t)
	const players = 8
	seed := embeddedtest.Seed(t)
	rng, lines := rand.New(rand.NewPCG(seed, 2)), play(seed, players, 120)
	whole := apptest.StartOn(t, embeddedtest.Start(t), apptest.Config(t, goldAndShop), expiring...)
	cut := apptest.StartOn(t, embeddedtest.Start(t), apptest.Config(t, goldAndShop), expiring...)
	rounds := []string{"250d", "30d"}
	if os.Getenv("QUESTLOG_TEST_LONG") != "" {
		rounds = []string{"330d", "200d", "200d", "30d"}
	}
	for round, keep := range rounds {
		part, received := lines[round*len(lines)/len(rounds):(round+1)*len(lines)/len(rounds)], time.Now()
		appendLines(t, whole, received, part)
		appendLines(t, cut, received, part)
		keepEvents(t, cut, keep)

		// The first try is cut off somewhere, with its process.
		brief, cancel := context.WithTimeout(t.Context(), time.Duration(rng.IntN(1500))*time.Millisecond)
		_ = cut.Expiry().Now(brief)
		if cancel(); cut.Stop() != nil {
			t.Fatal("the process did not stop cleanly")
		}
		cut = apptest.StartOn(t, cut.Stack, apptest.Config(t, goldAndShop), expiring...)
		if err := cut.Expiry().Now(t.Context()); err != nil {
			t.Fatal(err)
		}
		for _, r := range []*apptest.Running{whole, cut}[:2*(round%2)] {
			if _, err := r.Rebuild(t.Context()); err != nil {
				t.Fatal(err)
			}
			if err := r.Log.SettleNotices(t.Context()); err != nil {
				t.Fatal(err)
			}
		}
		got := whatStays(t, cut, players)
		for what, want := range whatStays(t, whole, players) {
			if diff := cmp.Diff(want, got[what]); diff != "" {
				t.Fatalf("in round %d, %s differ:\n%.3000s", round, what, diff)
			}
		}
	}
	const old = "events WHERE time < now() - INTERVAL 37 DAY AND type != 'alias'"
	wantCount(t, cut, old, 0)
	const recent = "events WHERE time > now() - INTERVAL 30 DAY AND player != 'questlog'"
	if wantCount(t, cut, recent, count(t, whole, recent)); count(t, whole, old) < 1000 {
		t.Error("too little was old enough to expire")
	}
}

func TestAnEndedExperimentsMetricInSQLOutlastsItsEventsOrElseKeepsThem(t *testing.T) {
	t.Parallel()
	const experiments = "\nexperiments: [{id: x, end: 2025-03-10, variants: [{name: a}, {name: b}]}]"
	r := apptest.StartOn(t, embeddedtest.Start(t), apptest.Config(t, `metrics: {gold: {sql: "sum(toInt64(JSONExtractString(extra, 'gold')))"}}`+experiments), expiring...)
	var lines [][]byte
	for player, gold := range map[string]string{"ann": "5", "bo": "7", "cy": "lots"} {
		lines = append(lines, fmt.Appendf(nil, `{"id":1,"type":"assignment","player":%q,"time":"2025-03-01T12:00:00Z","experiment":"x","variant":"a","gold":%q}`, player, gold))
	}
	appendLines(t, r, time.Now(), lines)
	keepEvents(t, r, "30d")
	expire := func(left int) {
		t.Helper()
		if err := r.Expiry().Now(t.Context()); err != nil {
			t.Fatal(err)
		}
		wantCount(t, r, "events WHERE type = 'assignment'", left)
	}
	expire(3)
	erase(t, r, "cy")
	expire(0)
	erase(t, r, "bo")
	wantCount(t, r, "player_metrics WHERE player = 'ann' AND metric = 'gold' AND value = 5", 1)
	wantCount(t, r, "sql_answers WHERE player != 'ann'", 0)
}

func TestExpiryWaitsADayAndExportAndErasureReachWhatIsSealed(t *testing.T) {
	t.Parallel()
	r := apptest.StartOn(t, embeddedtest.Start(t), apptest.Config(t, goldAndShop), expiring...)
	appendLines(t, r, time.Now(), play(1, 2, 40))
	stored, ofP1 := count(t, r, "events WHERE player != 'questlog'"), count(t, r, "events WHERE player = 'p1'")

	plan, err := r.Revisions.Plan(t.Context(), keeping("90d"))
	if err != nil {
		t.Fatal(err)
	}
	effects, err := r.Revisions.Effects(t.Context(), plan)
	if err != nil {
		t.Fatal(err)
	}
	keepEvents(t, r, "90d")
	now := time.Now()
	for wait, want := range map[time.Duration]time.Duration{23 * time.Hour: 0, 25 * time.Hour: 90 * day} {
		if got := r.Revisions.History().KeepEvents(now.Add(wait), 0); got != want {
			t.Errorf("after %s events are kept for %s, want %s", wait, got, want)
		}
	}
	awaitRevision(t, r, 2)
	late := apptest.Post[api.Receipt](r, "/v1/events", fmt.Sprintf(`{"id":"x","type":"loot","player":"p0","time":%q}`, now.Add(-91*day).Format(time.RFC3339)))
	if len(late.Rejected) != 1 || !strings.Contains(late.Rejected[0].Error, "older than keep_events (90d)") {
		t.Errorf("an old event got %+v", late)
	}
	wantCount(t, r, "events WHERE player != 'questlog'", stored)
	if err := r.Expiry().Now(t.Context()); err != nil {
		t.Fatal(err)
	}
	if gone := stored - count(t, r, "events WHERE player != 'questlog'"); !strings.HasPrefix(effects[0].Text, fmt.Sprint(gone, " events and 0 rejects from before")) {
		t.Errorf("%d events have gone, and the dry run said %q", gone, effects)
	}
	wantCount(t, r, "events WHERE player = 'p1'", 0)
	wantCount(t, r, "sealed_facts WHERE position(events, 'whisper') > 0", 0)

	_, export := r.Do("GET", "/v1/players/p1/export", nil)
	if lines := strings.Count(string(export), `"expired":`); lines != ofP1 || !strings.Contains(string(export), `"gold":`) {
		t.Errorf("the export has %d of the player's %d events: %.300s", lines, ofP1, export)
	}
	if _, erased := r.Do("DELETE", "/v1/players/p1", nil); !strings.Contains(string(erased), fmt.Sprintf(`"events":%d`, ofP1)) {
		t.Errorf("the erasure of %d events says %s", ofP1, erased)
	}
	if _, err := r.Rebuild(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, table := range []string{"sealed_facts", "sealed_players", "page_facts"} {
		if wantCount(t, r, table+" WHERE player = 'p1'", 0); count(t, r, table+" WHERE player = 'p0'") == 0 {
			t.Errorf("%s has lost the other player", table)
		}
	}
}
