package report

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/cespare/xxhash/v2"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/rows"
)

// playerRow is a row of player_results. One with no digest says that the player is gone.
type playerRow struct {
	experiment, player string
	version, digest    uint64
	variant, excluded  string
	fromTable          bool
	start              int64
	analysis.Logged
	metrics, samples, answers []analysis.Number
}

func numberColumns(name string, get func(*playerRow) []analysis.Number) []rows.Column[playerRow] {
	return rows.Nested(name, get,
		rows.Text("name", func(n *analysis.Number) string { return n.Name }),
		rows.Number("value", func(n *analysis.Number) float64 { return n.Value }))
}

var playerColumns = slices.Concat(
	[]rows.Column[playerRow]{
		rows.Text("experiment", func(r *playerRow) string { return r.experiment }),
		rows.Text("player", func(r *playerRow) string { return r.player }),
		rows.Unsigned("version", func(r *playerRow) uint64 { return r.version }),
		rows.Unsigned("digest", func(r *playerRow) uint64 { return r.digest }),
		rows.Text("variant", func(r *playerRow) string { return r.variant }),
		rows.Text("excluded", func(r *playerRow) string { return r.excluded }),
		rows.Flag("from_table", func(r *playerRow) bool { return r.fromTable }),
		rows.Moment("assigned_at", func(r *playerRow) int64 { return r.start }),
		rows.Text("context", func(r *playerRow) string { return contextOf(r.Context) }),
	},
	numberColumns("weights", func(r *playerRow) []analysis.Number { return weightsOf(r.Weights) }),
	numberColumns("traits", func(r *playerRow) []analysis.Number { return r.Traits }),
	numberColumns("metrics", func(r *playerRow) []analysis.Number { return r.metrics }),
	numberColumns("answers", func(r *playerRow) []analysis.Number { return r.answers }),
	numberColumns("samples", func(r *playerRow) []analysis.Number { return r.samples }),
)

func contextOf(c *analysis.Context) string {
	if c == nil {
		return ""
	}
	return c.JSON
}

func weightsOf(w *analysis.Weights) []analysis.Number {
	if w == nil {
		return nil
	}
	return *w
}

// playerWriter keeps player_results equal to the reports. It writes only the rows that differ from those stored.
type playerWriter struct {
	store   *pipeline.Store
	version uint64
	batch   *rows.Batch[playerRow]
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
			id, player := pipeline.Column[*array.String](r, "id"), pipeline.Column[*array.String](r, "player")
			for i, digest := range pipeline.Column[*array.Uint64](r, "digest").Uint64Values() {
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
// goes by those digests. Otherwise each player knows theirs, and the task lists those who may be gone.
func (w *playerWriter) write(ctx context.Context, id string, t *analysis.Table, stored map[string]uint64, from *task) (gone []string, err error) {
	removed := from.removed
	expected := max(len(t.Rows)-len(stored), 0)
	if stored == nil {
		expected, stored = len(removed), map[string]uint64{}
		for _, player := range removed {
			stored[player] = 1
		}
	}
	// placeOf finds each row among those that have changed, from 1.
	changed, placeOf := make([]playerRow, 0, expected), make([]int32, len(t.Rows))
	for i, digest := range digestsOf(t, from.answers) {
		row := t.Rows[i]
		if row.Stored == 0 {
			row.Stored = stored[row.ID()]
			delete(stored, row.ID())
		}
		if row.Stored != digest {
			row.Stored, placeOf[i] = digest, int32(len(changed)+1)
			changed = append(changed, playerRow{id, row.ID(), w.version, digest, row.Variant, row.Excluded, row.FromTable, row.Start, row.Logged, nil, nil, from.answers[row.ID()]})
		}
	}
	for player := range stored {
		gone = append(gone, player)
	}
	if len(changed) == 0 {
		return gone, nil
	}

	// The values are gathered by metric, and turned into rows a few at a time.
	type value struct {
		place, metric int32
		number        float64
	}
	parts := make([][]value, (len(changed)+rowsAtOnce-1)/rowsAtOnce)
	for i := range parts {
		parts[i] = make([]value, 0, min(len(changed), rowsAtOnce)*min(len(t.Metrics), 20))
	}
	for i, name := range t.Metrics {
		for row, number := range t.Values(name) {
			if place := placeOf[row] - 1; place >= 0 {
				parts[place/rowsAtOnce] = append(parts[place/rowsAtOnce], value{place % rowsAtOnce, int32(i), number})
			}
		}
		t.Samples(name, func(row int32, number float64) {
			if place := placeOf[row] - 1; place >= 0 {
				changed[place].samples = append(changed[place].samples, analysis.Number{Name: name, Value: number})
			}
		})
	}
	for i, values := range parts {
		part, counts, room := changed[i*rowsAtOnce:min((i+1)*rowsAtOnce, len(changed))], make([]int, min(len(changed), rowsAtOnce)), make([]analysis.Number, len(values))
		for _, v := range values {
			counts[v.place]++
		}
		for j := range part {
			part[j].metrics, room = room[:0:counts[j]], room[counts[j]:]
		}
		for _, v := range values {
			part[v.place].metrics = append(part[v.place].metrics, analysis.Number{Name: t.Metrics[v.metric], Value: v.number})
		}
		w.batch.Add(part...)
		clear(part)
		if parts[i] = nil; w.batch.Len() >= rowsAtOnce {
			if err := w.flush(ctx); err != nil {
				return nil, err
			}
		}
	}
	return gone, nil
}

// digestsOf returns a hash of all that is stored of each row. None is 0.
func digestsOf(t *analysis.Table, answers map[string][]analysis.Number) []uint64 {
	mix := func(name uint64, value float64) uint64 {
		h := (name ^ math.Float64bits(value)) * 0x9e3779b97f4a7c15
		return (h ^ h>>32) * 0xbf58476d1ce4e5b9
	}
	digests := make([]uint64, len(t.Rows))
	for i, row := range t.Rows {
		digests[i] = mix(xxhash.Sum64String(row.Variant)+3*xxhash.Sum64String(row.Excluded)+5*xxhash.Sum64String(contextOf(row.Context)), float64(row.Start))
		for _, numbers := range [][]analysis.Number{weightsOf(row.Weights), row.Traits, answers[row.ID()]} {
			for _, n := range numbers {
				digests[i] += mix(xxhash.Sum64String(n.Name)+1, n.Value)
			}
		}
	}
	for _, name := range t.Metrics {
		hash := xxhash.Sum64String(name)
		for row, value := range t.Values(name) {
			digests[row] += mix(hash, value)
		}
		t.Samples(name, func(row int32, value float64) { digests[row] += mix(hash+2, value) })
	}
	for i := range digests {
		digests[i] = digests[i]<<2 | 2
	}
	return digests
}

// remove takes some players out of an experiment. After an erasure their rows are deleted, as a later row would still name them.
func (w *playerWriter) remove(ctx context.Context, id string, players []string, erased bool) error {
	if erased {
		return w.store.Erase(ctx, facts.PlayerTable, "experiment = {id:String} AND "+pipeline.IsListed("player"), pipeline.Fingerprints(players), clickhouse.Named("id", id))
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
