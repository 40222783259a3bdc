package columnar

import (
	"slices"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"
)

// A column with no nulls is gathered in plain slices, which its array shares. Arrow's own builders would spend more on validity bits than on values.

// Offsets is an Arrow offset buffer: a zero, then where each value ends.
type Offsets []int32

// Append ends a value.
func (o *Offsets) Append(end int) {
	if len(*o) == 0 {
		*o = append(*o, 0)
	}
	*o = append(Room(*o, 1), int32(end))
}

// Len counts the values.
func (o Offsets) Len() int { return max(len(o)-1, 0) }

func (o Offsets) buffer() *memory.Buffer {
	if len(o) == 0 {
		o = Offsets{0}
	}
	return memory.NewBufferBytes(arrow.GetBytes([]int32(o)))
}

// List returns the array of lists that the offsets cut some elements into.
func (o Offsets) List(elements arrow.ArrayData) arrow.ArrayData {
	kind := arrow.ListOfField(arrow.Field{Name: "item", Type: elements.DataType(), Nullable: elements.NullN() > 0})
	return array.NewData(kind, o.Len(), []*memory.Buffer{nil, o.buffer()}, []arrow.ArrayData{elements}, 0, 0)
}

// Texts is a column of strings. The zero value is empty.
type Texts struct {
	ends Offsets
	data []byte
}

// Append copies in a string.
func (c *Texts) Append(s string) {
	c.data = append(Room(c.data, len(s)), s...)
	c.ends.Append(len(c.data))
}

// AppendBytes copies in a string.
func (c *Texts) AppendBytes(s []byte) {
	c.data = append(Room(c.data, len(s)), s...)
	c.ends.Append(len(c.data))
}

// Reset empties the column and keeps its memory.
func (c *Texts) Reset() { c.data, c.ends = c.data[:0], c.ends[:0] }

// Array returns the strings as text.
func (c *Texts) Array() arrow.ArrayData { return c.ArrayOf(text) }

// ArrayOf returns the strings as text or as binary.
func (c *Texts) ArrayOf(kind arrow.DataType) arrow.ArrayData {
	return array.NewData(kind, c.ends.Len(), []*memory.Buffer{nil, c.ends.buffer(), memory.NewBufferBytes(c.data)}, nil, 0, 0)
}

// Number is the type of a column of fixed width.
type Number interface {
	int8 | uint8 | int32 | int64 | uint64 | float64
}

// Fixed returns the array of some numbers.
func Fixed[T Number](kind arrow.DataType, values []T) arrow.ArrayData {
	return array.NewData(kind, len(values), []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(values))}, nil, 0, 0)
}

// Room makes room for n more values. It doubles a full slice, which append would copy four times as often.
func Room[T Number](values []T, n int) []T {
	if cap(values)-len(values) < n {
		return slices.Grow(values, max(n, len(values)))
	}
	return values
}
