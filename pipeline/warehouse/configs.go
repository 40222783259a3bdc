package warehouse

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/events/columnar"
	"github.com/questlog/questlog/pipeline"
)

// Journal returns the entries of one kind that are among the stored events, oldest first.
func (s *Store) Journal(ctx context.Context, kind events.Type) ([]pipeline.JournalEntry, error) {
	var rows []struct {
		Part string `ch:"part"`
	}
	err := s.Select(s.Consistent(ctx, "event_log"), &rows, `
		SELECT JSONExtractRaw(extra, 'journal') AS part FROM event_log
		WHERE player = {player:String} AND type = {type:String}
		ORDER BY sent_time, id`, clickhouse.Named("player", events.SystemPlayer), clickhouse.Named("type", string(kind)))
	if err != nil {
		return nil, fmt.Errorf("read the stored %s events: %w", kind, err)
	}
	parts := make([]string, len(rows))
	for i := range rows {
		parts[i] = rows[i].Part
	}
	return pipeline.AssembleJournal(parts), nil
}

// KeepJournalStored logs as events those of some entries that the store lacks, as after a crash or a restore.
func KeepJournalStored(ctx context.Context, log *pipeline.Log, store *Store, kind events.Type, entries []pipeline.JournalEntry) error {
	stored, err := store.Journal(ctx, kind)
	if err != nil {
		return err
	}
	has := map[string]bool{}
	for _, entry := range stored {
		has[entry.ID] = true
	}
	return log.LogJournal(ctx, slices.DeleteFunc(slices.Clone(entries), func(e pipeline.JournalEntry) bool { return has[e.ID] })...)
}

// LatestSettings returns those of the config that was logged last, as JSON, or nothing if there is none.
func (s *Store) LatestSettings(ctx context.Context) (settings string, err error) {
	err = s.QueryRow(ctx, "SELECT argMax(settings, version) FROM configs").Scan(&settings)
	return settings, err
}

// ConcealStored rewrites the stored events in which a config lists a forgotten player, and reports whether there were any.
// If it is interrupted no config is lost. ctx must be Consistent.
func (s *Store) ConcealStored(ctx context.Context, forgotten pipeline.Forgotten) (found bool, err error) {
	var rows []struct {
		ID         string    `ch:"id"`
		Type       string    `ch:"kind"`
		Extra      string    `ch:"extra"`
		SentTime   time.Time `ch:"sent_time"`
		Time       time.Time `ch:"time"`
		ReceivedAt time.Time `ch:"received_at"`
		Partition  int32     `ch:"partition"`
		Offset     int64     `ch:"offset"`
	}
	own := clickhouse.Named("player", events.SystemPlayer)
	err = s.Select(ctx, &rows, `SELECT id, toString(type) AS kind, extra, sent_time, time, received_at, partition, offset FROM event_log
		WHERE player = {player:String} AND type IN {types:Array(String)} ORDER BY sent_time, id, offset`,
		own, clickhouse.Named("types", []string{string(events.Config), string(events.Revision)}))
	if err != nil {
		return false, fmt.Errorf("read the stored configs: %w", err)
	}
	extras := make([]string, len(rows))
	for i := range rows {
		extras[i] = rows[i].Extra
	}
	var (
		fresh    columnar.Batch
		replaced []uint64
	)
	for i, extra := range forgotten.InRecords(extras) {
		r := &rows[i]
		e := events.Event{ID: r.ID, Type: events.Type(r.Type), Player: events.SystemPlayer, SentTime: r.SentTime, Time: r.Time, ReceivedAt: r.ReceivedAt, Extra: []byte(extra)}
		fresh.Append(&e, int(r.Partition), r.Offset) // of two rows with one offset, a merge keeps the later
		replaced = append(replaced, pipeline.Fingerprint(r.ID+r.Extra))
	}
	if len(replaced) == 0 {
		return false, nil
	}
	if err := s.InsertEvents(ctx, &fresh); err != nil {
		return true, err
	}
	return true, s.Erase(ctx, "event_log", "player = {player:String} AND "+IsListed("concat(id, extra)"), replaced, own)
}
