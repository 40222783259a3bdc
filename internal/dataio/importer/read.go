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
	send(line int, data []byte) error
	reject(line int, data []byte, fault error) error
	note(notes ...string)
}

// Read calls visit with each event of src, as an import with no options would
// read it, and sends nothing. The event is reused, and the first bad record is
// an error. The notes tell what was assumed or passed over.
func Read(ctx context.Context, src io.Reader, visit func(*events.Event)) (notes []string, err error) {
	in := newInput(ctx, src, nil)
	defer in.close()
	isJSON, err := in.holdsJSON()
	if err != nil {
		return nil, err
	}
	out := &visitor{visit: visit}
	if isJSON {
		err = importJSON(in, Options{}, out)
	} else {
		err = importEventTable(in, Options{}, out)
	}
	return out.notes, err
}

type visitor struct {
	visit func(*events.Event)
	event events.Event
	notes []string
}

func (v *visitor) send(line int, data []byte) error {
	if err := v.event.Decode(data, time.Time{}); err != nil {
		return v.reject(line, data, err)
	}
	v.visit(&v.event)
	return nil
}

func (v *visitor) reject(line int, _ []byte, fault error) error {
	if _, ok := errors.AsType[*table.RowError](fault); ok {
		return fault
	}
	return fmt.Errorf("line %d: %w", line, fault)
}

func (v *visitor) note(notes ...string) { v.notes = append(v.notes, notes...) }
