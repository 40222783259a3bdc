package embedded

import (
	"sync"
	"time"

	"go.uber.org/zap"
)

const (
	// refusalMemory is how long a refused write counts. Whoever made it tries again sooner.
	refusalMemory = 5 * time.Second
	// refusalPatience is how long writes may go on being refused before a passing command gives up.
	refusalPatience = 1500 * time.Millisecond
)

// refusals follows the writes that the disk refuses a server.
type refusals struct {
	mu sync.Mutex
	// first and last are the ends of the latest run of refusals.
	first, last time.Time
	cause       error
}

// note records a refusal, and logs the first of a run as an error.
func (r *refusals) note(cause error, logger *zap.Logger) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	level := zap.DebugLevel
	if now.Sub(r.last) > refusalMemory {
		r.first, level = now, zap.ErrorLevel
	}
	r.last, r.cause = now, cause
	logger.Log(level, "the disk refuses writes: what is stored is safe, and storing goes on once it takes them", zap.Error(cause))
}

// lasting returns the latest refusal, if it is recent and its run has lasted for some time.
func (r *refusals) lasting(atLeast time.Duration) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.last) > refusalMemory || r.last.Sub(r.first) < atLeast {
		return nil
	}
	return r.cause
}
