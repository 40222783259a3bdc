// Package pipeline is Questlog's only contact with Kafka. Its Log is the truth, which the package warehouse keeps for queries.
package pipeline

import (
	"crypto/tls"
	"errors"
	"net"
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
	// Replication is the replication factor. The default is 3, or less on a smaller cluster.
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

func (c KafkaConfig) client(topics ...string) (*kafka.Client, *kafka.Transport) {
	transport := &kafka.Transport{
		Dial:           (&net.Dialer{Timeout: 3 * time.Second}).DialContext,
		DialTimeout:    5 * time.Second,
		MetadataTTL:    2 * time.Second,
		MetadataTopics: topics,
		ClientID:       c.Prefix,
		TLS:            c.TLS,
		SASL:           c.SASL,
	}
	return &kafka.Client{Addr: kafka.TCP(c.Brokers...), Timeout: requestTimeout, Transport: transport}, transport
}

func (c KafkaConfig) dialer() *kafka.Dialer {
	return &kafka.Dialer{ClientID: c.Prefix, Timeout: 5 * time.Second, TLS: c.TLS, SASLMechanism: c.SASL}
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
