package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/segmentio/kafka-go"
	"go.uber.org/zap"
	"golang.org/x/time/rate"
)

// Log is Questlog's topics on one Kafka cluster. It is safe for concurrent use.
type Log struct {
	// Events holds everything that players did, partitioned by player.
	Events *Topic
	// Snapshots holds the learner's state, compacted, partitioned like Events.
	Snapshots *Topic
	// Jobs holds training jobs, on partition 0.
	Jobs *Topic
	// notices holds the few facts that every service must know, for ever, on partition 0.
	notices *Topic

	config    KafkaConfig
	client    *kafka.Client
	transport *kafka.Transport
	logger    *zap.Logger

	// homes lists the partitions that players live on. It never changes.
	homes    []int
	acked    acknowledged
	latest   latestNotices
	refusals refusals

	closing    context.Context
	close      context.CancelFunc
	background sync.WaitGroup
}

// OpenLog connects to Kafka and makes the topics that are missing. It waits for
// a broker that is not there yet, and says so.
func OpenLog(ctx context.Context, config KafkaConfig, logger *zap.Logger) (*Log, error) {
	config.Prefix = cmp.Or(config.Prefix, DefaultPrefix)
	config.Partitions = cmp.Or(config.Partitions, DefaultPartitions)
	config.SessionTimeout = cmp.Or(config.SessionTimeout, DefaultSessionTimeout)
	l := &Log{config: config, logger: logger}
	l.refusals.current = map[string]error{}
	l.latest.current.Store(NoNotices())
	l.closing, l.close = context.WithCancel(context.WithoutCancel(ctx))
	l.Events, l.Snapshots, l.Jobs, l.notices = l.topic("events"), l.topic("snapshots"), l.topic("jobs"), l.topic("notices")
	l.client, l.transport = config.client(l.Events.Name, l.Snapshots.Name, l.Jobs.Name, l.notices.Name)

	err := Retry(ctx, logger, "Kafka at "+config.address(), func() error {
		err := l.prepare(ctx)
		if misconfigured(err) {
			return Permanent(err)
		}
		return err
	})
	if err != nil {
		l.Close()
		return nil, fmt.Errorf("connect to Kafka at %s: %w", config.address(), err)
	}
	l.background.Go(l.followNotices)
	return l, nil
}

func (l *Log) topic(name string) *Topic {
	t := &Topic{Name: l.config.Prefix + "-" + name, log: l, producers: map[int]*producer{}, failures: rate.Sometimes{Interval: 30 * time.Second}}
	t.batchSize.Store(MaxRecordSize)
	return t
}

func (l *Log) groupID(group Group) string { return l.config.Prefix + "-" + string(group) }

func (l *Log) prepare(ctx context.Context) error {
	partitions, err := l.Events.ensure(ctx, topicSpec{partitions: l.config.Partitions, retention: l.config.Retention.Milliseconds()})
	if err != nil {
		return err
	}
	if _, err := l.notices.ensure(ctx, topicSpec{partitions: 1, retention: -1}); err != nil {
		return err
	}
	if err := l.ReadNotices(ctx); err != nil {
		return err
	}
	if l.Notices().homes == 0 {
		if partitions < l.config.Partitions {
			l.logger.Warn("the events topic was made beforehand with fewer partitions than asked for, and players will stay on those",
				zap.String("topic", l.Events.Name), zap.Int("partitions", partitions))
		}
		// Services that start together may each post a count. The first one stands.
		if err := l.post(ctx, notice{Partitions: partitions}); err != nil {
			return err
		}
	}
	homes := l.Notices().homes
	if homes > partitions {
		return Permanent(fmt.Errorf("topic %s was made with %d partitions but now has %d: give it %d again", l.Events.Name, homes, partitions, homes))
	}
	l.homes = make([]int, homes)
	for p := range l.homes {
		l.homes[p] = p
	}
	l.acked = make(acknowledged, homes)

	snapshots, err := l.Snapshots.ensure(ctx, topicSpec{partitions: homes, compacted: true})
	if err != nil {
		return err
	}
	if snapshots < homes {
		return Permanent(fmt.Errorf("topic %s has %d partitions: give it %d, as %s has", l.Snapshots.Name, snapshots, homes, l.Events.Name))
	}
	_, err = l.Jobs.ensure(ctx, topicSpec{partitions: 1})
	return err
}

// Homes is the number of partitions that players live on: those that the events
// topic was made with. Records on partitions added later are moved to these.
func (l *Log) Homes() int { return len(l.homes) }

// Home returns the partition of a player: murmur2 of the id, as Java clients choose it.
func (l *Log) Home(player string) int { return l.homeOf([]byte(player)) }

func (l *Log) homeOf(key []byte) int {
	return kafka.Murmur2Balancer{Consistent: true}.Balance(kafka.Message{Key: key}, l.homes...)
}

// Close fails the writes that are still waiting, and disconnects.
func (l *Log) Close() {
	l.close()
	l.background.Wait()
	l.transport.CloseIdleConnections()
}

// Prefix returns what the names of its topics start with.
func (l *Log) Prefix() string { return l.config.Prefix }
