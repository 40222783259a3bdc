// Package facts reduces stored events to the tables that every metric is read from.
//
// People are dealt into shards. A pass over a shard finds who has events that were stored since
// the last pass, folds those people's latest pages again from event_log, and writes rows that
// replace the earlier ones. Only then does it record its progress. A row's version rises with the
// part of the log that had been stored, so a repeat, a crash or a stale reducer does no harm.
package facts

import (
	"context"
	"fmt"

	"github.com/ClickHouse/clickhouse-go/v2"
	"go.uber.org/zap"

	"github.com/questlog/questlog/internal/facts/history"
	"github.com/questlog/questlog/pipeline/warehouse"
)

const (
	pageTable     = "page_facts"
	weekTable     = "week_facts"
	exposureTable = "exposure_facts"
	// SealedTable has what is left of events that have expired.
	SealedTable = "sealed_facts"
	// PlayerTable is filled by the refresh of reports.
	PlayerTable = "player_results"
	// AnswerTable has the values of metrics in SQL whose events have expired.
	AnswerTable = "sql_answers"
)

// PersonalTables lists the tables that are made from events, and name players.
var PersonalTables = []string{pageTable, weekTable, exposureTable, "alias_facts", SealedTable, PlayerTable, AnswerTable}

// Tables lists the tables that the reducer writes. All can be made again from the stored and the sealed events, after a Reset.
var Tables = []string{pageTable, weekTable, exposureTable, "alias_facts", "fact_progress"}

// Reset makes the reducers compute everything again. The facts stay readable meanwhile.
func Reset(ctx context.Context, store *warehouse.Store) error {
	ctx = store.Consistent(ctx, "fact_progress")
	all, err := readProgress(ctx, store)
	if err != nil {
		return err
	}
	return all.restart(ctx, store, settings{format: history.Version, shards: all.start.Shards, passive: all.start.Passive}, all.start.Target)
}

// Reduce brings the facts up to date with a store that no ingest is writing to.
func Reduce(ctx context.Context, store *warehouse.Store) error {
	stored, err := storedEnds(ctx, store)
	if err != nil {
		return err
	}
	_, err = New(nil, store, zap.NewNop()).advance(ctx, stored, nil, nil)
	return err
}

// storedEnds returns, for each partition, the offset after its last stored event.
func storedEnds(ctx context.Context, store *warehouse.Store) ([]int64, error) {
	var ends map[int32]int64
	if err := store.QueryRow(ctx, "SELECT maxMap(map(partition, offset + 1)) FROM event_log").Scan(&ends); err != nil {
		return nil, fmt.Errorf("find the end of the stored events: %w", err)
	}
	stored := []int64{0}
	for partition, end := range ends {
		stored = append(stored, make([]int64, max(int(partition)+1-len(stored), 0))...)
		stored[partition] = end
	}
	return stored, nil
}

// Scanned takes the stored events of some ids, in any order and with any copies. It may be called for several lists at once.
// The events are valid during the call, and must not be changed.
type Scanned func(ctx context.Context, ids []string, stored [][]history.Event) error

// Rebuild makes the facts afresh, and then deletes any rows that no stored event accounts for.
// scanned, unless nil, is given each player who has a stored event, with all that they had at the start. It seldom gets one twice.
func (r *Reducer) Rebuild(ctx context.Context, scanned Scanned) error {
	if err := r.startAfresh(ctx, scanned); err != nil {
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
	oldest := clickhouse.Named("oldest", all.start.Generation)
	for _, table := range Tables {
		// A delete rewrites parts. Rows that have been replaced are left to the merges, as after any pass.
		var left uint64
		err := r.store.QueryRow(r.store.Consistent(ctx, table), "SELECT count() FROM "+table+" FINAL WHERE version < {oldest:UInt64}", oldest).Scan(&left)
		if err == nil && left > 0 {
			err = r.store.Exec(ctx, "ALTER TABLE "+table+" DELETE WHERE version < {oldest:UInt64} SETTINGS mutations_sync = 2", oldest)
		}
		if err != nil {
			return fmt.Errorf("delete the old rows of %s: %w", table, err)
		}
	}
	return noteRemovals(ctx, r.store)
}

// startAfresh begins a generation, and makes all of its first pass whatever other reducers do.
func (r *Reducer) startAfresh(ctx context.Context, scanned Scanned) error {
	resume, err := r.Postpone(ctx)
	if err != nil {
		return err
	}
	defer resume()
	stored, err := r.stored(ctx)
	if err != nil {
		return err
	}
	ctx = r.store.Consistent(ctx, append([]string{"event_log", SealedTable}, Tables...)...)
	// The pass reads all that is stored, even past ingest's offsets: scanned has no later pass to wait for.
	ends, err := storedEnds(ctx, r.store)
	if err != nil {
		return err
	}
	if err := Reset(ctx, r.store); err != nil { // which also gives up the facts of a later release
		return err
	}
	all, err := r.prepare(ctx, stored)
	if err == nil {
		err = all.restart(ctx, r.store, settings{all.start.Format, all.start.Shards, all.start.Passive}, ends)
	}
	if err != nil {
		return err
	}
	p := &pass{Reducer: r, all: all, progress: all.of(0), scanned: scanned}
	for shard := range int(all.start.Shards) {
		p.shards = append(p.shards, shard)
	}
	return p.run(ctx, stored)
}
