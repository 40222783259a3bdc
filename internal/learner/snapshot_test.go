package learner

import (
	"bytes"
	"errors"
	"fmt"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/pipeline"
)

func TestMain(m *testing.M) { embeddedtest.Main(m) }

func openLog(tb testing.TB) *pipeline.Log {
	tb.Helper()
	log, err := pipeline.OpenLog(tb.Context(), embeddedtest.Kafka(tb), embeddedtest.Logger(tb))
	must(tb, err)
	tb.Cleanup(log.Close)
	return log
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

var defaults, _ = config.Parse(nil, "")

// newState is partition 0, empty, on a disk of its own.
func newState(tb testing.TB) *state {
	tb.Helper()
	d, err := openDisk(tb.TempDir(), zap.NewNop())
	must(tb, err)
	s, err := emptyState(d, 0, lineageOf(new(pipeline.Notices)))
	must(tb, err)
	tb.Cleanup(func() { must(tb, errors.Join(s.close(), d.close())) })
	return s
}

// play folds a round of events for each of so many players, with room in memory for few of them.
func play(tb testing.TB, s *state, round, players int) {
	tb.Helper()
	model := bandit.NewModel()
	for i := range players {
		at := time.Unix(int64(round), 0)
		e := events.Event{ID: fmt.Sprint(round), Player: fmt.Sprint("p", i), SentTime: at, Time: at, Proposal: fmt.Sprint(round), Experiment: fmt.Sprint("x", round), Variant: "v"}
		e.Quests, e.Previous = []events.Offer{{ID: fmt.Sprint("q", i%50), Type: "kill"}}, fmt.Sprint("guest", round)
		s.folding.Lock()
		for _, e.Type = range []events.Type{events.Assignment, events.QuestProposal, events.Alias} {
			must(tb, s.fold(e.Player, &e, defaults, new(pipeline.Notices), model))
		}
		s.advance(&pipeline.Batch{Next: s.Next + 1})
		must(tb, s.evict(2_000_000))
		s.folding.Unlock()
	}
}

func encoded(tb testing.TB, s *state) (data []byte) {
	tb.Helper()
	for i := range s.Players {
		p, err := s.player(fmt.Sprint("p", i))
		must(tb, err)
		data = p.appendTo(data)
	}
	return data
}

func loadBest(t *testing.T, log *pipeline.Log) (*state, snapshotList) {
	t.Helper()
	stored, err := listSnapshots(t.Context(), log, 0)
	must(t, err)
	s := newState(t)
	id, _ := stored.best(s.lineage, pipeline.Bounds{End: 1 << 40})
	must(t, s.restore(t.Context(), log, id))
	return s, stored
}

func TestSnapshotHoldsOneOffsetWhileTheFoldGoesOn(t *testing.T) {
	const players = 14_000
	log, s := openLog(t), newState(t)
	play(t, s, 0, players)
	written := make(chan error)
	go func() { written <- s.snapshot(t.Context(), log) }()
	play(t, s, 1, players)
	must(t, <-written)

	loaded, stored := loadBest(t, log)
	if chunks := len(stored.tombstones(0)); chunks < 3 {
		t.Fatalf("the snapshot has %d chunks", chunks)
	}
	want := newState(t)
	play(t, want, 0, players)
	play(t, want, 1, int(loaded.Next-players))
	if loaded.Players != players || !bytes.Equal(encoded(t, loaded), encoded(t, want)) {
		t.Errorf("the snapshot's %d players are not the fold up to its offset, %d", loaded.Players, loaded.Next)
	}
}

func TestUnfinishedAndStaleSnapshotsArePassedOver(t *testing.T) {
	log, stale, current := openLog(t), newState(t), newState(t)
	play(t, stale, 0, 10)
	for round := range 3 {
		play(t, current, round, 10)
		must(t, current.snapshot(t.Context(), log))
	}
	killed := snapshotID{version: stateVersion, offset: 1000, format: current.Format}
	_, err := log.Snapshots.Produce(t.Context(), 0, pipeline.Record{Key: killed.key(0), Value: []byte{moreChunks, 0}})
	must(t, err)
	_, _, err = stale.writeSnapshot(t.Context(), log)
	must(t, errors.Join(err, rollSnapshots(t.Context(), log, 0)))
	loaded, stored := loadBest(t, log)
	if !bytes.Equal(encoded(t, loaded), encoded(t, current)) {
		t.Errorf("loaded the snapshot at %d, not at %d", loaded.Next, current.Next)
	}
	if len(stored) != 3 {
		t.Errorf("the two replaced snapshots should be gone: %v", stored)
	}
}

func FuzzStoredPlayer(f *testing.F) {
	s := newState(f)
	play(f, s, 0, 1)
	f.Add(encoded(f, s))
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := decodePlayer(data)
		if err != nil {
			return
		}
		again, err := decodePlayer(p.appendTo(nil))
		if err != nil || !bytes.Equal(again.appendTo(nil), p.appendTo(nil)) {
			t.Fatalf("a player changed on being stored again: %v", err)
		}
	})
}
