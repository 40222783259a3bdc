package ingest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/pipeline"
)

// route appends misplaced events again, on their players' partitions, and
// commits only after that. A crash in between makes copies, which are harmless.
func (s *Service) route(ctx context.Context, claim *pipeline.Claim) error {
	return s.followAll(ctx, claim, pipeline.RouterGroup, func(ctx context.Context) func(*pipeline.Batch) error {
		var e events.Event
		return func(batch *pipeline.Batch) error {
			var misplaced []pipeline.Entry
			for i := range batch.Records {
				r := &batch.Records[i]
				if s.log.SurelyPlaced(batch.Partition, r) {
					continue
				}
				if verdict, _ := s.log.Classify(&e, batch.Partition, r); verdict == pipeline.Misplaced {
					misplaced = append(misplaced, pipeline.Valid(e.Player, bytes.Clone(events.Stamp(r.Value, e.ReceivedAt))))
				}
			}
			if len(misplaced) > 0 {
				if err := s.log.Deliver(ctx, misplaced...); err != nil {
					return err
				}
				s.moved.Add(float64(len(misplaced)))
			}
			claim.Commit(batch.Partition, batch.Next)
			return nil
		}
	})
}

// followAll reads each claimed partition in its own goroutine, with a handler of
// its own, until ctx ends. Records that have left the log cannot be had, so it
// says which were missed and goes on with the rest.
func (s *Service) followAll(ctx context.Context, claim *pipeline.Claim, group pipeline.Group, newHandler func(context.Context) func(*pipeline.Batch) error) error {
	readers, ctx := errgroup.WithContext(ctx)
	for partition, offset := range claim.Offsets {
		readers.Go(func() error {
			for handle := newHandler(ctx); ; {
				var gap *pipeline.GapError
				if err := s.log.Events.Follow(ctx, partition, offset, handle); !errors.As(err, &gap) {
					return err
				}
				if err := s.reportGap(ctx, group, gap); err != nil {
					return err
				}
				offset = gap.Bounds.Start
			}
		})
	}
	<-ctx.Done()
	return readers.Wait()
}

func (s *Service) reportGap(ctx context.Context, group pipeline.Group, gap *pipeline.GapError) error {
	s.logger.Error("EVENTS MAY BE LOST: resuming from the start of the log", zap.String("group", string(group)), zap.Error(gap))
	s.missed.Add(float64(max(gap.Bounds.Start-gap.Offset, gap.Offset-gap.Bounds.End)))
	if group != pipeline.IngestGroup {
		return nil
	}
	// Logs get rotated away; rejects keeps the range beside the data that it is missing from.
	row := &pipeline.Reject{
		ReceivedAt: time.Now(), Source: "topic " + gap.Topic, Reason: fmt.Sprint("missed: ", gap),
		Partition: int32(gap.Partition), Offset: gap.Offset,
	}
	return pipeline.Retry(ctx, s.logger, "ClickHouse", func() error { return s.store.InsertRejects(ctx, []*pipeline.Reject{row}) })
}
