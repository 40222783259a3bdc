package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/segmentio/kafka-go"
	"go.uber.org/zap"
)

// topicSpec is how a topic is made if it is missing.
type topicSpec struct {
	partitions int
	compacted  bool
	// retention is in milliseconds; -1 is for ever, and 0 is the broker's default.
	retention int64
}

// ensure makes the topic if it is missing, and returns how many partitions it has.
func (t *Topic) ensure(ctx context.Context, spec topicSpec) (int, error) {
	partitions, err := t.Partitions(ctx)
	if errors.Is(err, kafka.UnknownTopicOrPartition) {
		if err = t.create(ctx, spec); err == nil {
			partitions, err = t.Partitions(ctx)
		}
	}
	if err != nil {
		return 0, err
	}
	return partitions, t.check(ctx, spec)
}

// settings returns a new topic's. Those that it could do without come last, the least needed last of all.
func (spec topicSpec) settings(replication int) (entries []kafka.ConfigEntry, needed int) {
	set := func(name string, value int64) {
		entries = append(entries, kafka.ConfigEntry{ConfigName: name, ConfigValue: strconv.FormatInt(value, 10)})
	}
	// A broker's default may be either.
	entries = []kafka.ConfigEntry{{ConfigName: "cleanup.policy", ConfigValue: "delete"}}
	if spec.retention != 0 {
		set("retention.ms", spec.retention)
	}
	needed = len(entries)
	// A majority, but never all, or one broker's restart would stop writes.
	set("min.insync.replicas", int64(max(1, min(replication/2+1, replication-1))))
	if spec.compacted {
		entries[0].ConfigValue = "compact"
		// Kafka never compacts the segment that it is writing, which by default grows for a week or to 1 GiB.
		set("max.compaction.lag.ms", (6 * time.Hour).Milliseconds())
		set("segment.bytes", 64<<20)
	}
	return entries, needed
}

// create makes the topic, without the settings that the broker refuses and that it can do without.
func (t *Topic) create(ctx context.Context, spec topicSpec) error {
	replication, err := t.log.replication(ctx)
	if err != nil {
		return err
	}
	entries, needed := spec.settings(replication)
	for left := []string(nil); ; {
		created, err := t.log.client.CreateTopics(ctx, &kafka.CreateTopicsRequest{Topics: []kafka.TopicConfig{
			{Topic: t.Name, NumPartitions: spec.partitions, ReplicationFactor: replication, ConfigEntries: entries},
		}})
		if err == nil {
			err = created.Errors[t.Name]
		}
		switch {
		case err == nil && len(left) > 0:
			t.log.logger.Warn("a topic was made without settings that the broker refuses", zap.String("topic", t.Name), zap.Strings("settings", left))
			return nil
		case err == nil, errors.Is(err, kafka.TopicAlreadyExists):
			return nil
		case errors.Is(err, kafka.TopicAuthorizationFailed), errors.Is(err, kafka.ClusterAuthorizationFailed):
			// Not wrapped, so that the caller waits: whoever manages the cluster's topics may be about to make it.
			return fmt.Errorf("topic %s does not exist, and this user may not create it: make it as docs/operations.md says", t.Name)
		case !errors.Is(err, kafka.InvalidConfiguration) && !errors.Is(err, kafka.PolicyViolation) && !errors.Is(err, kafka.InvalidRequest):
			return fmt.Errorf("create topic %s with %d replicas: %w", t.Name, replication, err)
		}
		blamed := slices.IndexFunc(entries, func(e kafka.ConfigEntry) bool { return strings.Contains(err.Error(), e.ConfigName) })
		if blamed < 0 {
			blamed = len(entries) - 1
		}
		if blamed < needed {
			return Permanent(fmt.Errorf("the broker refuses to create topic %s (%w): make it as docs/operations.md says", t.Name, err))
		}
		left, entries = append(left, entries[blamed].ConfigName), slices.Delete(entries, blamed, blamed+1)
	}
}

// replication returns the factor for a new topic. The brokers that are up may be the first of
// several, so by default it is no less than what the cluster asks for its own topic of offsets.
func (l *Log) replication(ctx context.Context) (int, error) {
	if l.config.Replication != 0 {
		return l.config.Replication, nil
	}
	cluster, err := l.client.Metadata(ctx, &kafka.MetadataRequest{Topics: []string{}})
	if err != nil {
		return 0, err
	}
	const most, ownSetting = 3, "offsets.topic.replication.factor"
	brokers := len(cluster.Brokers)
	if brokers == 0 {
		return 0, errors.New("the cluster has no broker yet")
	}
	if brokers < most {
		own, _ := strconv.Atoi(l.describe(ctx, kafka.ResourceTypeBroker, strconv.Itoa(cluster.Brokers[0].ID), ownSetting)[ownSetting])
		brokers = max(brokers, own)
	}
	return min(most, brokers), nil
}

// describe returns those of a topic's or a broker's settings that the broker will show.
func (l *Log) describe(ctx context.Context, kind kafka.ResourceType, name string, settings ...string) map[string]string {
	answer, err := l.client.DescribeConfigs(ctx, &kafka.DescribeConfigsRequest{Resources: []kafka.DescribeConfigRequestResource{
		{ResourceType: kind, ResourceName: name, ConfigNames: settings},
	}})
	if err != nil {
		l.logger.Debug("settings were not checked", zap.String("of", name), zap.Error(err))
		return nil
	}
	shown := map[string]string{}
	for _, resource := range answer.Resources {
		for _, e := range resource.ConfigEntries {
			shown[e.ConfigName] = e.ConfigValue
		}
	}
	return shown
}

// check refuses a topic that someone else has made with settings that would lose
// records. It passes one whose settings the broker will not show. It also fits writes to the topic's limit.
func (t *Topic) check(ctx context.Context, spec topicSpec) error {
	shown := t.log.describe(ctx, kafka.ResourceTypeTopic, t.Name, "cleanup.policy", "retention.ms", "max.message.bytes")
	switch policy, retention := shown["cleanup.policy"], shown["retention.ms"]; {
	case !spec.compacted && strings.Contains(policy, "compact"):
		return Permanent(fmt.Errorf("topic %s is compacted, which would drop records before they are read: set its cleanup.policy to delete", t.Name))
	case spec.compacted && policy != "" && policy != "compact":
		return Permanent(fmt.Errorf("topic %s must keep its latest records, and only those: set its cleanup.policy to compact", t.Name))
	case spec.retention == -1 && retention != "" && retention != "-1":
		return Permanent(fmt.Errorf("topic %s must keep its records for ever: set its retention.ms to -1", t.Name))
	}
	if limit, err := strconv.ParseInt(shown["max.message.bytes"], 10, 64); err == nil {
		t.batchSize.Store(min(MaxRecordSize, limit*7/8)) // the rest is for framing
	}
	return nil
}

// Partitions returns how many partitions the topic has now.
func (t *Topic) Partitions(ctx context.Context) (int, error) {
	cluster, err := t.log.client.Metadata(ctx, &kafka.MetadataRequest{Topics: []string{t.Name}})
	if err != nil {
		return 0, err
	}
	if err := cluster.Topics[0].Error; err != nil {
		return 0, fmt.Errorf("topic %s: %w", t.Name, err)
	}
	return len(cluster.Topics[0].Partitions), nil
}
