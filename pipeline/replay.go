package pipeline

import (
	"context"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// StoredUpTo returns the offset that follows the last event or reject stored from a partition, or 0.
func (s *Store) StoredUpTo(ctx context.Context, partition int) (next int64, err error) {
	err = s.QueryRow(s.Consistent(ctx, "event_log", "reject_log"), `
		SELECT if(count() = 0, 0, max(offset) + 1)
		FROM (SELECT partition, offset FROM event_log UNION ALL SELECT partition, offset FROM reject_log)
		WHERE partition = {partition:Int32}`, clickhouse.Named("partition", partition)).Scan(&next)
	return next, err
}
