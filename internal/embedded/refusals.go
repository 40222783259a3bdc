package embedded

import (
	"sync"
	"time"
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

// note records a refusal, and reports whether it begins a run.
func (r *refusals) note(cause error) (begins bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	if begins = now.Sub(r.last) > refusalMemory; begins {
		r.first = now
	}
	r.last, r.cause = now, cause
	return begins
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
