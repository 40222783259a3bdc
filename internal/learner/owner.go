package learner

import (
	"bytes"
	"context"
	"errors"
	"hash/maphash"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/questlog/questlog/internal/httpapi"
	"github.com/questlog/questlog/pipeline"
)

const (
	// patience is how long a request waits out a rebalance or a catch-up before it is told to come again.
	patience = 3 * time.Second
	// forwardedHeader stops a request from being forwarded twice.
	forwardedHeader = "Questlog-Forwarded"
)

func busy(why string) error {
	return httpapi.Errorf(http.StatusServiceUnavailable, "%s: send the same request again shortly", why)
}

// atOwner calls serve with the state of the player's partition if that is held
// here, and otherwise forwards the request, whose body has been read, to its owner.
func (s *Service) atOwner(w http.ResponseWriter, r *http.Request, player string, body []byte, serve func(*state) error) error {
	home := s.log.Home(player)
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		if state := s.serving[home].Load(); state != nil && state.epoch >= s.log.Notices().Epoch {
			return serve(state)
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

func (s *Service) holds(partition int) bool {
	claim := s.claimed.Load()
	if claim == nil {
		return false
	}
	_, held := claim.Offsets[partition]
	return held
}

// freshFor is how long after a fetch the state is taken to be abreast of the log.
const freshFor = 250 * time.Millisecond

// awaitWrites returns once the state has all that this process, or an earlier
// owner, has logged for a player. State comes from the log alone, so this is how
// a board follows the last one, and in `questlog up` also the events just sent.
//
// If the log has not been heard from lately, it also waits for the log's end.
// That costs little on a quiet partition, and keeps a learner that was paused
// and replaced from answering with what it knew before.
func (s *Service) awaitWrites(ctx context.Context, state *state, player string) error {
	state.mu.RLock()
	required, fetched := state.required, state.fetched
	state.mu.RUnlock()
	written, err := s.log.Written(ctx, player)
	if err == nil && time.Since(fetched) > freshFor {
		var bounds pipeline.Bounds
		bounds, err = s.log.Events.PartitionBounds(ctx, state.partition)
		required = bounds.End
	}
	if err != nil {
		return busy("Kafka does not answer")
	}
	written = max(written, required)
	var timeout <-chan time.Time
	for {
		state.mu.RLock()
		next, advanced := state.next, state.advanced
		state.mu.RUnlock()
		if next >= written {
			return nil
		}
		if timeout == nil {
			timeout = time.After(patience)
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

// turns lets one request at a time draw a board for a player. Players share locks by a hash.
type turns [1 << 14]sync.Mutex

var turnSeed = maphash.MakeSeed()

func (t *turns) of(player string) *sync.Mutex {
	return &t[maphash.String(turnSeed, player)%uint64(len(t))]
}

// peers finds the other learners through the addresses on their commits.
type peers struct {
	log    *pipeline.Log
	self   string
	client *http.Client

	mu      sync.Mutex
	owners  []pipeline.Position
	expires time.Time
}

func newPeers(log *pipeline.Log, self string) peers {
	return peers{log: log, self: self, client: &http.Client{
		Timeout:       4 * patience,
		Transport:     &http.Transport{DialContext: (&net.Dialer{Timeout: time.Second}).DialContext, MaxIdleConnsPerHost: 256, IdleConnTimeout: time.Minute},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// ownersTTL is how long the list of owners is used before Kafka is asked again.
const ownersTTL = 250 * time.Millisecond

func (p *peers) owner(ctx context.Context, partition int) string {
	p.mu.Lock()
	stale := time.Now().After(p.expires)
	if stale {
		p.expires = time.Now().Add(ownersTTL) // other requests go on with the old list meanwhile
	}
	owners := p.owners
	p.mu.Unlock()
	if stale {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		if fresh, err := p.log.Events.Positions(ctx, pipeline.LearnerGroup); err == nil {
			p.mu.Lock()
			p.owners, owners = fresh, fresh
			p.mu.Unlock()
		}
	}
	if partition >= len(owners) {
		return ""
	}
	return owners[partition].Owner
}

// forward relays the owner's answer. It reports false, having written nothing, if the request reached no owner.
func (p *peers) forward(w http.ResponseWriter, r *http.Request, partition int, body []byte) bool {
	owner := p.owner(r.Context(), partition)
	if owner == "" || owner == p.self {
		return false
	}
	request, err := http.NewRequestWithContext(r.Context(), r.Method, owner+r.URL.RequestURI(), bytes.NewReader(body))
	if err != nil {
		return false
	}
	request.Header.Set(forwardedHeader, "1")
	request.Header.Set("Authorization", r.Header.Get("Authorization"))
	answer, err := p.client.Do(request)
	if failure := new(*net.OpError); errors.As(err, failure) && (*failure).Op == "dial" {
		return false
	}
	if err != nil {
		// The owner may have logged a board. Only the caller knows whether asking again is safe.
		httpapi.WriteError(w, busy("the learner for this player did not answer"))
		return true
	}
	defer answer.Body.Close()
	for _, name := range []string{"Content-Type", "Retry-After"} {
		if value := answer.Header.Get(name); value != "" {
			w.Header().Set(name, value)
		}
	}
	w.WriteHeader(answer.StatusCode)
	_, _ = io.Copy(w, answer.Body) // one side has gone
	return true
}
