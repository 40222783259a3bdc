package bench

import (
	"bytes"
	"fmt"
	"io"
	"iter"
	"slices"
	"testing"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/events/columnar"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// scan counts each player's events once. It is the least that a report on the log itself would do.
const scan = "SELECT player, min(time), max(time), uniqExact(id, sent_time) FROM event_log GROUP BY player"

// database is a store that is filled as ingest fills it, with no Kafka.
type database struct {
	*testing.B
	store  *warehouse.Store
	offset int64
}

func newDatabase(b *testing.B) *database {
	app.CollectSeldom() // as every program of Questlog's does
	d := &database{B: b}
	var err error
	d.store, err = warehouse.OpenStore(embeddedtest.ClickHouse(b), embeddedtest.Logger(b))
	d.must(err)
	b.Cleanup(func() { _ = d.store.Close() })
	d.must(d.store.Migrate(b.Context()))
	return d
}

func (d *database) must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d *database) insert(lines iter.Seq[[]byte]) {
	var (
		e     events.Event
		batch columnar.Batch
	)
	for line := range lines {
		d.must(e.Decode(line, time.Time{}))
		batch.Append(&e, 0, d.offset)
		if d.offset++; batch.Len() == 250_000 {
			d.must(d.store.InsertEvents(d.Context(), &batch))
			batch.Reset()
		}
	}
	d.must(d.store.InsertEvents(d.Context(), &batch))
}

func (d *database) reduce() { d.must(facts.Reduce(d.Context(), d.store)) }

// merge leaves each table in one part, so that no merge runs into what is timed.
func (d *database) merge(tables ...string) {
	for _, table := range tables {
		d.must(d.store.Exec(d.Context(), "OPTIMIZE TABLE "+table+" FINAL"))
	}
}

// settle brings the facts up to date, and merges them and the log.
func (d *database) settle() {
	d.reduce()
	d.merge(append([]string{"event_log"}, facts.Tables...)...)
}

func (d *database) query(sql string) func() {
	return func() {
		result, err := d.store.QueryFormat(d.Context(), "Native", sql)
		d.must(err)
		defer result.Close()
		_, err = io.Copy(io.Discard, result)
		d.must(err)
	}
}

// cpu returns the seconds of processor time that work takes, ClickHouse's included.
func (d *database) cpu(work func()) float64 {
	before := embeddedtest.CPU(d.B)
	work()
	return (embeddedtest.CPU(d.B) - before).Seconds()
}

// inTurns returns the median of one time over another. They are taken in turns, as a machine's speed drifts.
func (d *database) inTurns(name string, turns int, ours, theirs func() float64) float64 {
	ratios := make([]float64, turns)
	for i := range ratios {
		ratios[i] = ours() / theirs()
	}
	d.Logf("%s: %.3f", name, ratios)
	slices.Sort(ratios)
	return ratios[turns/2]
}

// timer returns a function that times one run of some work.
func (d *database) timer(work func()) func() float64 {
	return func() float64 { return d.cpu(work) }
}

// telemetry yields the events of Telemetry that keep picks by their place in it, as it rewrites them.
func telemetry(count, players int, keep func(n int, line []byte) []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		n := -1
		for _, line := range Telemetry(count, players) {
			n++
			if line = keep(n, line); line != nil && !yield(line) {
				return
			}
		}
	}
}

func asItIs(_ int, line []byte) []byte { return line }

// BenchmarkFacts times a rebuild, a report and an update, for players with 500 events each. Ratios are of CPU time.
func BenchmarkFacts(b *testing.B) {
	for _, count := range []int{1_000_000, 10_000_000} {
		b.Run(fmt.Sprint("events=", count), func(b *testing.B) {
			count := Scaled(count)
			for b.Loop() {
				d, players := newDatabase(b), count/500
				d.insert(telemetry(count, players, withShop(players)))
				d.merge("event_log")
				var rebuild float64
				_, heap := measure(func() { rebuild = d.cpu(d.reduce) })
				b.ReportMetric(rebuild, "rebuild-cpu-s")
				b.ReportMetric(heap, "rebuild-heap-MB")
				d.merge(facts.Tables...)
				const size = "SELECT sum(bytes_on_disk) FROM system.parts WHERE database = currentDatabase() AND table LIKE '%facts' AND active"
				b.ReportMetric(float64(embeddedtest.Value[uint64](b, d.store, size))/float64(count), "facts-B/event")

				besideScan := func(name string, ours func() float64) {
					b.ReportMetric(d.inTurns(name, 5, ours, d.timer(d.query(scan))), name+"-x-scan")
				}
				besideScan("report", func() float64 { return d.reportCPU(1, Experiment, players) })
				b.ReportMetric(d.reportCPU(3, Experiment, players), "report-cpu-s")
				besideScan("quests", d.timer(d.query("SELECT * FROM quest_funnels")))
				d.declare(time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC), shopConfig)
				besideScan("revenue", func() float64 { return d.reportCPU(1, "shop", players) })

				// One player in 20 goes on for 100 events more.
				d.insert(telemetry(count+100*players, players, func(n int, line []byte) []byte {
					if n < count || n%players%20 != 0 {
						return nil
					}
					return line
				}))
				b.ReportMetric(d.cpu(d.reduce)/rebuild, "update-x-rebuild")
			}
		})
	}
}

// BenchmarkOtherPlayers times a report before and after other players, whose ids lie among its own, make the log 10 times longer.
func BenchmarkOtherPlayers(b *testing.B) {
	const players, each = 2000, 135
	for b.Loop() {
		d := newDatabase(b)
		timed := func(ours bool) float64 {
			d.insert(telemetry(10*players*each, 10*players, func(n int, line []byte) []byte {
				if (n%10 == 0) != ours {
					return nil
				}
				if !ours {
					line = bytes.Replace(line, []byte(`"`+Experiment+`"`), []byte(`"another"`), 1)
				}
				return line
			}))
			d.settle()
			return d.reportCPU(5, Experiment, players)
		}
		alone := timed(true)
		b.ReportMetric(timed(false)/alone, "x-alone")
	}
}

// BenchmarkVeteran times bringing the facts up to date after one event: of a player with a million before it, and of a new one.
func BenchmarkVeteran(b *testing.B) {
	const runs = 10
	past := Scaled(1_000_000)
	for b.Loop() {
		d := newDatabase(b)
		var fresh [][]byte
		d.insert(telemetry(past+runs, 1, func(n int, line []byte) []byte {
			if n < past {
				return line
			}
			fresh = append(fresh, line)
			return nil
		}))
		d.settle()
		var veteran, newcomer float64
		for i, line := range fresh {
			d.insert(slices.Values([][]byte{line}))
			veteran += d.cpu(d.reduce)
			d.insert(slices.Values([][]byte{bytes.ReplaceAll(line, []byte("player-"), fmt.Append(nil, "new-", i))}))
			newcomer += d.cpu(d.reduce)
		}
		b.ReportMetric(newcomer/runs, "newcomer-cpu-s")
		b.ReportMetric(veteran/newcomer, "x-newcomer")
	}
}
