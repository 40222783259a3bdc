package embeddedtest

import (
	"context"
	"os"
	"sync"
	"testing"

	"go.uber.org/zap"

	"github.com/questlog/questlog/pipeline/warehouse"
)

// A database is one that tests take turns with, since to empty it is quicker than to migrate a new one. It goes with the engine.
type database struct {
	config warehouse.ClickHouseConfig
	store  *warehouse.Store
}

var emptied struct {
	sync.Mutex
	free []database
}

// Store returns a migrated store with no rows. A test that changes the tables themselves must open one on ClickHouse instead.
func Store(tb testing.TB) *warehouse.Store {
	tb.Helper()
	return open(tb, emptyDatabase(tb))
}

func open(tb testing.TB, config warehouse.ClickHouseConfig) *warehouse.Store {
	tb.Helper()
	store, err := warehouse.OpenStore(config, Logger(tb))
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = store.Close() })
	ctx, cancel := context.WithTimeout(tb.Context(), patience)
	defer cancel()
	if err := store.Migrate(ctx); err != nil {
		tb.Fatal(err)
	}
	return store
}

// emptyDatabase is ClickHouse, but it may give one that an earlier test has migrated.
func emptyDatabase(tb testing.TB) warehouse.ClickHouseConfig {
	tb.Helper()
	if _, isTest := tb.(*testing.T); !isTest || os.Getenv("QUESTLOG_TEST_CLICKHOUSE") != "" || allLagging {
		return ClickHouse(tb)
	}
	d := takeEmptied(tb)
	tb.Cleanup(func() {
		d.empty(tb)
		emptied.Lock()
		defer emptied.Unlock()
		emptied.free = append(emptied.free, d)
	})
	return d.config
}

func takeEmptied(tb testing.TB) (d database) {
	emptied.Lock()
	defer emptied.Unlock()
	if len(emptied.free) > 0 {
		d, emptied.free = emptied.free[0], emptied.free[1:]
		return d
	}
	d.config = databaseOn(withoutCleanup{tb}, engines[0])
	d.store, _ = warehouse.OpenStore(d.config, zap.NewNop()) // databaseOn has opened its like
	return d
}

// withoutCleanup lets what is made for a test outlast it.
type withoutCleanup struct{ testing.TB }

func (withoutCleanup) Cleanup(func()) {}

func (d database) empty(tb testing.TB) {
	ctx := context.Background()
	must := func(err error) {
		if err != nil {
			tb.Fatal(err)
		}
	}
	must(d.store.Exec(ctx, "SYSTEM START MERGES event_log"))
	WaitFor(tb, "the writes that the test's services gave up on", func() bool {
		var running uint64
		must(d.store.QueryRow(ctx, "SELECT count() FROM system.processes WHERE current_database = currentDatabase() AND query_kind != 'Select'").Scan(&running))
		return running == 0
	})
	var tables []string
	must(d.store.QueryRow(ctx, `SELECT groupArray(name) FROM system.tables
		WHERE database = currentDatabase() AND engine LIKE '%MergeTree' AND total_rows > 0 AND name NOT IN ('schema_versions', 'view_versions')`).Scan(&tables))
	for _, table := range tables {
		must(d.store.Exec(ctx, "TRUNCATE TABLE "+table))
	}
}
