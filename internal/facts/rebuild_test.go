package facts_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/internal/facts/history"
	"github.com/questlog/questlog/internal/report"
)

// No ingest has committed these events, and in the long form a guest is more than a step of the pass before their account.
func TestARebuildScansEveryStoredEventOnce(t *testing.T) {
	t.Parallel()
	others := size(10, 50_000)
	stack := embeddedtest.Start(t)
	w := &world{TB: t, store: stack.Store, reports: report.NewService(stack.Store, nil, embeddedtest.Logger(t))}
	w.send("a guest", 0, "move", "")
	w.send("the account", time.Minute, "alias", "'previous':'a guest'")
	w.send("the account", 2*time.Minute, "move", "")
	for i := range others {
		w.send(fmt.Sprint("p", i), 0, "move", "")
	}
	w.flush()
	var mu sync.Mutex
	scanned := 0
	w.must(facts.New(stack.Log, stack.Store, embeddedtest.Logger(t)).Rebuild(t.Context(), func(_ context.Context, _ []string, stored [][]history.Event) error {
		mu.Lock()
		defer mu.Unlock()
		for _, events := range stored {
			scanned += len(events)
		}
		return nil
	}))
	if scanned != others+3 {
		t.Errorf("%d events were scanned, want %d", scanned, others+3)
	}
	w.selects("SELECT player, sum(events) FROM page_facts FINAL WHERE player NOT LIKE 'p%' GROUP BY player", "the account 3")
}
