package web

import (
	"context"
	"maps"
	"sync"
	"time"
)

const (
	// slow is how long a result must take before it is worth showing a stale one.
	slow = 2 * time.Second
	// keepFactor times what a slow result took is how long it is kept, so that
	// pages left open keep ClickHouse busy for at most a twentieth of the time.
	keepFactor = 19
)

// cache shares a computation among those who ask at once, and keeps its result for a while if it was slow.
type cache[T any] struct {
	// atLeast is how long even a quick result is kept.
	atLeast time.Duration
	// erasures counts those that have finished. No result is shown from before the latest.
	erasures func() int

	mu      sync.Mutex
	entries map[string]*entry[T]
	// erased is what erasures gave when the entries were started.
	erased int
}

type entry[T any] struct {
	done  chan struct{}
	value T
	err   error
	// abandoned is set if the one who computed it went away, and expires is zero until it is done.
	abandoned bool
	expires   time.Time
}

func (c *cache[T]) get(ctx context.Context, key string, compute func() (T, error)) (T, error) {
	for {
		e, mine := c.claim(key)
		if mine {
			c.fill(ctx, e, compute)
			return e.value, e.err
		}
		select {
		case <-e.done:
			if !e.abandoned {
				return e.value, e.err
			}
		case <-ctx.Done():
			return *new(T), ctx.Err()
		}
	}
}

// drop lets go of the results that are kept.
func (c *cache[T]) drop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.entries, func(_ string, e *entry[T]) bool { return !e.expires.IsZero() })
}

// claim returns the entry for a key, and whether it is new and so the caller's to fill.
func (c *cache[T]) claim(key string) (*entry[T], bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if erased := c.erasures(); erased != c.erased {
		c.entries, c.erased = nil, erased
	}
	maps.DeleteFunc(c.entries, func(_ string, e *entry[T]) bool { return !e.expires.IsZero() && !time.Now().Before(e.expires) })
	if e := c.entries[key]; e != nil {
		return e, false
	}
	if c.entries == nil {
		c.entries = map[string]*entry[T]{}
	}
	c.entries[key] = &entry[T]{done: make(chan struct{}), abandoned: true}
	return c.entries[key], true
}

func (c *cache[T]) fill(ctx context.Context, e *entry[T], compute func() (T, error)) {
	started, keep := time.Now(), time.Duration(0)
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		e.expires = time.Now().Add(keep)
		close(e.done)
	}()
	e.value, e.err = compute()
	e.abandoned = e.err != nil && ctx.Err() != nil
	if e.err == nil {
		keep = c.atLeast
		if took := time.Since(started); took > slow {
			keep = max(keep, keepFactor*took)
		}
	}
}
