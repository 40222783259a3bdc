package pipeline_test

import (
	"errors"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/pipeline"
)

func TestOnlyCommittedTransactionsAreRead(t *testing.T) {
	t.Parallel()
	config := embeddedtest.Kafka(t)
	config.Partitions = 1
	log, err := pipeline.OpenLog(t.Context(), config, embeddedtest.Logger(t))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	producer, err := kgo.NewClient(kgo.SeedBrokers(config.Brokers...), kgo.TransactionalID(log.Events.Name), kgo.DefaultProduceTopic(log.Events.Name),
		kgo.RecordDeliveryTimeout(time.Minute))
	if err != nil {
		t.Fatal(err)
	}
	defer producer.Close()
	for _, player := range []string{"aborted", "committed", "aborted", "committed"} {
		err := errors.Join(producer.BeginTransaction(), producer.ProduceSync(t.Context(), kgo.KeyStringRecord(player, "{}")).FirstErr())
		appendPlain(t, log, "plain", 1)
		if err = errors.Join(err, producer.EndTransaction(t.Context(), player == "committed")); err != nil {
			t.Fatal(err)
		}
	}
	appendPlain(t, log, "last", 1)

	for from, want := range map[int64][]string{
		0: {"plain", "committed", "plain", "plain", "committed", "plain", "last"},
		7: {"plain", "committed", "plain", "last"}, // from inside the second that was aborted
	} {
		var got []string
		err := log.Events.Follow(t.Context(), 0, from, func(batch *pipeline.Batch) error {
			for _, record := range batch.Records {
				got = append(got, string(record.Key))
			}
			if slices.Contains(got, "last") {
				return io.EOF
			}
			return nil
		})
		if !errors.Is(err, io.EOF) || !slices.Equal(got, want) {
			t.Errorf("from %d: read %q, want %q: %v", from, got, want, err)
		}
	}
}
