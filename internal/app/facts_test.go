package app_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/privacy"
	"github.com/questlog/questlog/pipeline"
)

func TestReducersShareThePeopleAndCountInTheLag(t *testing.T) {
	const players = 40
	first := start(t, "")
	show := func(r *apptest.Running, round int) {
		var drafts []events.Draft
		for i := range players {
			drafts = append(drafts, shown(fmt.Sprint("p", i), fmt.Sprint("b", round), round, "kill-01"))
		}
		send(t, r, drafts...)
		r.Settle()
	}
	show(first, 0)
	second := apptest.StartOn(t, first.Stack, apptest.Config(t, ""), app.Ingest)
	show(second, 1)
	wantCount(t, first, "quest_offers", 2*players)
	_ = second.Stop()
	show(first, 2)
	wantCount(t, first, "quest_offers", 3*players)

	if _, counted := apptest.Get[app.Status](first, "/v1/status").LagByGroup[pipeline.FactsGroup]; !counted {
		t.Error("the status has no lag for the reducer")
	}

	// A rebuild mends rows that were lost, and drops those that no event accounts for.
	for _, damage := range []string{"page_facts DELETE WHERE player = 'p1'", "event_log DELETE WHERE player IN ('p2', 'p3')"} {
		if err := first.Store.Exec(t.Context(), "ALTER TABLE "+damage+" SETTINGS mutations_sync = 1"); err != nil {
			t.Fatal(err)
		}
	}
	if err := first.Facts.Rebuild(t.Context(), nil); err != nil {
		t.Fatal(err)
	}
	wantCount(t, first, "quest_offers", 3*(players-2))
}

func TestErasureReachesTheFactsAndSparesWhatIsSentMeanwhile(t *testing.T) {
	r := start(t, "")
	post := func(format string, args ...any) {
		t.Helper()
		if status, body := r.Do("POST", "/v1/events", fmt.Appendf(nil, format, args...)); status != http.StatusAccepted && status != http.StatusOK {
			t.Fatalf("%d: %s", status, body)
		}
	}
	post(`{"id":1,"time":1700000000,"player":"guest","type":"assignment","experiment":"e","variant":"a"}
		{"id":2,"time":1700000001,"player":"guest","type":"feedback","text":"before"}
		{"id":3,"time":1700000002,"player":"account","type":"alias","previous":"guest"}
		{"id":4,"time":1700000003,"player":"other","type":"feedback","text":"other"}`)
	r.Settle()
	wantCount(t, r, "feedback WHERE player = 'account'", 1)

	erased := make(chan error)
	go func() {
		_, err := r.People().Forget(t.Context(), privacy.Request{Player: "guest"})
		erased <- err
	}()
	embeddedtest.WaitFor(t, "the notice", func() bool {
		erasure, posted := r.Log.Notices().Erasure("account")
		return posted && time.Since(erasure.At) > 5*time.Millisecond
	})
	post(`{"id":5,"time":%d,"player":"account","type":"feedback","text":"since"}`, time.Now().UnixMilli())
	if err := <-erased; err != nil {
		t.Fatal(err)
	}
	r.Settle()
	wantCount(t, r, "feedback WHERE text IN ('since', 'other')", 2)
	wantCount(t, r, "page_facts WHERE player = 'guest' OR has(ids, 'guest') OR has(remarks.text, 'before')", 0)
	wantCount(t, r, "(SELECT player FROM exposure_facts UNION ALL SELECT player FROM alias_facts)", 0)
}

func TestALongHistoryThatIsFoldedAgainLosesNothing(t *testing.T) {
	const past, batch = 55_000, 5000
	r := start(t, "")
	for first := 0; first < past; first += batch {
		var drafts []events.Draft
		for i := first; i < first+batch; i++ {
			drafts = append(drafts, did("bot", "tick", i, "", ""))
		}
		send(t, r, drafts...)
	}
	r.Settle()
	send(t, r, did("bot", "tick", -1e9, "", ""), shown("p", "b", 0, "kill-01"))
	r.Settle()
	wantCount(t, r, "quest_offers", 1)
	send(t, r, shown("bot", "b", past, "kill-01"))
	embeddedtest.WaitFor(t, "the bot's facts", func() bool {
		return embeddedtest.Value[uint64](t, r.Store, "SELECT sum(events) FROM page_facts FINAL WHERE player = 'bot'") == past+2
	})
	wantCount(t, r, "quest_offers", 2)
}
