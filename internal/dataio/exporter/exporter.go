// Package exporter writes stored events as JSON Lines that the importer reads
// back to the same rows.
package exporter

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// Filter picks events. The zero Filter picks all but the records of erasures, keys and requests for players.
type Filter struct {
	Players []string
	// From and To bound the corrected time; To itself is outside. The config
	// events from before From are kept, since they define the experiments.
	From, To time.Time
}

// Export writes each event once, player by player, and a player's events in the
// log's order, on which the learner's state depends. It returns how many it wrote.
func Export(ctx context.Context, store *warehouse.Store, filter Filter, w io.Writer) (int, error) {
	where, args := filter.where()
	// Sorting by the table's first key lets ClickHouse hold one player at a time.
	rows, err := store.Query(ctx, `
		SELECT id, type, sent_time, player, session, extra, received_at
		FROM event_log FINAL
		WHERE `+where+`
		ORDER BY player, offset`, args...)
	if err != nil {
		return 0, fmt.Errorf("read events: %w", err)
	}
	defer rows.Close()
	out := bufio.NewWriterSize(w, 64<<10)
	count := 0
	for ; rows.Next(); count++ {
		var e stored
		if err := rows.Scan(&e.id, &e.kind, &e.sentTime, &e.player, &e.session, &e.extra, &e.receivedAt); err != nil {
			return count, fmt.Errorf("read events: %w", err)
		}
		if _, err := out.Write(append(e.json(), '\n')); err != nil {
			return count, err
		}
	}
	if err := rows.Err(); err != nil {
		return count, fmt.Errorf("read events: %w", err)
	}
	return count, out.Flush()
}

func (f Filter) where() (string, []any) {
	conditions, args := []string{fmt.Sprintf("type NOT IN ('%s', '%s', '%s')", events.Erasure, events.Access, events.Audit)}, []any{}
	if len(f.Players) > 0 {
		conditions, args = append(conditions, "player IN {players:Array(String)}"), append(args, clickhouse.Named("players", f.Players))
	}
	if !f.From.IsZero() {
		conditions = append(conditions, "(time >= fromUnixTimestamp64Milli({from:Int64}) OR player = '"+events.SystemPlayer+"')")
		args = append(args, clickhouse.Named("from", f.From.UnixMilli()))
	}
	if !f.To.IsZero() {
		conditions, args = append(conditions, "time < fromUnixTimestamp64Milli({to:Int64})"), append(args, clickhouse.Named("to", f.To.UnixMilli()))
	}
	return strings.Join(conditions, " AND "), args
}

type stored struct {
	id, kind, player, session, extra string
	sentTime, receivedAt             time.Time
}

func (e *stored) json() []byte {
	data := gjson.AppendJSONString(append(make([]byte, 0, 192+len(e.extra)), `{"id":`...), e.id)
	data = gjson.AppendJSONString(append(data, `,"type":`...), e.kind)
	data = e.sentTime.UTC().AppendFormat(append(data, `,"time":`...), `"2006-01-02T15:04:05.999Z"`)
	data = gjson.AppendJSONString(append(data, `,"player":`...), e.player)
	if e.session != "" {
		data = gjson.AppendJSONString(append(data, `,"session":`...), e.session)
	}
	if e.extra != "{}" {
		data = append(data, ',')
	}
	// A value sent with line breaks in it keeps them, and they can only be white space.
	data = append(data, lineBreaks.Replace(e.extra[1:])...)
	return events.Stamp(data, e.receivedAt)
}

var lineBreaks = strings.NewReplacer("\n", " ", "\r", " ")
