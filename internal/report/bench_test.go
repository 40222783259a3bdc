package report_test

import (
	"fmt"
	"runtime/metrics"
	"sync"
	"testing"
	"time"

	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/report"
)

// synthetic inserts a quarter of each player's 100 events, as ingest would over time.
// Of the 100, 20 are boards of three quests, about 15 accepts, 10 submits and 10 metrics.
const synthetic = `
	INSERT INTO event_log (player, id, sent_time, time, received_at, type, session, experiment, variant,
		proposal, quest, quest_ids, quest_types, names, numbers, booleans, extra, offset)
	WITH
		intDiv(number, 25) AS p, number %% 25 + 25 * %d AS i, i %% 10 AS k,
		toDateTime64('2025-01-01', 3, 'UTC') + toIntervalSecond(p * 10 + i * 20 + intDiv(i, 50) * 86400 + cityHash64(p, i) %% 20) AS t,
		cityHash64(p, intDiv(i, 10), k IN (4, 5)) AS board,
		multiIf(i = 0, 'assignment', k IN (1, 4), 'quest_proposal', k = 2 OR (k = 5 AND board %% 2 = 0), 'quest_accept',
			k = 7, 'quest_submit', k = 9, 'metric', 'move') AS kind,
		arrayMap(j -> (board + j * 7) %% 101, range(if(kind = 'quest_proposal', 3, 0))) AS quests,
		if(kind = 'metric', 1, 0) AS metrics
	SELECT
		concat('player-', leftPad(toString(p), 7, '0')), hex(cityHash64(p, i)), t, t, t, kind, concat('s', toString(p * 2 + intDiv(i, 50))),
		if(i = 0, 'e', ''), if(i = 0, ['a', 'b'][cityHash64(p) %% 2 + 1], ''),
		if(kind IN ('quest_proposal', 'quest_accept'), hex(board), ''), if(kind IN ('quest_accept', 'quest_submit'), toString(board %% 101), ''),
		arrayMap(q -> toString(q), quests), arrayMap(q -> ['build', 'craft', 'kill', 'acquire'][q %% 4 + 1], quests),
		arrayWithConstant(metrics, 'gold'), arrayWithConstant(metrics, board %% 100), arrayWithConstant(metrics, 0), '{}', p * 100 + i
	FROM numbers(%d)`

// BenchmarkReport times a full report beside two ways to count each player's events
// once: through FINAL, and by their identities. The ratios are of CPU time, which
// covers ClickHouse only when it is the embedded one.
func BenchmarkReport(b *testing.B) {
	for _, events := range []int{1_000_000, 10_000_000} {
		b.Run(fmt.Sprint("events=", events), func(b *testing.B) {
			w := newWorld(b)
			w.must(w.store.Exec(b.Context(), "SYSTEM STOP MERGES event_log"))
			for quarter := range 4 {
				w.must(w.store.Exec(b.Context(), fmt.Sprintf(synthetic, quarter, events/4)))
			}
			b.Run("unmerged", func(b *testing.B) { w.benchmark(b, events/100) })
			w.must(w.store.Exec(b.Context(), "SYSTEM START MERGES event_log"))
			w.must(w.store.Exec(b.Context(), "OPTIMIZE TABLE event_log FINAL"))
			b.Run("merged", func(b *testing.B) { w.benchmark(b, events/100) })
		})
	}
}

func (w *world) benchmark(b *testing.B, players int) {
	peer := func(counted string) time.Duration {
		return cpuTime(b, func() { w.rows("SELECT player, min(time), max(time), " + counted + " GROUP BY player") })
	}
	var ours, final, distinct time.Duration
	var peak int64
	for b.Loop() {
		peak = max(peak, w.peakMemory(func() {
			ours += cpuTime(b, func() {
				r, err := report.Build(b.Context(), w.store, nil, "e", report.Options{})
				if err != nil || r.Players["a"]+r.Players["b"] != players {
					b.Errorf("a wrong report: %v", err)
				}
			})
		}))
		b.StopTimer()
		final += peer("count() FROM events")
		distinct += peer("uniqExact(id, sent_time) FROM event_log")
		b.StartTimer()
	}
	b.ReportMetric(ours.Seconds()/float64(b.N), "cpu-s/op")
	b.ReportMetric(float64(ours)/float64(final), "x-final")
	b.ReportMetric(float64(ours)/float64(distinct), "x-uniqExact")
	b.ReportMetric(float64(peak)/1e6, "peak-MB")
}

func cpuTime(b *testing.B, work func()) time.Duration {
	before := embeddedtest.CPU(b)
	work()
	return embeddedtest.CPU(b) - before
}

// peakMemory returns how far ClickHouse's memory and the Go heap together rise during work.
func (w *world) peakMemory(work func()) (rise int64) {
	used := func() (bytes int64) {
		if err := w.store.QueryRow(w.Context(), "SELECT value FROM system.metrics WHERE metric = 'MemoryTracking'").Scan(&bytes); err != nil {
			w.Error(err)
		}
		heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		metrics.Read(heap)
		return bytes + int64(heap[0].Value.Uint64())
	}
	before, done := used(), make(chan struct{})
	var sampler sync.WaitGroup
	sampler.Go(func() {
		for ticks := time.Tick(200 * time.Millisecond); ; {
			select {
			case <-done:
				return
			case <-ticks:
				rise = max(rise, used()-before)
			}
		}
	})
	work()
	close(done)
	sampler.Wait()
	return rise
}
