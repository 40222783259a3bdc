package embedded

import (
	"context"
	"fmt"
	"net"
	"sync"

	"github.com/twmb/franz-go/pkg/kfake"
	"go.uber.org/zap"

	"github.com/questlog/questlog/pipeline"
)

// Broker is a single Kafka broker in this process. What it acknowledges is on disk.
type Broker struct {
	cluster      *kfake.Cluster
	stopTrimming context.CancelFunc
	trimming     sync.WaitGroup
}

// StartBroker serves the log in dir on listener, which it closes when it stops.
func StartBroker(dir string, listener net.Listener, logger *zap.Logger, options ...kfake.Opt) (*Broker, error) {
	cluster, err := kfake.NewCluster(append([]kfake.Opt{
		kfake.NumBrokers(1),
		kfake.ListenFn(func(_, _ string) (net.Listener, error) { return brokerListener{listener}, nil }),
		kfake.DataDir(dir),
		kfake.SyncWrites(),
		kfake.WithLogger(brokerLogger{logger.Sugar()}),
		kfake.BrokerConfigs(map[string]string{
			// Retention by time could empty a partition, which would then restart at offset 0.
			"log.retention.ms":             "-1",
			"offsets.retention.minutes":    "52560000",
			"log.segment.bytes":            "8388608",
			"log.cleaner.backoff.ms":       "300000",
			"group.min.session.timeout.ms": "500",
			"default.replication.factor":   "1",
			"message.max.bytes":            "16777216",
		}),
	}, options...)...)
	if err != nil {
		_ = listener.Close()
		return nil, fmt.Errorf("start the embedded broker on %s: %w", dir, err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	b := &Broker{cluster: cluster, stopTrimming: cancel}
	b.trimming.Go(func() { b.trimLoop(ctx) })
	return b, nil
}

// Addr is the broker's host and port.
func (b *Broker) Addr() string { return b.cluster.ListenAddrs()[0] }

// Close stops the broker.
func (b *Broker) Close() {
	b.stopTrimming()
	b.trimming.Wait()
	b.Trim(pipeline.Reach) // the learner has just written its last snapshots
	b.cluster.Close()
}

// brokerLogger passes on the broker's warnings, which are about its disk.
type brokerLogger struct{ to *zap.SugaredLogger }

func (l brokerLogger) Logf(level kfake.LogLevel, format string, args ...any) {
	if level <= kfake.LogLevelWarn {
		l.to.Warnf("embedded broker: "+format, args...)
	}
}
