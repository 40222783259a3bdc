package learner

import (
	"context"
	"errors"
	"hash/maphash"
	"net/http"
	"sync"
	"time"

	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/pipeline"
)

// maxWait is how long a request waits out a rebalance or a catch-up before it is told to come again.
const maxWait = 3 * time.Second

// errWithdrawn means that a state stopped being served while a request waited on it.
var errWithdrawn = errors.New("the partition is no longer served from this state")

func busy(why string) error {
	return httpapi.Errorf(http.StatusServiceUnavailable, "%s: send the same request again shortly", why)
}

// atOwner calls serve with the state of the player's partition if that is held
// here, and otherwise forwards the request, whose body has been read, to its owner.
func (s *Service) atOwner(w http.ResponseWriter, r *http.Request, player string, body []byte, serve func(*partition) error) error {
	home := s.log.Home(player)
	for deadline := time.Now().Add(maxWait); time.Now().Before(deadline); {
		if p := s.current(home); p != nil {
			if err := serve(p); !errors.Is(err, errWithdrawn) {
				return err
			}
		}
		if !s.holds(home) && r.Header.Get(forwardedHeader) == "" && s.peers.forward(w, r, home, body) {
			return nil
		}
		if err := pipeline.Sleep(r.Context(), 20*time.Millisecond); err != nil {
			break
		}
	}
	return busy("the learner for this player is starting or catching up")
}

// current returns the state of a partition if it is served here and no rebuild has replaced it, or else nil.
func (s *Service) current(number int) *partition {
	if p := s.serving[number].Load(); p != nil && p.lineage.Epoch >= s.log.Notices().Epoch {
		return p
	}
	return nil
}

func (s *Service) holds(partition int) bool {
	claim := s.claimed.Load()
	if claim == nil {
		return false
	}
	_, held := claim.Offsets[partition]
	return held
}

// freshFor is how long after a fetch the state is taken to have caught up with the log.
const freshFor = 250 * time.Millisecond

// awaitWrites returns once the state has all that this process or another learner
// is known to have logged for a player. State comes from the log alone, so this is
// how a board follows the last one, and in `questlog up` also the events just sent.
// It returns an offset below which the state then has all of their conditional writes.
//
// If the log has not been heard from lately, it first waits to have read to the
// log's end. That costs little on a quiet partition, and lets a learner that was
// paused and replaced find what its successor has logged.
func (s *Service) awaitWrites(ctx context.Context, p *partition, player string) (since int64, err error) {
	p.mu.RLock()
	fetched := p.fetched
	p.mu.RUnlock()
	switch age := time.Since(fetched); {
	case age > freshFor:
		if err := s.readToEnd(ctx, p); err != nil {
			return 0, err
		}
	case age > freshFor/2 && p.readingToEnd.CompareAndSwap(false, true):
		// One request sees to it ahead of time, so that those which follow need not wait.
		err := s.readToEnd(ctx, p)
		if p.readingToEnd.Store(false); err != nil {
			return 0, err
		}
	}
	written := s.log.Written(player)
	err = s.await(ctx, p, func() bool {
		since = p.caughtUpOffset(player)
		return p.next >= max(p.required, written, p.knownWrites.unfolded[player])
	})
	return since, err
}

// readToEnd returns once all that the log now has of a partition has been read.
func (s *Service) readToEnd(ctx context.Context, p *partition) error {
	asked := time.Now()
	bounds, err := s.log.Events.PartitionBounds(ctx, p.Number)
	if err != nil {
		return busy("Kafka does not answer")
	}
	if err := s.await(ctx, p, func() bool { return p.knownWrites.next >= bounds.End }); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fetched = asked
	return nil
}

// await returns once reached does, which it calls under the state's lock.
func (s *Service) await(ctx context.Context, p *partition, reached func() bool) error {
	var timeout <-chan time.Time
	for {
		p.mu.RLock()
		done, advanced := reached(), p.advanced
		p.mu.RUnlock()
		switch {
		case done:
			return nil
		case s.serving[p.Number].Load() != p:
			return errWithdrawn
		case timeout == nil:
			timeout = time.After(maxWait)
		}
		select {
		case <-advanced:
		case <-timeout:
			return busy("the learner is behind the log")
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// writeLocks lets one request at a time write for a player. Players share locks by a hash.
type writeLocks [1 << 14]sync.Mutex

var lockSeed = maphash.MakeSeed()

func (t *writeLocks) of(player string) *sync.Mutex {
	return &t[maphash.String(lockSeed, player)%uint64(len(t))]
}
