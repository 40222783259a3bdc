package report

import (
	"context"
	"fmt"
	"time"

	"github.com/questlog/questlog/pipeline"
)

// keptInFull is how long every stored report stays in experiment_history.
const keptInFull = 24 * time.Hour

// thinHistory deletes the older reports, but for each experiment's last of each day in UTC.
func thinHistory(ctx context.Context, store *pipeline.Store, now time.Time) error {
	surplus := fmt.Sprintf(`toUnixTimestamp64Milli(computed_at) < %d AND (experiment, computed_at) NOT IN (
		SELECT experiment, max(computed_at) FROM result_log GROUP BY experiment, toDate(computed_at))`, now.Add(-keptInFull).UnixMilli())
	var rows uint64
	err := store.QueryRow(ctx, "SELECT count() FROM result_log WHERE "+surplus).Scan(&rows)
	if err == nil && rows > 0 {
		err = store.Exec(ctx, "ALTER TABLE result_log DELETE WHERE "+surplus+" SETTINGS mutations_sync = 1")
	}
	if err != nil {
		return fmt.Errorf("thin experiment_history: %w", err)
	}
	return nil
}
