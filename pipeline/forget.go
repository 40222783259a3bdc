package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/events"
)

// Forgotten counts the rows that were erased, copies included.
type Forgotten struct {
	Events  uint64
	Rejects uint64
}

// derivedTables are made from event_log, and have a player column. A row whose time, as
// given here, is that of the erasure or later holds only what the player has sent since.
// The aliases go last, so that an interrupted erasure can still find all of a person's ids.
var derivedTables = []struct{ name, time string }{{"page_facts", "erased_at"}, {"exposure_facts", "erased_at"}, {"alias_facts", "addMilliseconds(received_at, -1)"}}

// Forget erases what some players have done so far from the store, and has every
// consumer drop them. It waits for the consumers, which must be running. If it is
// interrupted, call it again.
//
// Kafka keeps the players' records until they leave the log, but no consumer takes them again.
func Forget(ctx context.Context, log *Log, store *Store, players ...string) (map[string]Forgotten, error) {
	if err := log.Settle(ctx, IngestGroup); err != nil {
		return nil, err
	}
	held, err := store.holdingsOf(ctx, players)
	if err != nil {
		return nil, err
	}
	at, ends, err := log.postErasures(ctx, held)
	if err != nil {
		return nil, fmt.Errorf("post the erasure: %w", err)
	}
	// An insert that was under way would otherwise land after the delete.
	if err := log.settleNotices(ctx, IngestGroup); err != nil {
		return nil, err
	}
	if err := store.eraseLogs(ctx, held, at, ends); err != nil {
		return nil, err
	}
	// So would rows that a consumer was deriving from what has just been deleted.
	if err := log.settleNotices(ctx); err != nil {
		return nil, err
	}
	tables := []string{"event_log", "reject_log"}
	for _, table := range derivedTables {
		before := isListedPlayer + " AND toUnixTimestamp64Milli(" + table.time + ") < {at:Int64}"
		if err := store.erase(ctx, table.name, before, held.fingerprints, clickhouse.Named("at", at.UnixMilli())); err != nil {
			return nil, err
		}
		tables = append(tables, table.name)
	}
	if err := store.awaitOldParts(ctx, tables); err != nil {
		return nil, fmt.Errorf("wait for the old files to go: %w", err)
	}
	return held.counts, log.post(ctx, notice{Finished: true})
}

// holdings is what the store holds on some players.
type holdings struct {
	// fingerprints are those of players. ClickHouse keeps the text of a delete, and may log any query, so it is told no id.
	players      []string
	fingerprints []uint64
	counts       map[string]Forgotten
	// recent has the keys of each player's events that are dated after recentFrom.
	recent     map[string][]uint64
	recentFrom time.Time
	rejects    []uint64
}

// fingerprintsPerQuery keeps a list within ClickHouse's default limit of 128 KiB on a parameter.
const fingerprintsPerQuery = 4000

var isListedPlayer = fingerprintSQL("player") + " IN {listed:Array(UInt64)}"

func (s *Store) holdingsOf(ctx context.Context, players []string) (*holdings, error) {
	held := &holdings{
		players: slices.Compact(slices.Sorted(slices.Values(players))), counts: map[string]Forgotten{},
		recent: map[string][]uint64{}, recentFrom: time.Now().Add(-clockSlack).UTC(),
	}
	for _, player := range held.players {
		held.fingerprints, held.counts[player] = append(held.fingerprints, fingerprint(player)), Forgotten{}
	}
	if err := s.CatchUp(ctx, "event_log", "reject_log"); err != nil {
		return nil, err
	}
	for listed := range slices.Chunk(held.fingerprints, fingerprintsPerQuery) {
		var found []struct {
			Player string      `ch:"player"`
			Events uint64      `ch:"events"`
			IDs    []string    `ch:"ids"`
			Times  []time.Time `ch:"times"`
		}
		err := s.Select(ctx, &found, `
			WITH greatest(time, sent_time) >= fromUnixTimestamp64Milli({from:Int64}) AS recent
			SELECT player, count() AS events, groupArrayIf(id, recent) AS ids, groupArrayIf(sent_time, recent) AS times
			FROM event_log WHERE `+isListedPlayer+` GROUP BY player`,
			clickhouse.Named("from", held.recentFrom.UnixMilli()), clickhouse.Named("listed", listed))
		if err != nil {
			return nil, fmt.Errorf("read events: %w", err)
		}
		for _, row := range found {
			held.counts[row.Player] = Forgotten{Events: row.Events}
			for i, id := range row.IDs {
				e := events.Event{ID: id, SentTime: row.Times[i]}
				held.recent[row.Player] = append(held.recent[row.Player], e.Key())
			}
		}
	}
	err := s.eachReject(ctx, "reject_log", newMentions(held.players), func(r *Reject, owners []string, _ bool) error {
		held.rejects = append(held.rejects, rejectFingerprint(r.Player, r.Raw))
		for _, owner := range owners {
			count := held.counts[owner]
			count.Rejects++
			held.counts[owner] = count
		}
		return nil
	})
	slices.Sort(held.rejects)
	held.rejects = slices.Compact(held.rejects)
	return held, err
}

