package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// Forgotten counts the rows that were erased, copies included.
type Forgotten struct {
	Events  uint64
	Rejects uint64
}

// Forget erases what a player has done so far from the store, and has every
// learner drop their state. It needs an ingest to be running. If it is
// interrupted, call it again.
//
// Kafka keeps the player's records until they leave the log, but no consumer takes them again.
func Forget(ctx context.Context, log *Log, store *Store, player string) (Forgotten, error) {
	erasure, err := log.PostErasure(ctx, player)
	if err != nil {
		return Forgotten{}, fmt.Errorf("post the erasure: %w", err)
	}
	// An insert that was under way would otherwise land after the delete.
	if err := log.Settle(ctx, IngestGroup); err != nil {
		return Forgotten{}, err
	}
	// ClickHouse keeps the text of a delete, and may log any query, so these name the player only by hash.
	quoted, _ := json.Marshal(player) // text always encodes
	args := []any{
		clickhouse.Named("player", erasure.Player), clickhouse.Named("quoted", hashID(string(quoted))),
		clickhouse.Named("offset", erasure.Offset), clickhouse.Named("at", erasure.At.UnixMilli()),
		clickhouse.Named("mention", `(?i:"player")\s*:\s*("(?:[^"\\]|\\.)*"|[^\s,}]+)`),
	}
	const isPlayer = "SHA256(player) = unhex({player:String})"
	var done Forgotten
	done.Events, err = store.erase(ctx, "event_log", isPlayer+` AND (offset < {offset:Int64}
		OR toUnixTimestamp64Milli(least(time, received_at)) <= {at:Int64})`, args)
	if err != nil {
		return done, err
	}
	// A reject may be a whole request, in which the player is not the first.
	done.Rejects, err = store.erase(ctx, "reject_log", isPlayer+` OR arrayExists(
		id -> lower(hex(SHA256(id))) IN ({player:String}, {quoted:String}), extractAll(raw, {mention:String}))`, args)
	return done, err
}

// erase rewrites the parts that hold the rows, on every replica. A lightweight DELETE would only hide them.
func (s *Store) erase(ctx context.Context, table, where string, args []any) (rows uint64, err error) {
	if err = s.catchUp(ctx, table); err == nil {
		err = s.QueryRow(ctx, "SELECT count() FROM "+table+" WHERE "+where, args...).Scan(&rows)
	}
	if err == nil && (rows > 0 || s.schema.replicated.Load()) {
		err = s.Exec(ctx, "ALTER TABLE "+table+" DELETE WHERE "+where+" SETTINGS mutations_sync = 2", args...)
	}
	if err == nil {
		err = s.awaitOldParts(ctx, table)
	}
	if err != nil {
		return 0, fmt.Errorf("erase from %s: %w", table, err)
	}
	return rows, nil
}

// awaitOldParts returns once ClickHouse has removed the files of the parts that it has replaced so far.
func (s *Store) awaitOldParts(ctx context.Context, table string) error {
	const old = "FROM system.parts WHERE database = currentDatabase() AND table = {table:String} AND NOT active"
	var names []string
	err := s.QueryRow(ctx, "SELECT groupArray(name) "+old, clickhouse.Named("table", table)).Scan(&names)
	for started := time.Now(); err == nil && len(names) > 0; {
		if time.Since(started) > time.Minute {
			return errors.New("a long query still holds the old files")
		}
		if err = Sleep(ctx, 100*time.Millisecond); err == nil {
			err = s.QueryRow(ctx, "SELECT groupArray(name) "+old+" AND name IN {names:Array(String)}",
				clickhouse.Named("table", table), clickhouse.Named("names", names)).Scan(&names)
		}
	}
	return err
}
