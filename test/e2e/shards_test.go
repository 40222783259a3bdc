package e2e

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/test/clickhouse/shards"
)

func startShards(t testing.TB, n int) *shards.Cluster {
	t.Helper()
	cluster, err := shards.Start(t.Context(), n)
	must(t, err)
	t.Cleanup(cluster.Close)
	return cluster
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func ask(t *testing.T, node *shards.Node, sql string) string {
	t.Helper()
	answer, err := node.Query(t.Context(), sql)
	must(t, err)
	return answer
}

// oneNode and twoShards give the DSN of a ClickHouse, and the faults that it can have.
func oneNode(t *testing.T, rng *rand.Rand) (string, []func()) {
	database, address := spawnServer(t, "database")
	return "http://default:" + password + "@" + address + "/questlog", []func(){
		func() { database.crashServer(rng) },
		func() { database.signal(syscall.SIGUSR1) },
	}
}

func twoShards(t *testing.T, rng *rand.Rand) (dsn string, faults []func()) {
	cluster := startShards(t, 2)
	for _, node := range cluster.Nodes {
		faults = append(faults, func() {
			node.Kill()
			pause(rng, 2*time.Second)
			must(t, node.Start(t.Context()))
		})
	}
	return cluster.Nodes[0].DSN(), faults
}

func TestOneNodeGrowsToThreeShardsWhileGamesPlay(t *testing.T) {
	t.Parallel()
	cluster, address := startShards(t, 1), freeAddress(t)
	_, kafka := spawnServer(t, "broker")
	dir, urls := project(t, playtest), []string{"http://" + address}
	env := []string{"QUESTLOG_KAFKA=" + kafka, "QUESTLOG_CLICKHOUSE=" + cluster.Nodes[0].DSN(), "QUESTLOG_PARTITIONS=6"}
	run := func(args ...string) string {
		t.Helper()
		stdout, stderr, err := try(dir, env, args...)
		if err != nil {
			t.Fatalf("questlog %q: %v\n%s", args, err, stderr)
		}
		return stdout
	}
	spawn(t, dir, env, "questlog", "up", "--listen", address)
	load := startLoad(t, urls, urls)
	load.awaitBoards(200)
	if said := run("reshard"); !strings.Contains(said, "Nothing to move") {
		t.Errorf("on one node, reshard said %q", said)
	}

	for size := 2; size <= 3; size++ {
		must(t, cluster.Grow(t.Context(), 1))
		load.awaitBoards(50)
		first := spawn(t, dir, env, "questlog", "reshard")
		first.await("rows placed")
		first.kill()
		if _, said, err := try(dir, env, "report", "x"); err == nil || !strings.Contains(said, "being moved between shards") {
			t.Errorf("half way to %d shards, a report said %q", size, said)
		}
		load.awaitBoards(50)
		if said := run("reshard"); !strings.Contains(said, fmt.Sprintf("now on %d shards", size)) {
			t.Errorf("reshard said %q", said)
		}
		load.awaitBoards(50)
	}
	load.stop()
	awaitNoLag(t, urls[0])

	// As an analyst's own tool asks, of any node.
	load.check(ask(t, cluster.Nodes[2], storedQuery))
	for table, key := range map[string]string{"event_log": "partition", "page_facts": "xxHash64(player)"} {
		for i, node := range cluster.Nodes {
			if got := ask(t, node, fmt.Sprintf("SELECT groupUniqArray(%s %% 3) FROM %s_local2", key, table)); got != fmt.Sprintf("[%d]", i) {
				t.Errorf("shard %d has the rows of %s that belong on %s", i, table, got)
			}
		}
	}
	const offers = "SELECT uniqExact(player, proposal), count() = uniqExact(player, proposal, quest) FROM quest_offers"
	if got, want := ask(t, cluster.Nodes[1], offers), ask(t, cluster.Nodes[1], "SELECT count(), 1 FROM events WHERE type = 'quest_proposal'"); got != want {
		t.Errorf("the facts have %q boards, each once, and the events %q", got, want)
	}
	if left := ask(t, cluster.Nodes[0], "SELECT groupArray(name) FROM system.tables WHERE database = 'questlog' AND match(name, '_before|log_local1')"); left != "[]" {
		t.Errorf("the old tables %s are still there", left)
	}
}

func TestNoAnswerComesFromSomeOfTheShards(t *testing.T) {
	t.Parallel()
	cluster, address := startShards(t, 2), freeAddress(t)
	_, kafka := spawnServer(t, "broker")
	dir, urls := project(t, playtest), []string{"http://" + address}
	env := []string{"QUESTLOG_KAFKA=" + kafka, "QUESTLOG_CLICKHOUSE=" + cluster.Nodes[0].DSN(), "QUESTLOG_PARTITIONS=4"}
	spawn(t, dir, env, "questlog", "up", "--listen", address)
	load := startLoad(t, urls, urls)
	load.awaitBoards(100)
	awaitReport := func(when string, want int) {
		embeddedtest.WaitFor(t, "a report "+when+" to answer "+strconv.Itoa(want), func() bool {
			return attempt(t.Context(), "GET", urls[0]+"/v1/experiments/x", nil, new(any)) == want
		})
	}
	awaitReport("at first", 200)
	cluster.Nodes[1].Kill()
	load.awaitBoards(100)
	if status := call(t.Context(), "GET", urls[0]+"/v1/experiments/x", nil, new(any)); status == 200 {
		t.Error("with a shard down, there was a report")
	}
	must(t, cluster.Nodes[1].Start(t.Context()))
	awaitReport("once the shard is back", 200)
	load.stop()
	awaitNoLag(t, urls[0])
	load.check(ask(t, cluster.Nodes[1], storedQuery))

	for want, listed := range map[string][]*shards.Node{
		"put the others back":             {cluster.Nodes[0]},
		"put the shards back in their or": {cluster.Nodes[1], cluster.Nodes[0]},
	} {
		must(t, cluster.Describe(t.Context(), listed...))
		if _, said, err := try(dir, env, "report", "x"); err == nil || !strings.Contains(said, want) {
			t.Errorf("a report said %q, want %q", said, want)
		}
	}
}
