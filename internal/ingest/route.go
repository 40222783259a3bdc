package ingest

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/pipeline"
)

// stallAfter is how long a partition waits for ClickHouse before its router reads ahead.
const stallAfter = time.Second

// router appends one partition's misplaced events again, on their players'
// partitions, and copies its aliases to their guests'. A batch is routed before it is stored, and so before it is
// committed. A crash in between makes copies, which are harmless.
type router struct {
	*Service
	partition int
	// next is the offset up to which all has been moved.
	next              int64
	misplaced, copies []pipeline.Entry
}

// note takes what has to be appended for a record, unless that has been done already.
func (r *router) note(verdict pipeline.RecordKind, e *events.Event, record *pipeline.Record) {
	switch {
	case record.Offset < r.next:
	case verdict == pipeline.Misplaced:
		r.misplaced = append(r.misplaced, pipeline.Valid(e.Player, bytes.Clone(events.Stamp(e.KeepSender(record.Value), e.ReceivedAt))))
	case verdict == pipeline.Placed && e.Type == events.Alias:
		r.copies = append(r.copies, pipeline.GuestCopy(e, record.Value))
	}
}

// move appends what was noted of a batch.
func (r *router) move(ctx context.Context, batch *pipeline.Batch) error {
	misplaced, copies := r.misplaced, r.copies
	if r.misplaced, r.copies = nil, nil; len(misplaced)+len(copies) > 0 {
		if err := r.log.Deliver(ctx, append(copies, misplaced...)...); err != nil {
			return err
		}
		r.moved.Add(float64(len(misplaced)))
	}
	r.next = max(r.next, batch.Next)
	return nil
}

// readAhead goes on routing, and stores nothing, until stop is called. It is how
// the learner still gets every event while ClickHouse is down.
func (r *router) readAhead(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var reader sync.WaitGroup
	reader.Go(func() {
		var e events.Event
		// Whatever ends this early, such as a gap, is met again when the records are stored.
		_ = r.log.Events.Follow(ctx, r.partition, r.next, func(batch *pipeline.Batch) error {
			for i := range batch.Records {
				verdict, _ := r.log.Classify(&e, r.partition, &batch.Records[i])
				r.note(verdict, &e, &batch.Records[i])
			}
			return r.move(ctx, batch)
		})
	})
	return func() {
		cancel()
		reader.Wait()
	}
}
