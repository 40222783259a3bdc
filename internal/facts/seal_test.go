package facts_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/metric"
)

// seal seals the events before some time after the opening, and deletes them.
func (w *world) seal(after time.Duration) {
	w.Helper()
	w.reduce()
	keep, err := w.reports.Needs(w.Context())
	w.must(err)
	sealed, err := facts.New(nil, w.store, embeddedtest.Logger(w)).Seal(w.Context(), opening.Add(after), keep)
	w.must(err)
	w.must(w.store.Exec(w.Context(), "ALTER TABLE event_log DELETE WHERE "+sealed+" SETTINGS mutations_sync = 2"))
}

// cutBlocks lists the details of the blocks that a window cuts every ten minutes, for each of some people.
func (w *world) cutBlocks(people []string) string {
	w.Helper()
	state, err := facts.ReadState(w.Context(), w.store)
	w.must(err)
	window := metric.Between(opening.UnixMilli(), opening.Add(10*day).UnixMilli())
	for at := window.From; at < window.Until; at += (10 * time.Minute).Milliseconds() {
		window.Turns = append(window.Turns, at)
	}
	selection := facts.Selection{Span: window.Span, Windows: func(int) []metric.Window { return []metric.Window{*window} }}
	lines := make([]string, len(people))
	w.must(state.ReadHistories(w.Context(), facts.Run{People: people}, selection, func(n int, h *metric.History) {
		for _, b := range h.Blocks {
			if window.Cuts(&b) {
				for _, detail := range b.Details {
					lines[n] += fmt.Sprint(people[n], detail, " | ")
				}
			}
		}
	}))
	return strings.Join(lines, "")
}

func TestSealedEventsAreNeverNeededAgain(t *testing.T) {
	t.Parallel()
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
		people := []string{"p1", "p3", "p4", "p5", "p6", "p7"}
		want := whole.cutBlocks(people)
		if sealed.same(when+": details", sealed.cutBlocks(people), want); len(want) < 10_000 {
			t.Errorf("too few blocks are cut: %s", want)
		}
		sealed.selects(fmt.Sprint("SELECT countIf(details != '') FROM week_facts FINAL WHERE type = '' AND day < ", facts.SealedBound(opening.Add(5*day)).Unix()/86400), "0")
	}
	// The usual form compares only once all has been done, and after a rebuild.
	along := func(when string) {
		t.Helper()
		if long {
			compare(when)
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
	sealed.seal(0)
	sealed.seal(5 * day)
	sealed.selects(fmt.Sprintf("SELECT count() BETWEEN 100 AND %d FROM event_log", len(sent)/2), "1")
	along("once sealed")

	both(func(w *world) {
		w.send("p1", 30*day, "alias", "'previous':'p2'")
		w.send("p3", -3*day, "session_start", "'session':'before all else'")
		w.send("p3", -day, "purchase", "'price':7")
		w.send("p3", -3*day, "assignment", "'experiment':'e1','variant':'a'")
		for i := range 16 {
			w.send(fmt.Sprint("p", i), 20*day, "session_start", "'session':'perhaps their first'")
		}
		for _, e := range slices.Backward(sent[:300]) { // an old file is imported again
			w.append(e)
		}
	})
	along("after an alias, early events and copies")
	sealed.seal(5 * day)
	along("once those are sealed too")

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

func TestWhatHasExpiredIsSaidAndAFinishedReportStands(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	w := newWorld(t)
	const (
		metrics     = "metrics: {spent: {event: purchase, field: price}, orders: {sql: \"countIf(type = 'purchase')\"}"
		experiments = "}\nexperiments: [{id: e, end: 2025-03-10, variants: [{name: a}, {name: b}]}, {id: open, variants: [{name: a}, {name: b}]}]"
	)
	w.declare(-day, metrics+experiments)
	for i := range 6 {
		player := fmt.Sprint("p", i)
		w.assign(player, []string{"a", "b"}[i%2], 0)
		w.send(player, 0, "assignment", "'experiment':'open','variant':'a'")
		for n := range i {
			w.send(player, time.Duration(n-1)*day, "purchase", "'price':%d,'tax':1,'email':'ann@example.com'", i)
			w.send(player, time.Duration(n)*day, "session_start", "'email':'ann@example.com','context':{'platform':'pc'}")
		}
	}
	w.reduce()
	from, id, err := w.reports.RawNeededFrom(t.Context())
	if w.must(err); id != "open" || !from.Equal(opening.Add(-14*day)) {
		t.Errorf("%s needs the events from %v", id, from)
	}
	const figures = "SELECT * EXCEPT computed_at FROM experiment_results WHERE experiment = 'e' ORDER BY ALL"
	before := w.rows(figures)
	if _, refused, err := w.reports.StoreAnswers(t.Context(), opening.Add(30*day)); err != nil || refused != "" {
		t.Fatal(refused, err)
	}
	w.seal(30 * day)
	w.reduce()
	w.same("the finished report", w.rows(figures), before)
	w.selects("SELECT countIf(events LIKE '%ann@%'), countIf(events LIKE '%platform%') > 0 FROM sealed_facts", "0 1")
	w.selects("SELECT countIf(fields LIKE '%ann@%') FROM week_facts", "0")

	w.declare(39*day, "metrics: {"+experiments) // an edit that is then undone
	w.selects("SELECT count() FROM player_metrics WHERE metric = 'orders'", "0")
	w.declare(40*day, metrics+", tax: {event: purchase, field: tax}, purchases: {event: purchase}"+experiments)
	const sums = "SELECT experiment, metric, sum(value) FROM player_metrics WHERE metric IN ('spent', 'orders', 'tax', 'purchases') GROUP BY ALL ORDER BY ALL"
	w.selects(sums, "e orders 10 | e purchases 10 | e spent 40 | open purchases 10 | open spent 40")
	w.selects("SELECT count() FROM experiment_results WHERE text = 'The metric tax has no values, as it reads events from before 2025-03-27, which have expired.'", "2")
}
