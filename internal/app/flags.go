package app

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/segmentio/kafka-go/sasl/plain"
	"github.com/segmentio/kafka-go/sasl/scram"

	"github.com/questlog/questlog/internal/access"
	"github.com/questlog/questlog/internal/alerts"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// Cluster is the flags that say how to reach Kafka and ClickHouse.
type Cluster struct {
	Kafka             []string      `placeholder:"HOST:PORT" help:"Kafka's brokers."`
	KafkaTLS          bool          `name:"kafka-tls" help:"Reach Kafka over TLS."`
	KafkaCA           string        `name:"kafka-ca" placeholder:"FILE" help:"PEM certificates to trust for Kafka; turns TLS on."`
	KafkaCert         string        `placeholder:"FILE" help:"A PEM client certificate for Kafka; turns TLS on."`
	KafkaKey          string        `placeholder:"FILE" help:"The PEM key of --kafka-cert."`
	KafkaSASL         string        `name:"kafka-sasl" enum:"none,plain,scram-sha-256,scram-sha-512" default:"none" help:"How to log in to Kafka: ${enum}."`
	KafkaUser         string        `placeholder:"NAME" help:"The user for --kafka-sasl."`
	KafkaPassword     string        `placeholder:"SECRET" help:"The password for --kafka-sasl."`
	TopicPrefix       string        `default:"questlog" help:"Starts the names of topics and consumer groups."`
	Partitions        int           `placeholder:"N" help:"Partitions of a new events topic (24, or 4 when embedded). Fixed from then on."`
	Replication       int           `placeholder:"N" help:"Replication factor of new topics (3, or less on a smaller cluster)."`
	Retention         time.Duration `placeholder:"TIME" help:"How long a new events topic keeps records, such as 336h (the broker's default)."`
	SessionTimeout    time.Duration `default:"10s" help:"How long a consumer that has gone silent keeps its partitions."`
	ClickHouse        string        `name:"clickhouse" placeholder:"DSN" help:"ClickHouse, as http[s]://user:password@host:port/database."`
	ClickHouseCluster string        `name:"clickhouse-cluster" placeholder:"NAME" help:"The cluster to shard on, if ClickHouse is in several."`
	ClickHouseCAFile  string        `name:"clickhouse-ca" placeholder:"FILE" help:"PEM certificates to trust for an https DSN."`
}

// Configs checks the flags and reads the files that they name.
func (c Cluster) Configs() (pipeline.KafkaConfig, warehouse.ClickHouseConfig, error) {
	kafka := pipeline.KafkaConfig{
		Brokers: c.Kafka, Prefix: c.TopicPrefix, Partitions: c.Partitions, Replication: c.Replication,
		Retention: c.Retention, SessionTimeout: c.SessionTimeout,
	}
	clickHouse := warehouse.ClickHouseConfig{DSN: c.ClickHouse, Cluster: c.ClickHouseCluster}
	var err error
	switch {
	case len(c.Kafka) == 0 || c.ClickHouse == "":
		err = errors.New("set both QUESTLOG_KAFKA (brokers) and QUESTLOG_CLICKHOUSE (an HTTP DSN); `questlog infra` prints a pair for trying things out")
	case c.Partitions < 0 || c.Replication < 0:
		err = errors.New("--partitions and --replication must be at least 1")
	default:
		err = c.secure(&kafka)
	}
	if err == nil && c.ClickHouseCAFile != "" {
		clickHouse.TLS, err = trusting(c.ClickHouseCAFile)
	}
	return kafka, clickHouse, err
}

func (c Cluster) secure(kafka *pipeline.KafkaConfig) (err error) {
	if c.KafkaTLS || c.KafkaCA != "" || c.KafkaCert != "" {
		if kafka.TLS, err = trusting(c.KafkaCA); err != nil {
			return err
		}
	}
	if c.KafkaCert != "" {
		pair, err := tls.LoadX509KeyPair(c.KafkaCert, c.KafkaKey)
		if err != nil {
			return fmt.Errorf("read --kafka-cert and --kafka-key: %w", err)
		}
		kafka.TLS.Certificates = []tls.Certificate{pair}
	}
	if wanted := c.KafkaSASL != "none" && c.KafkaSASL != ""; wanted != (c.KafkaUser != "") || wanted != (c.KafkaPassword != "") {
		return errors.New("--kafka-sasl, --kafka-user and --kafka-password go together: set all three or none")
	}
	switch c.KafkaSASL {
	case "plain":
		kafka.SASL = plain.Mechanism{Username: c.KafkaUser, Password: c.KafkaPassword}
	case "scram-sha-256":
		kafka.SASL, err = scram.Mechanism(scram.SHA256, c.KafkaUser, c.KafkaPassword)
	case "scram-sha-512":
		kafka.SASL, err = scram.Mechanism(scram.SHA512, c.KafkaUser, c.KafkaPassword)
	}
	if err != nil {
		// The library's own message quotes the password.
		return errors.New("--kafka-user or --kafka-password has a character that SCRAM does not allow")
	}
	return nil
}

// trusting returns a TLS config that trusts the certificates in a file, or the system's if there is none.
func trusting(file string) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if file == "" {
		return config, nil
	}
	pem, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("read the certificates to trust: %w", err)
	}
	if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s has no PEM certificate", file)
	}
	return config, nil
}

// DefaultListen is where a process serves unless it is told otherwise.
const DefaultListen = "127.0.0.1:8080"

// HTTP is the flags of a process that serves requests.
type HTTP struct {
	Listen           string `default:"${listen}" placeholder:"HOST:PORT" help:"Where to serve (${listen}). Beyond loopback it needs keys."`
	Advertise        string `placeholder:"URL" help:"How other learners reach this one: a URL, or a host alone (by default, from --listen)."`
	httpapi.Access   `embed:""`
	alerts.Receivers `embed:""`
	access.OIDC      `embed:""`
}
