// Package rejects lists what Questlog refused, and takes it off the list when
// it is accepted at last or dismissed.
package rejects

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// Reject is one refused record.
type Reject struct {
	// ID names the reject to Resend and Dismiss.
	ID string `ch:"id"`
	pipeline.Reject
}

// idSQL computes a reject's id from the table's key.
const idSQL = `lower(hex(reinterpretAsFixedString(sipHash64(received_at, partition, offset))))`

// Filter picks rejects. The zero Filter picks all.
type Filter struct {
	IDs []string
	// Source and Reason are texts that those columns must contain.
	Source, Reason string
	Since          time.Time
}

func (f Filter) where() (string, []any) {
	return `position(source, {source:String}) > 0 AND position(reason, {reason:String}) > 0
			AND toUnixTimestamp64Milli(received_at) >= {since:Int64}
			AND (empty({ids:Array(String)}) OR ` + idSQL + ` IN {ids:Array(String)})`,
		[]any{
			clickhouse.Named("source", f.Source), clickhouse.Named("reason", f.Reason),
			clickhouse.Named("since", f.Since.UnixMilli()), clickhouse.Named("ids", append([]string{}, f.IDs...)),
		}
}

// Count returns how many rejects the filter picks.
func Count(ctx context.Context, store *warehouse.Store, filter Filter) (int, error) {
	where, args := filter.where()
	var count uint64
	if err := store.QueryRow(ctx, "SELECT count() FROM rejects WHERE "+where, args...).Scan(&count); err != nil {
		return 0, fmt.Errorf("count rejects: %w", err)
	}
	return int(count), nil
}

// Each visits the rejects that the filter picks, oldest first, after skipping some.
func Each(ctx context.Context, store *warehouse.Store, filter Filter, skip int, visit func(*Reject) error) error {
	where, args := filter.where()
	rows, err := store.Query(ctx, "SELECT "+idSQL+" AS id, * FROM rejects WHERE "+where+
		" ORDER BY received_at, partition, offset OFFSET {skip:UInt64}", append(args, clickhouse.Named("skip", skip))...)
	if err != nil {
		return fmt.Errorf("read rejects: %w", err)
	}
	defer rows.Close()
	for rows.Next() {
		r := new(Reject)
		if err := rows.ScanStruct(r); err != nil {
			return fmt.Errorf("read rejects: %w", err)
		}
		if err := visit(r); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Dismiss deletes the rejects that the filter picks.
func Dismiss(ctx context.Context, store *warehouse.Store, filter Filter) error {
	where, args := filter.where()
	ctx = clickhouse.Context(ctx, clickhouse.WithSettings(clickhouse.Settings{"mutations_sync": 2}))
	if err := store.Exec(ctx, "ALTER TABLE reject_log DELETE WHERE "+where, args...); err != nil {
		return fmt.Errorf("delete rejects: %w", err)
	}
	return nil
}

// idsPerQuery keeps a list of ids inside ClickHouse's default limit of 128 KiB on a parameter.
const idsPerQuery = 4000

func dismissAll(ctx context.Context, store *warehouse.Store, ids []string) error {
	for some := range slices.Chunk(ids, idsPerQuery) {
		if err := Dismiss(ctx, store, Filter{IDs: some}); err != nil {
			return err
		}
	}
	return nil
}

// entry is a reject in the JSON list. It has Event if its bytes are JSON, which
// is the easier to correct, and otherwise Raw.
type entry struct {
	ID         string          `json:"id"`
	ReceivedAt time.Time       `json:"received_at"`
	Source     string          `json:"source"`
	Player     string          `json:"player"`
	Reason     string          `json:"reason"`
	Size       int64           `json:"size"`
	Event      json.RawMessage `json:"event,omitempty"`
	Raw        *string         `json:"raw,omitempty"`
}

// WriteJSON writes the rejects that Each would visit as a JSON array with one on
// each line. ReadCorrections reads it back.
func WriteJSON(ctx context.Context, store *warehouse.Store, filter Filter, skip int, w io.Writer) error {
	encoder := json.NewEncoder(oneLine{w})
	encoder.SetEscapeHTML(false)
	before := "[\n"
	err := Each(ctx, store, filter, skip, func(r *Reject) error {
		e := entry{ID: r.ID, ReceivedAt: r.ReceivedAt, Source: r.Source, Player: r.Player, Reason: r.Reason, Size: r.Size}
		if utf8.ValidString(r.Raw) && json.Valid([]byte(r.Raw)) {
			e.Event = json.RawMessage(r.Raw)
		} else {
			e.Raw = &r.Raw
		}
		if _, err := io.WriteString(w, before); err != nil {
			return err
		}
		before = ",\n"
		return encoder.Encode(e)
	})
	if err != nil {
		return err
	}
	if before == "[\n" {
		_, err = io.WriteString(w, "[]\n")
	} else {
		_, err = io.WriteString(w, "\n]\n")
	}
	return err
}

// oneLine drops the line end with which a json.Encoder closes each write.
type oneLine struct{ io.Writer }

func (w oneLine) Write(p []byte) (int, error) {
	_, err := w.Writer.Write(p[:len(p)-1])
	return len(p), err
}
