package facts

import (
	"context"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/questlog/questlog/pipeline"
)

// column says how to fill one column of a table from rows. ClickHouse converts it to the table's own type.
type column[Row any] struct {
	name string
	kind arrow.DataType
	add  func(array.Builder, []Row)
}

// table gathers rows in Arrow's form.
type table[Row any] struct {
	name    string
	columns []column[Row]
	builder *array.RecordBuilder
}

func newTable[Row any](name string, columns []column[Row]) *table[Row] {
	fields := make([]arrow.Field, len(columns))
	for i, c := range columns {
		fields[i] = arrow.Field{Name: c.name, Type: c.kind}
	}
	return &table[Row]{name, columns, array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil))}
}

func (t *table[Row]) add(rows ...Row) {
	for i, c := range t.columns {
		c.add(t.builder.Field(i), rows)
	}
}

func (t *table[Row]) store(ctx context.Context, store *pipeline.Store) error {
	if t.builder.Field(0).Len() == 0 {
		return nil
	}
	record := t.builder.NewRecord()
	defer record.Release()
	return store.InsertArrow(ctx, t.name, record)
}

func plain[Row, Value any, Builder interface{ Append(Value) }](name string, kind arrow.DataType, get func(*Row) Value) column[Row] {
	return column[Row]{name, kind, func(builder array.Builder, rows []Row) {
		b := builder.(Builder)
		for i := range rows {
			b.Append(get(&rows[i]))
		}
	}}
}

func text[Row any](name string, get func(*Row) string) column[Row] {
	return plain[Row, string, *array.StringBuilder](name, arrow.BinaryTypes.String, get)
}

func integer[Row any](name string, get func(*Row) int64) column[Row] {
	return plain[Row, int64, *array.Int64Builder](name, arrow.PrimitiveTypes.Int64, get)
}

func small[Row any](name string, get func(*Row) int8) column[Row] {
	return plain[Row, int8, *array.Int8Builder](name, arrow.PrimitiveTypes.Int8, get)
}

func hash[Row any](name string, get func(*Row) uint64) column[Row] {
	return plain[Row, uint64, *array.Uint64Builder](name, arrow.PrimitiveTypes.Uint64, get)
}

func number[Row any](name string, get func(*Row) float64) column[Row] {
	return plain[Row, float64, *array.Float64Builder](name, arrow.PrimitiveTypes.Float64, get)
}

func flag[Row any](name string, get func(*Row) bool) column[Row] {
	return plain[Row, bool, *array.BooleanBuilder](name, arrow.FixedWidthTypes.Boolean, get)
}

// moment takes Unix milliseconds.
func moment[Row any](name string, get func(*Row) int64) column[Row] {
	return plain[Row, arrow.Timestamp, *array.TimestampBuilder](name, arrow.FixedWidthTypes.Timestamp_ms, func(r *Row) arrow.Timestamp { return arrow.Timestamp(get(r)) })
}

// list makes a column of arrays from a column of their elements.
func list[Row, Element any](get func(*Row) []Element, of column[Element]) column[Row] {
	return column[Row]{of.name, arrow.ListOfNonNullable(of.kind), func(builder array.Builder, rows []Row) {
		b := builder.(*array.ListBuilder)
		for i := range rows {
			b.Append(true)
			of.add(b.ValueBuilder(), get(&rows[i]))
		}
	}}
}

// nested makes the columns of one of ClickHouse's Nested structures.
func nested[Row, Element any](name string, get func(*Row) []Element, of ...column[Element]) (columns []column[Row]) {
	for _, c := range of {
		c.name = name + "." + c.name
		columns = append(columns, list(get, c))
	}
	return columns
}

func itself[T any](v *T) T { return *v }
