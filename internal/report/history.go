package report

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/apache/arrow/go/v15/arrow"

	"github.com/questlog/questlog/pipeline/warehouse"
)

// keptInFull is how long every stored report stays in experiment_history.
const keptInFull = 24 * time.Hour

// historyEvery is how far apart the reports are that one service keeps, while an experiment's outcome stays the same.
const historyEvery = 30 * time.Second

// keepsInHistory reports whether a stored report stays in experiment_history once another replaces it.
func (s *Service) keepsInHistory(old, next *storedReport) bool {
	return old.ComputedAt.Before(s.started) || old.Listing.Outcome != next.Listing.Outcome || !old.ComputedAt.Truncate(historyEvery).Equal(next.ComputedAt.Truncate(historyEvery))
}

// keepInHistory copies the latest reports of some experiments to result_log.
func keepInHistory(ctx context.Context, store *warehouse.Store, ids []string) error {
	for listed := range slices.Chunk(ids, 300) { // within the limit on a parameter
		var records []arrow.Record
		err := store.QueryArrow(ctx, func(r arrow.Record) error {
			r.Retain()
			records = append(records, r)
			return nil
		}, "SELECT * FROM experiment_results WHERE experiment IN {ids:Array(String)}", clickhouse.Named("ids", listed))
		if err == nil {
			err = store.InsertArrow(ctx, "result_log", records...)
		}
		for _, r := range records {
			r.Release()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// reportKey identifies a stored report.
const reportKey = "cityHash64(experiment, computed_at)"

// thinHistory deletes the older reports, but for each experiment's last of each day in UTC.
// It lists them first: a replicated table refuses a delete with a subquery, which replicas might answer differently.
func thinHistory(ctx context.Context, store *warehouse.Store, now time.Time) error {
	var surplus []uint64
	err := store.QueryRow(ctx, `
		SELECT groupUniqArray(`+reportKey+`)
		FROM result_log
		WHERE toUnixTimestamp64Milli(computed_at) < {before:Int64}
			AND (experiment, computed_at) NOT IN (SELECT experiment, max(computed_at) FROM experiment_history GROUP BY experiment, toDate(computed_at))`,
		clickhouse.Named("before", now.Add(-keptInFull).UnixMilli())).Scan(&surplus)
	for listed := range slices.Chunk(surplus, 4000) { // within the limit on a parameter
		if err == nil {
			err = store.Exec(ctx, "ALTER TABLE result_log DELETE WHERE "+reportKey+" IN {listed:Array(UInt64)} SETTINGS mutations_sync = 1", clickhouse.Named("listed", listed))
		}
	}
	if err != nil {
		return fmt.Errorf("thin experiment_history: %w", err)
	}
	return nil
}
