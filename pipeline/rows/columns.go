package rows

import (
	"math"
	"strings"
	"time"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/bitutil"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/questlog/questlog/events/columnar"
)

// A Column says how to fill one column of a table from rows. ClickHouse converts it to the table's own type.
type Column[Row any] struct {
	name string
	open func() filling[Row]
}

// A filling is one batch's values of a column. What take returns lasts until the next add, which starts afresh.
type filling[Row any] struct {
	add  func([]Row)
	take func() arrow.ArrayData
}

func fixed[Row any, Value columnar.Number](name string, kind arrow.DataType, get func(*Row) Value) Column[Row] {
	return Column[Row]{name, func() filling[Row] {
		var values []Value
		return filling[Row]{func(rows []Row) {
			grown := columnar.Room(values, len(rows))
			for i := range rows {
				grown = append(grown, get(&rows[i]))
			}
			values = grown
		}, func() arrow.ArrayData {
			defer func() { values = values[:0] }()
			return columnar.Fixed(kind, values)
		}}
	}}
}

func texts[Row, Value any](name string, kind arrow.DataType, get func(*Row) Value, add func(*columnar.Texts, Value)) Column[Row] {
	return Column[Row]{name, func() filling[Row] {
		var values columnar.Texts
		return filling[Row]{func(rows []Row) {
			for i := range rows {
				add(&values, get(&rows[i]))
			}
		}, func() arrow.ArrayData {
			defer values.Reset()
			return values.ArrayOf(kind)
		}}
	}}
}

// Text makes a column of strings.
func Text[Row any](name string, get func(*Row) string) Column[Row] {
	return texts(name, arrow.BinaryTypes.String, get, (*columnar.Texts).Append)
}

// Bytes makes a column of strings that need not be text.
func Bytes[Row any](name string, get func(*Row) []byte) Column[Row] {
	return texts(name, arrow.BinaryTypes.Binary, get, (*columnar.Texts).AppendBytes)
}

// Label makes a LowCardinality column. Each string is sent once, which spares ClickHouse from looking up every row's.
func Label[Row any](name string, get func(*Row) string) Column[Row] {
	kind := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.BinaryTypes.String}
	return Column[Row]{name, func() filling[Row] {
		known := newLabels()
		numbers := fixed(name, kind, func(r *Row) int32 { return known.numberOf(get(r)) }).open()
		return filling[Row]{numbers.add, func() arrow.ArrayData {
			var all columnar.Texts
			for _, l := range known.all {
				all.Append(l.text)
			}
			known = newLabels()
			taken := numbers.take()
			return array.NewDataWithDictionary(kind, taken.Len(), taken.Buffers(), 0, 0, all.Array().(*array.Data))
		}}
	}}
}

// labels numbers strings in the order that they are met. The empty one is first, as ClickHouse has it.
type labels struct {
	all     []label
	numbers map[string]int32
	last    int32
}

type label struct {
	text string
	// next is the one that followed it last time, and usually does again.
	next int32
}

func newLabels() *labels { return &labels{all: []label{{}}, numbers: map[string]int32{"": 0}} }

func (l *labels) numberOf(text string) int32 {
	number := l.all[l.last].next
	if l.all[number].text != text {
		var known bool
		if number, known = l.numbers[text]; !known {
			number, text = int32(len(l.all)), strings.Clone(text)
			l.all, l.numbers[text] = append(l.all, label{text: text}), number
		}
		l.all[l.last].next = number
	}
	l.last = number
	return number
}

// Integer makes a column of whole numbers.
func Integer[Row any](name string, get func(*Row) int64) Column[Row] {
	return fixed(name, arrow.PrimitiveTypes.Int64, get)
}

// Enum makes a column of the numbers of an Enum8.
func Enum[Row any](name string, get func(*Row) int8) Column[Row] {
	return fixed(name, arrow.PrimitiveTypes.Int8, get)
}

