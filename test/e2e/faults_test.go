package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/renameio/v2"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/api/adminapi"
	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/bandit/player"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/replay"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
)

func TestKilledUpKeepsEveryAcknowledgedEventOnce(t *testing.T) {
	t.Parallel()
	dir, address := project(t, playtest), freeAddress(t)
	up, urls := spawn(t, dir, nil, "questlog", "up", "--listen", address), []string{"http://" + address}
	load := startLoad(t, urls, urls)
	for range 3 {
		load.awaitBoards(100)
		up.kill()
		up.start()
	}
	load.awaitBoards(20)
	up.kill()
	load.stop()
	load.check(questlog(t, dir, "sql", storedQuery))
}

// TestFaults runs 200 faults with QUESTLOG_TEST_LONG=1, on one node and on two shards, and otherwise one of each kind on one node.
// With QUESTLOG_TEST_LONG=short it runs one of each kind on both.
// QUESTLOG_TEST_SEED sets their order, and QUESTLOG_TEST_APACHE, a version, puts three Apache Kafka nodes in the embedded broker's place.
func TestFaults(t *testing.T) {
	t.Parallel()
	t.Run("one node", func(t *testing.T) { testFaults(t, oneNode) })
	if long {
		t.Run("two shards", func(t *testing.T) { testFaults(t, twoShards) })
	}
}

