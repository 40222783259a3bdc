package ingest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/pipeline"
)

// follow decodes one partition into chunks until ctx ends. Records that have left
// the log cannot be had, so it says which were missed and goes on with the rest.
func (s *Service) follow(ctx context.Context, partition int, offset int64, decoded chan<- *chunk) error {
	for {
		var (
			e   events.Event
			gap *pipeline.GapError
		)
		r := &router{Service: s, partition: partition}
		err := s.log.Events.Follow(ctx, partition, offset, func(batch *pipeline.Batch) error {
			c := s.decode(&e, batch, r)
			if err := r.move(ctx, batch); err != nil {
				return err
			}
			for stalled := time.After(stallAfter); ; {
				select {
				case decoded <- c:
					return nil
				case <-ctx.Done():
					return ctx.Err()
				case <-stalled:
					defer r.readAhead(ctx)()
				}
			}
		})
		if !errors.As(err, &gap) {
			return err
		}
		select {
		case decoded <- s.reportGap(gap):
			offset = gap.Bounds.Start
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *Service) decode(e *events.Event, batch *pipeline.Batch, r *router) *chunk {
	c := chunks.Get().(*chunk)
	c.events.Reset()
	c.rejects, c.bytes, c.partition, c.next, c.behind = nil, 0, batch.Partition, batch.Next, batch.Next < batch.End
	for i := range batch.Records {
		record := &batch.Records[i]
		c.bytes += len(record.Value) + 64 // so that empty records count too
		verdict, reject := s.log.Classify(e, batch.Partition, record)
		switch r.note(verdict, e, record); verdict {
		case pipeline.Placed:
			c.events.Append(e, batch.Partition, record.Offset)
		case pipeline.Invalid:
			c.rejects = append(c.rejects, reject)
		}
	}
	return c
}

// reportGapsBefore finds what left the log unread where there is no committed offset to tell by.
func (s *Service) reportGapsBefore(ctx context.Context, claim *pipeline.Claim) error {
	for _, partition := range claim.Uncommitted {
		gap := &pipeline.GapError{Topic: s.log.Events.Name, Partition: partition}
		gap.Bounds.Start, gap.Bounds.End = claim.Offsets[partition], claim.Offsets[partition]
		if gap.Bounds.Start == 0 || partition >= s.log.Homes() {
			continue
		}
		err := pipeline.Retry(ctx, s.logger, "ClickHouse", func() (err error) {
			gap.Offset, err = s.store.StoredUpTo(ctx, partition)
			return err
		})
		if err == nil && gap.Offset < gap.Bounds.Start {
			err = s.insert(ctx, []*chunk{s.reportGap(gap)})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// reportGap says what was missed, and returns the chunk that stands for it.
func (s *Service) reportGap(gap *pipeline.GapError) *chunk {
	s.logger.Error("EVENTS MAY BE LOST: resuming from the start of the log", zap.Error(gap))
	s.missed.Add(float64(max(gap.Bounds.Start-gap.Offset, gap.Offset-gap.Bounds.End)))
	// Logs get rotated away; rejects keeps the range beside the data that it is missing from.
	row := &pipeline.Reject{
		ReceivedAt: time.Now(), Source: "topic " + gap.Topic, Reason: fmt.Sprint("missed: ", gap),
		Partition: int32(gap.Partition), Offset: gap.Offset,
	}
	return &chunk{rejects: []*pipeline.Reject{row}, partition: gap.Partition, next: gap.Bounds.Start}
}
