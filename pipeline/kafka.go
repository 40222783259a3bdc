// Package pipeline is Questlog's only contact with Kafka and ClickHouse: the
// Log, which is the truth, and the Store, which keeps it for queries.
package pipeline

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/sasl"
)

// KafkaConfig says how to reach Kafka, and how to make topics that are missing.
type KafkaConfig struct {
	Brokers []string
	TLS     *tls.Config
	SASL    sasl.Mechanism

	// Prefix starts the name of every topic and consumer group. The default is DefaultPrefix.
	Prefix string
	// Partitions is how many the events topic is made with. The default is DefaultPartitions.
	Partitions int
	// Replication is the replication factor. The default is 3, or the number of brokers if that is less.
	Replication int
	// Retention is how long Kafka keeps events. Zero leaves it to the broker.
	Retention time.Duration
	// SessionTimeout is how long a silent consumer keeps its partitions. The default is DefaultSessionTimeout.
	SessionTimeout time.Duration
}

// Defaults of KafkaConfig.
const (
	DefaultPrefix         = "questlog"
	DefaultPartitions     = 24
	DefaultSessionTimeout = 10 * time.Second
)

// requestTimeout bounds one round trip, so that a cut connection is noticed.
const requestTimeout = 10 * time.Second

func (c KafkaConfig) client() (*kafka.Client, *kafka.Transport) {
	transport := &kafka.Transport{
		Dial:        (&net.Dialer{Timeout: 3 * time.Second}).DialContext,
		DialTimeout: 5 * time.Second,
		MetadataTTL: 2 * time.Second,
		ClientID:    c.Prefix,
		TLS:         c.TLS,
		SASL:        c.SASL,
	}
	return &kafka.Client{Addr: kafka.TCP(c.Brokers...), Timeout: requestTimeout, Transport: transport}, transport
}

func (c KafkaConfig) dialer() *kafka.Dialer {
	return &kafka.Dialer{ClientID: c.Prefix, Timeout: 5 * time.Second, TLS: c.TLS, SASLMechanism: c.SASL}
}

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
	if !errors.Is(err, kafka.UnknownTopicOrPartition) {
		return partitions, err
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
		entries = append(entries, kafka.ConfigEntry{ConfigName: "cleanup.policy", ConfigValue: "compact"})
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
	if err != nil && !errors.Is(err, kafka.TopicAlreadyExists) {
		return 0, fmt.Errorf("create topic %s: %w", t.Name, err)
	}
	return t.Partitions(ctx)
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

// misconfigured reports whether waiting cannot cure an error from Kafka.
func misconfigured(err error) bool {
	var certificate *tls.CertificateVerificationError
	var plaintext tls.RecordHeaderError
	var code kafka.Error
	if errors.As(err, &code) {
		switch code {
		case kafka.SASLAuthenticationFailed, kafka.UnsupportedSASLMechanism, kafka.IllegalSASLState,
			kafka.TopicAuthorizationFailed, kafka.ClusterAuthorizationFailed, kafka.InvalidTopic, kafka.InvalidPartitionNumber:
			return true
		}
	}
	return errors.As(err, &certificate) || errors.As(err, &plaintext)
}

func (c KafkaConfig) address() string { return strings.Join(c.Brokers, ",") }
