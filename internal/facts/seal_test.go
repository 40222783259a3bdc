package facts_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/facts"
)

// seal seals the events before some time after the opening, and deletes them.
func (w *world) seal(after time.Duration) {
	w.Helper()
	w.reduce()
	sealed, err := facts.New(nil, w.store, embeddedtest.Logger(w)).Seal(w.Context(), opening.Add(after))
	w.must(err)
	w.must(w.store.Exec(w.Context(), "ALTER TABLE event_log DELETE WHERE "+sealed+" SETTINGS mutations_sync = 2"))
}

func TestSealedEventsAreNeverNeededAgain(t *testing.T) {
	rng, whole, sealed := rand.New(rand.NewPCG(7, 8)), newWorld(t), newWorld(t)
	both := func(do func(w *world)) {
		do(whole)
		do(sealed)
	}
	compare := func(when string) {
		t.Helper()
		got := sealed.everything()
		for view, want := range whole.everything() {
			sealed.same(when+": "+view, got[view], want)
		}
	}
	var sent []*events.Event
	for i := range 16 {
		sent = append(sent, whole.messy(rng, fmt.Sprint("p", i), 100+rng.IntN(400))...)
	}
	sealed.ids = whole.ids
	both(func(w *world) {
		w.configure()
		for _, e := range sent {
			w.append(e)
		}
	})
	sealed.seal(2 * day)
	sealed.seal(5 * day)
	sealed.selects(fmt.Sprintf("SELECT count() BETWEEN 100 AND %d FROM event_log", len(sent)/2), "1")
	compare("once sealed")

	both(func(w *world) {
		w.send("p1", 30*day, "alias", "'previous':'p2'")
		w.send("p3", -3*day, "session_start", "'session':'before all else'")
		w.send("p3", -3*day, "assignment", "'experiment':'e1','variant':'a'")
		for i := range 16 {
			w.send(fmt.Sprint("p", i), 20*day, "session_start", "'session':'perhaps their first'")
		}
		for _, e := range slices.Backward(sent[:300]) { // an old file is imported again
			w.append(e)
		}
	})
	compare("after an alias, early events and copies")

	both(func(w *world) {
		w.declare(40*day, "passive_events: [move]\nmetrics: {dear: {event: purchase, field: price, where: event.price > 4, once_per: price}}")
	})
	compare("with other passive events and a new metric")

	for _, table := range facts.Tables {
		sealed.must(sealed.store.Exec(t.Context(), "TRUNCATE TABLE "+table))
	}
	sealed.reduce()
	compare("after a rebuild")
}
