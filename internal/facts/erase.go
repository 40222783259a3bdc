package facts

import (
	"context"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// Erase removes from the facts all that some ids sent before their erasure, whose events must be gone. others are the ids
// that an alias ties to them and that stay, with those ids' own partners: their facts are made again. Erase may be repeated.
func (r *Reducer) Erase(ctx context.Context, erased []string, at time.Time, others []string) error {
	ctx = r.store.Consistent(ctx)
	version, err := r.refold(ctx, others)
	if err != nil {
		return fmt.Errorf("work out the figures of the ids that stay: %w", err)
	}
	// Rows that are no longer in use may hold what an erased id sent while it was theirs.
	if err := r.store.Erase(ctx, weekTable, warehouse.IsListed("player")+" AND version < {version:UInt64}", pipeline.Fingerprints(others), clickhouse.Named("version", version)); err != nil {
		return err
	}
	ofPerson, ofID := "("+warehouse.IsListed("player")+" OR arrayExists(id -> "+warehouse.IsListed("id")+", ids))"+erasedBefore, warehouse.IsListed("player")+erasedBefore
	ofAlias := "(" + warehouse.IsListed("player") + " OR " + warehouse.IsListed("previous") + ") AND toUnixTimestamp64Milli(received_at) <= {at:Int64}"
	// The aliases go last, so that an erasure that is interrupted can still find all of a person's ids.
	for _, table := range []struct{ name, rows string }{
		{SealedTable, ofID}, {pageTable, ofPerson}, {weekTable, ofID}, {exposureTable, ofPerson},
		{PlayerTable, warehouse.IsListed("player")}, {AnswerTable, warehouse.IsListed("player")}, {"alias_facts", ofAlias},
	} {
		if err := r.store.Erase(ctx, table.name, table.rows, pipeline.Fingerprints(erased), clickhouse.Named("at", at.UnixMilli())); err != nil {
			return err
		}
	}
	// A refresh of reports that sees this deletes any row of theirs that it wrote meanwhile.
	return noteRemovals(ctx, r.store)
}

// erasedBefore is the end of a condition on the rows that were made before the erasure that is the parameter at.
const erasedBefore = " AND toUnixTimestamp64Milli(erased_at) < {at:Int64}"

// refold folds the whole histories of some ids again, and returns the version of their rows.
func (r *Reducer) refold(ctx context.Context, ids []string) (uint64, error) {
	if len(ids) == 0 {
		return 0, nil
	}
	stored, err := r.stored(ctx)
	if err != nil {
		return 0, err
	}
	all, err := readProgress(ctx, r.store)
	if err != nil {
		return 0, err
	}
	p := &pass{Reducer: r, all: all, progress: progress{Generation: all.start.Generation, Target: stored}, notices: r.log.Notices()}
	p.Version = p.versionAt(stored)
	for shard := range int(all.start.Shards) {
		p.shards = append(p.shards, shard)
	}
	changes := make([]change, len(ids))
	for i, id := range ids {
		changes[i] = everything(id)
	}
	return p.Version, p.apply(ctx, changes)
}
