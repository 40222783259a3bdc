package embedded

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"go.uber.org/zap"

	"github.com/questlog/questlog/internal/embedded/chdb"
)

// databaseName is where Questlog's tables live in the embedded ClickHouse.
const databaseName = "questlog"

// Database is ClickHouse in this process, behind its HTTP protocol. A process can run only one at a time.
type Database struct {
	engine *chdb.Engine
	server *http.Server
	served chan struct{}
	dsn    url.URL
}

// StartDatabase serves the tables in dir on listener, which it closes when it stops.
func StartDatabase(ctx context.Context, dir string, listener net.Listener, password string, logger *zap.Logger) (*Database, error) {
	engine, err := chdb.Open(ctx, dir, logger)
	if err != nil {
		_ = listener.Close()
		return nil, err
	}
	if err := engine.Exec("CREATE DATABASE IF NOT EXISTS " + databaseName); err != nil {
		_ = listener.Close()
		engine.Close()
		return nil, fmt.Errorf("create the embedded database in %s: %w", dir, err)
	}
	d := &Database{
		engine: engine,
		server: &http.Server{Handler: engine.Handler(password, databaseName), ReadHeaderTimeout: 10 * time.Second},
		served: make(chan struct{}),
		dsn:    url.URL{Scheme: "http", User: url.UserPassword("default", password), Host: listener.Addr().String(), Path: "/" + databaseName},
	}
	go func() {
		defer close(d.served)
		_ = d.server.Serve(listener) // ends with Close
	}()
	return d, nil
}

// DSN is the database's address, password included.
func (d *Database) DSN() string { return d.dsn.String() }

// Close stops the database. A query cannot be interrupted, so if one is still
// running after a few seconds the engine is left to end with the process,
// which loses nothing that it acknowledged.
func (d *Database) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if d.server.Shutdown(ctx) == nil {
		d.engine.Close()
	}
	<-d.served
}
