package report

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/cespare/xxhash/v2"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/analysis/enrol"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/rows"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// playerRow is a row of player_results. One with no digest says that the player is gone.
type playerRow struct {
	experiment, player string
	version, digest    uint64
	variant, excluded  string
	fromTable          bool
	start              int64
	enrol.Logged
	metrics, samples []cell
}

// A cell is a value of the metric at some place among a table's.
type cell struct {
	metric int32
	value  float64
}

// playerColumns takes the metrics of the table whose rows are being added.
func playerColumns(metrics *[]string) []rows.Column[playerRow] {
	numbers := func(name string, get func(*playerRow) []enrol.Number) []rows.Column[playerRow] {
		return rows.Nested(name, get,
			rows.Label("name", func(n *enrol.Number) string { return n.Name }),
			rows.Number("value", func(n *enrol.Number) float64 { return n.Value }))
	}
	cells := func(name string, get func(*playerRow) []cell) []rows.Column[playerRow] {
		return rows.Nested(name, get,
			rows.Label("name", func(c *cell) string { return (*metrics)[c.metric] }),
			rows.Number("value", func(c *cell) float64 { return c.value }))
	}
	return slices.Concat(
		[]rows.Column[playerRow]{
			rows.Label("experiment", func(r *playerRow) string { return r.experiment }),
			rows.Text("player", func(r *playerRow) string { return r.player }),
			rows.Unsigned("version", func(r *playerRow) uint64 { return r.version }),
			rows.Unsigned("digest", func(r *playerRow) uint64 { return r.digest }),
			rows.Label("variant", func(r *playerRow) string { return r.variant }),
			rows.Label("excluded", func(r *playerRow) string { return r.excluded }),
			rows.Flag("from_table", func(r *playerRow) bool { return r.fromTable }),
			rows.Moment("assigned_at", func(r *playerRow) int64 { return r.start }),
			rows.Text("context", func(r *playerRow) string { return contextOf(r.Context) }),
		},
		numbers("weights", func(r *playerRow) []enrol.Number { return weightsOf(r.Weights) }),
		numbers("traits", func(r *playerRow) []enrol.Number { return r.Traits }),
		cells("metrics", func(r *playerRow) []cell { return r.metrics }),
		cells("samples", func(r *playerRow) []cell { return r.samples }),
	)
}

func contextOf(c *enrol.Context) string {
	if c == nil {
		return ""
	}
	return c.JSON
}

func weightsOf(w *enrol.Weights) []enrol.Number {
	if w == nil {
		return nil
	}
	return *w
}

// playerWriter keeps player_results equal to the reports. It writes only the rows that differ from those stored.
type playerWriter struct {
	store   *warehouse.Store
	version uint64
	batch   *rows.Batch[playerRow]
	// metrics are those of the table that is being written.
	metrics []string
}

func newPlayerWriter(store *warehouse.Store, version uint64) *playerWriter {
	w := &playerWriter{store: store, version: version}
	w.batch = rows.NewBatch(facts.PlayerTable, playerColumns(&w.metrics))
	return w
}

// rowsAtOnce bounds the memory of an insert.
const rowsAtOnce = 100_000

// readDigests returns those of the stored players, by experiment and then by player.
func (w *playerWriter) readDigests(ctx context.Context, experiments []string) (map[string]map[string]uint64, error) {
	digests := map[string]map[string]uint64{}
	for _, id := range experiments {
		digests[id] = map[string]uint64{}
	}
	for listed := range slices.Chunk(experiments, 300) { // within the limit on a parameter
		err := w.store.QueryArrow(ctx, func(r arrow.Record) error {
			id, player := warehouse.Column[*array.String](r, "id"), warehouse.Column[*array.String](r, "player")
			for i, digest := range warehouse.Column[*array.Uint64](r, "digest").Uint64Values() {
				digests[id.Value(i)][strings.Clone(player.Value(i))] = digest
			}
			return nil
		}, "SELECT toString(experiment) AS id, player, digest FROM "+facts.PlayerTable+" FINAL WHERE experiment IN {ids:Array(String)} AND digest != 0", clickhouse.Named("ids", listed))
		if err != nil {
			return nil, fmt.Errorf("read the stored players: %w", err)
		}
	}
	return digests, nil
}

