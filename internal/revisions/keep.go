package revisions

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/facts"
)

// keepGrace is how long a shorter keep_events waits, so that a slip can be undone.
const keepGrace = 24 * time.Hour

// KeepEvents returns how long events are kept at some time, or 0 for ever. That is the longest that any config
// has said in the day before, but for those that came before a revision which someone has agreed to.
func (h *History) KeepEvents(now time.Time, agreed int) time.Duration {
	keep := config.KeepEventsIn(h.Document.Get(config.KeepEventsKey))
	for _, r := range slices.Backward(h.Revisions) {
		if r.Number <= agreed || now.Sub(r.Time) >= keepGrace || keep == 0 {
			break
		}
		for _, c := range r.Changes {
			if before := config.KeepEventsIn(c.Before); c.Item == config.KeepEventsKey && (before == 0 || before > keep) {
				keep = before
			}
		}
	}
	return keep
}

// describeExpiry says what a keep_events would delete.
func (s *Service) describeExpiry(ctx context.Context, keep config.Duration) (string, error) {
	old, err := facts.CountOld(ctx, s.store, time.Now().Add(-time.Duration(keep)))
	return fmt.Sprintf("%s will be deleted for good, starting a day after this is saved. What was learned from them stays.", old), err
}
