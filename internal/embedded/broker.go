package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/twmb/franz-go/pkg/kfake"
	"go.uber.org/zap"

	"github.com/questlog/questlog/pipeline"
)

// Broker is a single Kafka broker in this process. What it acknowledges is on disk.
//
// It is a kfake cluster, which reads its files only when it starts and writes some of them
// only when it stops. So the cluster is at times restarted, behind connections that stay open.
type Broker struct {
	dir      string
	listener net.Listener
	options  []kfake.Opt
	logger   *zap.Logger

	refusals refusals
	// unsaved is true if the cluster has failed to write something, and may know more than its files do.
	unsaved atomic.Bool
	// inlet leads to the latest cluster.
	inlet atomic.Pointer[inlet]
	// openLogin, unless nil, logs in the clients that have no login. kfake can neither make one optional nor start asking for one.
	openLogin atomic.Pointer[[][]byte]

	stop context.CancelFunc
	work sync.WaitGroup

	mu sync.Mutex
	// cluster is nil if the latest did not start.
	cluster *kfake.Cluster
}

var brokerConfigs = map[string]string{
	// Retention by time could empty a partition, which would then restart at offset 0.
	"log.retention.ms":          "-1",
	"offsets.retention.minutes": "52560000",
	"log.segment.bytes":         "8388608",
	// Never: kfake's compaction deletes a partition's files before it writes the new ones. Trim does that work.
	"log.cleaner.backoff.ms":       "3153600000000",
	"group.min.session.timeout.ms": "500",
	"default.replication.factor":   "1",
	"message.max.bytes":            "16777216",
}

// StartBroker serves the log in dir on listener, which it closes when it stops.
func StartBroker(dir string, listener net.Listener, logger *zap.Logger, options ...kfake.Opt) (*Broker, error) {
	b := &Broker{dir: dir, listener: listener, options: options, logger: logger}
	err := b.startCluster()
	if err == nil && b.unsaved.Load() {
		// A crash has left half an entry, and kfake would never read what it appends after that.
		err = b.restart(nil)
	}
	if err != nil {
		_ = listener.Close()
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	b.stop = cancel
	b.work.Go(func() { b.accept(ctx) })
	b.work.Go(func() { b.maintain(ctx) })
	return b, nil
}

func (b *Broker) startCluster() error {
	// kfake would prefer the logins of its last run to those in the options.
	if err := os.Remove(filepath.Join(b.dir, "sasl.json")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	in := newInlet(b.listener.Addr())
	cluster, err := kfake.NewCluster(append([]kfake.Opt{
		kfake.NumBrokers(1),
		kfake.ListenFn(func(_, _ string) (net.Listener, error) { return in, nil }),
		kfake.DataDir(b.dir),
		kfake.SyncWrites(),
		kfake.WithLogger(clusterLogger{b, in}),
		kfake.BrokerConfigs(brokerConfigs),
	}, b.options...)...)
	if err != nil {
		return fmt.Errorf("start the embedded broker on %s: %w", b.dir, err)
	}
	b.cluster = cluster
	if old := b.inlet.Swap(in); old != nil {
		close(old.replaced)
	}
	return nil
}

func (b *Broker) stopCluster() {
	if b.cluster != nil {
		b.unsaved.Store(false) // closing writes all that the cluster knows, or fails again
		b.cluster.Close()
		b.cluster = nil
	}
}

// restart stops the cluster and starts it from its files, which change may alter in between. Requests wait meanwhile.
func (b *Broker) restart(change func() error) (err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stopCluster()
	switch {
	case change == nil:
	case b.unsaved.Load():
		err = errors.Join(errors.New("the embedded broker could not save its state"), b.refusals.lasting(0))
	default:
		err = change()
	}
	return errors.Join(err, b.startCluster())
}

// maintain trims the log, and brings the cluster's files up to date once the disk takes writes again.
func (b *Broker) maintain(ctx context.Context) {
	for pipeline.Sleep(ctx, trimEvery) == nil {
		recovered := b.unsaved.Load() && b.refusals.lasting(0) == nil
		if recovered || b.inlet.Load().isClosed() {
			if err := b.restart(nil); err != nil {
				b.logger.Error("the embedded broker did not restart: trying again", zap.Error(err))
			}
		}
		b.Trim(pipeline.Reach)
	}
}

// Addr is the broker's host and port.
func (b *Broker) Addr() string { return b.listener.Addr().String() }

// Close stops the broker.
func (b *Broker) Close() {
	b.stop()
	_ = b.listener.Close()
	b.work.Wait()
	b.Trim(pipeline.Reach) // the learner has just written its last snapshots
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stopCluster()
}

// clusterLogger hears the cluster's warnings. They are its only report of most failed writes.
type clusterLogger struct {
	broker *Broker
	inlet  *inlet
}

func (l clusterLogger) Logf(level kfake.LogLevel, format string, args ...any) {
	if level > kfake.LogLevelWarn {
		return
	}
	message := fmt.Sprintf(format, args...)
	l.broker.unsaved.Store(true)
	if strings.HasPrefix(message, "persist topics") {
		// A crash would forget the topic, and any records in it. So nobody hears of it until a restart has saved it.
		_ = l.inlet.Close()
	}
	if slices.ContainsFunc(args, isSystemError) {
		l.broker.refusals.note(errors.New("the embedded broker cannot write: "+message), l.broker.logger)
	} else {
		l.broker.logger.Warn("embedded broker: " + message)
	}
}

func isSystemError(arg any) bool {
	err, _ := arg.(error)
	return errors.As(err, new(syscall.Errno))
}
