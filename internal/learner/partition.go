package learner

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/questlog/questlog/internal/learner/population"
	"github.com/questlog/questlog/internal/learner/snapshot"
	"github.com/questlog/questlog/internal/learner/state"
	"github.com/questlog/questlog/internal/learner/store"
	"github.com/questlog/questlog/pipeline"
)

func lineageOf(notices *pipeline.Notices) store.Lineage {
	return store.Lineage{Version: state.Version, Log: notices.ID, Epoch: notices.Epoch}
}

// partition is one that has been loaded, with what requests need to know of how far its fold has come.
type partition struct {
	*store.Partition
	lineage store.Lineage
	census  *population.Census

	mu sync.RWMutex
	// next is the offset that the fold has reached.
	next        int64
	knownWrites knownWrites
	// advanced is closed when either moves, or they stop.
	advanced chan struct{}
	// required covers what earlier owners wrote, and fetched is when the log's end was last asked for.
	required int64
	fetched  time.Time
	// readingToEnd is set while a request asks for it before that is due.
	readingToEnd atomic.Bool

	// saved is the last snapshot, or nil, and savedAt when it was written or loaded.
	saved   *snapshot.Manifest
	savedAt time.Time
	// hasOtherSnapshots is set while the topic may hold other snapshots, and so a forgotten player. It asks for a new one at once.
	hasOtherSnapshots bool
}

// require makes requests wait until the fold has reached an offset.
func (p *partition) require(offset int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.required = offset
}

// advance marks the end of a batch.
func (p *partition) advance(batch *pipeline.Batch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.next = batch.Next
	if batch.Asked.After(p.fetched) { // a long fetch was asked for before a request did
		p.fetched = batch.Asked
	}
	p.knownWrites.extend(batch, p.next)
	p.wake()
}

// wake has those who wait for the fold look again. The caller holds mu.
func (p *partition) wake() {
	close(p.advanced)
	p.advanced = make(chan struct{})
}

// erasures is the notices as a store reads them.
type erasures struct{ *pipeline.Notices }

func (e erasures) ErasedAt(id string) int64 {
	if erasure, ok := e.Erasure(id); ok {
		return erasure.At.UnixNano()
	}
	return 0
}

// erase drops the players who have been forgotten since it was last called. The fold is not under way.
func (p *partition) erase(notices *pipeline.Notices) error {
	count := notices.Erasures(p.Number)
	if count == p.Progress().Erasures {
		return nil
	}
	erased, err := p.Erase(func(yield func(store.Key) bool) {
		for hash := range notices.ErasedOn(p.Number) {
			if !yield(store.Key(hash[:len(store.Key{})])) {
				return
			}
		}
	}, count, erasures{notices})
	if erased > 0 {
		p.census.Refit()
	}
	return err
}

// mayHoldErased reports whether a forgotten player may still be in a file or a snapshot.
func (p *partition) mayHoldErased() bool {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.hasOtherSnapshots || len(p.Progress().Purge) > 0
}
