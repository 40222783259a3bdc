package facts

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/pipeline"
)

// Erase removes from the facts all that some ids sent before their erasure, whose events must be gone. others are the ids
// that an alias ties to them and that stay, with those ids' own partners: their facts are made again. Erase may be repeated.
func (r *Reducer) Erase(ctx context.Context, erased []string, at time.Time, others []string) error {
	ctx = r.store.Consistent(ctx)
	if err := r.refold(ctx, others); err != nil {
		return fmt.Errorf("work out the figures of the ids that stay: %w", err)
	}
	ofPerson := "(" + pipeline.IsListed("player") + " OR arrayExists(id -> " + pipeline.IsListed("id") + ", ids)) AND toUnixTimestamp64Milli(erased_at) < {at:Int64}"
	ofAlias := "(" + pipeline.IsListed("player") + " OR " + pipeline.IsListed("previous") + ") AND toUnixTimestamp64Milli(received_at) <= {at:Int64}"
	// The aliases go last, so that an erasure that is interrupted can still find all of a person's ids.
	for _, table := range []struct{ name, rows string }{{"page_facts", ofPerson}, {"exposure_facts", ofPerson}, {"alias_facts", ofAlias}} {
		if err := r.store.Erase(ctx, table.name, table.rows, pipeline.Fingerprints(erased), clickhouse.Named("at", at.UnixMilli())); err != nil {
			return err
		}
	}
	return nil
}

// refold folds the whole histories of some ids again.
func (r *Reducer) refold(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	stored, err := r.stored(ctx)
	if err != nil {
		return err
	}
	all, err := readProgress(ctx, r.store)
	if err != nil {
		return err
	}
	p := &pass{Reducer: r, all: all, progress: progress{Generation: all.start.Generation, Target: stored}, notices: r.log.Notices()}
	p.setVersion()
	for shard := range int(all.start.Shards) {
		p.shards = append(p.shards, shard)
	}
	changes := make([]change, len(ids))
	for i, id := range ids {
		changes[i] = change{Player: id, Events: 1, Time: math.MinInt64, Sent: math.MinInt64}
	}
	return p.apply(ctx, changes)
}
