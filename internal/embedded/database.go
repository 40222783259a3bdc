package embedded

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/questlog/questlog/internal/embedded/chdb"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
	"github.com/questlog/questlog/schemas"
)

// databaseName is where Questlog's tables live in the embedded ClickHouse.
const databaseName = "questlog"

// RunEngineIfAsked must come first in the main of a program that starts a Database, whose
// engine runs in a second process of that program. It does not return in that process.
func RunEngineIfAsked() { chdb.RunIfAsked() }

// Database is the embedded ClickHouse: a port that checks passwords, and behind
// it an engine, which is started again whenever it ends.
type Database struct {
	options   chdb.Options
	addr      string
	password  string
	logger    *zap.Logger
	server    *http.Server
	transport *http.Transport
	refusals  refusals
	// folder serves the paths under /questlog/, if the database is part of a data folder.
	folder atomic.Pointer[http.ServeMux]

	stop context.CancelFunc
	work sync.WaitGroup

	mu  sync.Mutex
	run *engineRun
}

// engineRun is one attempt to start the engine. Once started is closed, it has an engine or an error.
type engineRun struct {
	started chan struct{}
	engine  *chdb.Engine
	err     error
	// replaced is closed when there is a later run.
	replaced chan struct{}
}

// StartDatabase serves the tables in dir on listener, which it closes when it stops.
func StartDatabase(ctx context.Context, dir string, listener net.Listener, password string, logger *zap.Logger) (*Database, error) {
	library, err := chdb.Library(ctx, logger)
	if err != nil {
		_ = listener.Close()
		return nil, err
	}
	d := &Database{
		addr: listener.Addr().String(), password: password, logger: logger,
		// The engine hangs up on an idle connection after 30 seconds. If it did so first, a request could be lost.
		transport: &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 32, IdleConnTimeout: 10 * time.Second},
	}
	d.options = chdb.Options{Library: library, Dir: dir, Name: warehouse.EmbeddedName, Database: databaseName, Views: schemas.ViewNames(), Refused: d.refused}
	if run := d.startEngine(ctx); run.err != nil {
		_ = listener.Close()
		return nil, run.err
	}
	ctx, d.stop = context.WithCancel(context.WithoutCancel(ctx))
	d.server = &http.Server{Handler: d.handler(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Hour, ErrorLog: zap.NewStdLog(logger)}
	d.work.Go(func() { _ = d.server.Serve(listener) }) // ends with Close
	d.work.Go(func() { d.keepRunning(ctx) })
	return d, nil
}

func (d *Database) refused(cause error) { d.refusals.note(cause, d.logger) }

func (d *Database) startEngine(ctx context.Context) *engineRun {
	run := &engineRun{started: make(chan struct{}), replaced: make(chan struct{})}
	d.mu.Lock()
	if d.run != nil {
		close(d.run.replaced)
	}
	d.run = run
	d.mu.Unlock()
	run.engine, run.err = chdb.Start(ctx, d.options)
	close(run.started)
	return run
}

func (d *Database) latestRun() *engineRun {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.run
}

// keepRunning replaces an engine that has ended, until ctx does.
func (d *Database) keepRunning(ctx context.Context) {
	for run := d.latestRun(); ctx.Err() == nil; run = d.startEngine(ctx) {
		if run.err != nil {
			d.logger.Error("the embedded ClickHouse did not start: trying again", zap.Error(run.err))
			_ = pipeline.Sleep(ctx, time.Second)
			continue
		}
		select {
		case <-run.engine.Ended():
			d.logger.Warn("restarting the embedded ClickHouse", zap.Error(run.engine.Cause()))
		case <-ctx.Done():
			return
		}
	}
}

// engine returns the engine that runs, after waiting for one that is starting.
func (d *Database) engine(ctx context.Context) (*chdb.Engine, error) {
	for {
		run := d.latestRun()
		select {
		case <-run.started:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if run.err != nil {
			return nil, run.err
		}
		select {
		case <-run.engine.Ended():
		default:
			return run.engine, nil
		}
		select {
		case <-run.replaced:
		case <-ctx.Done():
			return nil, errors.Join(ctx.Err(), run.engine.Cause())
		}
	}
}

// EnginePID is the id of the engine's process, for measuring it.
func (d *Database) EnginePID(ctx context.Context) (int, error) {
	engine, err := d.engine(ctx)
	if err != nil {
		return 0, err
	}
	return engine.PID(), nil
}

// DSN is the database's address, with the owner's password.
func (d *Database) DSN() string { return d.dsn(chdb.Owner, d.password) }

// AnalystDSN is the database's address, with a login that can only read the views.
func (d *Database) AnalystDSN() string { return d.dsn(chdb.Analyst, derive(d.password, "analyst")) }

func (d *Database) dsn(user chdb.User, password string) string {
	dsn := url.URL{Scheme: "http", User: url.UserPassword(string(user), password), Host: d.addr, Path: "/" + databaseName}
	return dsn.String()
}

// derive makes a password for one purpose, from which the owner's cannot be worked out.
func derive(password, purpose string) string {
	mac := hmac.New(sha256.New, []byte(password))
	mac.Write([]byte(purpose))
	return base32.StdEncoding.EncodeToString(mac.Sum(nil))[:26]
}

// Close stops the database, and any query that is still running.
func (d *Database) Close() {
	_ = d.server.Close()
	d.stop()
	d.work.Wait()
	d.transport.CloseIdleConnections()
	if run := d.latestRun(); run.err == nil {
		run.engine.Close()
	}
}
