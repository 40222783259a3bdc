package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/dataio/table"
)

// sink takes what is read from a file of events.
type sink interface {
	// offer keeps data and takes it as the event that starts on a line, or else returns its fault.
	offer(line int, data []byte) (fault, err error)
	reject(line int, data []byte, fault error) error
	note(notes ...string)
}

// Read calls visit with each event of src, as an import with no options would
// read it, and sends nothing. The event is reused, and the first bad record is
// an error. The notes tell what was assumed or passed over.
func Read(ctx context.Context, src io.Reader, visit func(*events.Event)) (notes []string, err error) {
	in := newInput(ctx, src, nil)
	defer in.close()
	out := &visitor{visit: visit}
	err = importEvents(in, Options{}, out)
	return out.notes, err
}

type visitor struct {
	visit func(*events.Event)
	event events.Event
	notes []string
}

func (v *visitor) offer(_ int, data []byte) (fault, err error) {
	if fault = v.event.Decode(data, time.Time{}); fault == nil {
		v.visit(&v.event)
	}
	return fault, nil
}

func (v *visitor) reject(line int, _ []byte, fault error) error {
	if _, ok := errors.AsType[*table.RowError](fault); ok {
		return fault
	}
	return fmt.Errorf("line %d: %w", line, fault)
}

func (v *visitor) note(notes ...string) { v.notes = append(v.notes, notes...) }
