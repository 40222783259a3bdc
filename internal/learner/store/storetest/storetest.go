// Package storetest fills stores for the tests of the learner's packages.
package storetest

import (
	"testing"

	"go.uber.org/zap"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/learner/state"
	"github.com/questlog/questlog/internal/learner/state/statetest"
	"github.com/questlog/questlog/internal/learner/store"
)

// Lineage is that of every partition here.
var Lineage = store.Lineage{Version: state.Version, Log: "test"}

// Open returns partition 0 of a folder, and a function that closes both. The test's end calls that too.
func Open(tb testing.TB, folder string) (p *store.Partition, closeAll func()) {
	tb.Helper()
	disk, err := store.OpenDisk(folder, zap.NewNop())
	statetest.Must(tb, err)
	p, err = disk.Open(0)
	statetest.Must(tb, err)
	if p.IsEmpty() {
		p.Begin(Lineage, 0, 0)
	}
	closed := false
	closeAll = func() {
		if !closed {
			closed = true
			statetest.Must(tb, p.Close())
			statetest.Must(tb, disk.Close())
		}
	}
	tb.Cleanup(closeAll)
	return p, closeAll
}

// Fold takes a partition on to the end of a log, as one batch.
func Fold(tb testing.TB, p *store.Partition, log []*events.Event) {
	tb.Helper()
	err := p.Fold(int64(len(log)), statetest.Erasures{}, statetest.MaxActive, func(b *store.Batch) error {
		for offset := p.Progress().Next; offset < int64(len(log)); offset++ {
			if err := b.Apply(log[offset].Player, log[offset], offset); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		tb.Error(err)
	}
}

// Erase forgets some ids.
func Erase(tb testing.TB, p *store.Partition, ids ...string) {
	tb.Helper()
	erasures := statetest.Erasures{}
	for _, id := range ids {
		erasures[id] = 1
	}
	erased, err := p.Erase(func(yield func(store.Key) bool) {
		for _, id := range ids {
			yield(store.KeyOf(id))
		}
	}, p.Progress().Erasures+len(ids), erasures)
	if err != nil || erased != len(ids) {
		tb.Fatalf("erased %d of %d: %v", erased, len(ids), err)
	}
}

// Want checks that a saved partition has just these players.
func Want(tb testing.TB, p *store.Partition, want map[string]*statetest.Folded) {
	tb.Helper()
	for id, folded := range want {
		identity, quests, err := p.Read(id)
		if got := statetest.Restored(tb, identity, quests).String(); got != folded.String() || err != nil {
			tb.Fatalf("%s has %.40s, want %.40s (%v)", id, got, folded, err)
		}
	}
	if got := p.Progress().Players; got != int64(len(want)) {
		tb.Errorf("%d players, want %d", got, len(want))
	}
}
