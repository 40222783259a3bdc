package learner

import (
	"bytes"
	"context"
	"errors"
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
