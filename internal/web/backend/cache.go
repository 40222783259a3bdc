package backend

import (
	"context"
	"maps"
	"net/http"
	"sync"
	"time"
)

const (
	// slow is how long a result must take before someone who opens a page is shown an earlier one.
	slow = 2 * time.Second
	// keepFactor times what a result took is how long it is kept, so that a page
	// left open spends at most a twentieth of the time on each of its queries.
	keepFactor = 19
)

// freshness is which cached results a request will take.
type freshness int

const (
	opened   freshness = iota // the visitor has opened the page: those that were slow
	polled                    // the page asks for itself again: any
	reloaded                  // none
)

type freshnessKey struct{}

// WithFreshness notes in a context which cached results a request will take.
func WithFreshness(ctx context.Context, r *http.Request) context.Context {
	wanted := opened
	switch {
	case r.Header.Get("Questlog-Poll") != "":
		wanted = polled
	case r.Header.Get("Cache-Control") != "": // as browsers say when their visitor reloads
		wanted = reloaded
	}
	return context.WithValue(ctx, freshnessKey{}, wanted)
}

// cache shares a computation among those who ask at once, and keeps its result for a while.
type cache struct {
	// erasures counts those that have finished. No result is shown from before the latest.
	erasures func() int

	mu      sync.Mutex
	entries map[string]*cacheEntry
	// erased is what erasures gave when the entries were started.
	erased int
}

type cacheEntry struct {
	done    chan struct{}
	started time.Time
	value   any // of the type that its key is always asked for with
	err     error
	// abandoned is set if the one who computed it went away, and expires is zero until it is done.
	abandoned bool
	took      time.Duration
	expires   time.Time
}

// Cached returns the result under a key, and when it was computed.
func Cached[T any](ctx context.Context, c *cache, key string, compute func() (T, error)) (T, time.Time, error) {
	wanted, _ := ctx.Value(freshnessKey{}).(freshness)
	for {
		e, mine := c.claim(key, wanted)
		if mine {
			c.fill(ctx, e, func() (any, error) { return compute() })
		} else {
			select {
			case <-e.done:
			case <-ctx.Done():
				return *new(T), time.Time{}, ctx.Err()
			}
		}
		if mine || !e.abandoned {
			return e.value.(T), e.started, e.err
		}
	}
}

// claim returns the entry for a key, and whether it is new and so the caller's to fill.
func (c *cache) claim(key string, wanted freshness) (*cacheEntry, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if erased := c.erasures(); erased != c.erased || c.entries == nil {
		c.entries, c.erased = map[string]*cacheEntry{}, erased
	}
	maps.DeleteFunc(c.entries, func(_ string, e *cacheEntry) bool { return !e.expires.IsZero() && !time.Now().Before(e.expires) })
	if e := c.entries[key]; e != nil && (e.expires.IsZero() || wanted == polled || wanted == opened && e.took > slow) {
		return e, false
	}
	c.entries[key] = &cacheEntry{done: make(chan struct{}), started: time.Now(), abandoned: true}
	return c.entries[key], true
}

func (c *cache) fill(ctx context.Context, e *cacheEntry, compute func() (any, error)) {
	var took time.Duration
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		e.took, e.expires = took, time.Now().Add(keepFactor*took)
		close(e.done)
	}()
	e.value, e.err = compute()
	e.abandoned = e.err != nil && ctx.Err() != nil
	if e.err == nil {
		took = time.Since(e.started)
	}
}