// eraseLogs deletes what was logged before an erasure, whether or not it had been stored when held was read.
func (s *Store) eraseLogs(ctx context.Context, held *holdings, at time.Time, ends []int64) error {
	before := isListedPlayer + " AND (offset < {ends:Array(Int64)}[partition + 1] OR toUnixTimestamp64Milli(received_at) <= {at:Int64})"
	args := []any{clickhouse.Named("ends", ends), clickhouse.Named("at", at.UnixMilli())}
	if err := s.erase(ctx, "event_log", before, held.fingerprints, args...); err != nil {
		return err
	}
	if err := s.erase(ctx, "reject_log", rejectFingerprintSQL+" IN {listed:Array(UInt64)}", held.rejects); err != nil {
		return err
	}
	return s.erase(ctx, "reject_log", before, held.fingerprints, args...)
}

// erase rewrites the parts that hold some rows, on every replica. A lightweight DELETE would only hide them.
// The condition takes the fingerprints as the parameter "listed".
func (s *Store) erase(ctx context.Context, table, condition string, fingerprints []uint64, args ...any) error {
	for listed := range slices.Chunk(fingerprints, fingerprintsPerQuery) {
		args := append(slices.Clip(args), clickhouse.Named("listed", listed))
		var found uint64
		err := s.QueryRow(ctx, "SELECT count() FROM (SELECT 1 FROM "+table+" WHERE "+condition+" LIMIT 1)", args...).Scan(&found)
		// Another replica than the one that was asked may hold some.
		if err == nil && (found > 0 || s.schema.replicated.Load()) {
			err = s.Exec(ctx, "ALTER TABLE "+table+" DELETE WHERE "+condition+" SETTINGS mutations_sync = 2", args...)
		}
		if err != nil {
			return fmt.Errorf("erase from %s: %w", table, err)
		}
	}
	return nil
}

// oldPartsGoWithin is old_parts_lifetime and max_cleanup_delay_period of the tables, and some to spare.
const oldPartsGoWithin = 5 * time.Second

// awaitOldParts returns once ClickHouse has removed the files of the parts that it has replaced so far.
func (s *Store) awaitOldParts(ctx context.Context, tables []string) error {
	const old = `SELECT groupArray(table || '/' || name) FROM system.parts
		WHERE database = currentDatabase() AND table IN {tables:Array(String)} AND NOT active`
	list := func() (names []string, err error) {
		err = s.QueryRow(ctx, old, clickhouse.Named("tables", tables)).Scan(&names)
		return names, err
	}
	awaited, err := list()
	if exception, ok := errors.AsType[*clickhouse.Exception](err); ok && exception.Code == accessDenied {
		return Sleep(ctx, oldPartsGoWithin)
	}
	for started := time.Now(); err == nil && len(awaited) > 0; {
		if time.Since(started) > time.Minute {
			return errors.New("a long query still holds them")
		}
		if err := Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
		var left []string
		left, err = list()
		awaited = slices.DeleteFunc(awaited, func(name string) bool { return !slices.Contains(left, name) })
	}
	return err
}

const accessDenied = 497
