package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
	"github.com/questlog/questlog/test/bench"
)

// BenchmarkShards ingests the same events, and reports on them, with one node and one ingest, with two nodes, and with two ingests.
// It gives the processor time of the busier of two, as a share of what one alone takes. They take turns, as a machine's speed drifts.
func BenchmarkShards(b *testing.B) {
	// Players come in waves, and each wave is reduced before the next, so that all make about the same passes.
	count, waves := bench.Scaled(10_000_000), make([][]pipeline.Entry, 5)
	players, n := count/120, 0
	for player, line := range bench.Telemetry(count, players) {
		wave := n % players % len(waves)
		waves[wave] = append(waves[wave], pipeline.Valid(player, line))
		n++
	}
	for b.Loop() {
		one, twoNodes, twoIngests := startSplit(b, 1, 1), startSplit(b, 2, 1), startSplit(b, 1, 2)
		time.Sleep(10 * time.Second) // for the ingests to share the partitions out
		compare := func(work string, alone, shared []int) (report func()) {
			ofOne, ofTwo := busiest(b, alone), busiest(b, shared)
			return func() {
				b.ReportMetric(ofOne(), work+"-alone-cpu-s")
				b.ReportMetric(ofTwo()/ofOne(), work+"-x-one")
			}
		}

		ingest, reducer := compare("ingest", one.nodes, twoNodes.nodes), compare("reducer", one.ingests, twoIngests.ingests)
		for _, wave := range waves {
			for _, s := range []split{one, twoNodes, twoIngests} {
				for some := range slices.Chunk(wave, 20_000) {
					must(b, s.log.Deliver(b.Context(), some...))
				}
				must(b, s.log.Settle(b.Context(), pipeline.FactsGroup))
			}
		}
		ingest()
		reducer()

		for _, table := range append([]string{"event_log"}, facts.Tables...) {
			must(b, one.store.Exec(b.Context(), "OPTIMIZE TABLE "+table+" FINAL"))
			must(b, twoNodes.store.Exec(b.Context(), "OPTIMIZE TABLE "+table+" FINAL"))
		}
		reports := compare("report", one.nodes, twoNodes.nodes)
		for range 10 {
			for _, s := range []split{one, twoNodes} { // with an option, so that it is not the stored one
				if _, said, err := try(b.TempDir(), s.env, "report", bench.Experiment, "--from", "2025-01-01"); err != nil {
					b.Fatal(err, said)
				}
			}
		}
		reports()
	}
}

// A split is a deployment whose work is shared among some processes.
type split struct {
	log            *pipeline.Log
	store          *warehouse.Store
	env            []string
	nodes, ingests []int
}

func startSplit(b *testing.B, nodes, ingests int) split {
	cluster := startShards(b, nodes)
	_, kafka := spawnServer(b, "broker")
	stack := embeddedtest.Connect(b, pipeline.KafkaConfig{Brokers: []string{kafka}, Partitions: 8}, warehouse.ClickHouseConfig{DSN: cluster.Nodes[0].DSN()})
	s := split{log: stack.Log, store: stack.Store, env: []string{"QUESTLOG_KAFKA=" + kafka, "QUESTLOG_CLICKHOUSE=" + cluster.Nodes[0].DSN()}}
	for _, node := range cluster.Nodes {
		s.nodes = append(s.nodes, node.PID())
	}
	for range ingests {
		s.ingests = append(s.ingests, spawn(b, b.TempDir(), s.env, "ingest", "--listen", "127.0.0.1:0").cmd.Process.Pid)
	}
	return s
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
