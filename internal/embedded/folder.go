// Package embedded runs a Kafka broker and ClickHouse inside this process, on a
// data folder. Clients reach them over loopback, as they would reach a cluster.
package embedded

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"go.uber.org/zap"
)

// formatVersion is the version of the data folder's layout.
const formatVersion = 1

// Endpoints is the content of endpoints.json, which the holder of a folder
// writes for other commands and for the user's own tools.
type Endpoints struct {
	Format     int    `json:"format"`
	Kafka      string `json:"kafka"`
	ClickHouse string `json:"clickhouse"`
	Holder     Holder `json:"holder"`
}

// Holder describes the process that runs a folder's servers.
type Holder struct {
	// Lasting is true of a process that runs until it is stopped, and false of
	// a command that holds the folder only while it does its work.
	Lasting bool `json:"lasting"`
	// Learner says whether it runs a learner. One that does also runs an ingest, and so does any passing holder.
	Learner bool `json:"learner"`
}

// Options say how to hold a folder, if nobody else does.
type Options struct {
	Holder Holder
	// KafkaPort and ClickHousePort are the loopback ports to serve on. Zero means
	// the port of the last run if it is free, or else any.
	KafkaPort, ClickHousePort int
}

// Folder is a data folder whose servers are running, here or in another process.
//
// Three file locks order the processes. The holder keeps holder.lock for its
// whole life, and ready.lock while endpoints.json is true. Guests share
// guests.lock, which a passing holder takes before it stops its servers.
type Folder struct {
	Endpoints
	// Held reports whether this process runs the servers.
	Held bool

	dir     string
	logger  *zap.Logger
	cleanup []func()
}

const lockPoll = 20 * time.Millisecond

// Open uses the servers of the process that holds dir, or else starts them.
// A lasting process does not settle for a passing holder's servers: it waits its turn.
func Open(ctx context.Context, dir string, options Options, logger *zap.Logger) (*Folder, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder (%w): name a writable one with --data", err)
	}
	for waited := time.Duration(0); ; waited += lockPoll {
		f := &Folder{dir: dir, logger: logger}
		ok, err := f.open(ctx, options)
		if ok && err == nil {
			return f, nil
		}
		if f.Close(); err != nil {
			return nil, err
		}
		if waited == 2*time.Second {
			logger.Info("waiting for another questlog process that holds the data folder", zap.String("folder", dir))
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(lockPoll):
		}
	}
}

func (f *Folder) lock(name string) *flock.Flock {
	lock := flock.New(filepath.Join(f.dir, name))
	f.cleanup = append(f.cleanup, func() { _ = lock.Close() })
	return lock
}

func (f *Folder) open(ctx context.Context, options Options) (bool, error) {
	held, err := f.lock("holder.lock").TryLock()
	if err != nil {
		return false, fmt.Errorf("lock the data folder (%w): name a writable one with --data", err)
	}
	if held {
		return true, f.hold(ctx, options)
	}
	if ok, err := f.lock("guests.lock").TryRLock(); !ok {
		return false, err
	}
	if starting, err := f.lock("ready.lock").TryRLock(); starting || err != nil {
		return false, err
	}
	if err := f.readEndpoints(); err != nil {
		return false, err
	}
	return f.Holder.Lasting || !options.Holder.Lasting, nil
}

func (f *Folder) endpointsPath() string { return filepath.Join(f.dir, "endpoints.json") }

func (f *Folder) readEndpoints() error {
	data, err := os.ReadFile(f.endpointsPath())
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, &f.Endpoints); err != nil {
		return fmt.Errorf("%s is damaged (%w): stop questlog and delete that file", f.endpointsPath(), err)
	}
	if f.Format > formatVersion {
		return fmt.Errorf("%s was written by a newer Questlog (format %d): upgrade this one", f.dir, f.Format)
	}
	return nil
}

func (f *Folder) hold(ctx context.Context, options Options) error {
	f.Held = true
	if err := f.readEndpoints(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// The last run's ports and password are kept, so that tools and services find a restarted server.
	password, lastDatabase := rand.Text(), ""
	if last, err := url.Parse(f.ClickHouse); err == nil {
		if kept, ok := last.User.Password(); ok {
			password, lastDatabase = kept, last.Host
		}
	}
	for _, name := range []string{"kafka", "clickhouse"} {
		if err := os.MkdirAll(filepath.Join(f.dir, name), 0o700); err != nil {
			return err
		}
	}

	listener, err := listen(options.ClickHousePort, lastDatabase)
	if err != nil {
		return fmt.Errorf("%w: choose another --clickhouse-port", err)
	}
	database, err := StartDatabase(ctx, filepath.Join(f.dir, "clickhouse"), listener, password, f.logger)
	if err != nil {
		return err
	}
	f.cleanup = append(f.cleanup, database.Close)

	if listener, err = listen(options.KafkaPort, f.Kafka); err != nil {
		return fmt.Errorf("%w: choose another --kafka-port", err)
	}
	broker, err := StartBroker(filepath.Join(f.dir, "kafka"), listener, f.logger)
	if err != nil {
		return err
	}
	f.cleanup = append(f.cleanup, broker.Close)

	f.Endpoints = Endpoints{Format: formatVersion, Kafka: broker.Addr(), ClickHouse: database.DSN(), Holder: options.Holder}
	data, err := json.MarshalIndent(f.Endpoints, "", "  ")
	if err != nil {
		return err
	}
	if err := renameio.WriteFile(f.endpointsPath(), append(data, '\n'), 0o600, renameio.WithStaticPermissions(0o600)); err != nil {
		return err
	}
	_, err = f.lock("ready.lock").TryLockContext(ctx, time.Millisecond)
	return err
}

func listen(port int, last string) (net.Listener, error) {
	if _, lastPort, err := net.SplitHostPort(last); port == 0 && err == nil {
		if listener, err := net.Listen("tcp", "127.0.0.1:"+lastPort); err == nil {
			return listener, nil
		}
	}
	return net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
}

// AwaitGuests returns once no other command uses this process's servers, and
// lets no more in. A passing holder calls it before it stops anything.
func (f *Folder) AwaitGuests(ctx context.Context) {
	if !f.Held || f.Holder.Lasting {
		return
	}
	guests := f.lock("guests.lock")
	if ok, _ := guests.TryLock(); !ok {
		f.logger.Info("waiting for other questlog commands that use this one's servers")
		_, _ = guests.TryLockContext(ctx, lockPoll) // interrupted: stop anyway
	}
}

// Close stops the servers, if they run here, and lets the folder go.
func (f *Folder) Close() {
	for _, undo := range slices.Backward(f.cleanup) {
		undo()
	}
	f.cleanup = nil
}
