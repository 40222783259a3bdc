package learner

import (
	"bytes"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/pipeline"
)

func TestMain(m *testing.M) { embeddedtest.Main(m) }

func openLog(t *testing.T) *pipeline.Log {
	t.Helper()
	log, err := pipeline.OpenLog(t.Context(), embeddedtest.Kafka(t), embeddedtest.Logger(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(log.Close)
	return log
}

// play folds a round of events for each of so many players.
func play(s *state, round, players int) {
	for i := range players {
		at := time.Unix(int64(round), 0)
		e := events.Event{ID: fmt.Sprint(round), Player: fmt.Sprint("p", i), SentTime: at, Time: at, Proposal: fmt.Sprint(round), Experiment: fmt.Sprint("x", round), Variant: "v"}
		e.Quests = []events.Offer{{ID: fmt.Sprint("q", i%50), Type: "kill"}}
		for _, e.Type = range []events.Type{events.Assignment, events.QuestProposal} {
			s.fold(&e, s.next)
			s.advance(&pipeline.Batch{Next: s.next + 1})
		}
	}
}

func encoded(s *state) (data []byte) {
	for _, p := range s.order {
		data = p.appendTo(data)
	}
	return data
}

func loadBest(t *testing.T, log *pipeline.Log) (*state, storedSnapshots) {
	t.Helper()
	stored, err := readSnapshots(t.Context(), log, 0, 0)
	if err != nil {
		t.Fatal(err)
	}
	id, _ := stored.best(bandit.Rules{})
	loaded, err := stored.load(id, bandit.Rules{})
	if err != nil {
		t.Fatal(err)
	}
	return loaded, stored
}

func TestSnapshotHoldsOneOffsetWhileTheFoldGoesOn(t *testing.T) {
	log, s := openLog(t), newState(0, 0, bandit.Rules{})
	play(s, 0, 24_000)
	want, offset := encoded(s), s.next
	if len(want) < 2*chunkSize {
		t.Fatalf("%d bytes would not span chunks", len(want))
	}
	write, written := s.freeze(log), make(chan error)
	play(s, 1, 5000)
	go func() { written <- write(t.Context()) }()
	play(s, 2, 25_000)
	if err := <-written; err != nil {
		t.Fatal(err)
	}
	if loaded, _ := loadBest(t, log); loaded.next != offset || !bytes.Equal(encoded(loaded), want) {
		t.Errorf("the snapshot is at %d with %d players, not at %d as it was frozen", loaded.next, len(loaded.order), offset)
	}
}

func TestUnfinishedAndStaleSnapshotsArePassedOver(t *testing.T) {
	log := openLog(t)
	stale, current := newState(0, 0, bandit.Rules{}), newState(0, 0, bandit.Rules{})
	play(stale, 0, 10)
	for round := range 3 {
		play(current, round, 10)
		if err := current.freeze(log)(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	killed := newSnapshotWriter(log, 0, 0, 1000, bandit.Rules{})
	killed.pending = make([]byte, chunkSize)
	if err := errors.Join(killed.flush(t.Context()), stale.freeze(log)(t.Context())); err != nil {
		t.Fatal(err)
	}
	loaded, stored := loadBest(t, log)
	if !bytes.Equal(encoded(loaded), encoded(current)) {
		t.Errorf("loaded the snapshot at %d, not at %d", loaded.next, current.next)
	}
	if keys := stored.keys(0); len(keys) != 3 {
		t.Errorf("the two replaced snapshots should be gone: %q", keys)
	}
}

func FuzzStoredPlayer(f *testing.F) {
	s := newState(0, 0, bandit.Rules{})
	play(s, 0, 1)
	f.Add(encoded(s))
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := (&decoder{data: data}).player()
		if err != nil {
			return
		}
		again, err := (&decoder{data: p.appendTo(nil)}).player()
		if err != nil || !bytes.Equal(again.appendTo(nil), p.appendTo(nil)) {
			t.Fatalf("a player changed on being stored again: %v", err)
		}
	})
}
