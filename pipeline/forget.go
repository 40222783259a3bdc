package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// Forgotten counts the rows that were erased, copies included.
type Forgotten struct {
	Events  uint64
	Rejects uint64
}

// Forget erases what some players have done so far from the store, in one rewrite
// of each table, and has every learner drop their state. It needs an ingest to be
// running. If it is interrupted, call it again.
//
// Kafka keeps the players' records until they leave the log, but no consumer takes them again.
func Forget(ctx context.Context, log *Log, store *Store, players ...string) (map[string]Forgotten, error) {
	players = slices.Compact(slices.Sorted(slices.Values(players)))
	var (
		ids, quoted    []string
		offsets, times []int64
	)
	for _, player := range players {
		erasure, err := log.PostErasure(ctx, player)
		if err != nil {
			return nil, fmt.Errorf("post the erasure: %w", err)
		}
		text, _ := json.Marshal(player) // text always encodes
		ids, quoted = append(ids, erasure.Player), append(quoted, hashID(string(text)))
		offsets, times = append(offsets, erasure.Offset), append(times, erasure.At.UnixMilli())
	}
	// An insert that was under way would otherwise land after the delete.
	if err := log.Settle(ctx, IngestGroup); err != nil {
		return nil, err
	}
	args := []any{
		clickhouse.Named("ids", ids), clickhouse.Named("quoted", quoted), clickhouse.Named("offsets", offsets), clickhouse.Named("times", times),
		clickhouse.Named("mention", `(?i:"player")\s*:\s*("(?:[^"\\]|\\.)*"|[^\s,}]+)`),
	}
	events, err := store.erase(ctx, "event_log", eventOwners, args)
	if err != nil {
		return nil, err
	}
	rejects, err := store.erase(ctx, "reject_log", rejectOwners, args)
	erased := map[string]Forgotten{}
	for i, player := range players {
		erased[player] = Forgotten{Events: events[uint32(i+1)], Rejects: rejects[uint32(i+1)]}
	}
	return erased, err
}

// placeOf is SQL for the place of a value's hash in a list of hashes, from 1, or else 0. ClickHouse
// keeps the text of a delete, and may log any query, so players are named only by hash.
func placeOf(value, list string) string {
	return fmt.Sprintf("transform(lower(hex(SHA256(%s))), {%s:Array(String)}, arrayEnumerate({%[2]s:Array(String)}), toUInt32(0))", value, list)
}

// These give the places of the players for whose sake a row must go.
var (
	eventOwners = `arrayFilter(n -> n > 0 AND (offset < {offsets:Array(Int64)}[n]
		OR toUnixTimestamp64Milli(least(time, received_at)) <= {times:Array(Int64)}[n]), [` + placeOf("player", "ids") + `])`
	// A reject may be a whole request, in which the player is not the first.
	rejectOwners = `arrayFilter(n -> n > 0, arrayDistinct(arrayPushBack(arrayMap(id -> greatest(` + placeOf("id", "ids") + `, ` + placeOf("id", "quoted") + `),
		extractAll(raw, {mention:String})), ` + placeOf("player", "ids") + `)))`
)

// erase rewrites the parts that hold the rows, on every replica, and counts the rows by owner.
// A lightweight DELETE would only hide them.
func (s *Store) erase(ctx context.Context, table, owners string, args []any) (rows map[uint32]uint64, err error) {
	if err = s.catchUp(ctx, table); err == nil {
		err = s.QueryRow(ctx, "SELECT sumMap(map(owner, toUInt64(1))) FROM "+table+" ARRAY JOIN "+owners+" AS owner", args...).Scan(&rows)
	}
	// Another replica than the one that was asked may hold some.
	if err == nil && (len(rows) > 0 || s.schema.replicated.Load()) {
		err = s.Exec(ctx, "ALTER TABLE "+table+" DELETE WHERE notEmpty("+owners+") SETTINGS mutations_sync = 2", args...)
	}
	if err == nil {
		err = s.awaitOldParts(ctx, table)
	}
	if err != nil {
		return nil, fmt.Errorf("erase from %s: %w", table, err)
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
