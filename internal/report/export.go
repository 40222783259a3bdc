package report

import (
	"cmp"
	"context"
	"encoding/csv"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/analysis/enrol"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/person"
)

// Players is a row for each player who counts in a report, with their value of each of its metrics before any cap.
type Players struct {
	rows []analysis.Row
	// columns are those after the player, the variant and the time of assignment.
	columns []playerColumn
}

// playerColumn has a number for each row, NaN where there is none, or else is a field of the context.
type playerColumn struct {
	name, field string
	numbers     []float64
}

// Players returns those of the report that Report would give. In a crossover a player has a row for each variant.
func (s *Service) Players(ctx context.Context, given *config.Config, id string, o Options) (*Players, error) {
	ctx, l, err := s.begin(ctx, given)
	if err != nil {
		return nil, err
	}
	t, err := s.load(ctx, l, id, o)
	if err != nil {
		return nil, err
	}
	table := t.result.Table()
	p := &Players{rows: slices.DeleteFunc(slices.Clone(table.Rows), func(r analysis.Row) bool { return r.Excluded != "" })} // which are the last
	taken := map[string]bool{"player": true, "variant": true, "assigned_at": true}
	add := func(c playerColumn) {
		for taken[c.name] {
			c.name += "_"
		}
		p.columns, taken[c.name] = append(p.columns, c), true
	}
	for _, name := range t.result.MetricOrder {
		numbers := slices.Repeat([]float64{math.NaN()}, len(p.rows))
		for i, zeroed := 0, table.Zeroed(name); zeroed && i < len(numbers); i++ {
			if !p.rows[i].FromTable {
				numbers[i] = 0
			}
		}
		for row, value := range table.Values(name) {
			numbers[row] = value
		}
		add(playerColumn{name: name, numbers: numbers})
	}
	traits, fields := map[string][]float64{}, map[string]bool{}
	for i, row := range p.rows {
		for _, trait := range row.Traits {
			if traits[trait.Name] == nil && slices.Contains(t.result.Fields, trait.Name) {
				traits[trait.Name] = slices.Repeat([]float64{math.NaN()}, len(p.rows))
			}
			if numbers := traits[trait.Name]; numbers != nil {
				numbers[i] = trait.Value
			}
		}
		for _, f := range cmp.Or(row.Context, new(enrol.Context)).Fields {
			fields[f.Name] = true
		}
	}
	for _, name := range t.result.Fields {
		if fields[name] {
			add(playerColumn{name: "context." + name, field: name})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(traits)) {
		add(playerColumn{name: "traits." + name, numbers: traits[name]})
	}
	return p, nil
}

// inOrder returns the places of the rows, by player and then by variant.
func (p *Players) inOrder() []int {
	order := make([]int, len(p.rows))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Or(strings.Compare(p.rows[a].ID(), p.rows[b].ID()), strings.Compare(p.rows[a].Variant, p.rows[b].Variant))
	})
	return order
}

// WriteCSV writes them with a header. A cell with no value is empty, and text that a spreadsheet would run is kept as text.
func (p *Players) WriteCSV(w io.Writer) error {
	out, cells := csv.NewWriter(w), []string{"player", "variant", "assigned_at"}
	for _, c := range p.columns {
		cells = append(cells, display.Defuse(c.name))
	}
	_ = out.Write(cells) // Error has any failure
	for _, i := range p.inOrder() {
		row := p.rows[i]
		if cells = append(cells[:0], display.Defuse(row.ID()), display.Defuse(row.Variant), ""); !row.FromTable {
			cells[2] = time.UnixMilli(row.Start).UTC().Format("2006-01-02T15:04:05.000Z")
		}
		for _, c := range p.columns {
			var cell string
			if value, has := row.Context.Get(c.field); has && value.Kind == person.Text {
				cell = display.Defuse(value.Text)
			} else if has {
				cell = value.String()
			} else if c.numbers != nil && !math.IsNaN(c.numbers[i]) {
				cell = strconv.FormatFloat(c.numbers[i], 'f', -1, 64)
			}
			cells = append(cells, cell)
		}
		_ = out.Write(cells) // likewise
	}
	out.Flush()
	return out.Error()
}

// WriteParquet writes them with the columns in order of name, and null for no value.
func (p *Players) WriteParquet(w io.Writer) error {
	group := parquet.Group{"player": parquet.String(), "variant": parquet.String(), "assigned_at": parquet.Optional(parquet.Timestamp(parquet.Millisecond))}
	for _, c := range p.columns {
		if group[c.name] = parquet.Optional(parquet.Leaf(parquet.DoubleType)); c.numbers == nil {
			group[c.name] = parquet.Optional(parquet.String())
		}
	}
	places := map[string]int{}
	for i, name := range slices.Sorted(maps.Keys(group)) {
		places[name] = i
	}
	out := parquet.NewWriter(w, parquet.NewSchema("players", group), parquet.Compression(&parquet.Zstd), parquet.MaxRowsPerRowGroup(rowsAtOnce))
	cells := make(parquet.Row, len(group))
	optional := func(name string, value parquet.Value, has bool) {
		if cells[places[name]] = parquet.NullValue().Level(0, 0, places[name]); has {
			cells[places[name]] = value.Level(0, 1, places[name])
		}
	}
	for _, i := range p.inOrder() {
		row := p.rows[i]
		cells[places["player"]] = parquet.ValueOf(row.ID()).Level(0, 0, places["player"])
		cells[places["variant"]] = parquet.ValueOf(row.Variant).Level(0, 0, places["variant"])
		optional("assigned_at", parquet.Int64Value(row.Start), !row.FromTable)
		for _, c := range p.columns {
			if value, has := row.Context.Get(c.field); c.numbers == nil {
				optional(c.name, parquet.ValueOf(value.String()), has)
			} else {
				optional(c.name, parquet.DoubleValue(c.numbers[i]), !math.IsNaN(c.numbers[i]))
			}
		}
		if _, err := out.WriteRows([]parquet.Row{cells}); err != nil {
			return err
		}
	}
	return out.Close()
}
