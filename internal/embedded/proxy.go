package embedded

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/questlog/questlog/internal/embedded/chdb"
	"github.com/questlog/questlog/pipeline"
)

// The codes of ClickHouse's errors that we give or look for.
const (
	codeHeader = "X-ClickHouse-Exception-Code"

	networkError         = 210
	notEnoughSpace       = 243
	queryWasCancelled    = 394
	authenticationFailed = 516
)

// handler passes requests that have a password to the engine's own HTTP handler, as they are.
func (d *Database) handler() http.Handler {
	logins := map[chdb.User]string{chdb.Owner: d.password, chdb.Analyst: derive(d.password, "analyst")}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/ping" {
			_, _ = io.WriteString(w, "Ok.\n")
			return
		}
		// The password alone says who is asking.
		_, basic, _ := r.BasicAuth()
		given := cmp.Or(basic, r.Header.Get("X-ClickHouse-Key"), r.URL.Query().Get("password"))
		for user, password := range logins {
			if subtle.ConstantTimeCompare([]byte(given), []byte(password)) != 1 {
				continue
			}
			switch folder := d.folder.Load(); {
			case !strings.HasPrefix(r.URL.Path, "/questlog/") || user != chdb.Owner:
				d.forward(w, r, user)
			case folder != nil:
				folder.ServeHTTP(w, r)
			default:
				http.NotFound(w, r)
			}
			return
		}
		writeException(w, http.StatusForbidden, authenticationFailed, "wrong password: it is in endpoints.json in the data folder")
	})
}

// copyBuffers are large, as each that is filled costs a write and wakes the client.
var copyBuffers = &bufferPool{sync.Pool{New: func() any { return new([copySize]byte) }}}

const copySize = 512 << 10

type bufferPool struct{ free sync.Pool }

func (p *bufferPool) Get() []byte       { return p.free.Get().(*[copySize]byte)[:] }
func (p *bufferPool) Put(buffer []byte) { p.free.Put((*[copySize]byte)(buffer)) }

func (d *Database) forward(w http.ResponseWriter, r *http.Request, user chdb.User) {
	engine, err := d.engine(r.Context())
	if err != nil {
		writeException(w, http.StatusServiceUnavailable, networkError, err.Error())
		return
	}
	_ = http.NewResponseController(w).EnableFullDuplex() // the engine may answer while an insert is still arriving
	waiting, answered := context.WithCancel(r.Context())
	defer answered()
	defer time.AfterFunc(time.Second, func() { d.watchMutations(waiting, engine) }).Stop()
	defer d.cancelIfLeft(r, engine)()
	proxy := httputil.ReverseProxy{
		Transport:  d.transport,
		BufferPool: copyBuffers,
		Rewrite:    func(r *httputil.ProxyRequest) { engine.Direct(r.Out, user) },
		ErrorLog:   log.New(io.Discard, "", 0), // a result that breaks off is the client's to report
		ModifyResponse: func(response *http.Response) error {
			answered()
			switch code, _ := strconv.Atoi(response.Header.Get(codeHeader)); code {
			case notEnoughSpace: // on a disk that is nearly full, the engine does not even try to write
				d.refused(d.noSpace())
			case queryWasCancelled: // by watchMutations, perhaps
				return d.refusals.lasting(0)
			}
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			select {
			case <-engine.Ended():
				err = engine.Cause()
			case <-time.After(time.Second): // the error is not that it has ended
			case <-r.Context().Done():
			}
			writeException(w, http.StatusServiceUnavailable, networkError, err.Error())
		},
	}
	proxy.ServeHTTP(w, r)
}

// cancelIfLeft names a request's query, and returns a function that ends it if it only reads and its client
// has gone. The engine does that by itself only for the analyst, and only in some stages of a query.
func (d *Database) cancelIfLeft(r *http.Request, engine *chdb.Engine) func() {
	query := r.URL.Query()
	id := cmp.Or(query.Get("query_id"), r.Header.Get("X-ClickHouse-Query-Id"), rand.Text())
	query.Set("query_id", id)
	r.URL.RawQuery = query.Encode()
	return func() {
		if r.Context().Err() != nil {
			ctx, cancel := context.WithTimeout(context.Background(), time.Second)
			defer cancel()
			d.ask(ctx, engine, fmt.Sprintf("KILL QUERY WHERE query_kind = 'Select' AND hex(query_id) = '%X'", id))
		}
	}
}

func (d *Database) noSpace() error {
	return fmt.Errorf("the embedded ClickHouse cannot write to %s: %w", d.options.Dir, syscall.ENOSPC)
}

// watchMutations runs while a request is slow. The engine puts off a mutation for as long as there is no
// room to rewrite a part, and says nothing. So whoever waits for one is told, and the mutation stays queued.
func (d *Database) watchMutations(ctx context.Context, engine *chdb.Engine) {
	const stuck = `SELECT count() > 0 FROM system.parts
		WHERE (database, table, name) IN (SELECT database, table, arrayJoin(parts_to_do_names) FROM system.mutations WHERE empty(parts_in_progress_names))
			AND bytes_on_disk * 1.1 > (SELECT free_space FROM system.disks WHERE name = 'default')`
	for ctx.Err() == nil {
		if d.ask(ctx, engine, stuck) == "1\n" {
			d.refused(d.noSpace())
			d.ask(ctx, engine, "KILL QUERY WHERE query_kind = 'Alter'")
		}
		_ = pipeline.Sleep(ctx, 2*time.Second)
	}
}

// ask returns the engine's answer, which is empty if there is none.
func (d *Database) ask(ctx context.Context, engine *chdb.Engine, sql string) string {
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "/", strings.NewReader(sql)) // the URL is valid
	engine.Direct(request, chdb.Owner)
	response, err := d.transport.RoundTrip(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	return string(answer)
}

// writeException words an error as ClickHouse does, so that its clients pass it on.
func writeException(w http.ResponseWriter, status, code int, message string) {
	w.Header().Set(codeHeader, strconv.Itoa(code))
	http.Error(w, fmt.Sprintf("Code: %d. DB::Exception: %s", code, message), status)
}
