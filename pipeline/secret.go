package pipeline

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
)

// EnsureSecret reads the notices, and posts a Secret if they have none. If several are posted, the first stands.
func (l *Log) EnsureSecret(ctx context.Context) error {
	if err := l.ReadNotices(ctx); err != nil || l.Notices().Secret != "" {
		return err
	}
	return l.post(ctx, notice{Secret: rand.Text()})
}

// logID is the ID of a log whose first secret this is.
func logID(secret string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(secret))) }

// WithoutSecret returns what a backup has in place of a notice that holds a secret, and nil for any other.
// A log that is restored from it keeps its ID, and makes a secret of its own.
func WithoutSecret(record []byte) []byte {
	var posted notice
	if json.Unmarshal(record, &posted) != nil || posted.Secret == "" {
		return nil
	}
	record, _ = json.Marshal(notice{Version: noticeVersion, ID: logID(posted.Secret)}) // it holds nothing that JSON cannot
	return record
}
