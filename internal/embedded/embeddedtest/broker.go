package embeddedtest

import (
	"crypto/tls"
	"net"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/questlog/questlog/internal/embedded"
	"github.com/questlog/questlog/pipeline"
)

// Broker is an embedded broker that a test can stop and start again on the same port and files.
type Broker struct {
	// Broker is nil while it is stopped.
	*embedded.Broker

	tb        testing.TB
	dir, addr string
	tls       *tls.Config
	options   []kfake.Opt
}

// StartBroker returns a broker that ends with the test. It is always the embedded one.
func StartBroker(tb testing.TB) *Broker {
	tb.Helper()
	return StartSecureBroker(tb, nil)
}

// StartSecureBroker is StartBroker behind TLS, unless config is nil, and with options such as SASL.
func StartSecureBroker(tb testing.TB, config *tls.Config, options ...kfake.Opt) *Broker {
	tb.Helper()
	b := &Broker{tb: tb, dir: tb.TempDir(), addr: "127.0.0.1:0", tls: config, options: options}
	b.Start()
	tb.Cleanup(b.Stop)
	return b
}

// Config is how to reach the broker.
func (b *Broker) Config() pipeline.KafkaConfig {
	return pipeline.KafkaConfig{Brokers: []string{b.addr}, Partitions: 4, SessionTimeout: 3 * time.Second}
}

// Start starts a stopped broker.
func (b *Broker) Start() {
	b.tb.Helper()
	listener, err := net.Listen("tcp", b.addr)
	if err != nil {
		b.tb.Fatal(err)
	}
	if b.tls != nil {
		listener = tls.NewListener(listener, b.tls)
	}
	if b.Broker, err = embedded.StartBroker(b.dir, listener, Logger(b.tb), b.options...); err != nil {
		b.tb.Fatal(err)
	}
	b.addr = b.Addr()
}

// Stop stops the broker if it is running.
func (b *Broker) Stop() {
	if b.Broker != nil {
		b.Close()
		b.Broker = nil
	}
}