// write gathers the rows of an experiment's table that have changed, and returns the players who are gone. With stored it
// goes by those digests. Otherwise each player knows theirs, and removed lists those who may be gone.
func (w *playerWriter) write(ctx context.Context, id string, t *analysis.Table, stored map[string]uint64, removed []string) (gone []string, err error) {
	if stored == nil {
		stored = map[string]uint64{}
		for _, player := range removed {
			stored[player] = 1
		}
	}
	digests, metrics, samples := digestsOf(t)
	var changed []int
	for i, row := range t.Rows {
		if row.Stored == 0 && len(stored) > 0 {
			row.Stored = stored[row.ID()]
			delete(stored, row.ID())
		}
		if row.Stored == digests[i] {
			metrics.sizes[i], samples.sizes[i] = 0, 0
		} else {
			row.Stored, changed = digests[i], append(changed, i)
		}
	}
	gone = slices.Collect(maps.Keys(stored))
	if len(changed) == 0 {
		return gone, nil
	}

	// A table gives its values by metric, and they are stored by row.
	metrics.open()
	samples.open()
	for i, name := range t.Metrics {
		for row, value := range t.Values(name) {
			metrics.add(row, cell{int32(i), value})
		}
		t.Samples(name, func(row int32, value float64) { samples.add(row, cell{int32(i), value}) })
	}
	w.metrics = t.Metrics
	var some []playerRow
	for places := range slices.Chunk(changed, 256) {
		some = some[:0]
		for _, i := range places {
			row := t.Rows[i]
			some = append(some, playerRow{
				id, row.ID(), w.version, digests[i], row.Variant, row.Excluded, row.FromTable, row.Start, row.Logged, metrics.of(i), samples.of(i),
			})
		}
		if w.batch.Add(some...); w.batch.Len() >= rowsAtOnce {
			if err := w.flush(ctx); err != nil {
				return nil, err
			}
		}
	}
	return gone, nil
}

// cellsByRow holds the cells of some rows of a table, one row after another.
type cellsByRow struct {
	// sizes counts each row's, and is 0 for one that is not wanted. ends has where those so far end.
	sizes []int32
	ends  []int
	cells []cell
}

// open makes room for the sizes.
func (c *cellsByRow) open() {
	total := 0
	c.ends = make([]int, len(c.sizes))
	for row, size := range c.sizes {
		c.ends[row], total = total, total+int(size)
	}
	c.cells = make([]cell, total)
}

func (c *cellsByRow) add(row int32, value cell) {
	if c.sizes[row] > 0 {
		c.cells[c.ends[row]] = value
		c.ends[row]++
	}
}

func (c *cellsByRow) of(row int) []cell { return c.cells[c.ends[row]-int(c.sizes[row]) : c.ends[row]] }

// digestsOf returns a hash of all that is stored of each row, none of which is 0, and counts each row's cells.
func digestsOf(t *analysis.Table) (digests []uint64, metrics, samples cellsByRow) {
	mix := func(name uint64, value float64) uint64 {
		h := (name ^ math.Float64bits(value)) * 0x9e3779b97f4a7c15
		return (h ^ h>>32) * 0xbf58476d1ce4e5b9
	}
	digests, metrics.sizes, samples.sizes = make([]uint64, len(t.Rows)), make([]int32, len(t.Rows)), make([]int32, len(t.Rows))
	for i, row := range t.Rows {
		digests[i] = mix(xxhash.Sum64String(row.Variant)+3*xxhash.Sum64String(row.Excluded)+5*xxhash.Sum64String(contextOf(row.Context)), float64(row.Start))
		for _, numbers := range [][]enrol.Number{weightsOf(row.Weights), row.Traits} {
			for _, n := range numbers {
				digests[i] += mix(xxhash.Sum64String(n.Name)+1, n.Value)
			}
		}
	}
	for _, name := range t.Metrics {
		hash := xxhash.Sum64String(name)
		for row, value := range t.Values(name) {
			digests[row] += mix(hash, value)
			metrics.sizes[row]++
		}
		t.Samples(name, func(row int32, value float64) {
			digests[row] += mix(hash+2, value)
			samples.sizes[row]++
		})
	}
	for i := range digests {
		digests[i] = digests[i]<<2 | 2
	}
	return digests, metrics, samples
}

// remove takes some players out of an experiment. After an erasure their rows are deleted, as a later row would still name them.
func (w *playerWriter) remove(ctx context.Context, id string, players []string, erased bool) error {
	if erased {
		return w.store.Erase(ctx, facts.PlayerTable, "experiment = {id:String} AND "+warehouse.IsListed("player"), pipeline.Fingerprints(players), clickhouse.Named("id", id))
	}
	for _, player := range players {
		w.batch.Add(playerRow{experiment: id, player: player, version: w.version})
	}
	return nil
}

func (w *playerWriter) flush(ctx context.Context) error {
	if err := w.batch.Store(ctx, w.store); err != nil {
		return fmt.Errorf("store the players' values: %w", err)
	}
	return nil
}
