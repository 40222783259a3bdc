package httpapi

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"strings"

	"golang.org/x/sync/semaphore"
)

// bodyBudget is the most that the bodies of all requests in progress may hold.
const bodyBudget = 256 << 20

// ReadBody returns a request's body, unzipped if it was sent with gzip, and
// without a byte-order mark. More than limit bytes, before or after unzipping, is refused.
func ReadBody(r *http.Request, limit int64) ([]byte, error) {
	tooLarge := func() error {
		return Errorf(http.StatusRequestEntityTooLarge, "the body is larger than %d bytes, counted after gzip: send it in parts", limit)
	}
	if r.ContentLength > limit {
		return nil, tooLarge()
	}
	var body io.Reader = http.MaxBytesReader(nil, r.Body, limit)
	var err error
	switch encoding := strings.ToLower(r.Header.Get("Content-Encoding")); encoding {
	case "", "identity":
	case "gzip":
		body, err = gzip.NewReader(body)
	default:
		return nil, Errorf(http.StatusUnsupportedMediaType, "Content-Encoding %.20q is not supported: use gzip or none", encoding)
	}
	var buffer bytes.Buffer
	if err == nil {
		buffer.Grow(int(min(max(r.ContentLength, 0), 64<<10)) + bytes.MinRead)
		_, err = buffer.ReadFrom(&meteredReader{io.LimitReader(body, limit+1), callOf(r)})
	}
	var overLimit *http.MaxBytesError
	var ours *Error
	switch {
	case errors.As(err, &overLimit) || int64(buffer.Len()) > limit:
		return nil, tooLarge()
	case errors.As(err, &ours):
		return nil, err
	case err != nil:
		return nil, Errorf(http.StatusBadRequest, "the body could not be read: %v", err)
	}
	return bytes.TrimPrefix(buffer.Bytes(), []byte("\uFEFF")), nil
}

// meteredReader charges bytes to the budget as they arrive, so that a slow
// sender holds no more of it than they have really sent.
type meteredReader struct {
	from io.Reader
	call *call
}

func (m *meteredReader) Read(p []byte) (int, error) {
	n, err := m.from.Read(p)
	if !m.call.budget.TryAcquire(int64(n)) {
		return 0, Errorf(http.StatusServiceUnavailable, "the service has too many requests in progress: send this one again shortly")
	}
	m.call.charged += int64(n)
	return n, err
}

// call is what the router knows about a request in progress.
type call struct {
	role    Role
	budget  *semaphore.Weighted
	charged int64
}

type callKey struct{}

func callOf(r *http.Request) *call { return r.Context().Value(callKey{}).(*call) }

// RoleOf returns the role of the caller of a request that came through a Router.
func RoleOf(r *http.Request) Role { return callOf(r).role }
