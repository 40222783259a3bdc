package report

import (
	"context"
	"errors"
	"time"

	"github.com/cespare/xxhash/v2"
	"go.uber.org/zap"
)

const (
	// restFactor times the duration of a refresh passes before the next, so that refreshing takes at most 5% of the time.
	restFactor = 19
	// staleAfter is when results are refreshed with no new events, as retention depends on the time.
	staleAfter = time.Hour
	// thinEvery is how often experiment_history is thinned.
	thinEvery = time.Hour
)

// Run refreshes experiment_results every so often until ctx ends. A failure is logged and tried again next time.
func (s *Service) Run(ctx context.Context, every time.Duration) error {
	if err := s.store.Migrate(ctx); err != nil {
		return err
	}
	r := s.newRefresher()
	for wait := every; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(wait):
		}
		started := time.Now()
		if err := r.refresh(ctx); err != nil && ctx.Err() == nil {
			s.logger.Warn("experiment_results was not refreshed", zap.Error(err))
		}
		wait = max(every, restFactor*time.Since(started))
	}
}

// refresher remembers enough to skip work that would change nothing.
type refresher struct {
	*Service
	// events is the size of event_log at the last refresh of every experiment.
	events             uint64
	refreshed, thinned time.Time
	saved              map[string]savedReport
	// retry holds the experiments whose last refresh failed in a way that may pass.
	retry []Listing
}

func (s *Service) newRefresher() *refresher {
	return &refresher{Service: s, saved: map[string]savedReport{}}
}

type savedReport struct {
	digest uint64
	at     int64
}

// refresh stores each experiment's report if it has changed. One experiment's failure does not stop the others.
func (r *refresher) refresh(ctx context.Context) error {
	var events uint64
	if err := r.store.QueryRow(ctx, "SELECT count() FROM event_log").Scan(&events); err != nil {
		return err
	}
	due := r.retry
	if events != r.events || time.Since(r.refreshed) >= staleAfter {
		var err error
		if due, err = List(ctx, r.store); err != nil {
			return err
		}
		r.events, r.refreshed = events, time.Now()
	}
	var failures error
	r.retry = nil
	for _, l := range due {
		err := r.update(ctx, l)
		if err != nil && !errors.As(err, new(*OptionError)) {
			r.retry = append(r.retry, l)
		}
		failures = errors.Join(failures, err)
	}
	if time.Since(r.thinned) >= thinEvery {
		r.thinned = time.Now()
		failures = errors.Join(failures, thinHistory(ctx, r.store, r.thinned))
	}
	return failures
}

func (r *refresher) update(ctx context.Context, l Listing) error {
	report, err := r.Build(ctx, l.Experiment, Options{})
	if err != nil {
		return err
	}
	digest := xxhash.New()
	if err := report.WriteJSON(digest); err != nil {
		return err
	}
	if l.ComputedAt != nil && r.saved[l.Experiment] == (savedReport{digest.Sum64(), l.ComputedAt.UnixMilli()}) {
		return nil
	}
	if err := Save(ctx, r.store, report); err != nil {
		return err
	}
	r.saved[l.Experiment] = savedReport{digest.Sum64(), report.ComputedAt.UnixMilli()}
	return nil
}
