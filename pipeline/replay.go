package pipeline

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/events"
)

// Selection narrows a Replay. Its zero value is every player.
type Selection struct {
	// Partitions, unless empty, are the only ones.
	Partitions []int
	// Since, unless zero, leaves out the events before it.
	Since time.Time
}

// StoredUpTo returns the offset that follows the last event or reject stored from a partition, or 0.
func (s *Store) StoredUpTo(ctx context.Context, partition int) (next int64, err error) {
	err = s.QueryRow(s.Consistent(ctx, "event_log", "reject_log"), `
		SELECT if(count() = 0, 0, max(offset) + 1)
		FROM (SELECT partition, offset FROM event_log UNION ALL SELECT partition, offset FROM reject_log)
		WHERE partition = {partition:Int32}`, clickhouse.Named("partition", partition)).Scan(&next)
	return next, err
}

// LatestBoards returns the times of the boards that stand two numbers of places from the latest, or of the
// first board if there are fewer. Boards dated in the future are passed over. With none at all, both are zero.
func (s *Store) LatestBoards(ctx context.Context, few, many int) (ofFew, ofMany time.Time, err error) {
	var boards uint64
	err = s.QueryRow(ctx, `
		SELECT count(), minIf(time, place <= {few:UInt64}), min(time)
		FROM (
		    SELECT time, row_number() OVER (ORDER BY time DESC) AS place
		    FROM (SELECT time FROM event_log WHERE type = 'quest_proposal' AND time <= now64() ORDER BY time DESC LIMIT {many:UInt64})
		)`, clickhouse.Named("few", few), clickhouse.Named("many", many)).Scan(&boards, &ofFew, &ofMany)
	if err != nil || boards == 0 {
		return time.Time{}, time.Time{}, err
	}
	return ofFew, ofMany, nil
}

// ReplayQuests passes visit the stored assignments and quest events, each once:
// player by player, and a player's in the order of the log. It streams, and reuses the event.
func (s *Store) ReplayQuests(ctx context.Context, of Selection, visit func(e *events.Event, offset int64) error) error {
	return s.replay(ctx, of, []events.Type{
		events.Assignment, events.QuestProposal, events.BoardView, events.QuestAccept, events.QuestSubmit, events.QuestAbandon, events.QuestExpire,
	}, visit)
}

func (s *Store) replay(ctx context.Context, of Selection, types []events.Type, visit func(e *events.Event, offset int64) error) error {
	ctx = s.Consistent(ctx, "event_log")
	var query strings.Builder
	query.WriteString(`
		SELECT player, id, type, session, sent_time, time, received_at, extra, offset
		FROM event_log FINAL
		WHERE type IN {types:Array(String)}`)
	if len(of.Partitions) > 0 {
		query.WriteString(" AND partition IN {partitions:Array(Int32)}")
	}
	if !of.Since.IsZero() {
		query.WriteString(" AND time >= fromUnixTimestamp64Milli({since:Int64})")
	}
	names := make([]string, len(types))
	for i, t := range types {
		names[i] = string(t)
	}
	rows, err := s.Query(ctx, query.String()+" ORDER BY player, offset",
		clickhouse.Named("types", names), clickhouse.Named("since", of.Since.UnixMilli()),
		clickhouse.Named("partitions", append([]int{}, of.Partitions...)))
	if err != nil {
		return fmt.Errorf("read stored events: %w", err)
	}
	defer rows.Close()
	var (
		e           events.Event
		kind, extra string
		offset      int64
	)
	for rows.Next() {
		if err := rows.Scan(&e.Player, &e.ID, &kind, &e.Session, &e.SentTime, &e.Time, &e.ReceivedAt, &extra, &offset); err != nil {
			return fmt.Errorf("read stored events: %w", err)
		}
		if e.Type, e.Extra = events.Type(kind), append(e.Extra[:0], extra...); e.DecodeExtra() != nil {
			continue // it was stored as a studio's own, before its type had a meaning
		}
		if err := visit(&e, offset); err != nil {
			return err
		}
	}
	return rows.Err()
}
