// Package embedded runs a Kafka broker and ClickHouse on a data folder, for as long
// as this process lasts. Clients reach them over loopback, as they would a cluster.
package embedded

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"go.uber.org/zap"

	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// Options say how to hold a folder, if nobody else does.
type Options struct {
	Holder Holder
	// KafkaPort and ClickHousePort are the loopback ports to serve on. Zero means
	// the port of the last run if it is free, or else any.
	KafkaPort, ClickHousePort int
	// Keyed says that Questlog's own port asks for keys, so the broker must ask for a password.
	// A passing holder, which has no such port, does as the last holder did.
	Keyed bool
	// Restoring opens a folder that Restore has filled, and that is not to be served yet.
	Restoring bool

	// TopicPrefix names the log, and Derived the tables, from and by which damage is repaired.
	TopicPrefix string
	Derived     Derived
	// Stuck, if set, is called with the cause once the disk has gone on refusing writes for some seconds,
	// or in a guest, once the holder has been gone for as long.
	Stuck func(error)

	// idle holds the folder without starting its servers, so other processes wait.
	idle bool
}

// StateDir is where in a data folder the learner keeps its copy of the players' state.
const StateDir = "players"

// Folder is a data folder whose servers are running, here or in another process.
//
// Three file locks order the processes. The holder keeps holder.lock for its
// whole life, and ready.lock while endpoints.json is true. The guests of a passing
// holder share guests.lock, which it takes before it stops its servers.
type Folder struct {
	Endpoints
	// Held reports whether this process runs the servers.
	Held bool

	dir     string
	logger  *zap.Logger
	cleanup []func()

	// The rest is the holder's.
	options  Options
	store    *warehouse.Store
	broker   *Broker
	database *Database
	refusals []*refusals
	// failedReads counts the engine's failures to read a part that have been looked into.
	failedReads uint64
}

const lockPoll = 20 * time.Millisecond

// Open uses the servers of the process that holds dir, or else starts them.
// A lasting process does not settle for a passing holder's servers: it waits its turn.
func Open(ctx context.Context, dir string, options Options, logger *zap.Logger) (*Folder, error) {
	dir, err := filepath.Abs(dir)
	if err = cmp.Or(ErrPlatform, err); err != nil {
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
		if err := pipeline.Sleep(ctx, lockPoll); err != nil {
			return nil, err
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
	if f.Held = held; held && options.idle {
		return true, nil
	} else if held {
		return true, f.hold(ctx, options)
	}
	guests := f.lock("guests.lock")
	if ok, err := guests.TryRLock(); !ok {
		return false, err
	}
	if starting, err := f.lock("ready.lock").TryRLock(); starting || err != nil {
		return false, err
	}
	if err := f.readEndpoints(); err != nil {
		return false, err
	}
	if options.Stuck != nil {
		f.background(ctx, func(ctx context.Context) { f.watchHolder(ctx, options.Stuck) })
	}
	if !f.Holder.Lasting {
		return !options.Holder.Lasting, nil
	}
	// This guest may outlast its holder and need the next lasting one, so no passing holder in between must wait for it.
	return true, guests.Unlock()
}

// holderPatience is how long a guest waits for its holder to be started again.
const holderPatience = 10 * time.Second

// watchHolder calls stuck once no process has served the folder for some time.
func (f *Folder) watchHolder(ctx context.Context, stuck func(error)) {
	ready := flock.New(filepath.Join(f.dir, "ready.lock"))
	for seen := time.Now(); pipeline.Sleep(ctx, time.Second) == nil; {
		if unheld, _ := ready.TryRLock(); !unheld {
			seen = time.Now()
		}
		if _ = ready.Close(); time.Since(seen) > holderPatience {
			stuck(fmt.Errorf("the process that was serving %s has ended: run this command again", f.dir))
			return
		}
	}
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
