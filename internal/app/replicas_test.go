package app_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
)

func TestNobodyIsSkippedWhenOneOfTwoReplicasIsBehind(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	stack := embeddedtest.Connect(t, embeddedtest.Kafka(t), embeddedtest.LaggingClickHouse(t))
	r := apptest.StartOn(t, stack, apptest.Config(t, ""), append([]app.Part{app.Privacy}, core...)...)
	const players = 25
	arrive := func(i int) {
		id := fmt.Sprint("p", i)
		send(t, r, shown(id, "b", 0, "kill-a"), events.Draft{ID: "login", Type: events.Alias, Time: at(1), Player: id, Previous: "guest-" + id})
	}
	for i := range players - 2 {
		arrive(i)
		time.Sleep(150 * time.Millisecond) // so that they fall into several passes
	}
	arrive(players - 2)
	if got := erase(t, r, fmt.Sprint("p", players-2)); got.Events != 2 || len(got.IDs) != 2 {
		t.Errorf("the erasure of someone who has just arrived took %+v", got)
	}
	inFacts := func(want uint64) {
		t.Helper()
		var got uint64
		if err := r.Store.QueryRow(r.Store.Consistent(t.Context()), "SELECT count() FROM people").Scan(&got); err != nil || got != 2*want {
			t.Errorf("the facts have %d ids, want %d: %v", got, 2*want, err)
		}
	}
	inFacts(players - 2)
	arrive(players - 1)
	r.Settle()
	if done, err := r.Rebuild(t.Context()); err != nil || done.Players != 2*(players-1) {
		t.Errorf("rebuilt %+v: %v", done, err)
	}
	inFacts(players - 1)
}
