// Package sealed packs the events that are kept after they have expired. It does no I/O.
//
// The bytes are stored data that cannot be made again, so every later release must read each version.
//
// Events that have the same type, and the same fields of the same kinds, share a shape. The bytes have the
// shapes, each event's shape, its time, and then a column of values for each name of field, whatever the type.
// So a session or a proposal is spelled out once, and a reader passes over the fields that it does not need.
package sealed

import (
	"math"

	"github.com/questlog/questlog/metric"
	"github.com/questlog/questlog/wire"
)

const version = 1

// The ways that a field's value is packed.
const (
	asNumber = iota
	asDigits // a number too long for a float, and then its digits as text
	asFalse
	asTrue
	asText
	asList
	asObject
	ways
)

// A Writer packs some events, which must be given in order of time. Its zero value is ready for use.
type Writer struct {
	count int
	last  int64
	// A gap between two times is in two parts. Its low byte is all but random, and the rest compresses better apart from it.
	lowBytes, highBytes wire.Writer

	// shape is that of the latest event, so far.
	shape       wire.Writer
	shapeNumber map[string]int
	shapes      wire.Writer
	shapeOfEach wire.Writer

	columns []*column
	byName  map[string]*column
}

type column struct {
	wire.Writer
	name   string
	number int
	// filled is the count of events when it was last given a value.
	filled int
	texts  map[string]int
}

// Add starts an event.
func (w *Writer) Add(eventType string, time int64) {
	if w.count == 0 {
		w.shapeNumber, w.byName = map[string]int{}, map[string]*column{}
	}
	w.endShape()
	w.shape.Text(eventType)
	w.lowBytes.Data = append(w.lowBytes.Data, byte(time-w.last))
	w.highBytes.Int((time - w.last) >> 8)
	w.count, w.last = w.count+1, time
}

func (w *Writer) endShape() {
	if len(w.shape.Data) == 0 {
		return
	}
	number, known := w.shapeNumber[string(w.shape.Data)]
	if !known {
		number = len(w.shapeNumber)
		w.shapeNumber[string(w.shape.Data)] = number
		w.shapes.Bytes(w.shape.Data)
	}
	w.shapeOfEach.Count(number)
	w.shape.Data = w.shape.Data[:0]
}

// Set gives the latest event a field, unless it has one of that name.
func (w *Writer) Set(name string, f metric.Field) {
	c := w.byName[name]
	if f.Kind == metric.Absent || c != nil && c.filled == w.count {
		return
	}
	if c == nil {
		c = &column{name: name, number: len(w.columns), texts: map[string]int{}}
		w.columns, w.byName[name] = append(w.columns, c), c
	}
	c.filled = w.count
	w.shape.Count(c.number*ways + c.write(f))
}

func (c *column) write(f metric.Field) (way int) {
	switch {
	case f.Kind == metric.Numeric && f.Text == "":
		c.Number(f.Number)
		return asNumber
	case f.Kind == metric.Numeric:
		c.Uint64(math.Float64bits(f.Number))
		c.writeText(f.Text)
		return asDigits
	case f.Kind == metric.Boolean && f.Number == 0:
		return asFalse
	case f.Kind == metric.Boolean:
		return asTrue
	case f.Kind == metric.Object:
		return asObject
	case f.Kind == metric.List:
		c.writeText(f.Text)
		return asList
	}
	c.writeText(f.Text)
	return asText
}

// writeText writes 0 and a text that is new, or else how many of the column's texts back it was new.
func (c *column) writeText(text string) {
	if number, known := c.texts[text]; known {
		c.Count(len(c.texts) - number)
		return
	}
	c.texts[text] = len(c.texts)
	c.Count(0)
	c.Text(text)
}

// Bytes returns the events.
func (w *Writer) Bytes() []byte {
	w.endShape()
	var out wire.Writer
	out.Count(version)
	out.Count(len(w.columns))
	for _, c := range w.columns {
		out.Text(c.name)
	}
	for _, part := range []*wire.Writer{&w.shapes, &w.shapeOfEach, &w.lowBytes, &w.highBytes} {
		out.Bytes(part.Data)
	}
	for _, c := range w.columns {
		out.Bytes(c.Data)
	}
	return out.Data
}
