// Package rows gathers Go values into the Arrow records that a store inserts.
package rows

import (
	"context"
	"math"
	"time"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/questlog/questlog/pipeline"
)

// A Column says how to fill one column of a table from rows. ClickHouse converts it to the table's own type.
type Column[Row any] struct {
	name string
	kind arrow.DataType
	add  func(array.Builder, []Row)
	// nullable is set only where it must be, as ClickHouse takes longer over such a column.
	nullable bool
}

// A Batch is rows on their way to a table.
type Batch[Row any] struct {
	table   string
	columns []Column[Row]
	builder *array.RecordBuilder
}

// NewBatch returns an empty batch.
func NewBatch[Row any](table string, columns []Column[Row]) *Batch[Row] {
	fields := make([]arrow.Field, len(columns))
	for i, c := range columns {
		fields[i] = arrow.Field{Name: c.name, Type: c.kind, Nullable: c.nullable}
	}
	return &Batch[Row]{table, columns, array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil))}
}

// Add copies some rows into the batch.
func (b *Batch[Row]) Add(rows ...Row) {
	for i, c := range b.columns {
		c.add(b.builder.Field(i), rows)
	}
}

// Len counts the rows.
func (b *Batch[Row]) Len() int { return b.builder.Field(0).Len() }

// Store inserts the rows durably, and empties the batch.
func (b *Batch[Row]) Store(ctx context.Context, store *pipeline.Store) error {
	if b.Len() == 0 {
		return nil
	}
	record := b.builder.NewRecord()
	defer record.Release()
	return store.InsertArrow(ctx, b.table, record)
}

func plain[Row, Value any, Builder interface{ Append(Value) }](name string, kind arrow.DataType, get func(*Row) Value) Column[Row] {
	return Column[Row]{name: name, kind: kind, add: func(builder array.Builder, rows []Row) {
		b := builder.(Builder)
		for i := range rows {
			b.Append(get(&rows[i]))
		}
	}}
}

// Text makes a column of strings.
func Text[Row any](name string, get func(*Row) string) Column[Row] {
	return plain[Row, string, *array.StringBuilder](name, arrow.BinaryTypes.String, get)
}

// Bytes makes a column of strings that need not be text.
func Bytes[Row any](name string, get func(*Row) []byte) Column[Row] {
	return plain[Row, []byte, *array.BinaryBuilder](name, arrow.BinaryTypes.Binary, get)
}

// Integer makes a column of whole numbers.
func Integer[Row any](name string, get func(*Row) int64) Column[Row] {
	return plain[Row, int64, *array.Int64Builder](name, arrow.PrimitiveTypes.Int64, get)
}

// Enum makes a column of the numbers of an Enum8.
func Enum[Row any](name string, get func(*Row) int8) Column[Row] {
	return plain[Row, int8, *array.Int8Builder](name, arrow.PrimitiveTypes.Int8, get)
}

// Unsigned makes a column of hashes or versions.
func Unsigned[Row any](name string, get func(*Row) uint64) Column[Row] {
	return plain[Row, uint64, *array.Uint64Builder](name, arrow.PrimitiveTypes.Uint64, get)
}

// Number makes a column of floats.
func Number[Row any](name string, get func(*Row) float64) Column[Row] {
	return plain[Row, float64, *array.Float64Builder](name, arrow.PrimitiveTypes.Float64, get)
}

// orNull makes a column with NULL for the rows that have no value.
func orNull[Row any](c Column[Row], has func(*Row) bool) Column[Row] {
	return Column[Row]{name: c.name, kind: c.kind, nullable: true, add: func(builder array.Builder, rows []Row) {
		for i := range rows {
			if has(&rows[i]) {
				c.add(builder, rows[i:i+1])
			} else {
				builder.AppendNull()
			}
		}
	}}
}

// NumberOrNull is Number with NULL for NaN.
func NumberOrNull[Row any](name string, get func(*Row) float64) Column[Row] {
	return orNull(Number(name, get), func(r *Row) bool { return !math.IsNaN(get(r)) })
}

// MomentOrNull makes a column of times, with NULL for the zero time.
func MomentOrNull[Row any](name string, get func(*Row) time.Time) Column[Row] {
	return orNull(Moment(name, func(r *Row) int64 { return get(r).UnixMilli() }), func(r *Row) bool { return !get(r).IsZero() })
}

// Flag makes a column of booleans.
func Flag[Row any](name string, get func(*Row) bool) Column[Row] {
	return plain[Row, bool, *array.BooleanBuilder](name, arrow.FixedWidthTypes.Boolean, get)
}

// Moment makes a column of times from Unix milliseconds.
func Moment[Row any](name string, get func(*Row) int64) Column[Row] {
	return plain[Row, arrow.Timestamp, *array.TimestampBuilder](name, arrow.FixedWidthTypes.Timestamp_ms, func(r *Row) arrow.Timestamp { return arrow.Timestamp(get(r)) })
}

// Texts makes a column of arrays of strings.
func Texts[Row any](name string, get func(*Row) []string) Column[Row] {
	return list(get, Text(name, func(s *string) string { return *s }))
}

// list makes a column of arrays from a column of their elements.
func list[Row, Element any](get func(*Row) []Element, of Column[Element]) Column[Row] {
	return Column[Row]{name: of.name, kind: arrow.ListOfField(arrow.Field{Name: "item", Type: of.kind, Nullable: of.nullable}), add: func(builder array.Builder, rows []Row) {
		b := builder.(*array.ListBuilder)
		for i := range rows {
			b.Append(true)
			of.add(b.ValueBuilder(), get(&rows[i]))
		}
	}}
}

// Nested makes the columns of one of ClickHouse's Nested structures.
func Nested[Row, Element any](name string, get func(*Row) []Element, of ...Column[Element]) (columns []Column[Row]) {
	for _, c := range of {
		c.name = name + "." + c.name
		columns = append(columns, list(get, c))
	}
	return columns
}
