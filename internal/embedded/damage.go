package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"go.uber.org/zap"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/pipeline"
)

// The engine checks every part of every table as it starts, and moves a broken one to the
// table's folder detached without a word. The holder then repairs the table if it can. If
// not, it moves the part to damagedDir and adds to missingFile, and the folder counts as
// damaged until someone deletes damagedDir.
const (
	brokenParts = "clickhouse/store/*/*/detached/broken*"
	damagedDir  = "damaged"
	missingFile = "missing.txt"
)

// Derived names the tables that are computed from event_log, and has them computed again.
type Derived struct {
	Tables []string
	Reset  func(context.Context, *pipeline.Store) error
}

// Damage says what is missing from the folder's tables, or returns nil.
func (f *Folder) Damage() error {
	if len(f.glob(brokenParts)) > 0 {
		return errors.New("the embedded ClickHouse has found a broken part of a table, and goes on without it: restart Questlog to have it repaired")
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

// brokenTable is a table and its broken parts.
type brokenTable struct {
	Name  string   `ch:"name"`
	Paths []string `ch:"paths"`
}

// rows counts what the broken parts held, unless the count is among what was lost.
func (t brokenTable) rows() (rows uint64, known bool) {
	for _, path := range t.Paths {
		text, _ := os.ReadFile(filepath.Join(path, "count.txt")) // then it does not parse
		count, err := strconv.ParseUint(string(text), 10, 64)
		if err != nil {
			return 0, false
		}
		rows += count
	}
	return rows, true
}

// repair deals with every broken part, before any service or guest reads the tables.
// If it is interrupted, the next start does it again.
func (f *Folder) repair(ctx context.Context, options Options) error {
	if len(f.glob(brokenParts)) == 0 {
		return nil
	}
	store, err := pipeline.OpenStore(pipeline.ClickHouseConfig{DSN: f.ClickHouse}, f.logger)
	if err != nil {
		return err
	}
	defer store.Close()
	var tables []brokenTable
	err = store.Select(ctx, &tables, `SELECT table AS name, groupArray(path) AS paths FROM system.detached_parts
		WHERE startsWith(reason, 'broken') GROUP BY table ORDER BY table`)
	if err != nil {
		return err
	}
	for _, table := range tables {
		var missing string
		switch {
		case table.Name == "event_log" || table.Name == "reject_log":
			missing, err = f.refill(ctx, store, table, options.TopicPrefix)
		case slices.Contains(options.Derived.Tables, table.Name):
			err = options.Derived.Reset(ctx, store)
		case table.Name == "arrival_log" || table.Name == "schema_versions":
			// The first only draws a chart of recent traffic, and a migration may be applied twice.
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
	return nil
}

// refill stores again what the broker still has of event_log or reject_log, and says what may yet be missing.
func (f *Folder) refill(ctx context.Context, store *pipeline.Store, table brokenTable, prefix string) (missing string, err error) {
	if len(f.glob("kafka/partitions/"+prefix+"-events-0")) == 0 {
		return table.lacks(0), nil
	}
	kafka := f.KafkaConfig()
	kafka.Prefix = prefix
	log, err := pipeline.OpenLog(ctx, kafka, f.logger)
	if err != nil {
		return "", err
	}
	defer log.Close()
	if err := store.Migrate(ctx); err != nil {
		return "", err
	}
	count := func() (rows uint64, err error) {
		err = store.QueryRow(ctx, "SELECT count() FROM {table:Identifier} FINAL", clickhouse.Named("table", table.Name)).Scan(&rows)
		return rows, err
	}
	before, err := count()
	if err != nil {
		return "", err
	}
	r := replay{log: log, store: store, table: table.Name}
	if err := r.run(ctx); err != nil {
		return "", err
	}
	after, err := count()
	if err != nil {
		return "", err
	}
	// The broken parts may have held copies, so fewer rows may come back though none is lost.
	// That is sure if the log has lost nothing, and is not a newer one than the table was made from.
	lost, known := table.rows()
	if restored := after - before; (!known || restored < lost) && (r.trimmed || r.rows < max(after, lost, 1)) {
		return table.lacks(restored), nil
	}
	return "", nil
}

// replay stores again, in one table, all that ingest has stored from the records still in the log.
type replay struct {
	log   *pipeline.Log
	store *pipeline.Store
	table string

	rows uint64
	// trimmed is true if some records have left the log.
	trimmed bool
}

func (r *replay) run(ctx context.Context) error {
	stored, err1 := r.log.Events.Positions(ctx, pipeline.IngestGroup)
	bounds, err2 := r.log.Events.Bounds(ctx)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	for partition := range bounds {
		r.trimmed = r.trimmed || bounds[partition].Start > 0
		err := r.log.Events.Scan(ctx, partition, func(batch *pipeline.Batch) error { return r.insert(ctx, batch, stored[partition].Offset) })
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *replay) insert(ctx context.Context, batch *pipeline.Batch, below int64) error {
	var (
		e       events.Event
		valid   events.Batch
		rejects []*pipeline.Reject
	)
	for i := range batch.Records {
		record := &batch.Records[i]
		switch verdict, reject := r.log.Classify(&e, batch.Partition, record); {
		case record.Offset >= below:
		case verdict == pipeline.Placed && r.table == "event_log":
			valid.Append(&e, batch.Partition, record.Offset)
		case verdict == pipeline.Invalid && r.table == "reject_log":
			rejects = append(rejects, reject)
		}
	}
	r.rows += uint64(valid.Len() + len(rejects))
	switch {
	case valid.Len() > 0:
		return r.store.InsertEvents(ctx, &valid)
	case len(rejects) > 0:
		return r.store.InsertRejects(ctx, rejects)
	}
	return nil
}