func testFaults(t *testing.T, startClickHouse func(*testing.T, *rand.Rand) (string, []func())) {
	t.Parallel()
	rng := rand.New(rand.NewPCG(embeddedtest.Seed(t), 0))
	startKafka := embeddedKafka
	if os.Getenv(apacheVariable) != "" {
		startKafka = apacheKafka
	}
	kafka, faults := startKafka(t, rng)
	dsn, ofClickHouse := startClickHouse(t, rng)
	dir := project(t, playtest+concurrent(rng))
	const sessionTimeout = 2 * time.Second
	env := []string{"QUESTLOG_KAFKA=" + kafka, "QUESTLOG_CLICKHOUSE=" + dsn, "QUESTLOG_PARTITIONS=4", "QUESTLOG_SESSION_TIMEOUT=" + sessionTimeout.String()}
	services, urls := map[string][]*process{}, map[string][]string{}
	for _, name := range []string{"ingest", "ingest", "learner", "learner"} {
		address := freeAddress(t)
		services[name], urls[name] = append(services[name], spawn(t, dir, env, name, "--listen", address)), append(urls[name], "http://"+address)
	}
	site, edits := spawn(t, t.TempDir(), env, "report", "--listen", "127.0.0.1:0").await(`"url":"([^"]+)"`), 0
	load := startLoad(t, urls["ingest"], urls["learner"])
	load.awaitBoards(50)

	one := func(name string) *process { return services[name][rng.IntN(2)] }
	faults = append(append(faults, ofClickHouse...),
		func() { one("ingest").crash(rng) },
		func() { one("learner").crash(rng) },
		func() { // long enough to be replaced, and then back with what it knew
			p := one("learner")
			p.signal(syscall.SIGSTOP)
			time.Sleep(2 * sessionTimeout)
			p.signal(syscall.SIGCONT)
		},
		func() { // edits from the site, two at once, which a deploy must not undo
			var both sync.WaitGroup
			for range 2 {
				edits++
				name, weight := fmt.Sprint("edit-", edits), 1+rng.IntN(9)
				both.Go(func() {
					for path, body := range map[string]string{
						"flags/" + name:      `{"value":true}`,
						"experiments/edited": fmt.Sprintf(`{"variants":[{"name":"a","params":{"n":1},"weight":%d},{"name":"b","params":{"n":2}}]}`, weight),
					} {
						embeddedtest.WaitFor(t, "an edit", func() bool {
							return attempt(t.Context(), "PUT", site+"/v1/config/"+path, json.RawMessage(body), new(any)) == http.StatusOK
						})
					}
				})
			}
			both.Wait()
		},
		func() { // a deploy with other weights and traffic, which also leaves snapshots to be loaded
			weights := strings.Replace(playtest, "weight: 1", fmt.Sprint("weight: ", 1+rng.IntN(9)), 1) + concurrent(rng)
			if err := renameio.WriteFile(filepath.Join(dir, "questlog.yaml"), []byte(weights), 0o600); err != nil {
				t.Fatal(err)
			}
			i := rng.IntN(2)
			get[any](t, urls["learner"][i]+"/healthz")
			services["learner"][i].stop()
			services["learner"][i].start()
		},
	)
	rounds := 1
	if os.Getenv("QUESTLOG_TEST_LONG") == "1" {
		rounds = (200 + len(faults) - 1) / len(faults)
	}
	for range rounds {
		for _, fault := range rng.Perm(len(faults)) {
			faults[fault]()
			// Some faults land on a system that has recovered, and the rest on one that has not.
			if pause(rng, 500*time.Millisecond); rng.IntN(2) == 0 {
				load.awaitBoards(20)
			}
		}
	}
	load.awaitBoards(20)
	load.stop()
	t.Logf("after %d faults", rounds*len(faults))

	awaitNoLag(t, urls["ingest"][0])
	for _, learner := range urls["learner"] {
		embeddedtest.WaitFor(t, "every edit to be served", func() bool {
			var answer api.Assignments
			call(t.Context(), "POST", learner+"/v1/assignments", api.AssignmentRequest{Player: "late", Experiments: []api.Name{}}, &answer)
			return len(answer.Flags) == edits
		})
	}
	stack := embeddedtest.Connect(t, pipeline.KafkaConfig{Brokers: strings.Split(kafka, ",")}, warehouse.ClickHouseConfig{DSN: dsn})
	result, err := stack.Store.QueryFormat(t.Context(), "TabSeparated", storedQuery)
	if err != nil {
		t.Fatal(err)
	}
	defer result.Close()
	stored, err := io.ReadAll(result)
	if err != nil {
		t.Fatal(err)
	}
	load.check(string(stored))
	const switched = "SELECT count() FROM (SELECT player FROM event_log WHERE experiment != '' GROUP BY player, experiment HAVING uniqExact(variant) > 1)"
	if n := embeddedtest.Value[uint64](t, stack.Store, switched); n > 0 {
		t.Errorf("%d players have two variants", n)
	}

	replayed := foldStored(t, stack.Store)
	for id, want := range replayed {
		got := get[adminapi.Player](t, urls["learner"][rng.IntN(2)]+"/v1/players/"+id)
		if got.Boards != want.Boards() || got.Accepted != want.Accepted() || !reflect.DeepEqual(got.Active, want.Active()) ||
			!reflect.DeepEqual(evidence(got.Beliefs), evidence(bandit.NewModel().Beliefs(want, nil))) {
			t.Fatalf("the learner has %+v, and a replay has %d boards, %d accepts and %+v", got, want.Boards(), want.Accepted(), bandit.NewModel().Beliefs(want, nil))
		}
	}
	if len(replayed) < len(load.variants) {
		t.Errorf("the replay has %d of %d players", len(replayed), len(load.variants))
	}
}

// foldStored folds the stored events in one undisturbed pass. The broker will not do, as it trims its log.
func foldStored(t *testing.T, store *warehouse.Store) map[string]*bandit.Player {
	players := map[string]*bandit.Player{}
	err := replay.Scan{Types: events.Types}.Each(t.Context(), store, func(e *events.Event, _ int64) error {
		if event := player.FromEvent(e, func(string) int { return bandit.DefaultMaxActive }); event.Kind != 0 {
			if players[e.Player] == nil {
				players[e.Player] = new(bandit.Player)
			}
			players[e.Player].Apply(event)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return players
}

// evidence is the part of beliefs that does not depend on the population.
func evidence(beliefs []bandit.Belief) (own []bandit.Belief) {
	for _, b := range beliefs {
		if b.Mean, b.Low, b.High, b.Evidence = 0, 0, 0, 0; b.Shown > 0 {
			own = append(own, b)
		}
	}
	return own
}
