package sdk

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// request is a POST that reached the proxy.
type request struct {
	at      time.Time
	path    string
	gzipped bool
	// items are the lines of the body.
	items []gjson.Result
}

// fault says what the network does to a request. The zero fault passes it on.
type fault struct {
	// cut loses the request, and loseAnswer its answer.
	cut, loseAnswer bool
	delay           time.Duration
	repeat          bool
	// status, if set, answers in the server's place.
	status           int
	retryAfter, body string
}

func always(f fault) func(request) fault { return func(request) fault { return f } }

var (
	online  = always(fault{})
	offline = always(fault{cut: true})
)

type proxy struct {
	*httptest.Server
	t      *testing.T
	server string

	mu       sync.Mutex
	network  func(request) fault
	requests []request
	passing  int
	answer   string
}

func newProxy(t *testing.T) *proxy {
	p := &proxy{t: t, server: must(serverURL())(t), network: online}
	p.Server = httptest.NewServer(p)
	t.Cleanup(p.Close)
	return p
}

func (p *proxy) set(network func(request) fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.network = network
}

// seen returns the requests to a path, or all of them.
func (p *proxy) seen(path string) []request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.requests), func(r request) bool { return path != "" && r.path != path })
}

// lastAnswer returns what the server last said of a board or of assignments.
func (p *proxy) lastAnswer() gjson.Result {
	p.mu.Lock()
	defer p.mu.Unlock()
	return gjson.Parse(p.answer)
}

func (p *proxy) idle() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.passing == 0
}

// events returns the first copy of each event of a type, or of all, that the SDK tried to send.
func (p *proxy) events(kind string) (events []gjson.Result) {
	met := map[string]bool{}
	for _, r := range p.seen("/v1/events") {
		for _, e := range r.items {
			if id := e.Get("id").Str; !met[id] && (kind == "" || e.Get("type").Str == kind) {
				met[id], events = true, append(events, e)
			}
		}
	}
	return events
}

func (p *proxy) admit(r *http.Request, body []byte) fault {
	seen := request{at: time.Now(), path: r.URL.Path, gzipped: r.Header.Get("Content-Encoding") == "gzip"}
	if plain, err := gzip.NewReader(bytes.NewReader(body)); err == nil {
		body, _ = io.ReadAll(plain) // the server judges it
	}
	for line := range bytes.Lines(body) {
		seen.items = append(seen.items, gjson.ParseBytes(line))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.passing++
	if r.Method != http.MethodPost {
		return fault{}
	}
	for _, item := range seen.items[:min(len(seen.items), 20)] {
		// One scenario sends a metric with no value, to see it refused.
		if err := fitsOpenAPI(seen.path, item.Raw); err != nil && item.Get("type").Str != "metric" {
			p.t.Errorf("%s is sent %.300s: %v", seen.path, item.Raw, err)
		}
	}
	p.requests = append(p.requests, seen)
	return p.network(seen)
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	f := p.admit(r, body)
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.passing--
	}()
	if f.status != 0 {
		maps.Copy(w.Header(), http.Header{
			"Retry-After": {f.retryAfter}, "Access-Control-Allow-Origin": {pages.URL}, "Access-Control-Expose-Headers": {"Retry-After"},
		})
		w.WriteHeader(f.status)
		_, _ = io.WriteString(w, f.body)
		return
	}
	if time.Sleep(f.delay); f.cut {
		panic(http.ErrAbortHandler)
	}
	answer := p.forward(r, body)
	if f.repeat {
		answer = p.forward(r, body)
	}
	if f.loseAnswer {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w)
}

// forward passes a request on, even if its sender has gone.
func (p *proxy) forward(r *http.Request, body []byte) *httptest.ResponseRecorder {
	passed, _ := http.NewRequestWithContext(context.Background(), r.Method, p.server+r.URL.Path, bytes.NewReader(body))
	passed.Header = r.Header
	response, err := http.DefaultTransport.RoundTrip(passed)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer response.Body.Close()
	answer := httptest.NewRecorder()
	maps.Copy(answer.Header(), response.Header)
	answer.WriteHeader(response.StatusCode)
	_, _ = io.Copy(answer, response.Body)
	if r.URL.Path != "/v1/events" {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.answer = answer.Body.String()
	}
	return answer
}
