package embedded_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/segmentio/kafka-go/sasl/plain"
	"github.com/twmb/franz-go/pkg/kfake"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/questlog/questlog/internal/embedded"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/pipeline"
)

// oneLog is a broker with a password, small segments and one partition, and a client whose warnings are kept.
type oneLog struct {
	*embedded.Broker
	log      *pipeline.Log
	warnings *observer.ObservedLogs
}

func startLog(t *testing.T, dir string) oneLog {
	t.Helper()
	core, warnings := observer.New(zap.WarnLevel)
	broker, err := embedded.StartBroker(dir, listen(t), zap.New(core),
		kfake.EnableSASL(), kfake.Superuser("PLAIN", "u", "p"), kfake.BrokerConfigs(map[string]string{"log.segment.bytes": "6000"}))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(broker.Close)
	config := pipeline.KafkaConfig{Brokers: []string{broker.Addr()}, Partitions: 1, SASL: plain.Mechanism{Username: "u", Password: "p"}}
	log, err := pipeline.OpenLog(t.Context(), config, zap.New(core))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(log.Close)
	return oneLog{broker, log, warnings}
}

func (l oneLog) check(t *testing.T, want map[int64]string, bounds pipeline.Bounds) {
	t.Helper()
	got := map[int64]string{}
	err := l.log.Events.Scan(t.Context(), 0, func(batch *pipeline.Batch) error {
		for _, record := range batch.Records {
			got[record.Offset] = string(record.Value)
		}
		return nil
	})
	if err != nil || !maps.Equal(got, want) {
		t.Fatalf("the log has offsets %v, want %v (%v)", slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)), err)
	}
	if got, err := l.log.Events.PartitionBounds(t.Context(), 0); got != bounds {
		t.Fatalf("the bounds are %v, want %v (%v)", got, bounds, err)
	}
}

func TestPurgeRemovesJustItsRecordsAndClientsDoNotNotice(t *testing.T) {
	t.Parallel()
	rng, dir := rand.New(rand.NewPCG(12, 0)), t.TempDir()
	l := startLog(t, dir)
	var (
		bounds pipeline.Bounds
		gone   []string
	)
	kept := map[int64]string{}
	for round := range 12 {
		for range 1 + rng.IntN(6) {
			records := make([]pipeline.Record, 1+rng.IntN(12))
			for i := range records {
				// Half the batches are large enough to be compressed, which leaves random text as it is.
				kept[bounds.End] = fmt.Sprintf("%016x%s", rng.Uint64(), strings.Repeat(".", rng.IntN(1200)))
				records[i].Value = []byte(kept[bounds.End])
				bounds.End++
			}
			if _, err := l.log.Events.Produce(t.Context(), 0, records...); err != nil {
				t.Fatal(err)
			}
		}
		bounds.Start += rng.Int64N(bounds.End-bounds.Start) / 3
		if err := l.DeleteRecords(l.log.Events.Name, 0, bounds.Start); err != nil {
			t.Fatal(err)
		}
		var listed []int64
		share := []float64{0, 0.1, 0.7, 1}[round%4]
		for _, offset := range slices.Sorted(maps.Keys(kept)) {
			if offset >= bounds.Start {
				if rng.Float64() >= share {
					continue
				}
				listed = append(listed, offset)
			}
			gone = append(gone, kept[offset][:16])
			delete(kept, offset)
		}
		if err := l.Purge(map[string][]int64{l.log.Events.Name + "-0": listed}); err != nil {
			t.Fatal(err)
		}
		l.check(t, kept, bounds)

		crashed := t.TempDir()
		if err := os.CopyFS(crashed, os.DirFS(dir)); err != nil {
			t.Fatal(err)
		}
		startLog(t, crashed).check(t, kept, bounds)
	}
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path)
		for _, value := range gone {
			if bytes.Contains(data, []byte(value)) {
				t.Errorf("%s still holds %s", path, value)
			}
		}
		return nil
	})
	if warnings := l.warnings.All(); len(warnings) > 0 {
		t.Errorf("the restarts were noticed: %v", warnings)
	}
}

func TestTopicThatCannotBeSavedTakesNoRecords(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	core, logged := observer.New(zap.WarnLevel)
	broker, err := embedded.StartBroker(dir, listen(t), zap.New(core))
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	obstacle := filepath.Join(dir, "topics.json.tmp")
	if err := os.MkdirAll(filepath.Join(obstacle, "x"), 0o700); err != nil {
		t.Fatal(err)
	}
	opened := make(chan error)
	go func() {
		log, err := pipeline.OpenLog(t.Context(), pipeline.KafkaConfig{Brokers: []string{broker.Addr()}, Partitions: 1}, zap.NewNop())
		if err == nil {
			log.Close()
		}
		opened <- err
	}()
	embeddedtest.WaitFor(t, "a refusal", func() bool { return logged.FilterMessageSnippet("refuses writes").Len() > 0 })
	if err := os.RemoveAll(obstacle); err != nil {
		t.Fatal(err)
	}
	if err := <-opened; err != nil {
		t.Fatal(err)
	}
	if saved, _ := os.ReadFile(filepath.Join(dir, "topics.json")); !bytes.Contains(saved, []byte("questlog-events")) {
		t.Errorf("the log is open, and its topic is not saved: %s", saved)
	}
}
