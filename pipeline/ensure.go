package pipeline

import (
	"context"
	"errors"
	"fmt"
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
	if err == nil {
		return partitions, t.check(ctx, spec)
	}
	if !errors.Is(err, kafka.UnknownTopicOrPartition) {
		return 0, err
	}
	cluster, err := t.log.client.Metadata(ctx, &kafka.MetadataRequest{Topics: []string{}})
	if err != nil {
		return 0, err
	}
	replication := t.log.config.Replication
	if replication == 0 {
		replication = min(3, len(cluster.Brokers))
	}
	entries := []kafka.ConfigEntry{{ConfigName: "min.insync.replicas", ConfigValue: strconv.Itoa(replication/2 + 1)}}
	if spec.compacted {
		entries = append(entries, kafka.ConfigEntry{ConfigName: "cleanup.policy", ConfigValue: "compact"},
			// Kafka never compacts the segment that it is writing, which by default grows for a week or to 1 GiB.
			kafka.ConfigEntry{ConfigName: "segment.bytes", ConfigValue: strconv.Itoa(64 << 20)},
			kafka.ConfigEntry{ConfigName: "max.compaction.lag.ms", ConfigValue: strconv.FormatInt((6 * time.Hour).Milliseconds(), 10)})
	}
	if spec.retention != 0 {
		entries = append(entries, kafka.ConfigEntry{ConfigName: "retention.ms", ConfigValue: strconv.FormatInt(spec.retention, 10)})
	}
	created, err := t.log.client.CreateTopics(ctx, &kafka.CreateTopicsRequest{Topics: []kafka.TopicConfig{
		{Topic: t.Name, NumPartitions: spec.partitions, ReplicationFactor: replication, ConfigEntries: entries},
	}})
	if err == nil {
		err = created.Errors[t.Name]
	}
	if errors.Is(err, kafka.TopicAuthorizationFailed) || errors.Is(err, kafka.ClusterAuthorizationFailed) {
		// Not wrapped, so that the caller waits: whoever manages the cluster's topics may be about to make it.
		return 0, fmt.Errorf("topic %s does not exist, and this user may not create it: make it as docs/operations.md says", t.Name)
	}
	if err != nil && !errors.Is(err, kafka.TopicAlreadyExists) {
		return 0, fmt.Errorf("create topic %s: %w", t.Name, err)
	}
	return t.Partitions(ctx)
}

// check refuses a topic that someone else has made with settings that would lose
// records. It passes one whose settings the broker will not show.
func (t *Topic) check(ctx context.Context, spec topicSpec) error {
	answer, err := t.log.client.DescribeConfigs(ctx, &kafka.DescribeConfigsRequest{Resources: []kafka.DescribeConfigRequestResource{
		{ResourceType: kafka.ResourceTypeTopic, ResourceName: t.Name, ConfigNames: []string{"cleanup.policy", "retention.ms"}},
	}})
	if err != nil {
		t.log.logger.Debug("a topic's settings were not checked", zap.String("topic", t.Name), zap.Error(err))
		return nil
	}
	for _, resource := range answer.Resources {
		for _, e := range resource.ConfigEntries {
			switch {
			case e.ConfigName == "cleanup.policy" && !spec.compacted && strings.Contains(e.ConfigValue, "compact"):
				return Permanent(fmt.Errorf("topic %s is compacted, which would drop records before they are read: set its cleanup.policy to delete", t.Name))
			case e.ConfigName == "cleanup.policy" && spec.compacted && e.ConfigValue != "compact":
				return Permanent(fmt.Errorf("topic %s must keep its latest records, and only those: set its cleanup.policy to compact", t.Name))
			case e.ConfigName == "retention.ms" && spec.retention == -1 && e.ConfigValue != "-1":
				return Permanent(fmt.Errorf("topic %s must keep its records for ever: set its retention.ms to -1", t.Name))
			}
		}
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
