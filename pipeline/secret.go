package pipeline

import (
	"context"
	"crypto/rand"
)

// EnsureSecret reads the notices, and posts a Secret if they have none. If several are posted, the first stands.
func (l *Log) EnsureSecret(ctx context.Context) error {
	if err := l.ReadNotices(ctx); err != nil || l.Notices().Secret != "" {
		return err
	}
	return l.post(ctx, notice{Secret: rand.Text()})
}
