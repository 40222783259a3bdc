package warehouse

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/pipeline"
)

// FingerprintSQL is pipeline.Fingerprint of an expression, in ClickHouse.
func FingerprintSQL(text string) string { return "reinterpretAsUInt64(SHA256(" + text + "))" }

// IsListed is SQL for whether an expression's fingerprint is in the parameter "listed".
func IsListed(text string) string { return FingerprintSQL(text) + " IN {listed:Array(UInt64)}" }

// IsListedReject is IsListed for a row of reject_log, by its pipeline.RejectFingerprint.
var IsListedReject = IsListed("concat(player, char(10), raw)")

// FingerprintsPerQuery keeps a list within ClickHouse's default limit of 128 KiB on a parameter.
const FingerprintsPerQuery = 4000

// Erase rewrites the parts that hold some rows, on every replica. A lightweight DELETE would only hide them.
// The condition takes the fingerprints as the parameter "listed". ctx must be Consistent.
func (s *Store) Erase(ctx context.Context, table, condition string, fingerprints []uint64, args ...any) error {
	for listed := range slices.Chunk(fingerprints, FingerprintsPerQuery) {
		args := append(slices.Clip(args), clickhouse.Named("listed", listed))
		var found uint64
		err := s.QueryRow(ctx, "SELECT count() FROM (SELECT 1 FROM "+table+" WHERE "+condition+" LIMIT 1)", args...).Scan(&found)
		// A merge may have dropped a replaced row on this replica and not yet on another.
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

// AwaitOldParts returns once ClickHouse has removed the files of the parts that it has replaced so far.
// On a data folder it cancels the analyst's queries that keep them.
func (s *Store) AwaitOldParts(ctx context.Context, tables []string) error {
	local := make([]string, len(tables))
	for i, table := range tables {
		local[i] = s.layout.Load().local(table)
	}
	return s.onLiveNodes(ctx, func(there context.Context) error { return s.awaitOldParts(there, local) })
}

func (s *Store) awaitOldParts(ctx context.Context, tables []string) error {
	const old = `SELECT groupArray(table || '/' || name) FROM system.parts
		WHERE database = currentDatabase() AND table IN {tables:Array(String)} AND NOT active`
	list := func() (names []string, err error) {
		err = s.QueryRow(ctx, old, clickhouse.Named("tables", tables)).Scan(&names)
		return names, err
	}
	awaited, err := list()
	if hasCode(err, accessDenied) {
		return pipeline.Sleep(ctx, oldPartsGoWithin)
	}
	for started, cancelled := time.Now(), false; err == nil && len(awaited) > 0; {
		switch waited := time.Since(started); {
		case waited > time.Minute:
			return errors.New("a long query still holds them: find it in system.processes, and end it with KILL QUERY")
		case waited > oldPartsGoWithin && !cancelled && s.schema.embedded.Load():
			cancelled = true
			err = s.Exec(ctx, fmt.Sprintf("KILL QUERY WHERE user = 'analyst' AND elapsed >= %f", waited.Seconds()))
		}
		if err := errors.Join(err, pipeline.Sleep(ctx, 100*time.Millisecond)); err != nil {
			return err
		}
		var left []string
		left, err = list()
		awaited = slices.DeleteFunc(awaited, func(name string) bool { return !slices.Contains(left, name) })
	}
	return err
}

const accessDenied = 497
