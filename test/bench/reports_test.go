package bench

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/internal/report"
)

// newReports returns a service that has nothing in memory, and nothing stored.
func (d *database) newReports() *report.Service {
	for _, table := range []string{facts.PlayerTable, report.LatestTable} {
		d.must(d.store.Exec(d.Context(), "TRUNCATE TABLE "+table))
	}
	return report.NewService(d.store, nil, zap.NewNop())
}

// reportCPU returns the mean seconds of processor time to compute and store an experiment's report and its players, from the facts alone.
func (d *database) reportCPU(runs int, id string, players int) (seconds float64) {
	for range runs {
		reports := d.newReports()
		seconds += d.cpu(func() {
			r, err := reports.Report(d.Context(), nil, id, report.Options{})
			if d.must(err); r.Players["random"]+r.Players["adaptive"] != players || r.Untrusted() {
				d.Fatalf("the report has the players %v, and says %s", r.Players, r.Verdict.Headline)
			}
		})
	}
	return seconds / float64(runs)
}

func (d *database) declare(at time.Time, yaml string) {
	c, err := config.Parse([]byte(yaml), "bench.yaml")
	d.must(err)
	lines, err := c.Declaration(at)
	d.must(err)
	d.insert(slices.Values(lines))
}

// withShop turns 3% of Telemetry's events into purchases, and the first of each player's picking up of
// an item into an assignment in the experiment shop. Its weights change halfway through the players.
func withShop(players int) func(n int, line []byte) []byte {
	return func(n int, line []byte) []byte {
		before, after, picked := bytes.Cut(line, []byte(`"item_picked_up"`))
		switch number, turn := n%players, n/players; {
		case picked && turn == 5:
			weights := []float64{float64(1 + 3*(2*number/players)), 1}
			variant := []string{"random", "adaptive"}[abtest.Assign("shop", fmt.Sprint(number), weights)]
			return fmt.Appendf(nil, `%s"assignment","experiment":"shop","variant":%q,"weights":{"random":%v,"adaptive":1}%s`, before, variant, weights[0], after)
		case picked && n/7%10 == 0:
			return fmt.Appendf(nil, `%s"purchase","price":%d.99,"store":%q,"receipt":"r%d"%s`, before, n%20, []string{"apple", "google", "test"}[n%3], n, after)
		}
		return line
	}
}

const shopConfig = `metrics: {revenue: {event: purchase, field: price, where: event.store != "test"}}
experiments: [{id: shop, primary: revenue, variants: [{name: random}, {name: adaptive}]}]`

// BenchmarkManyPlayers times the first report on players with 10 events each, and its refresh after 1% of them have played again.
func BenchmarkManyPlayers(b *testing.B) {
	for _, size := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			players := Scaled(size)
			for b.Loop() {
				d := newDatabase(b)
				d.insert(telemetry(10*players, players, asItIs))
				d.reduce()
				d.merge(facts.Tables...)
				var first float64
				reports := d.newReports()
				refresh := func() { d.must(reports.Refresh(d.Context())) }
				_, heap := measure(func() { first = d.cpu(refresh) })
				b.ReportMetric(first, "report-cpu-s")
				b.ReportMetric(heap, "report-heap-MB")

				d.insert(telemetry(20*players, players, func(n int, line []byte) []byte {
					if n < 10*players || n%players%100 != 0 {
						return nil
					}
					return line
				}))
				d.reduce()
				d.merge(append([]string{facts.PlayerTable}, facts.Tables...)...)
				b.ReportMetric(d.cpu(refresh)/first, "refresh-x-first")
			}
		})
	}
}

// BenchmarkSmallReports times a report on 100 players that a running service computes afresh, and then the first list of 200 such experiments.
func BenchmarkSmallReports(b *testing.B) {
	const players, experiments, runs = 100, 200, 21
	for b.Loop() {
		d := newDatabase(b)
		yaml := []string{"experiments:"}
		for i := range experiments {
			yaml = append(yaml, fmt.Sprintf("- {id: e%d, variants: [{name: a}, {name: b}]}", i))
		}
		d.declare(time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC), strings.Join(yaml, "\n"))
		d.insert(telemetry(20*players*experiments, players*experiments, func(n int, line []byte) []byte {
			if n < players*experiments {
				line = []byte(strings.NewReplacer(`"`+Experiment+`"`, fmt.Sprintf(`"e%d"`, n%experiments), "random", "a", "adaptive", "b").Replace(string(line)))
			}
			return line
		}))
		d.reduce()
		d.merge(facts.Tables...)
		reports := d.newReports()
		times := make([]float64, runs)
		for i := range times {
			started := time.Now()
			_, err := reports.Report(d.Context(), nil, fmt.Sprint("e", i), report.Options{Primary: "gold"})
			d.must(err)
			times[i] = time.Since(started).Seconds() * 1000
		}
		slices.Sort(times)
		b.ReportMetric(times[runs/2], "report-ms")
		seconds, _ := measure(func() {
			_, err := d.newReports().ListCurrent(d.Context(), nil)
			d.must(err)
		})
		b.ReportMetric(seconds, "list-s")
	}
}
