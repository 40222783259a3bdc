package ingest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/questlog/questlog/pipeline"
)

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

// reportGapsBefore finds what left the log unread where there is no committed offset to tell by.
func (s *Service) reportGapsBefore(ctx context.Context, claim *pipeline.Claim) error {
	for _, partition := range claim.Uncommitted {
		gap := &pipeline.GapError{Topic: s.log.Events.Name, Partition: partition}
		gap.Bounds.Start, gap.Bounds.End = claim.Offsets[partition], claim.Offsets[partition]
		if gap.Bounds.Start == 0 {
			continue
		}
		err := pipeline.Retry(ctx, s.logger, "ClickHouse", func() (err error) {
			gap.Offset, err = s.store.StoredUpTo(ctx, partition)
			return err
		})
		if err == nil && gap.Offset < gap.Bounds.Start {
			err = s.reportGap(ctx, pipeline.IngestGroup, gap)
		}
		if err != nil {
			return err
		}
	}
	return nil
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
