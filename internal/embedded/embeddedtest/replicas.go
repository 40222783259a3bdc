package embeddedtest

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"sync"
	"sync/atomic"
	"time"
)

// replicaLag is how far the second of two replicas is behind.
const replicaLag = time.Second

// replicas is one address in front of two engines. Reads go to each in turn. An insert is acknowledged by the
// first, and reaches the second replicaLag later. Any other statement waits for both, as it does in a replicated database.
type replicas struct {
	server  *httptest.Server
	engines [2]*url.URL
	reads   atomic.Uint64

	// queues has a *writeQueue for each database, so that one test's writes do not hold up another's.
	queues   sync.Map
	applying sync.WaitGroup
}

// writeQueue keeps one database's writes in one order on both engines.
type writeQueue struct {
	sync.Mutex
	// last is closed once the second engine has the latest.
	last chan struct{}
}

// startReplicas takes the DSNs of two engines with one password, and returns the DSN of the pair.
func startReplicas(first, second string) (*replicas, string) {
	r := new(replicas)
	r.engines[0], _ = url.Parse(first) // they are the engines' own
	r.engines[1], _ = url.Parse(second)
	r.server = httptest.NewServer(r)
	dsn := *r.engines[0]
	dsn.Host = r.server.Listener.Addr().String()
	return r, dsn.String()
}

var (
	isRead   = regexp.MustCompile(`(?i)^\s*(SELECT|WITH|DESCRIBE|SHOW|EXISTS|EXPLAIN)\b`)
	isInsert = regexp.MustCompile(`(?i)^\s*INSERT\b`)
)

func (r *replicas) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return
	}
	body = bytes.Replace(body, []byte("displayName()"), []byte("'replicas'"), 1) // or the pair would pass for a data folder's one engine
	to := func(ctx context.Context, engine uint64) *http.Request {
		sent := request.Clone(ctx)
		sent.Body, sent.ContentLength, sent.TransferEncoding, sent.RequestURI = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil, ""
		sent.URL.Scheme, sent.URL.Host = "http", r.engines[engine].Host
		return sent
	}
	proxy := &httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }}
	statement := request.URL.Query().Get("query") + string(body[:min(len(body), 200)])
	if isRead.MatchString(statement) {
		proxy.ServeHTTP(w, to(request.Context(), r.reads.Add(1)%2))
		return
	}
	found, _ := r.queues.LoadOrStore(request.URL.Query().Get("database"), new(writeQueue))
	queue, answer, applied, second := found.(*writeQueue), httptest.NewRecorder(), make(chan struct{}), to(context.Background(), 1)
	queue.Lock()
	proxy.ServeHTTP(answer, to(context.Background(), 0))
	earlier := queue.last
	queue.last = applied
	queue.Unlock()
	r.applying.Go(func() {
		defer close(applied)
		if isInsert.MatchString(statement) {
			time.Sleep(replicaLag)
		}
		if earlier != nil {
			<-earlier
		}
		proxy.ServeHTTP(httptest.NewRecorder(), second)
	})
	if !isInsert.MatchString(statement) {
		<-applied
	}
	for name, values := range answer.Header() {
		w.Header()[name] = values
	}
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w) // the client has gone
}

func (r *replicas) close() {
	r.server.Close()
	r.applying.Wait()
}
