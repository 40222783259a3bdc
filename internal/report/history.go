package report

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/pipeline"
)

// keptInFull is how long every stored report stays in experiment_history.
const keptInFull = 24 * time.Hour

// reportKey identifies a stored report.
const reportKey = "cityHash64(experiment, computed_at)"

// thinHistory deletes the older reports, but for each experiment's last of each day in UTC.
// It lists them first: a replicated table refuses a delete with a subquery, which replicas might answer differently.
func thinHistory(ctx context.Context, store *pipeline.Store, now time.Time) error {
	var surplus []uint64
	err := store.QueryRow(ctx, `
		SELECT groupUniqArray(`+reportKey+`)
		FROM result_log
		WHERE toUnixTimestamp64Milli(computed_at) < {before:Int64}
			AND (experiment, computed_at) NOT IN (SELECT experiment, max(computed_at) FROM result_log GROUP BY experiment, toDate(computed_at))`,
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