// Unsigned makes a column of hashes or versions.
func Unsigned[Row any](name string, get func(*Row) uint64) Column[Row] {
	return fixed(name, arrow.PrimitiveTypes.Uint64, get)
}

// Number makes a column of floats.
func Number[Row any](name string, get func(*Row) float64) Column[Row] {
	return fixed(name, arrow.PrimitiveTypes.Float64, get)
}

// Flag makes a column of booleans.
func Flag[Row any](name string, get func(*Row) bool) Column[Row] {
	return fixed(name, arrow.PrimitiveTypes.Uint8, func(r *Row) uint8 {
		if get(r) {
			return 1
		}
		return 0
	})
}

// Moment makes a column of times from Unix milliseconds.
func Moment[Row any](name string, get func(*Row) int64) Column[Row] {
	return fixed(name, arrow.FixedWidthTypes.Timestamp_ms, get)
}

// orNull makes a column of numbers NULL for the rows that have no value.
func orNull[Row any](c Column[Row], has func(*Row) bool) Column[Row] {
	return Column[Row]{c.name, func() filling[Row] {
		values, valid := c.open(), []bool(nil)
		return filling[Row]{func(rows []Row) {
			values.add(rows)
			for i := range rows {
				valid = append(valid, has(&rows[i]))
			}
		}, func() arrow.ArrayData {
			taken, bits := values.take(), make([]byte, bitutil.BytesForBits(int64(len(valid))))
			for i := range valid {
				bitutil.SetBitTo(bits, i, valid[i])
			}
			nulls := len(valid) - bitutil.CountSetBits(bits, 0, len(valid))
			valid = valid[:0]
			return array.NewData(taken.DataType(), taken.Len(), []*memory.Buffer{memory.NewBufferBytes(bits), taken.Buffers()[1]}, nil, nulls, 0)
		}}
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

// Texts makes a column of arrays of strings.
func Texts[Row any](name string, get func(*Row) []string) Column[Row] {
	return list(get, Text(name, func(s *string) string { return *s }))
}

// list makes a column of arrays from a column of their elements.
func list[Row, Element any](get func(*Row) []Element, of Column[Element]) Column[Row] {
	return Column[Row]{of.name, func() filling[Row] {
		elements, ends, end := of.open(), columnar.Offsets(nil), 0
		return filling[Row]{func(rows []Row) {
			for i := range rows {
				if own := get(&rows[i]); len(own) > 0 {
					elements.add(own)
					end += len(own)
				}
				ends.Append(end)
			}
		}, func() arrow.ArrayData {
			defer func() { ends, end = ends[:0], 0 }()
			return ends.List(elements.take())
		}}
	}}
}

// tuple makes a column whose fields are some others.
func tuple[Row any](name string, of []Column[Row]) Column[Row] {
	return Column[Row]{name, func() filling[Row] {
		parts := make([]filling[Row], len(of))
		for i, c := range of {
			parts[i] = c.open()
		}
		return filling[Row]{func(rows []Row) {
			for _, part := range parts {
				part.add(rows)
			}
		}, func() arrow.ArrayData {
			fields, taken := make([]arrow.Field, len(of)), make([]arrow.ArrayData, len(of))
			for i, part := range parts {
				taken[i] = part.take()
				fields[i] = arrow.Field{Name: of[i].name, Type: taken[i].DataType(), Nullable: taken[i].NullN() > 0}
			}
			return array.NewData(arrow.StructOf(fields...), taken[0].Len(), []*memory.Buffer{nil}, taken, 0, 0)
		}}
	}}
}

// Tuples makes a column of arrays of named tuples.
func Tuples[Row, Element any](name string, get func(*Row) []Element, of ...Column[Element]) Column[Row] {
	return list(get, tuple(name, of))
}

// Nested makes the columns of one of ClickHouse's Nested structures.
func Nested[Row, Element any](name string, get func(*Row) []Element, of ...Column[Element]) (columns []Column[Row]) {
	for _, c := range of {
		c.name = name + "." + c.name
		columns = append(columns, list(get, c))
	}
	return columns
}
