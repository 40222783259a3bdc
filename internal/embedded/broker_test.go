package embedded_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/pipeline"
)

func TestMemberThatDiesWhileJoiningGivesUpItsPartitions(t *testing.T) {
	t.Parallel()
	config := embeddedtest.StartBroker(t).Config()
	log, err := pipeline.OpenLog(t.Context(), config, embeddedtest.Logger(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(log.Close)
	var (
		consumer    sync.WaitGroup
		held, whole atomic.Int64
	)
	t.Cleanup(consumer.Wait)
	consumer.Go(func() {
		_ = log.Events.Consume(t.Context(), pipeline.IngestGroup, func(ctx context.Context, claim *pipeline.Claim) error {
			if held.Store(int64(len(claim.Offsets))); len(claim.Offsets) == log.Homes() {
				whole.Add(1)
			}
			<-ctx.Done()
			return nil
		})
	})
	embeddedtest.WaitFor(t, "the first claim", func() bool { return whole.Load() == 1 })

	join := kmsg.NewPtrJoinGroupRequest()
	join.Version, join.Group, join.ProtocolType = 1, "questlog-ingest", "consumer"
	join.SessionTimeoutMillis, join.RebalanceTimeoutMillis = int32(time.Second.Milliseconds()), int32(time.Minute.Milliseconds())
	topics := kmsg.ConsumerMemberMetadata{Topics: []string{log.Events.Name}}
	join.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: topics.AppendTo(nil)}}
	for range 12 { // kfake loses track of every other one, at random
		conn, err := net.Dial("tcp", config.Brokers[0])
		if err == nil {
			_, err = conn.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID("dead")).AppendRequest(nil, join, 1))
			_ = conn.Close()
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	embeddedtest.WaitFor(t, "the living member to have every partition again", func() bool {
		return whole.Load() > 1 && held.Load() == int64(log.Homes())
	})
}

func TestBrokerHangsUpOnWebPages(t *testing.T) {
	t.Parallel()
	broker, client := embeddedtest.StartBroker(t), http.Client{Transport: new(http.Transport), Timeout: time.Minute}
	for _, scheme := range []string{"http://", "https://"} {
		response, err := client.Get(scheme + broker.Addr())
		if err == nil {
			_ = response.Body.Close()
		}
		if err == nil || errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s gave %v, want a closed connection", scheme, err)
		}
	}
}

func TestBrokerHangsUpOnARequestOfNoKnownKind(t *testing.T) {
	t.Parallel()
	conn, err := net.Dial("tcp", embeddedtest.StartBroker(t).Addr())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_, _ = conn.Write([]byte{0, 0, 0, 10, 0x7f, 0, 0, 0, 0, 0, 0, 1, 0, 0})
	if n, err := conn.Read(make([]byte, 1)); n > 0 || err == nil {
		t.Error("it was answered")
	}
}

func TestProducerThatWantsNoAcknowledgementIsServed(t *testing.T) {
	t.Parallel()
	config := embeddedtest.StartBroker(t).Config()
	log, err := pipeline.OpenLog(t.Context(), config, embeddedtest.Logger(t))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	transport := new(kafka.Transport)
	defer transport.CloseIdleConnections()
	client := kafka.Client{Addr: kafka.TCP(config.Brokers...), Transport: transport}
	for range 3 {
		records := kafka.NewRecordReader(kafka.Record{Value: kafka.NewBytes([]byte("x"))})
		if _, err := client.Produce(t.Context(), &kafka.ProduceRequest{Topic: log.Events.Name, RequiredAcks: kafka.RequireNone, Records: records}); err != nil {
			t.Fatal(err)
		}
	}
	embeddedtest.WaitFor(t, "three records", func() bool {
		bounds, _ := log.Events.PartitionBounds(t.Context(), 0)
		return bounds.End == 3
	})
}
