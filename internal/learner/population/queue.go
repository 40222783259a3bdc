package population

import (
	"math/bits"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
)

const (
	// maxQueued is how many of a partition's players may wait to be learned from.
	maxQueued = 4096
	// A queue that has had room for widenAfter takes twice as many of the players again.
	widenAfter = time.Second
)

// queue is the players whose latest events a census has yet to learn from. When it is full it keeps to half of the
// players, by a hash. Dropping single events could keep a board and lose its accept, which would count as a refusal.
type queue struct {
	mu      sync.Mutex
	waiting []*visit
	byID    map[string]*visit
	// halvings is how often the players have been halved, and crowded when that or a pause was last called for.
	halvings int
	crowded  time.Time
	// refitsNeeded counts the times that the census came to need what only a refit can give it, and refitsDone those that one has seen to.
	refitsNeeded, refitsDone int
}

// visit is a player's events from one offset to another.
type visit struct {
	id          string
	hash        uint64
	first, last int64
}

// Enqueue says that a player's quest event has been folded.
func (c *Census) Enqueue(id string, offset int64) {
	q, hash := &c.queue, xxhash.Sum64String(id)
	q.mu.Lock()
	defer q.mu.Unlock()
	if v := q.byID[id]; v != nil {
		v.last = offset
		return
	}
	for len(q.waiting) == maxQueued {
		q.halvings, q.crowded, q.refitsNeeded = q.halvings+1, time.Now(), q.refitsNeeded+1
		q.waiting = slices.DeleteFunc(q.waiting, func(v *visit) bool {
			if !q.samples(v.hash) {
				delete(q.byID, v.id)
			}
			return !q.samples(v.hash)
		})
	}
	if !q.samples(hash) {
		return
	}
	if q.byID == nil {
		q.byID = map[string]*visit{}
	}
	v := &visit{strings.Clone(id), hash, offset, offset}
	q.waiting, q.byID[v.id] = append(q.waiting, v), v
}

func (q *queue) samples(hash uint64) bool { return bits.TrailingZeros64(hash) >= q.halvings }

// Skip says that quest events have been folded without Enqueue, as in a backlog. The census is fitted afresh once that has ended.
func (c *Census) Skip() {
	c.queue.mu.Lock()
	defer c.queue.mu.Unlock()
	c.queue.refitsNeeded, c.queue.crowded = c.queue.refitsNeeded+1, time.Now()
}

// Refit has the census fitted afresh soon, as after an erasure.
func (c *Census) Refit() {
	c.queue.mu.Lock()
	defer c.queue.mu.Unlock()
	c.queue.refitsNeeded++
}

func (q *queue) isStale() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.refitsNeeded > q.refitsDone
}

// calm reports whether the queue takes all the players, and has had room for a while.
func (q *queue) calm() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	quiet := time.Since(q.crowded) > widenAfter
	if quiet && q.halvings > 0 && len(q.waiting) < maxQueued/16 {
		q.halvings, q.crowded = q.halvings-1, time.Now()
		return false
	}
	return quiet && q.halvings == 0
}

// next takes the player who has waited longest, or returns nil.
func (q *queue) next() *visit {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		return nil
	}
	v := q.waiting[0]
	q.waiting[0], q.waiting = nil, q.waiting[1:]
	delete(q.byID, v.id)
	return v
}

// restart empties the queue, for a refit that will read all that it held. It returns what to tell refitted afterwards.
func (q *queue) restart() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting, q.byID, q.refitsNeeded = nil, nil, q.refitsNeeded+1
	return q.refitsNeeded
}

func (q *queue) refitted(needed int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.refitsDone = needed
}
