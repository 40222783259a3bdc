// Package client calls a running Questlog from Go.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/events"
)

// Conn makes one request for each call. It is safe for concurrent use.
type Conn struct {
	// Patience is how long a call tries again after no answer, 429 or 503. Zero tries once.
	Patience time.Duration

	url, key string
	http     *http.Client
}

// Dial returns a Conn to the service at a base URL. It follows no redirect, as requests carry the key, which may be empty.
func Dial(baseURL, key string) *Conn {
	return &Conn{url: strings.TrimRight(baseURL, "/"), key: key, http: &http.Client{
		Timeout:       15 * time.Second,
		Transport:     &http.Transport{MaxIdleConnsPerHost: 256, IdleConnTimeout: time.Minute},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Close lets go of idle connections.
func (c *Conn) Close() { c.http.CloseIdleConnections() }

// Error is the service's refusal of a request.
type Error struct {
	Status  int    `json:"-"`
	Message string `json:"error"`
}

func (e *Error) Error() string { return fmt.Sprintf("status %d: %s", e.Status, e.Message) }

// Send posts events. The receipt lists those that were refused.
func (c *Conn) Send(ctx context.Context, drafts ...events.Draft) (api.Receipt, error) {
	return post[api.Receipt](ctx, c, "/v1/events", drafts)
}

// Board asks for a board.
func (c *Conn) Board(ctx context.Context, request api.BoardRequest) (api.Board, error) {
	return post[api.Board](ctx, c, "/v1/proposals", request)
}

// Assignments asks what a player is served, and enrols them where they are due.
func (c *Conn) Assignments(ctx context.Context, request api.AssignmentRequest) (api.Assignments, error) {
	return post[api.Assignments](ctx, c, "/v1/assignments", request)
}

// Player reads what the learner holds of a player. It needs an admin key.
func (c *Conn) Player(ctx context.Context, id string) (api.Player, error) {
	return call[api.Player](ctx, c, http.MethodGet, "/v1/players/"+url.PathEscape(id), nil)
}

func post[Answer, Body any](ctx context.Context, c *Conn, path string, body Body) (answer Answer, err error) {
	data, err := json.Marshal(body)
	if err != nil {
		return answer, err
	}
	return call[Answer](ctx, c, http.MethodPost, path, data)
}

func call[Answer any](ctx context.Context, c *Conn, method, path string, body []byte) (answer Answer, err error) {
	delays := backoff.NewExponentialBackOff()
	delays.InitialInterval, delays.MaxInterval = 50*time.Millisecond, 2*time.Second
	data, err := backoff.Retry(ctx, func() ([]byte, error) { return c.try(ctx, method, path, body) },
		backoff.WithBackOff(delays), backoff.WithMaxElapsedTime(max(c.Patience, time.Nanosecond)))
	if err == nil {
		err = json.Unmarshal(data, &answer)
	}
	if err != nil {
		err = fmt.Errorf("%s %s: %w", method, path, err)
	}
	return answer, err
}

func (c *Conn) try(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, backoff.Permanent(err)
	}
	request.Header.Set("Authorization", "Bearer "+c.key)
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode == http.StatusOK {
		return data, err
	}
	refusal := &Error{Status: response.StatusCode, Message: http.StatusText(response.StatusCode)}
	_ = json.Unmarshal(data, refusal) // a proxy's answer may not be JSON
	if refusal.Status != http.StatusServiceUnavailable && refusal.Status != http.StatusTooManyRequests {
		return nil, backoff.Permanent(refusal)
	}
	return nil, refusal
}
