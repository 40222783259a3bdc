package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/test/bench"
)

// BenchmarkShards ingests the same events, and reports on them, with one node and one ingest, then with two nodes, and
// then with two ingests. It gives the processor time of the busier of two, as a share of what one alone takes.
func BenchmarkShards(b *testing.B) {
	// Players come in waves, and each wave is reduced before the next, so that all runs make about the same passes.
	count, waves := bench.Scaled(10_000_000), make([][]pipeline.Entry, 3)
	players, n := count/120, 0
	for player, line := range bench.Telemetry(count, players) {
		wave := n % players % len(waves)
		waves[wave] = append(waves[wave], pipeline.Valid(player, line))
		n++
	}
	used := map[string]map[string]float64{}
	for _, c := range []struct {
		name           string
		nodes, ingests int
		shared         []string
	}{{"one", 1, 1, nil}, {"nodes", 2, 1, []string{"ingest", "report"}}, {"ingests", 1, 2, []string{"reducer"}}} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				used[c.name] = shareWork(b, waves, c.nodes, c.ingests)
			}
			for _, work := range c.shared {
				b.ReportMetric(used["one"][work], work+"-alone-cpu-s")
				b.ReportMetric(used[c.name][work]/used["one"][work], work+"-x-one")
			}
		})
	}
}

func shareWork(b *testing.B, waves [][]pipeline.Entry, shards, services int) map[string]float64 {
	cluster := startShards(b, shards)
	_, kafka := spawnServer(b, "broker")
	dir, env := b.TempDir(), []string{"QUESTLOG_KAFKA=" + kafka, "QUESTLOG_CLICKHOUSE=" + cluster.Nodes[0].DSN()}
	stack := embeddedtest.Connect(b, pipeline.KafkaConfig{Brokers: []string{kafka}, Partitions: 8}, pipeline.ClickHouseConfig{DSN: cluster.Nodes[0].DSN()})
	var nodes, ingests []int
	for _, node := range cluster.Nodes {
		nodes = append(nodes, node.PID())
	}
	for range services {
		ingests = append(ingests, spawn(b, dir, env, "ingest", "--listen", "127.0.0.1:0").cmd.Process.Pid)
	}
	time.Sleep(10 * time.Second) // for them to share the partitions out

	ofNodes, ofIngests := busiest(b, nodes), busiest(b, ingests)
	for _, wave := range waves {
		for some := range slices.Chunk(wave, 20_000) {
			must(b, stack.Log.Deliver(b.Context(), some...))
		}
		must(b, stack.Log.Settle(b.Context(), pipeline.FactsGroup))
	}
	used := map[string]float64{"ingest": ofNodes(), "reducer": ofIngests()}
	for _, table := range append([]string{"event_log"}, facts.Tables...) {
		must(b, stack.Store.Exec(b.Context(), "OPTIMIZE TABLE "+table+" FINAL"))
	}
	ofNodes = busiest(b, nodes)
	for range 5 { // with an option, so that it is not the stored one
		if _, said, err := try(dir, env, "report", bench.Experiment, "--from", "2025-01-01"); err != nil {
			b.Fatal(err, said)
		}
	}
	used["report"] = ofNodes()
	return used
}

// busiest returns a function that gives the most processor time that any of some processes has used since.
func busiest(b *testing.B, pids []int) func() float64 {
	read := func() (used []float64) {
		for _, pid := range pids {
			process, err := procfs.NewProc(pid)
			must(b, err)
			stat, err := process.Stat()
			must(b, err)
			used = append(used, stat.CPUTime())
		}
		return used
	}
	before := read()
	return func() float64 {
		used := read()
		for i := range used {
			used[i] -= before[i]
		}
		return slices.Max(used)
	}
}
