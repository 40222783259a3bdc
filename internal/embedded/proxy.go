package embedded

import (
	"cmp"
	"crypto/subtle"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"strconv"
	"time"

	"github.com/questlog/questlog/internal/embedded/chdb"
)

// The codes of ClickHouse's errors that we give or look for.
const (
	codeHeader = "X-ClickHouse-Exception-Code"

	networkError         = 210
	notEnoughSpace       = 243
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
			if subtle.ConstantTimeCompare([]byte(given), []byte(password)) == 1 {
				d.forward(w, r, user)
				return
			}
		}
		writeException(w, http.StatusForbidden, authenticationFailed, "wrong password: it is in endpoints.json in the data folder")
	})
}

func (d *Database) forward(w http.ResponseWriter, r *http.Request, user chdb.User) {
	engine, err := d.engine(r.Context())
	if err != nil {
		writeException(w, http.StatusServiceUnavailable, networkError, err.Error())
		return
	}
	_ = http.NewResponseController(w).EnableFullDuplex() // the engine may answer while an insert is still arriving
	proxy := httputil.ReverseProxy{
		Transport: d.transport,
		Rewrite:   func(r *httputil.ProxyRequest) { engine.Direct(r.Out, user) },
		ErrorLog:  log.New(io.Discard, "", 0), // a result that breaks off is the client's to report
		ModifyResponse: func(response *http.Response) error {
			// On a disk that is nearly full, the engine does not even try to write.
			if response.Header.Get(codeHeader) == strconv.Itoa(notEnoughSpace) {
				d.refused(fmt.Errorf("the embedded ClickHouse cannot write to %s: no space left on device", d.options.Dir))
			}
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			select {
			case <-engine.Ended():
				err = engine.Cause()
			case <-time.After(time.Second):
			case <-r.Context().Done():
			}
			writeException(w, http.StatusServiceUnavailable, networkError, err.Error())
		},
	}
	proxy.ServeHTTP(w, r)
}

// writeException words an error as ClickHouse does, so that its clients pass it on.
func writeException(w http.ResponseWriter, status, code int, message string) {
	w.Header().Set(codeHeader, strconv.Itoa(code))
	http.Error(w, fmt.Sprintf("Code: %d. DB::Exception: %s", code, message), status)
}
