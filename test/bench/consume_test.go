package bench

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"runtime"
	"runtime/metrics"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
)

func TestMain(m *testing.M) { embeddedtest.Main(m) }

func fill(b *testing.B, log *pipeline.Log, telemetry iter.Seq2[string, []byte]) {
	var entries []pipeline.Entry
	flush := func() {
		if err := log.Append(b.Context(), entries...); err != nil {
			b.Fatal(err)
		}
		entries = nil
	}
	for player, data := range telemetry {
		if events.ClaimedType(data) == events.Alias {
			var alias events.Event
			if err := alias.Decode(data, time.Now()); err != nil {
				b.Fatal(err)
			}
			entries = append(entries, pipeline.GuestCopy(&alias, data))
		}
		if entries = append(entries, pipeline.Valid(player, data)); len(entries) >= 4000 {
			flush()
		}
	}
	flush()
}

// measure returns how long work takes, and the most memory that the Go heap held meanwhile, garbage included.
func measure(work func()) (seconds, heapMB float64) {
	runtime.GC()
	done := make(chan struct{})
	var sampler sync.WaitGroup
	sampler.Go(func() {
		samples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/unused:bytes"}}
		for {
			metrics.Read(samples)
			heapMB = max(heapMB, float64(samples[0].Value.Uint64()+samples[1].Value.Uint64())/1e6)
			select {
			case <-done:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	started := time.Now()
	work()
	seconds = time.Since(started).Seconds()
	close(done)
	sampler.Wait()
	return seconds, heapMB
}

func lag(b *testing.B, log *pipeline.Log, group pipeline.Group) int64 {
	behind, err := log.Lag(b.Context(), group)
	if err != nil {
		b.Fatal(err)
	}
	return behind.Total
}

// consume runs a part from the start of the log until its group has committed all of it.
func consume(b *testing.B, stack *embeddedtest.Stack, part app.Part, group pipeline.Group) (seconds, heapMB float64) {
	var r *apptest.Running
	seconds, heapMB = measure(func() {
		r = apptest.StartOn(b, stack, apptest.Config(b, ""), part)
		for lag(b, stack.Log, group) > 0 {
			time.Sleep(20 * time.Millisecond)
		}
	})
	_ = r.Stop()
	return seconds, heapMB
}

// kafkaEngine is ClickHouse's own way from a topic to a table, tuned: a consumer
// for each core, large blocks, plain String columns and one parse of each
// message. It validates nothing. Having no way to keep unknown fields, it leaves extra empty, and has columns for quests instead.
const kafkaEngine = `
	ALTER TABLE event_log ADD COLUMN proposal String, ADD COLUMN quest String, ADD COLUMN quest_ids Array(String), ADD COLUMN quest_types Array(String);
	CREATE TABLE queue (
		id String, type String, time String, player String, session String, experiment String, variant String, proposal String,
		quest String, story String, quests Array(Tuple(id String, type String)), name String, question String, value Float64, weights Map(String, Float64))
	ENGINE = Kafka SETTINGS kafka_broker_list = '%s', kafka_topic_list = '%s', kafka_group_name = '%[2]s-peer', kafka_format = 'JSONEachRow',
		kafka_num_consumers = 2, kafka_thread_per_consumer = 1, kafka_max_block_size = 250000, kafka_poll_max_batch_size = 65536,
		kafka_flush_interval_ms = 2000, kafka_poll_timeout_ms = 100, input_format_skip_unknown_fields = 1;
	CREATE MATERIALIZED VIEW loader TO event_log AS
	SELECT player, id, parseDateTime64BestEffort(queue.time, 3, 'UTC') AS sent_time, sent_time AS time, assumeNotNull(_timestamp_ms) AS received_at,
		type, session, experiment, variant, proposal, quest, story, quests.id AS quest_ids, quests.type AS quest_types,
		if(name || question = '', mapKeys(weights), [name || question]) AS names, if(name || question = '', mapValues(weights), [value]) AS numbers,
		arrayMap(n -> 0, numbers) AS booleans, _partition AS partition, _offset AS offset
	FROM queue`

const logged = 2_000_000

func mustExec(b *testing.B, store *warehouse.Store, sql string) {
	if err := store.Exec(b.Context(), sql); err != nil {
		b.Fatal(err)
	}
}

func stored(b *testing.B, store *warehouse.Store) uint64 {
	return embeddedtest.Value[uint64](b, store, "SELECT count() FROM event_log")
}

// ingestAll stores the log, and keeps the merges that are left from running on into what is timed next.
func ingestAll(b *testing.B, stack *embeddedtest.Stack) (seconds, heapMB float64) {
	seconds, heapMB = consume(b, stack, app.Ingest, pipeline.IngestGroup)
	mustExec(b, stack.Store, "SYSTEM STOP MERGES event_log")
	if got := stored(b, stack.Store); got != logged {
		b.Fatalf("%d events were stored", got)
	}
	return seconds, heapMB
}

// BenchmarkIngest has ingest and ClickHouse's Kafka engine each read the same events.
func BenchmarkIngest(b *testing.B) {
	broker := "embedded"
	if os.Getenv("QUESTLOG_TEST_KAFKA") != "" {
		broker = "apache"
	}
	b.Run(broker, func(b *testing.B) {
		for b.Loop() {
			stack := embeddedtest.Start(b)
			fill(b, stack.Log, LiveTelemetry(logged, 20_000))
			peer := embeddedtest.Connect(b, stack.Kafka, embeddedtest.ClickHouse(b)).Store
			theirs, _ := measure(func() {
				for statement := range strings.SplitSeq(fmt.Sprintf(kafkaEngine, stack.Kafka.Brokers[0], stack.Log.Events.Name), ";") {
					mustExec(b, peer, statement)
				}
				for stored(b, peer) < logged {
					time.Sleep(100 * time.Millisecond)
				}
			})
			mustExec(b, peer, "DROP TABLE loader SYNC")
			mustExec(b, peer, "DROP TABLE queue SYNC")
			mustExec(b, peer, "SYSTEM STOP MERGES event_log")

			ours, heap := ingestAll(b, stack)
			b.ReportMetric(logged/ours, "events/s")
			b.ReportMetric(logged/theirs, "peer-events/s")
			b.ReportMetric(theirs/ours, "x-kafka-engine")
			b.ReportMetric(heap, "heap-MB")
			const bytes = "SELECT sum(bytes_on_disk) / sum(rows) FROM system.parts WHERE database = currentDatabase() AND table = 'event_log' AND active"
			b.ReportMetric(embeddedtest.Value[float64](b, stack.Store, bytes), "stored-B/event")
		}
	})
}

// BenchmarkConsumers has ingest, the reducer and the learner each read the same events.
func BenchmarkConsumers(b *testing.B) {
	for b.Loop() {
		stack := embeddedtest.Start(b)
		fill(b, stack.Log, LiveTelemetry(logged, 20_000))
		ingest, _ := ingestAll(b, stack)
		reducer, heap := measure(func() {
			if err := errors.Join(facts.Reset(b.Context(), stack.Store), facts.Reduce(b.Context(), stack.Store)); err != nil {
				b.Fatal(err)
			}
		})
		mustExec(b, stack.Store, "SYSTEM STOP MERGES page_facts")
		learner, _ := consume(b, stack, app.Learner, pipeline.LearnerGroup)
		b.ReportMetric(ingest/reducer, "reducer-x-ingest")
		b.ReportMetric(heap, "reducer-heap-MB")
		b.ReportMetric(ingest/learner, "learner-x-ingest")
		b.ReportMetric(logged/learner, "learner-events/s")
	}
}
