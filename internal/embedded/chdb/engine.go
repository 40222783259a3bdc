// Package chdb runs ClickHouse's own engine and HTTP handler, from libchdb, in a
// child process.
//
// The engine has a process of its own so that it can be ended at any moment,
// which ClickHouse is built to survive. That is how a failed write is kept from
// being committed (see writeGuard), and a query that exhausts the memory or
// crashes the engine costs no more than a restart.
package chdb

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// Options say what an engine serves.
type Options struct {
	// Library is the path of libchdb, and Dir is the folder of the tables.
	Library, Dir string
	// Name is the server's displayName().
	Name string
	// Database is made if it is missing, and is every user's default.
	Database string
	// Views are all that the Analyst may read.
	Views []string
	// Refused is told of each write that the disk refuses, when it first fails and
	// again if the engine ends for it.
	Refused func(error)
}

// User is one of the engine's logins.
type User string

const (
	// Owner may do anything, which includes reading and writing this account's files.
	Owner User = "default"
	// Analyst may read the views, and nothing else.
	Analyst User = "analyst"
)

// The parent runs its own executable with childCommand. A byte on standard input asks
// the child to stop, and the end of that input means that the parent has died. The
// child reports on standard output, a line at a time.
const (
	childCommand    = "embedded-clickhouse"
	portReport      = "port "
	refusedReport   = "refused %d\n"
	exitWriteFailed = 74 // EX_IOERR

	secretVariable = "QUESTLOG_ENGINE_SECRET"
	secretHeader   = "X-Questlog-Engine"
)

var canRun atomic.Bool

// Engine is one run of ClickHouse on a folder.
type Engine struct {
	process  *os.Process
	lifeline io.WriteCloser
	database string
	// The engine answers only requests that carry secret, since libchdb will not start if Owner has a password.
	addr, secret string

	ended chan struct{}
	cause error
}

// Start returns once the engine serves. It waits for an earlier one on the folder to end.
// The program must have called RunIfAsked.
func Start(ctx context.Context, options Options) (*Engine, error) {
	if !canRun.Load() {
		return nil, errors.New("this program cannot run the embedded ClickHouse: call embedded.RunEngineIfAsked first in main, or embeddedtest.Main in TestMain")
	}
	if err := prepareFolder(options); err != nil {
		return nil, fmt.Errorf("prepare the embedded ClickHouse's folder: %w", err)
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	e := &Engine{database: options.Database, secret: rand.Text(), ended: make(chan struct{})}
	child := exec.Command(self, childCommand, options.Library, options.Dir, options.Database)
	child.Env = append(os.Environ(), secretVariable+"="+e.secret)
	detach(child)
	complaint := new(firstBytes)
	child.Stderr = complaint
	if e.lifeline, err = child.StdinPipe(); err != nil {
		return nil, err
	}
	reports, err := child.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := child.Start(); err != nil {
		return nil, fmt.Errorf("start the embedded ClickHouse: %w", err)
	}
	e.process = child.Process

	port := make(chan string, 1)
	go func() {
		defer close(e.ended)
		refusal := readReports(reports, port, options)
		_ = child.Wait() // its state is read below
		e.cause = refusal
		if child.ProcessState.ExitCode() != exitWriteFailed {
			e.cause = fmt.Errorf("the embedded ClickHouse on %s ended (%s): %s", options.Dir, child.ProcessState, strings.TrimSpace(string(*complaint)))
		}
	}()
	select {
	case p := <-port:
		e.addr = "127.0.0.1:" + p
		return e, nil
	case <-e.ended:
		return nil, e.cause
	case <-ctx.Done():
		e.Close()
		return nil, ctx.Err()
	}
}

// readReports follows what the child says until it ends, and returns the last refused write.
func readReports(reports io.Reader, port chan<- string, options Options) (refusal error) {
	for lines := bufio.NewScanner(reports); lines.Scan(); {
		var number int
		if _, err := fmt.Sscanf(lines.Text(), refusedReport, &number); err == nil {
			refusal = fmt.Errorf("the embedded ClickHouse cannot write to %s: %w", options.Dir, syscall.Errno(number))
			options.Refused(refusal)
		} else if p, ok := strings.CutPrefix(lines.Text(), portReport); ok {
			port <- p
		}
	}
	return refusal
}

// firstBytes keeps the start of what is written to it.
type firstBytes []byte

func (b *firstBytes) Write(p []byte) (int, error) {
	const limit = 2 << 10
	*b = append(*b, p[:min(len(p), limit-len(*b))]...)
	return len(p), nil
}

// Direct sends a request to this engine as a user, whoever the request says it is from.
func (e *Engine) Direct(r *http.Request, user User) {
	query := r.URL.Query()
	query.Del("user")
	query.Del("password")
	query.Set("database", cmp.Or(query.Get("database"), e.database)) // a header that names one comes first
	r.URL.Scheme, r.URL.Host, r.URL.Path, r.URL.RawPath, r.URL.RawQuery = "http", e.addr, "/", "", query.Encode()
	r.Header.Del("Authorization")
	r.Header.Del("X-ClickHouse-Key")
	r.Header.Set("X-ClickHouse-User", string(user))
	r.Header.Set(secretHeader, e.secret)
}

// PID is the id of the engine's process.
func (e *Engine) PID() int { return e.process.Pid }

// Ended is closed when the engine's process has gone.
func (e *Engine) Ended() <-chan struct{} { return e.ended }

// Cause waits for the engine to end, and says why it did.
func (e *Engine) Cause() error {
	<-e.ended
	return e.cause
}

// Paused calls do while every thread of the engine is stopped, so that none of its files changes.
func (e *Engine) Paused(do func() error) error { return whilePaused(e.process, do) }

// stopPatience is how long the engine may take to stop. Killing it loses nothing that it acknowledged.
const stopPatience = 3 * time.Second

// Close stops the engine. It is quick if no connection to it is open.
func (e *Engine) Close() {
	_, _ = io.WriteString(e.lifeline, "\n") // it may have ended already
	select {
	case <-e.ended:
	case <-time.After(stopPatience):
		_ = e.process.Kill()
		<-e.ended
	}
}
