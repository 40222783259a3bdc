package chdb

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// Handler speaks ClickHouse's HTTP protocol to callers who give the password,
// with any user name. Requests that name no database get defaultDatabase.
func (e *Engine) Handler(password, defaultDatabase string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/ping" {
			_, _ = io.WriteString(w, "Ok.\n")
			return
		}
		_, basic, _ := r.BasicAuth()
		given := cmp.Or(basic, r.Header.Get("X-ClickHouse-Key"), r.URL.Query().Get("password"))
		if subtle.ConstantTimeCompare([]byte(given), []byte(password)) != 1 {
			w.Header().Set(codeHeader, "516")
			http.Error(w, "Code: 516. DB::Exception: wrong password: it is in endpoints.json in the data folder. (AUTHENTICATION_FAILED)", http.StatusForbidden)
			return
		}
		out := newResponse(w)
		req, err := parseRequest(r, defaultDatabase)
		if err == nil {
			err = e.run(req, out)
		}
		out.finish(err)
	})
}

// blockFormats have no header or footer, so their blocks can be sent as they come.
var blockFormats = []string{"Native", "RowBinary", "TabSeparated", "TSV", "TabSeparatedRaw", "TSVRaw", "CSV", "JSONEachRow", "JSONCompactEachRow", "LineAsString"}

func (e *Engine) run(req request, w io.Writer) error {
	// A streamed query or insert spans several calls, and the engine keeps its state by thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	s, err := e.connect()
	if err != nil {
		return err
	}
	defer s.close()
	if err := s.exec(req.prelude); err != nil {
		return err
	}
	switch st, plain := req.plainSelect(); {
	case req.data != nil:
		return s.insert(req.sql, req.format, req.data)
	case req.sql == greeting && req.format == "Native":
		return s.greet(w)
	case createHead.MatchString(req.sql):
		return e.create(s, req.statement, w)
	case plain && slices.Contains(blockFormats, st.format):
		return s.stream(st, w)
	case plain && settingName.MatchString(st.format):
		return s.spool(st, filepath.Join(e.spoolDir(), rand.Text()), w)
	default:
		return s.query(req.statement, w)
	}
}

// spool passes a result through a file, so that one larger than memory can
// leave in a format, such as Parquet, that cannot be sent block by block.
func (s *session) spool(st statement, path string, w io.Writer) error {
	defer os.Remove(path)
	st.sql += "\nINTO OUTFILE '" + quoter.Replace(path) + "' FORMAT " + st.format
	if err := s.query(st, io.Discard); err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}

// greeting is the first query of every clickhouse-go connection.
const greeting = "SELECT displayName(), version(), revision(), timezone()"

// greet answers the greeting by hand. The driver decodes this one reply at its
// own protocol revision, and later ones at the revision that it reports, while
// the engine always writes revision 0.
func (s *session) greet(w io.Writer) error {
	var version strings.Builder
	if err := s.query(statement{sql: "SELECT version()", format: "RawBLOB"}, &version); err != nil {
		return err
	}
	text := func(dst []byte, s string) []byte { return append(binary.AppendUvarint(dst, uint64(len(s))), s...) }
	block := []byte{1, 0, 2, 0xff, 0xff, 0xff, 0xff, 0, 4, 1} // block info, 4 columns, 1 row
	column := func(name, kind string, value []byte) {
		block = append(append(text(text(block, name), kind), 0), value...)
	}
	column("displayName()", "String", text(nil, "questlog"))
	column("version()", "String", text(nil, version.String()))
	column("revision()", "UInt32", make([]byte, 4))
	column("timezone()", "String", text(nil, "UTC"))
	_, err := w.Write(block)
	return err
}

const (
	codeHeader = "X-ClickHouse-Exception-Code"
	tagHeader  = "X-ClickHouse-Exception-Tag"
)

var errorCode = regexp.MustCompile(`^Code: (\d+)`)

// response holds back the start of a result, so that most failures can still get a status code.
type response struct {
	*bufio.Writer
	http *startedWriter
}

type startedWriter struct {
	http.ResponseWriter
	started bool
}

func (w *startedWriter) Write(p []byte) (int, error) {
	w.started = true
	return w.ResponseWriter.Write(p)
}

func newResponse(w http.ResponseWriter) response {
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set(tagHeader, rand.Text()[:16])
	started := &startedWriter{ResponseWriter: w}
	return response{Writer: bufio.NewWriterSize(started, 64<<10), http: started}
}

func (r response) finish(err error) {
	if err == nil {
		_ = r.Flush() // the caller has gone
		return
	}
	code := errorCode.FindStringSubmatch(err.Error())
	if code == nil {
		err, code = errors.New("Code: 36. DB::Exception: "+err.Error()+". (BAD_ARGUMENTS)"), []string{"", "36"}
	}
	if !r.http.started {
		r.http.Header().Set(codeHeader, code[1])
		http.Error(r.http, err.Error(), http.StatusInternalServerError)
		return
	}
	// As a server does: frame the exception, then break the stream so that no client takes it for whole.
	tag, message := r.http.Header().Get(tagHeader), err.Error()+"\n"
	fmt.Fprintf(r, "\r\n__exception__\r\n%s\r\n%s%d %s\r\n__exception__\r\n", tag, message, len(message), tag)
	_ = r.Flush()
	_ = http.NewResponseController(r.http.ResponseWriter).Flush()
	panic(http.ErrAbortHandler)
}
