package facts

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// A State is how far the facts had come at some moment. What is read through it is at least that new.
type State struct {
	Mark
	// SealedBefore is the time before which events are sealed, in Unix milliseconds, or 0.
	SealedBefore int64

	all *generation
	// exposures is nil until CountExposures has been called.
	exposures atomic.Pointer[map[string]uint64]
	store     *warehouse.Store
}

// A Mark tells two states apart.
type Mark struct {
	// Stamp changes whenever any fact may have.
	Stamp uint64 `json:"stamp"`
	// Version is below that of every row that is written later.
	Version uint64 `json:"version"`
	// Removals changes when rows have been deleted, which no version shows.
	Removals uint64 `json:"removals"`
}

// ErrBuilding says that some stored events have never been reduced, as after an upgrade.
var ErrBuilding = errors.New("the figures of the stored events are still being worked out: try again shortly, and check that ingest is running")

// buildPatience is how long Await waits, which is enough for a small log.
const buildPatience = 20 * time.Second

// Await returns once the facts have been built, or ErrBuilding if that takes long. They may since have fallen behind.
func Await(ctx context.Context, store *warehouse.Store) error {
	_, err := ReadState(ctx, store)
	return err
}

// ReadState waits as Await does, and returns the state.
func ReadState(ctx context.Context, store *warehouse.Store) (*State, error) {
	for started := time.Now(); time.Since(started) < buildPatience; {
		all, err := readProgress(ctx, store)
		if err != nil {
			return nil, err
		}
		var stored uint64
		if !all.built() {
			err = store.QueryRow(ctx, "SELECT count() FROM (SELECT 1 FROM event_log WHERE player != 'questlog' LIMIT 1)").Scan(&stored)
		}
		if err != nil || stored == 0 {
			return &State{Mark: all.mark(), SealedBefore: all.sealedBefore, all: all, store: store}, err
		}
		if err := pipeline.Sleep(ctx, 2*pollEvery); err != nil {
			return nil, err
		}
	}
	return nil, ErrBuilding
}

func (g *generation) mark() Mark {
	m, stamp := Mark{Version: math.MaxUint64, Removals: g.shards[removalsShard].Version}, xxhash.New()
	for shard := range max(int(g.start.Shards), 1) {
		p := g.of(shard)
		version := p.versionAt(p.Done)
		if len(p.Deferred) > 0 {
			version = p.DeferredSince - 1
		}
		m.Version = min(m.Version, version)
		fmt.Fprint(stamp, version, p.After, p.Deferred, m.Removals)
	}
	m.Stamp = stamp.Sum64()
	return m
}

// noteRemovals changes every later Mark.
func noteRemovals(ctx context.Context, store *warehouse.Store) error {
	if err := warehouse.Insert(ctx, store, "fact_progress", []*progress{{Shard: removalsShard, Version: uint64(time.Now().UnixNano())}}); err != nil {
		return fmt.Errorf("record that facts were deleted: %w", err)
	}
	return nil
}
