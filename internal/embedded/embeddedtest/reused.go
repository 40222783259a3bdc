package embeddedtest

import (
	"context"
	"os"
	"sync"
	"testing"

	"github.com/questlog/questlog/pipeline/warehouse"
)

// emptied has the migrated databases that tests have finished with. They go with the engine.
var emptied struct {
	sync.Mutex
	free []warehouse.ClickHouseConfig
}

// Store returns a migrated store with no rows. It is quicker than to migrate a new database, as one that an
// earlier test has had is emptied instead. So the test must not change the tables themselves.
func Store(tb testing.TB) *warehouse.Store {
	tb.Helper()
	must := func(err error) {
		tb.Helper()
		if err != nil {
			tb.Fatal(err)
		}
	}
	reused := os.Getenv("QUESTLOG_TEST_CLICKHOUSE") == "" && !allLagging
	var config warehouse.ClickHouseConfig
	if reused {
		config = takeEmptied(tb)
	} else {
		config = ClickHouse(tb)
	}
	store, err := warehouse.OpenStore(config, Logger(tb))
	must(err)
	tb.Cleanup(func() { _ = store.Close() })
	must(store.Migrate(tb.Context()))
	if reused {
		tb.Cleanup(func() {
			must(empty(context.Background(), store))
			emptied.Lock()
			defer emptied.Unlock()
			emptied.free = append(emptied.free, config)
		})
	}
	return store
}

func takeEmptied(tb testing.TB) (config warehouse.ClickHouseConfig) {
	emptied.Lock()
	defer emptied.Unlock()
	if len(emptied.free) == 0 {
		return databaseOn(withoutCleanup{tb}, engines[0])
	}
	config, emptied.free = emptied.free[0], emptied.free[1:]
	return config
}

// withoutCleanup lets what is made for a test outlast it.
type withoutCleanup struct{ testing.TB }

func (withoutCleanup) Cleanup(func()) {}

func empty(ctx context.Context, store *warehouse.Store) error {
	var tables []string
	err := store.QueryRow(ctx, `SELECT groupArray(name) FROM system.tables
		WHERE database = currentDatabase() AND engine LIKE '%MergeTree' AND total_rows > 0 AND name NOT IN ('schema_versions', 'view_versions')`).Scan(&tables)
	for i := 0; i < len(tables) && err == nil; i++ {
		err = store.Exec(ctx, "TRUNCATE TABLE "+tables[i])
	}
	return err
}
