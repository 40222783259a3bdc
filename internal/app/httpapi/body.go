package httpapi

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"strings"

	"golang.org/x/sync/semaphore"
)

// bodyBudget is the most that all requests in progress may hold.
const bodyBudget = 256 << 20

// ReadBody returns a request's body, unzipped if it was sent with gzip, and
// without a byte-order mark. More than limit bytes, before or after unzipping, is refused.
func ReadBody(r *http.Request, limit int64) ([]byte, error) {
	encoding := strings.ToLower(r.Header.Get("Content-Encoding"))
	if encoding != "" && encoding != "identity" && encoding != "gzip" {
		return nil, Errorf(http.StatusUnsupportedMediaType, "Content-Encoding %.20q is not supported: use gzip or none", encoding)
	}
	if r.ContentLength > limit {
		return nil, tooLarge(limit)
	}
	// Nothing is unzipped until all has arrived, so that a slow sender holds no more of the budget than they have sent.
	body, err := readAll(r, r.Body, limit)
	if err == nil && encoding == "gzip" {
		var unzipped io.Reader
		if unzipped, err = gzip.NewReader(bytes.NewReader(body)); err == nil {
			body, err = readAll(r, unzipped, limit)
		}
	}
	if err != nil && !errors.As(err, new(*Error)) {
		err = Errorf(http.StatusBadRequest, "the body could not be read: %v", err)
	}
	return bytes.TrimPrefix(body, []byte("\uFEFF")), err
}

func tooLarge(limit int64) error {
	return Errorf(http.StatusRequestEntityTooLarge, "the body is larger than %d bytes, counted after gzip: send it in parts", limit)
}

func readAll(r *http.Request, from io.Reader, limit int64) ([]byte, error) {
	var buffer bytes.Buffer
	buffer.Grow(int(min(max(r.ContentLength, 0), 64<<10)) + bytes.MinRead)
	if _, err := buffer.ReadFrom(&meteredReader{io.LimitReader(from, limit+1), r}); err != nil {
		return nil, err
	}
	if int64(buffer.Len()) > limit {
		return nil, tooLarge(limit)
	}
	return buffer.Bytes(), nil
}

// meteredReader charges bytes to a request as they arrive.
type meteredReader struct {
	from    io.Reader
	request *http.Request
}

func (m *meteredReader) Read(p []byte) (int, error) {
	n, err := m.from.Read(p)
	return n, cmp.Or(Charge(m.request, n), err)
}

// Charge counts bytes against the memory that all requests share, until this one ends.
func Charge(r *http.Request, bytes int) error {
	c := callOf(r)
	if !c.budget.TryAcquire(int64(bytes)) {
		return Errorf(http.StatusServiceUnavailable, "the service has too many requests in progress: send this one again shortly")
	}
	c.charged += int64(bytes)
	return nil
}

// call is what the router knows about a request in progress.
type call struct {
	caller  Caller
	budget  *semaphore.Weighted
	charged int64
}

type callKey struct{}

func callOf(r *http.Request) *call { return r.Context().Value(callKey{}).(*call) }

// CallerOf returns who a request that came through a Router is from.
func CallerOf(r *http.Request) Caller { return callOf(r).caller }

// RoleOf returns that caller's roles.
func RoleOf(r *http.Request) Role { return CallerOf(r).Role }
