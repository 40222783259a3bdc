package ingest

import (
	"bytes"
	"context"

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
