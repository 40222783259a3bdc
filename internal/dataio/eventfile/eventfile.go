// Package eventfile reads events from JSON, tables and Parquet. It streams, knows
// nothing of the log, and gives the same events each time that it reads a file.
package eventfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/dataio/mapping"
	"github.com/questlog/questlog/internal/dataio/source"
	"github.com/questlog/questlog/internal/dataio/table"
)

// Options say how to read files. The zero value leaves to each file what it can show for itself.
type Options struct {
	mapping.Options
	source.Spelling

	// anyTime allows times that count from the start of play, for a caller that needs only their order.
	anyTime bool
}

// Sink takes what is read.
type Sink interface {
	// Offer keeps data and takes it as the event that starts on a line, or else returns its fault.
	// The line is 0 for an event that was made from several records.
	Offer(line int, data []byte) (fault, err error)
	// Reject is given a record that is no event, without what was to be left out of it.
	Reject(line int, data []byte, fault error) error
	// Note tells what was assumed or passed over.
	Note(notes ...string)
}

// Reader reads the files of one import, such as those in an archive.
type Reader struct {
	opts    Options
	out     Sink
	mapping *mapping.Mapping
	added   additions
	// mapped is set once the mapping has been used on records, and so has notes to give.
	mapped bool
}

// NewReader returns a Reader that passes events to out.
func NewReader(opts Options, out Sink) *Reader {
	m := mapping.New(opts.Options)
	out = markedSink{out}
	added := additions{out: out, startsSessions: m.AddsSessionStarts(), namesSessions: m.MapsSessions()}
	return &Reader{opts: opts, out: out, mapping: m, added: added}
}

// read passes on a file's events, in order. A bad record is no error. After an error, what was read before it has been passed on.
func (r *Reader) read(file *source.File) error {
	kind, err := file.Kind(r.opts.Encoding)
	if err != nil {
		return err
	}
	out := &numberer{Sink: r.out}
	switch {
	case kind == source.JSON:
		err = r.readJSON(file, out)
	case kind == source.Parquet:
		err = r.readParquet(file, out)
	case r.opts.Format != nil:
		err = r.readExportedTable(file, out)
	default:
		err = r.readTable(file, out)
	}
	return cmp.Or(err, out.finish())
}

// finish passes on the events that the records imply, such as aliases and assignments.
func (r *Reader) finish() error {
	if r.mapped {
		r.out.Note(r.mapping.Notes()...)
	}
	return r.added.finish()
}

// Each calls visit with each event of src, as an import with no options would read
// it. The event is reused, and the first bad record is an error. The notes tell what was
// assumed or passed over.
func Each(ctx context.Context, src io.Reader, visit func(*events.Event)) (notes []string, err error) {
	file := source.Open(ctx, src, nil)
	defer file.Close()
	out := &visitor{visit: visit}
	err = NewReader(Options{anyTime: true}, out).ReadAll(file, func(string) {})
	return out.notes, err
}

type visitor struct {
	visit func(*events.Event)
	event events.Event
	notes []string
}

func (v *visitor) Offer(_ int, data []byte) (fault, err error) {
	if fault = v.event.Decode(data, time.Time{}); fault == nil {
		v.visit(&v.event)
	}
	return fault, nil
}

func (v *visitor) Reject(line int, _ []byte, fault error) error {
	if _, ok := errors.AsType[*table.RowError](fault); ok {
		return fault
	}
	return fmt.Errorf("line %d: %w", line, fault)
}

func (v *visitor) Note(notes ...string) { v.notes = append(v.notes, notes...) }
