// Package facts reduces stored events to the tables that every metric is read from.
//
// People are dealt into shards. A pass over a shard finds who has events that were stored since
// the last pass, folds those people's latest pages again from event_log, and writes rows that
// replace the earlier ones. Only then does it record its progress. A row's version rises with the
// part of the log that had been stored, so a repeat, a crash or a stale reducer does no harm.
package facts

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"go.uber.org/zap"

	"github.com/questlog/questlog/internal/facts/history"
	"github.com/questlog/questlog/pipeline"
)

// PersonalTables lists the tables of facts that name players.
var PersonalTables = []string{"page_facts", "exposure_facts", "alias_facts"}

// Tables lists the tables that the reducer writes. All can be made again from event_log, after a Reset.
var Tables = append(slices.Clip(PersonalTables), "fact_progress")

// ErrBuilding says that some stored events have never been reduced, as after an upgrade.
var ErrBuilding = errors.New("the figures of the stored events are still being worked out: try again shortly, and check that ingest is running")

// buildPatience is how long Await waits, which is enough for a small log.
const buildPatience = 20 * time.Second

// Await returns once the facts have been built, or ErrBuilding if that takes long. They may since have fallen behind.
func Await(ctx context.Context, store *pipeline.Store) error {
	for started := time.Now(); time.Since(started) < buildPatience; {
		all, err := readProgress(ctx, store)
		if err != nil || all.built() {
			return err
		}
		var stored uint64
		if err := store.QueryRow(ctx, "SELECT count() FROM (SELECT 1 FROM event_log WHERE player != 'questlog' LIMIT 1)").Scan(&stored); err != nil || stored == 0 {
			return err
		}
		if err := pipeline.Sleep(ctx, 2*pollEvery); err != nil {
			return err
		}
	}
	return ErrBuilding
}

// Reset makes the reducers compute everything again. The facts stay readable meanwhile.
func Reset(ctx context.Context, store *pipeline.Store) error {
	ctx = store.Consistent(ctx, "fact_progress")
	all, err := readProgress(ctx, store)
	if err != nil {
		return err
	}
	return all.restart(ctx, store, settings{format: history.Version, shards: all.start.Shards, passive: all.start.Passive})
}

// Reduce brings the facts up to date with a store that no ingest is writing to.
func Reduce(ctx context.Context, store *pipeline.Store) error {
	var ends map[int32]int64
	if err := store.QueryRow(ctx, "SELECT maxMap(map(partition, offset + 1)) FROM event_log").Scan(&ends); err != nil {
		return fmt.Errorf("find the end of the stored events: %w", err)
	}
	stored := []int64{0}
	for partition, end := range ends {
		stored = append(stored, make([]int64, max(int(partition)+1-len(stored), 0))...)
		stored[partition] = end
	}
	_, err := New(nil, store, zap.NewNop()).advance(ctx, stored, nil)
	return err
}

// Rebuild makes the facts afresh, and then deletes any rows that no stored event accounts for.
func (r *Reducer) Rebuild(ctx context.Context) error {
	if err := Reset(ctx, r.store); err != nil {
		return err
	}
	// Someone else may start the facts afresh meanwhile, and only what every shard has replaced can go.
	all := new(generation)
	for !all.finished() {
		err := r.CatchUp(ctx)
		if err == nil {
			all, err = readProgress(r.store.Consistent(ctx, "fact_progress"), r.store)
		}
		if err != nil {
			return err
		}
	}
	oldest := all.start.Generation
	for _, table := range Tables {
		err := r.store.Exec(ctx, "ALTER TABLE "+table+" DELETE WHERE version < {oldest:UInt64} SETTINGS mutations_sync = 2", clickhouse.Named("oldest", oldest))
		if err != nil {
			return fmt.Errorf("delete the old rows of %s: %w", table, err)
		}
	}
	return nil
}
