package client

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/events"
)

// Conn makes one request for each call. It is safe for concurrent use.
type Conn struct {
	// Patience is how long a call tries again after no answer, 429 or a server's error. Zero tries once.
	Patience time.Duration

	url, key string
	http     *http.Client
}

// Dial returns a Conn to the service at a base URL. It follows no redirect, as requests carry the key, which may be empty.
func Dial(baseURL, key string) *Conn {
	return &Conn{url: strings.TrimRight(baseURL, "/"), key: key, http: &http.Client{
		Timeout:       30 * time.Second,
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
	// RetryAfter is how long the service has asked to be left alone.
	RetryAfter time.Duration `json:"-"`
}

// refusal returns the service's answer in err. Its Status is 0 if there was none.
func refusal(err error) *Error {
	if refused, ok := errors.AsType[*Error](err); ok {
		return refused
	}
	return new(Error)
}

func (e *Error) temporary() bool {
	return e.Status == 0 || e.Status == http.StatusRequestTimeout || e.Status == http.StatusTooManyRequests || e.Status >= http.StatusInternalServerError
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

func post[Answer, Body any](ctx context.Context, c *Conn, path string, body Body) (answer Answer, err error) {
	err = c.Call(ctx, http.MethodPost, path, body, &answer)
	return answer, err
}

// Call reaches any route that speaks JSON. A body of []byte is sent as it is. The body and the answer may be nil.
func (c *Conn) Call(ctx context.Context, method, path string, body, answer any) error {
	if err := c.retry(ctx, method, path, body, answer, c.Patience, math.MaxInt); err != nil {
		return fmt.Errorf("%s %s: %w", method, path, err)
	}
	return nil
}

// retry sends the same request again after a temporary failure, while the wait fits in patience.
func (c *Conn) retry(ctx context.Context, method, path string, body, answer any, patience time.Duration, maxTries int) (err error) {
	data, isBytes := body.([]byte)
	if !isBytes && body != nil {
		if data, err = json.Marshal(body); err != nil {
			return err
		}
	}
	deadline := time.Now().Add(patience)
	delays := backoff.NewExponentialBackOff()
	delays.InitialInterval, delays.MaxInterval = 50*time.Millisecond, 2*time.Second
	for tries := 1; ; tries++ {
		err := c.try(ctx, method, path, data, answer)
		wait := max(delays.NextBackOff(), refusal(err).RetryAfter)
		if err == nil || !refusal(err).temporary() || tries == maxTries || wait >= time.Until(deadline) {
			return err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return err
		}
	}
}

// gzipFrom is the size of body from which gzip pays.
const gzipFrom = 1024

func (c *Conn) try(ctx context.Context, method, path string, body []byte, answer any) error {
	header := http.Header{"Content-Type": {"application/json"}}
	if c.key != "" {
		header.Set("Authorization", "Bearer "+c.key)
	}
	if len(body) > gzipFrom {
		body = gzipped(body)
		header.Set("Content-Encoding", "gzip")
	}
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = header
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode >= http.StatusMultipleChoices:
		refused := &Error{Status: response.StatusCode, Message: http.StatusText(response.StatusCode), RetryAfter: retryAfter(response.Header)}
		_ = json.Unmarshal(data, refused) // a proxy's answer may not be JSON
		return refused
	case answer == nil:
		return nil
	}
	return json.Unmarshal(data, answer)
}

var gzipWriters = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is valid
	return w
}}

func gzipped(data []byte) []byte {
	var out bytes.Buffer
	w := gzipWriters.Get().(*gzip.Writer)
	defer gzipWriters.Put(w)
	w.Reset(&out)
	_, _ = w.Write(data) // a buffer takes all
	_ = w.Close()
	return out.Bytes()
}

func retryAfter(header http.Header) time.Duration {
	const longest = time.Hour
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, longest)
	}
	if until, err := http.ParseTime(text); err == nil {
		return min(time.Until(until), longest)
	}
	return 0
}
