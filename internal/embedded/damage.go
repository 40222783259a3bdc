package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"go.uber.org/zap"

	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// The engine checks every part of every table as it starts, and moves a broken one to the
// table's folder detached without a word. The holder does the same to a part whose
// checksums prove wrong later. It then repairs the table if it can. If
// not, it moves the part to damagedDir and adds to missingFile, and the folder counts as
// damaged until someone deletes damagedDir.
const (
	brokenParts = "clickhouse/store/*/*/detached/broken*"
	damagedDir  = "damaged"
	missingFile = "missing.txt"
)

// dispensable tables can do without any of their rows. The first draws a chart of recent traffic,
// and the others note what has been applied, which may be applied again.
var dispensable = []string{"arrival_log", "schema_versions", "view_versions"}

// Derived names the tables that are computed from event_log, and has them computed again.
type Derived struct {
	Tables []string
	Reset  func(context.Context, *warehouse.Store) error
}

// Damage says what is missing from the folder's tables, or returns nil.
func (f *Folder) Damage() error {
	if len(f.glob(brokenParts)) > 0 {
		return errors.New("the embedded ClickHouse has found a broken part of a table, and lacks its rows until it is repaired")
	}
	if len(f.glob(damagedDir)) == 0 {
		return nil
	}
	missing, _ := os.ReadFile(filepath.Join(f.dir, damagedDir, missingFile)) // it only adds detail
	return fmt.Errorf("the data folder is damaged: %s Restore it from a backup, or delete its folder %q to go on with what is left",
		strings.Join(strings.Fields(string(missing)), " "), damagedDir)
}

// damagedFiles lists what holds rows that are in no table.
func (f *Folder) damagedFiles() []string {
	return append(f.glob(damagedDir), f.glob("clickhouse/store/*/*/detached/*")...)
}

func (f *Folder) glob(pattern string) []string {
	paths, _ := fs.Glob(os.DirFS(f.dir), pattern) // the patterns are valid
	for i := range paths {
		paths[i] = filepath.Join(f.dir, paths[i])
	}
	return paths
}

// inspectEvery is how often a lasting holder looks for damage.
const inspectEvery = 5 * time.Second

func (f *Folder) keepInspecting(ctx context.Context) {
	for pipeline.Sleep(ctx, inspectEvery) == nil {
		_ = pipeline.Retry(ctx, f.logger, "a check of the data folder", func() error { return f.Inspect(ctx) }) // it ends with ctx
	}
}

// Inspect checks every part's checksums if a query or a merge has failed to read one since the
// last call, and repairs what is broken. It does nothing in a guest. Calls must not overlap.
func (f *Folder) Inspect(ctx context.Context) error {
	if !f.Held {
		return nil
	}
	var failedReads uint64
	err := f.store.QueryRow(ctx, `SELECT sum(value) FROM system.errors WHERE name IN ('CHECKSUM_DOESNT_MATCH', 'CORRUPTED_DATA',
		'CANNOT_DECOMPRESS', 'UNKNOWN_CODEC', 'TOO_LARGE_SIZE_COMPRESSED', 'CANNOT_READ_ALL_DATA')`).Scan(&failedReads)
	if err != nil {
		return err
	}
	if failedReads > f.failedReads {
		if err := f.detachCorrupt(ctx); err != nil {
			return err
		}
	}
	f.failedReads = failedReads // which starts again from 0 with the engine
	return f.repair(ctx)
}

// detachCorrupt reads all the tables, and detaches the parts that fail as the engine would have at start.
func (f *Folder) detachCorrupt(ctx context.Context) error {
	var parts []struct {
		Database string `ch:"database"`
		Table    string `ch:"table"`
		Name     string `ch:"part_path"`
		Passed   uint8  `ch:"is_passed"`
		Message  string `ch:"message"`
	}
	if err := f.store.Select(ctx, &parts, "CHECK ALL TABLES SETTINGS check_query_single_value_result = 0"); err != nil {
		return err
	}
	for _, part := range parts {
		if part.Passed == 1 {
			continue
		}
		var path string
		args := []any{clickhouse.Named("database", part.Database), clickhouse.Named("table", part.Table), clickhouse.Named("part", part.Name)}
		err := f.store.Exec(ctx, "ALTER TABLE {database:Identifier}.{table:Identifier} DETACH PART {part:String}", args...)
		if err == nil {
			err = f.store.QueryRow(ctx, `SELECT path FROM system.detached_parts
				WHERE database = {database:String} AND table = {table:String} AND name = {part:String}`, args...).Scan(&path)
		}
		if err == nil {
			err = os.Rename(path, filepath.Join(filepath.Dir(filepath.Clean(path)), "broken_"+part.Name))
		}
		if err != nil {
			return fmt.Errorf("detach part %s of %s (%s): %w", part.Name, part.Table, part.Message, err)
		}
	}
	return nil
}

