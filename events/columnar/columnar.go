// Package columnar is the Arrow form of events. It is apart from package events so that a game need not compile Arrow.
package columnar

import (
	"time"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/questlog/questlog/events"
)

var (
	text   = arrow.BinaryTypes.String
	moment = arrow.FixedWidthTypes.Timestamp_ms
)

// Schema is the Arrow form of events. It matches the table event_log by name.
var Schema = arrow.NewSchema([]arrow.Field{
	{Name: "player", Type: text},
	{Name: "id", Type: text},
	{Name: "type", Type: text},
	{Name: "session", Type: text},
	{Name: "experiment", Type: text},
	{Name: "variant", Type: text},
	{Name: "story", Type: text},
	{Name: "extra", Type: text},
	{Name: "sent_time", Type: moment},
	{Name: "time", Type: moment},
	{Name: "received_at", Type: moment},
	{Name: "names", Type: arrow.ListOfNonNullable(text)},
	{Name: "numbers", Type: arrow.ListOfNonNullable(arrow.PrimitiveTypes.Float64)},
	{Name: "booleans", Type: arrow.ListOfNonNullable(arrow.PrimitiveTypes.Uint8)},
	{Name: "partition", Type: arrow.PrimitiveTypes.Int32},
	{Name: "offset", Type: arrow.PrimitiveTypes.Int64},
}, nil)

// Batch gathers events into Arrow columns. The zero value is an empty batch.
//
// No column has nulls, so they are plain slices that Record wraps without a
// copy. Arrow's own builders would spend more on validity bits than on values.
type Batch struct {
	player, id, kind, session, experiment, variant, story, extra textColumn

	sentTime, time, receivedAt []int64

	numberEnds offsets
	names      textColumn
	numbers    []float64
	booleans   []uint8

	partitions []int32
	offsets    []int64
}

// Len is the number of events in the batch.
func (b *Batch) Len() int { return len(b.offsets) }

// Append copies in an event and its place in the log.
func (b *Batch) Append(e *events.Event, partition int, offset int64) {
	b.player.append(e.Player)
	b.id.append(e.ID)
	b.kind.append(string(e.Type))
	b.session.append(e.Session)
	b.experiment.append(e.Experiment)
	b.variant.append(e.Variant)
	b.story.append(e.Story)
	b.extra.data = append(b.extra.data, e.Extra...)
	b.extra.ends.append(len(b.extra.data))

	b.sentTime = appendTime(b.sentTime, e.SentTime)
	b.time = appendTime(b.time, e.Time)
	b.receivedAt = appendTime(b.receivedAt, e.ReceivedAt)

	for _, n := range e.Numbers {
		b.names.append(n.Name)
		b.numbers = append(b.numbers, n.Value)
		boolean := uint8(0)
		if n.Boolean {
			boolean = 1
		}
		b.booleans = append(b.booleans, boolean)
	}
	b.numberEnds.append(len(b.numbers))

	b.partitions = append(b.partitions, int32(partition))
	b.offsets = append(b.offsets, offset)
}

func appendTime(column []int64, t time.Time) []int64 { return append(column, t.UnixMilli()) }

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() {
	for _, c := range []*textColumn{&b.player, &b.id, &b.kind, &b.session, &b.experiment, &b.variant, &b.story, &b.extra, &b.names} {
		c.data, c.ends = c.data[:0], c.ends[:0]
	}
	b.sentTime, b.time, b.receivedAt = b.sentTime[:0], b.time[:0], b.receivedAt[:0]
	b.numberEnds, b.numbers, b.booleans = b.numberEnds[:0], b.numbers[:0], b.booleans[:0]
	b.partitions, b.offsets = b.partitions[:0], b.offsets[:0]
}

// Record returns the batch in Schema. It shares the batch's memory, so it is
// valid until the next Append or Reset.
func (b *Batch) Record() arrow.Record {
	columns := []arrow.ArrayData{
		b.player.array(), b.id.array(), b.kind.array(), b.session.array(), b.experiment.array(), b.variant.array(),
		b.story.array(), b.extra.array(),
		fixed(moment, b.sentTime), fixed(moment, b.time), fixed(moment, b.receivedAt),
		b.numberEnds.list(b.names.array()),
		b.numberEnds.list(fixed(arrow.PrimitiveTypes.Float64, b.numbers)),
		b.numberEnds.list(fixed(arrow.PrimitiveTypes.Uint8, b.booleans)),
		fixed(arrow.PrimitiveTypes.Int32, b.partitions), fixed(arrow.PrimitiveTypes.Int64, b.offsets),
	}
	arrays := make([]arrow.Array, len(columns))
	for i, column := range columns {
		arrays[i] = array.MakeFromData(column)
	}
	return array.NewRecord(Schema, arrays, int64(b.Len()))
}

// offsets is an Arrow offset buffer: a zero, then where each value ends.
type offsets []int32

func (o *offsets) append(end int) {
	if len(*o) == 0 {
		*o = append(*o, 0)
	}
	*o = append(*o, int32(end))
}

func (o offsets) len() int { return max(len(o)-1, 0) }

func (o offsets) buffer() *memory.Buffer {
	if len(o) == 0 {
		o = offsets{0}
	}
	return memory.NewBufferBytes(arrow.GetBytes([]int32(o)))
}

func (o offsets) list(values arrow.ArrayData) arrow.ArrayData {
	buffers := []*memory.Buffer{nil, o.buffer()}
	return array.NewData(arrow.ListOfNonNullable(values.DataType()), o.len(), buffers, []arrow.ArrayData{values}, 0, 0)
}

type textColumn struct {
	ends offsets
	data []byte
}

func (c *textColumn) append(s string) {
	c.data = append(c.data, s...)
	c.ends.append(len(c.data))
}

func (c *textColumn) array() arrow.ArrayData {
	return array.NewData(text, c.ends.len(), []*memory.Buffer{nil, c.ends.buffer(), memory.NewBufferBytes(c.data)}, nil, 0, 0)
}

func fixed[T uint8 | int32 | int64 | float64](kind arrow.DataType, values []T) arrow.ArrayData {
	return array.NewData(kind, len(values), []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(values))}, nil, 0, 0)
}
