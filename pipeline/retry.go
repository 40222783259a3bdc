package pipeline

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.uber.org/zap"
)

// Retry calls try until it succeeds, fails with an error marked by Permanent,
// or ctx ends. It logs that it is waiting for what, at first and then every
// half minute, so that an outage is neither silent nor a flood.
func Retry(ctx context.Context, logger *zap.Logger, what string, try func() error) error {
	var said time.Time
	_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, try() },
		backoff.WithBackOff(newBackOff()),
		backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(func(err error, _ time.Duration) {
			if time.Since(said) > 30*time.Second {
				logger.Warn("waiting for "+what, zap.Error(err))
				said = time.Now()
			}
		}))
	if err == nil && !said.IsZero() {
		logger.Info("done waiting for " + what)
	}
	return err
}

// Permanent marks an error that Retry returns at once.
func Permanent(err error) error { return backoff.Permanent(err) }

func newBackOff() backoff.BackOff {
	return &backoff.ExponentialBackOff{InitialInterval: 20 * time.Millisecond, RandomizationFactor: 0.3, Multiplier: 2, MaxInterval: time.Second}
}

// Sleep waits for d, and returns ctx's error if that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
