// Package columnar is the Arrow form of events. It is apart from package events so that a game need not compile Arrow.
package columnar

import (
	"time"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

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
type Batch struct {
	player, id, kind, session, experiment, variant, story, extra Texts

	sentTime, time, receivedAt []int64

	numberEnds Offsets
	names      Texts
	numbers    []float64
	booleans   []uint8

	partitions []int32
	offsets    []int64
}

// Len is the number of events in the batch.
func (b *Batch) Len() int { return len(b.offsets) }

// Append copies in an event and its place in the log.
func (b *Batch) Append(e *events.Event, partition int, offset int64) {
	b.player.Append(e.Player)
	b.id.Append(e.ID)
	b.kind.Append(string(e.Type))
	b.session.Append(e.Session)
	b.experiment.Append(e.Experiment)
	b.variant.Append(e.Variant)
	b.story.Append(e.Story)
	b.extra.AppendBytes(e.Extra)

	b.sentTime = appendTime(b.sentTime, e.SentTime)
	b.time = appendTime(b.time, e.Time)
	b.receivedAt = appendTime(b.receivedAt, e.ReceivedAt)

	for _, n := range e.Numbers {
		b.names.Append(n.Name)
		b.numbers = append(b.numbers, n.Value)
		boolean := uint8(0)
		if n.Boolean {
			boolean = 1
		}
		b.booleans = append(b.booleans, boolean)
	}
	b.numberEnds.Append(len(b.numbers))

	b.partitions = append(b.partitions, int32(partition))
	b.offsets = append(b.offsets, offset)
}

func appendTime(column []int64, t time.Time) []int64 { return append(column, t.UnixMilli()) }

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() {
	for _, c := range []*Texts{&b.player, &b.id, &b.kind, &b.session, &b.experiment, &b.variant, &b.story, &b.extra, &b.names} {
		c.Reset()
	}
	b.sentTime, b.time, b.receivedAt = b.sentTime[:0], b.time[:0], b.receivedAt[:0]
	b.numberEnds, b.numbers, b.booleans = b.numberEnds[:0], b.numbers[:0], b.booleans[:0]
	b.partitions, b.offsets = b.partitions[:0], b.offsets[:0]
}

// Record returns the batch in Schema. It shares the batch's memory, so it is
// valid until the next Append or Reset.
func (b *Batch) Record() arrow.Record {
	columns := []arrow.ArrayData{
		b.player.Array(), b.id.Array(), b.kind.Array(), b.session.Array(), b.experiment.Array(), b.variant.Array(),
		b.story.Array(), b.extra.Array(),
		Fixed(moment, b.sentTime), Fixed(moment, b.time), Fixed(moment, b.receivedAt),
		b.numberEnds.List(b.names.Array()),
		b.numberEnds.List(Fixed(arrow.PrimitiveTypes.Float64, b.numbers)),
		b.numberEnds.List(Fixed(arrow.PrimitiveTypes.Uint8, b.booleans)),
		Fixed(arrow.PrimitiveTypes.Int32, b.partitions), Fixed(arrow.PrimitiveTypes.Int64, b.offsets),
	}
	arrays := make([]arrow.Array, len(columns))
	for i, column := range columns {
		arrays[i] = array.MakeFromData(column)
	}
	return array.NewRecord(Schema, arrays, int64(b.Len()))
}
