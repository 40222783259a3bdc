package embedded_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/questlog/questlog/internal/embedded"
)

// limitFiles keeps the engine that runs now from writing past a size.
func limitFiles(t *testing.T, database *embedded.Database, size uint64) {
	t.Helper()
	pid, err := database.EnginePID(t.Context())
	if err == nil {
		err = unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestStatementWhoseWriteFailsSaysSoAndChangesNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	database := startDatabase(t, dir)
	dsn := database.DSN()
	mustPost(t, dsn, "CREATE TABLE t (a UInt64, b UInt64) ENGINE = MergeTree ORDER BY a SETTINGS old_parts_lifetime = 0")
	mustPost(t, dsn, "INSERT INTO t SELECT number, intHash64(number) FROM numbers(10000)")
	for _, c := range []struct {
		limit uint64
		sql   string
	}{
		{20_000, "INSERT INTO t SELECT number, intHash64(number) FROM numbers(10000, 10000)"},
		{20_000, "OPTIMIZE TABLE t FINAL"},
		{20_000, "ALTER TABLE t DELETE WHERE a = 9999 SETTINGS mutations_sync = 2"},
		{20, "CREATE TABLE u (a Int8) ENGINE = MergeTree ORDER BY a"},
		{20_000, "SELECT b FROM t ORDER BY b SETTINGS max_bytes_before_external_sort = 1, max_bytes_ratio_before_external_sort = 0"},
		{20_000, "INSERT INTO FUNCTION file('" + filepath.Join(dir, "out.csv") + "') SELECT * FROM t"},
	} {
		limitFiles(t, database, c.limit)
		if answer, ok := post(t, dsn, c.sql); ok || !strings.Contains(answer, "file too large") {
			t.Errorf("%s gave %.200q", c.sql, answer)
		}
		// The next engine has no limit, and finishes the mutation.
		if got := mustPost(t, dsn, "SELECT countIf(a < 9999 AND b = intHash64(a)), countIf(a > 9999) FROM t"); got != "9999\t0" {
			t.Fatalf("after %s the table has %q", c.sql, got)
		}
		if strings.HasPrefix(c.sql, "ALTER") {
			mustPost(t, dsn, c.sql)
		}
	}
	if got := mustPost(t, dsn, "SELECT (SELECT count() FROM system.detached_parts), (SELECT groupArray(name) FROM system.tables WHERE database = 'questlog')"); got != "0\t['t']" {
		t.Errorf("broken parts and tables: %q", got)
	}
}

func TestMutationThatHasNoRoomFailsAndIsDoneLater(t *testing.T) {
	t.Parallel()
	disk := t.TempDir()
	if err := unix.Mount("tmpfs", disk, "tmpfs", 0, "size=8m"); err != nil {
		t.Skipf("making a small disk needs root: %v", err)
	}
	t.Cleanup(func() { _ = unix.Unmount(disk, unix.MNT_DETACH) })
	dsn := startDatabase(t, disk).DSN()
	mustPost(t, dsn, "CREATE TABLE t ENGINE = MergeTree ORDER BY () AS SELECT number AS a, intHash64(a) AS b FROM numbers(100000)")
	ballast := filepath.Join(disk, "ballast")
	if err := os.WriteFile(ballast, make([]byte, 6<<20), 0o600); err != nil {
		t.Fatal(err)
	}
	const mutation = "ALTER TABLE t DELETE WHERE a = 7 SETTINGS mutations_sync = 2"
	if answer, ok := post(t, dsn, mutation); ok || !strings.Contains(answer, "no space left") {
		t.Errorf("with no room: %q", answer)
	}
	if err := os.Remove(ballast); err != nil {
		t.Fatal(err)
	}
	if mustPost(t, dsn, mutation); mustPost(t, dsn, "SELECT count() FROM t") != "99999" {
		t.Error("the row is not gone, or others are")
	}
}