// brokenTable is a table and its broken parts.
type brokenTable struct {
	Name  string   `ch:"table"`
	Names []string `ch:"names"`
	Paths []string `ch:"paths"`
	// Active names the parts that are in use.
	Active []string `ch:"active"`
}

// rows counts what the broken parts held, unless the count is among what was lost.
// A part that had been merged into another, and not yet deleted, adds nothing.
func (t brokenTable) rows() (rows uint64, known bool) {
	all := slices.Concat(t.Names, t.Active)
	for i, path := range t.Paths {
		if slices.ContainsFunc(all, func(other string) bool { return covers(other, t.Names[i]) }) {
			continue
		}
		text, _ := os.ReadFile(filepath.Join(path, "count.txt")) // then it does not parse
		count, err := strconv.ParseUint(string(text), 10, 64)
		if err != nil {
			return 0, false
		}
		rows += count
	}
	return rows, true
}

// partName ends with a part's partition, its first and last block, how often it was merged, and its last mutation.
var partName = regexp.MustCompile(`([[:alnum:]]+)_(\d+)_(\d+)_(\d+)(?:_(\d+))?$`)

// covers reports whether one part was made from another, by a merge or a mutation.
func covers(newer, older string) bool {
	a, b := partName.FindStringSubmatch(newer), partName.FindStringSubmatch(older)
	if a == nil || b == nil || a[1] != b[1] || a[0] == b[0] {
		return false
	}
	order := func(field int) int {
		x, _ := strconv.Atoi(a[field]) // only the mutation can be empty, and is then 0
		y, _ := strconv.Atoi(b[field])
		return cmp.Compare(x, y)
	}
	return order(2) <= 0 && order(3) >= 0 && order(4) >= 0 && order(5) >= 0
}

// repair deals with every part that has been found broken. If it is interrupted, the next call does it again.
func (f *Folder) repair(ctx context.Context) error {
	if len(f.glob(brokenParts)) == 0 {
		return nil
	}
	var tables []brokenTable
	err := f.store.Select(ctx, &tables, `
		SELECT table, names, paths, active
		FROM (SELECT table, groupArray(name) AS names, groupArray(path) AS paths FROM system.detached_parts WHERE startsWith(reason, 'broken') GROUP BY table) AS broken
		LEFT JOIN (SELECT table, groupArray(name) AS active FROM system.parts WHERE system.parts.active GROUP BY table) AS whole USING (table)
		ORDER BY table`)
	if err != nil {
		return err
	}
	// The folder may be an earlier release's.
	if err := f.store.Migrate(ctx); err != nil {
		return err
	}
	derived := f.options.Derived
	for _, table := range tables {
		var missing string
		switch {
		case table.Name == "event_log" || table.Name == "reject_log":
			missing, err = f.refill(ctx, table)
			// What was derived meanwhile lacks the rows that have come back.
			if err == nil && table.Name == "event_log" && derived.Reset != nil {
				err = derived.Reset(ctx, f.store)
			}
		case slices.Contains(derived.Tables, table.Name):
			err = derived.Reset(ctx, f.store)
		case slices.Contains(dispensable, table.Name):
		default:
			missing = table.lacks(0)
		}
		if err == nil {
			err = f.setAside(table, missing)
		}
		if err != nil {
			return fmt.Errorf("table %s: %w", table.Name, err)
		}
	}
	return nil
}

func (t brokenTable) lacks(restored uint64) string {
	what := "an unknown number of rows"
	if rows, known := t.rows(); known {
		what = fmt.Sprint("up to ", rows-restored, " rows")
	}
	return fmt.Sprintf("%s lacks %s, whose files were found broken on %s.", t.Name, what, time.Now().UTC().Format(time.DateOnly))
}

// setAside deletes a table's broken parts if nothing is missing, and otherwise keeps them with a note.
func (f *Folder) setAside(table brokenTable, missing string) error {
	if missing == "" {
		f.logger.Warn("repaired a table whose files were broken: check the disk", zap.String("table", table.Name))
		var err error
		for _, path := range table.Paths {
			err = errors.Join(err, os.RemoveAll(path))
		}
		return err
	}
	dir := filepath.Join(f.dir, damagedDir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	earlier, _ := os.ReadFile(filepath.Join(dir, missingFile)) // there may be none
	if err := replaceFile(filepath.Join(dir, missingFile), append(earlier, missing+"\n"...), dir); err != nil {
		return err
	}
	kept, err := os.MkdirTemp(dir, table.Name+"-")
	if err != nil {
		return err
	}
	for _, path := range table.Paths {
		if err := os.Rename(path, filepath.Join(kept, filepath.Base(path))); err != nil {
			return err
		}
	}
	f.logger.Error("could not repair a table: "+missing, zap.String("files", kept))
	return nil
}
