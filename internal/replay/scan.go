package replay

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/facts/history"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// Range is the players whose ids are from From up to, and not including, Before. An empty Before is no bound, so the zero value is everyone.
type Range struct{ From, Before string }

// Ranges cuts the stored players into at most n ranges with about as many events each.
func Ranges(ctx context.Context, store *warehouse.Store, n int) ([]Range, error) {
	const every = 8192 // one row in so many is looked at
	var firsts []string
	err := store.QueryRow(ctx, `SELECT groupArraySample(4096, 1)(player) FROM event_log WHERE _part_offset % {every:UInt64} = 0`, clickhouse.Named("every", every)).Scan(&firsts)
	if err != nil {
		return nil, fmt.Errorf("cut the stored players into ranges: %w", err)
	}
	slices.Sort(firsts)
	ranges := []Range{{}}
	for i := 1; i < n && len(firsts) > 0; i++ {
		if last, cut := &ranges[len(ranges)-1], firsts[i*len(firsts)/n]; cut > last.From {
			last.Before = cut
			ranges = append(ranges, Range{From: cut})
		}
	}
	return ranges, nil
}

// Scan is which stored events to read.
type Scan struct {
	Range
	Types []events.Type
	// Partitions, unless empty, are the only ones of the log.
	Partitions []int
	// BeforeOffset, unless 0, is where the scan ends in each.
	BeforeOffset int64
}

// TypeNames gives types as a query's parameter takes them.
func TypeNames(types []events.Type) []string {
	names := make([]string, len(types))
	for i, t := range types {
		names[i] = string(t)
	}
	return names
}

// Each passes visit the events, each once: player by player, and a player's in the order of the log. It streams, and reuses the event.
func (s Scan) Each(ctx context.Context, store *warehouse.Store, visit func(e *events.Event, offset int64) error) error {
	query := `
		SELECT player, id, toString(type) AS kind, session, sent_time, time, received_at, extra, offset
		FROM event_log FINAL
		PREWHERE type IN {types:Array(String)}
		WHERE player >= {from:String}`
	if s.Before != "" {
		query += " AND player < {before:String}"
	}
	if len(s.Partitions) > 0 {
		query += " AND partition IN {partitions:Array(Int32)}"
	}
	if s.BeforeOffset > 0 {
		query += fmt.Sprint(" AND offset < ", s.BeforeOffset)
	}
	ctx, cancel := context.WithCancel(store.Consistent(ctx, "event_log"))
	defer cancel()
	var (
		e      events.Event
		failed error
	)
	err := store.QueryArrow(ctx, func(r arrow.Record) error {
		if failed = visitRows(r, &e, visit); failed != nil {
			cancel() // or closing the query would read the rest
		}
		return failed
	}, query+" ORDER BY player, offset", clickhouse.Named("types", TypeNames(s.Types)), clickhouse.Named("from", s.From), clickhouse.Named("before", s.Before),
		clickhouse.Named("partitions", append([]int{}, s.Partitions...)))
	if failed == nil && err != nil {
		return fmt.Errorf("read stored events: %w", err)
	}
	return failed
}

func visitRows(r arrow.Record, e *events.Event, visit func(e *events.Event, offset int64) error) error {
	text := func(name string) *array.String { return warehouse.Column[*array.String](r, name) }
	times := func(name string) []arrow.Timestamp {
		return warehouse.Column[*array.Timestamp](r, name).TimestampValues()
	}
	var (
		player, id, kind, session, extra = text("player"), text("id"), text("kind"), text("session"), text("extra")
		sent, at, received               = times("sent_time"), times("time"), times("received_at")
		offset                           = warehouse.Column[*array.Int64](r, "offset")
	)
	for i := range int(r.NumRows()) {
		row := history.Event{
			Player: player.Value(i), ID: id.Value(i), Type: events.Type(kind.Value(i)), Session: session.Value(i), Extra: extra.Value(i),
			Sent: int64(sent[i]), Time: int64(at[i]), Received: int64(received[i]), Offset: offset.Value(i),
		}
		if err := visitRow(&row, e, visit); err != nil {
			return err
		}
	}
	return nil
}

// EachOf is like [Scan.Each], for the events of some types among rows that have been read already, in any order and with any copies.
func EachOf(read [][]history.Event, types []events.Type, visit func(e *events.Event, offset int64) error) error {
	var players [][]*history.Event
	for _, rows := range read {
		var wanted []*history.Event
		for i := range rows {
			if slices.Contains(types, rows[i].Type) {
				wanted = append(wanted, &rows[i])
			}
		}
		identity := func(a, b *history.Event) int {
			if a.Sent != b.Sent {
				return cmp.Compare(a.Sent, b.Sent)
			}
			return cmp.Or(strings.Compare(a.ID, b.ID), strings.Compare(a.Player, b.Player))
		}
		slices.SortFunc(wanted, func(a, b *history.Event) int { return cmp.Or(identity(a, b), cmp.Compare(a.Offset, b.Offset)) })
		wanted = slices.CompactFunc(wanted, func(a, b *history.Event) bool { return identity(a, b) == 0 })
		slices.SortFunc(wanted, func(a, b *history.Event) int {
			return cmp.Or(strings.Compare(a.Player, b.Player), cmp.Compare(a.Offset, b.Offset))
		})
		for start, i := 0, 1; i <= len(wanted); i++ {
			if i == len(wanted) || wanted[i].Player != wanted[start].Player {
				players, start = append(players, wanted[start:i]), i
			}
		}
	}
	slices.SortFunc(players, func(a, b []*history.Event) int { return strings.Compare(a[0].Player, b[0].Player) })
	var e events.Event
	for _, rows := range players {
		for _, row := range rows {
			if err := visitRow(row, &e, visit); err != nil {
				return err
			}
		}
	}
	return nil
}

func visitRow(row *history.Event, e *events.Event, visit func(e *events.Event, offset int64) error) error {
	// The row's text does not last, and callers keep these.
	if row.Player != e.Player {
		e.Player = strings.Clone(row.Player)
	}
	if row.Session != e.Session {
		e.Session = strings.Clone(row.Session)
	}
	e.ID, e.Type, e.Extra = row.ID, events.Known(string(row.Type)), append(e.Extra[:0], row.Extra...)
	e.SentTime, e.Time, e.ReceivedAt = time.UnixMilli(row.Sent).UTC(), time.UnixMilli(row.Time).UTC(), time.UnixMilli(row.Received).UTC()
	if e.DecodeExtra() != nil {
		return nil //nolint:nilerr // it was stored as a studio's own, before its type had a meaning
	}
	return visit(e, row.Offset)
}
