package embedded

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
)

const kafkaUser = "questlog"

// hold starts the folder's servers, repairs what it can, and then lets guests in.
func (f *Folder) hold(ctx context.Context, options Options) error {
	f.options = options
	if len(f.glob(restoringFile)) > 0 && !options.Restoring {
		return fmt.Errorf("%s holds only part of a backup: run `questlog restore` again", f.dir)
	}
	if err := os.RemoveAll(filepath.Join(f.dir, frozenDir)); err != nil {
		return err
	}
	if err := f.readEndpoints(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := f.startServers(ctx, options); err != nil {
		return err
	}
	if err := f.writeEndpoints(f.Endpoints); err != nil {
		return err
	}
	var err error
	if f.store, err = warehouse.OpenStore(warehouse.ClickHouseConfig{DSN: f.ClickHouse}, f.logger); err != nil {
		return err
	}
	f.cleanup = append(f.cleanup, func() { _ = f.store.Close() })
	if options.Stuck != nil {
		f.background(ctx, f.watchDisk)
	}
	if err := f.repair(ctx); err != nil {
		return fmt.Errorf("repair the data folder: %w", err)
	}
	if options.Holder.Lasting {
		f.background(ctx, f.keepInspecting)
	}
	_, err = f.lock("ready.lock").TryLockContext(ctx, time.Millisecond)
	return err
}

// background runs work until ctx ends or the folder is closed.
func (f *Folder) background(ctx context.Context, work func(context.Context)) {
	var running sync.WaitGroup
	ctx, stop := context.WithCancel(ctx)
	running.Go(func() { work(ctx) })
	f.cleanup = append(f.cleanup, running.Wait, stop)
}

// startServers keeps the last run's ports and passwords, so that tools and services find a restarted server.
func (f *Folder) startServers(ctx context.Context, options Options) error {
	last, password, lastDatabase := f.Endpoints, rand.Text(), ""
	if dsn, err := url.Parse(last.ClickHouse); err == nil {
		if kept, ok := dsn.User.Password(); ok {
			password, lastDatabase = kept, dsn.Host
		}
	}
	wasKeyed := last.KafkaPassword != "" && !last.KafkaOpen
	keyed := options.Keyed || len(f.glob(keyedFile)) > 0 || wasKeyed && !options.Holder.Lasting
	f.Endpoints = Endpoints{Format: formatVersion, Holder: options.Holder, KafkaUser: kafkaUser, KafkaPassword: derive(password, "kafka"), KafkaOpen: !keyed}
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

	if listener, err = listen(options.KafkaPort, last.Kafka); err != nil {
		return fmt.Errorf("%w: choose another --kafka-port", err)
	}
	broker, err := StartBroker(filepath.Join(f.dir, "kafka"), listener, f.logger, kfake.EnableSASL(), kfake.Superuser("PLAIN", f.KafkaUser, f.KafkaPassword))
	if err != nil {
		return err
	}
	f.cleanup = append(f.cleanup, broker.Close)
	if f.KafkaOpen {
		broker.openLogin.Store(new(loginRequests(f.KafkaUser, f.KafkaPassword)))
	}

	f.refusals = []*refusals{&database.refusals, &broker.refusals}
	f.Kafka, f.ClickHouse, f.Analyst = broker.Addr(), database.DSN(), database.AnalystDSN()
	f.broker, f.database = broker, database
	own := http.NewServeMux()
	own.HandleFunc("POST "+warehouse.PurgePath, f.servePurge)
	own.HandleFunc("POST "+warehouse.KeyedPath, f.serveKeyed)
	own.HandleFunc("POST "+backupPath, f.serveBackup)
	database.folder.Store(own)
	return nil
}

// keyedFile is in a folder whose log has named keys.
const keyedFile = "keyed"

// serveKeyed answers warehouse.SetKeyed.
func (f *Folder) serveKeyed(w http.ResponseWriter, r *http.Request) {
	if err := f.setKeyed(r.URL.Query().Get("keyed") == "true"); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

// setKeyed closes the broker at once. Like a service, it opens again only at its next start.
func (f *Folder) setKeyed(keyed bool) error {
	path := filepath.Join(f.dir, keyedFile)
	if !keyed {
		return os.RemoveAll(path)
	}
	f.broker.openLogin.Store(nil)
	closed := f.Endpoints
	closed.KafkaOpen = false
	return errors.Join(replaceFile(path, nil, f.dir), f.writeEndpoints(closed))
}

func listen(port int, last string) (net.Listener, error) {
	if _, lastPort, err := net.SplitHostPort(last); port == 0 && err == nil {
		if listener, err := net.Listen("tcp", "127.0.0.1:"+lastPort); err == nil {
			return listener, nil
		}
	}
	return net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
}

// refusal returns a write that the disk has just refused, if it has been refusing them for some time.
func (f *Folder) refusal(atLeast time.Duration) error {
	for _, server := range f.refusals {
		if err := server.lasting(atLeast); err != nil {
			return err
		}
	}
	return nil
}

func (f *Folder) watchDisk(ctx context.Context) {
	for pipeline.Sleep(ctx, 100*time.Millisecond) == nil {
		if err := f.refusal(refusalPatience); err != nil {
			f.options.Stuck(err)
			return
		}
	}
}

// Ready is a readiness check. It fails while the folder is damaged, or the disk refuses writes to the servers that run here.
func (f *Folder) Ready(context.Context) error {
	if f.refusal(0) != nil {
		return errors.New("the disk refuses writes to the data folder: the log says why")
	}
	return f.Damage()
}
