package learner

import (
	"bytes"
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/pipeline"
)

// forwardedHeader stops a request from being forwarded twice.
const forwardedHeader = "Questlog-Forwarded"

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
		Timeout:       4 * maxWait,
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

// secretHeader shows that a request comes from a learner. Only those who can read the log know its secret.
const secretHeader = "Questlog-Secret"

// admit refuses a request that is not another learner's.
func (p *peers) admit(r *http.Request) error {
	secret := p.log.Notices().Secret
	if secret == "" || subtle.ConstantTimeCompare([]byte(r.Header.Get(secretHeader)), []byte(secret)) != 1 {
		return httpapi.Errorf(http.StatusForbidden, "this route is for other learners")
	}
	return nil
}

// maxPeerAnswer is far more than a player or a census takes.
const maxPeerAnswer = 64 << 20

// get asks the owner of a partition.
func (p *peers) get(ctx context.Context, partition int, path string) ([]byte, error) {
	owner := p.owner(ctx, partition)
	if owner == "" || owner == p.self {
		return nil, fmt.Errorf("partition %d has no other owner", partition)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, owner+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set(secretHeader, p.log.Notices().Secret)
	answer, err := p.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the owner of partition %d answered %s", partition, answer.Status)
	}
	return io.ReadAll(io.LimitReader(answer.Body, maxPeerAnswer))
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
	for _, name := range []string{"Authorization", "X-API-Key", "If-None-Match"} {
		request.Header[name] = r.Header[name]
	}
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
	for _, name := range []string{"Content-Type", "Retry-After", "ETag"} {
		if value := answer.Header.Get(name); value != "" {
			w.Header().Set(name, value)
		}
	}
	w.WriteHeader(answer.StatusCode)
	_, _ = io.Copy(w, answer.Body) // one side has gone
	return true
}
