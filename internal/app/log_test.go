package app_test

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/sasl/scram"
	"github.com/twmb/franz-go/pkg/kfake"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// behindSwitch puts a proxy before a database, which drops every connection while down is true, as it is at first.
func behindSwitch(t *testing.T, database *warehouse.ClickHouseConfig) (down *atomic.Bool) {
	t.Helper()
	down = new(atomic.Bool)
	down.Store(true)
	dsn, _ := url.Parse(database.DSN)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: dsn.Scheme, Host: dsn.Host})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			panic(http.ErrAbortHandler)
		}
		_ = http.NewResponseController(w).EnableFullDuplex() // or a quick answer closes the request's body
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	dsn.Host = server.Listener.Addr().String()
	database.DSN = dsn.String()
	return down
}

func TestServiceWaitsForItsBrokerAndDatabaseAndSaysSo(t *testing.T) {
	t.Parallel()
	broker, database := embeddedtest.StartBroker(t), embeddedtest.ClickHouse(t)
	broker.Stop()
	down := behindSwitch(t, &database)
	observed, logs := observer.New(zap.WarnLevel)
	options := app.Options{Kafka: broker.Config(), ClickHouse: database, Config: apptest.Config(t, ""), Logger: zap.New(observed)}
	started := make(chan *app.Process)
	go func() {
		process, err := app.Start(t.Context(), options, core...)
		if err != nil {
			t.Error(err)
		}
		started <- process
	}()
	embeddedtest.WaitFor(t, "word of Kafka", func() bool { return logs.FilterMessageSnippet("waiting for Kafka at").Len() > 0 })
	broker.Start()
	process := <-started
	defer func() { _ = process.Stop() }()
	produce(t, process.Log, 0, []byte(plain("a")))
	embeddedtest.WaitFor(t, "word of ClickHouse", func() bool { return logs.FilterMessageSnippet("waiting for ClickHouse at").Len() > 0 })
	down.Store(false)
	if err := process.Log.Settle(t.Context()); err != nil {
		t.Fatal(err)
	}
	if stored := embeddedtest.Value[uint64](t, process.Store, "SELECT count() FROM events"); stored != 1 {
		t.Errorf("%d events are stored", stored)
	}
}

func TestBrokerRestartsLoseNothingThatWasAcknowledged(t *testing.T) {
	t.Parallel()
	broker := embeddedtest.StartBroker(t)
	r := apptest.StartOn(t, embeddedtest.Connect(t, broker.Config(), embeddedtest.ClickHouse(t)), apptest.Config(t, "quests: quests.csv"), core...)
	first := board(r, `{"player":"p1","id":"b1"}`)
	broker.Stop()
	broker.Start()
	if status, answer := r.Do("POST", "/v1/events", []byte(plain("after"))); status != http.StatusOK {
		t.Errorf("the first write after a restart: %d %s", status, answer)
	}

	broker.Stop()
	response, err := r.Client().Post(r.URL+"/v1/events", "application/json", strings.NewReader(plain("during")))
	if err != nil {
		t.Fatal(err)
	}
	if _ = response.Body.Close(); response.StatusCode != http.StatusServiceUnavailable || response.Header.Get("Retry-After") == "" {
		t.Errorf("with no broker: %+v", response)
	}
	broker.Start()
	if again := board(r, `{"player":"p1","id":"b1"}`); fmt.Sprint(again) != fmt.Sprint(first) {
		t.Errorf("the board changed from %v to %v", first, again)
	}
	r.Settle()
	wantCount(t, r, "events", 2)
}

func TestWithClickHouseDownBoardsAreServedAndEventsAcceptedAndMoved(t *testing.T) {
	t.Parallel()
	stack := embeddedtest.Start(t)
	down := behindSwitch(t, &stack.ClickHouse)
	r := apptest.StartOn(t, stack, apptest.Config(t, "quests: quests.csv"), app.AllParts...)
	for round := range 2 { // down from the start, then down under a running ingest
		b := board(r, `{"player":"p1"}`)
		send(t, r, events.Draft{ID: b.Proposal + "x", Type: "x", Time: time.Now(), Player: "p1"})
		accept := events.Draft{ID: b.Proposal + "a", Type: events.QuestAccept, Time: time.Now(), Player: "p1", Quest: b.Quests[0].ID, Proposal: b.Proposal}
		produce(t, r.Log, (r.Log.Home("p1")+1)%r.Log.Homes(), encode(accept))
		embeddedtest.WaitFor(t, "the moved accept", func() bool { return player(r, "p1").Accepted == round+1 })
		if status := apptest.Get[app.Status](r, "/v1/status"); status.Lag == 0 {
			t.Errorf("there is no lag: %+v", status)
		}
		down.Store(false)
		r.Settle()
		wantCount(t, r, "events", 3*(round+1))
		down.Store(true)
	}
}

func TestEventsAreMovedOnceBehindMoreThanIngestCanHold(t *testing.T) {
	t.Parallel()
	stack := embeddedtest.Start(t)
	down := behindSwitch(t, &stack.ClickHouse)
	r := apptest.StartOn(t, stack, apptest.Config(t, ""), app.Ingest, app.Learner)
	wrong := (r.Log.Home("p1") + 1) % r.Log.Homes()
	for range 60 {
		produce(t, r.Log, wrong, bytes.Repeat([]byte("x"), 800<<10))
	}
	produce(t, r.Log, wrong, encode(shown("p1", "A", 0, "kill-a")))
	embeddedtest.WaitFor(t, "the moved board", func() bool {
		status, _ := r.Do("GET", "/v1/players/p1", nil)
		return status == http.StatusOK
	})
	down.Store(false)
	r.Settle()
	wantCount(t, r, "events", 1)
	wantCount(t, r, "rejects", 60)
	if _, metrics := r.Do("GET", "/metrics", nil); !bytes.Contains(metrics, []byte("questlog_events_moved_total 1\n")) {
		t.Error("the board was not moved exactly once")
	}
}

func TestMissedOffsetsAreReportedWithTheirRange(t *testing.T) {
	t.Parallel()
	broker := embeddedtest.StartBroker(t)
	stack := embeddedtest.Connect(t, broker.Config(), embeddedtest.ClickHouse(t))
	cfg, home := apptest.Config(t, ""), stack.Log.Home("p1")
	r := apptest.StartOn(t, stack, cfg, app.Ingest, app.Learner)
	send(t, r, shown("p1", "A", 0, "kill-a"), shown("p1", "B", 1, "kill-a"))
	r.Settle()
	_ = r.Stop()
	for i := range 5 {
		produce(t, stack.Log, home, encode(shown("p1", fmt.Sprint(i), 2+i, "kill-a")))
	}
	if err := broker.DeleteRecords(stack.Log.Events.Name, home, 5); err != nil {
		t.Fatal(err)
	}

	r = apptest.StartOn(t, stack, cfg, app.Ingest, app.Learner)
	r.Settle()
	wantCount(t, r, fmt.Sprintf("rejects WHERE reason LIKE 'missed: offsets 2 to 4 of partition %d %%'", home), 1)
	wantCount(t, r, "events", 4)
	if _, metrics := r.Do("GET", "/metrics", nil); !regexp.MustCompile(`questlog_records_missed_total [1-9]`).Match(metrics) {
		t.Error("the metric does not show it")
	}
	if got := player(r, "p1"); got.Boards != 4 {
		t.Errorf("%+v", got)
	}
}

func TestPartitionsAddedToTheTopicLoseNothing(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	send(t, r, shown("p1", "A", 0, "kill-a"))
	admin := &kafka.Client{Addr: kafka.TCP(r.Stack.Kafka.Brokers...), Transport: &kafka.Transport{}}
	if _, err := admin.CreatePartitions(t.Context(), &kafka.CreatePartitionsRequest{Topics: []kafka.TopicPartitionsConfig{{Name: r.Log.Events.Name, Count: 7}}}); err != nil {
		t.Fatal(err)
	}
	embeddedtest.WaitFor(t, "the new partitions", func() bool { n, _ := r.Stack.Log.Events.Partitions(t.Context()); return n == 7 })
	produce(t, r.Stack.Log, 6, encode(did("p1", events.QuestAccept, 1, "kill-a", "A")), []byte("junk"))
	r.Settle()
	later := embeddedtest.Connect(t, r.Stack.Kafka, r.Stack.ClickHouse)
	if got := player(r, "p1"); got.Accepted != 1 || later.Log.Homes() != 4 {
		t.Errorf("%+v on %d partitions", got, later.Log.Homes())
	}
	wantCount(t, r, "events", 2)
	wantCount(t, r, "rejects", 1)
}

// Expected values are from the tests of Kafka's own Java client (UtilsTest.testMurmur2).
func TestPlayersArePlacedAsJavaClientsPlaceThem(t *testing.T) {
	t.Parallel()
	config := embeddedtest.Kafka(t)
	config.Partitions = 7
	log, err := pipeline.OpenLog(t.Context(), config, embeddedtest.Logger(t))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	for key, hash := range map[string]int32{"21": -973932308, "foobar": -790332482, "a-little-bit-long-string": -985981536, "abc": 479470107} {
		if got, want := log.Home(key), int(hash&0x7fffffff)%7; got != want {
			t.Errorf("%q is on %d, not %d", key, got, want)
		}
	}
}

// consumerSuite is what must hold on any broker: events keyed any way join,
// and state survives a restart and a second learner.
func consumerSuite(t *testing.T, config pipeline.KafkaConfig) {
	stack, cfg := embeddedtest.Connect(t, config, embeddedtest.ClickHouse(t)), apptest.Config(t, "quests: quests.csv")
	all := history(1, 8, 6)
	r := apptest.StartOn(t, stack, cfg, core...)
	send(t, r, all[:50]...)

	// A board keyed by murmur2, and its accepts by CRC32, as librdkafka does, and by nothing.
	send(t, r, shown("wanderer", "A", 0, "kill-a", "kill-b", "craft-c"))
	partitions := []int{0, 1, 2, 3}
	byCRC := kafka.CRC32Balancer{Consistent: true}.Balance(kafka.Message{Key: []byte("wanderer")}, partitions...)
	if byCRC == stack.Log.Home("wanderer") {
		t.Fatal("this player would not be misplaced")
	}
	produce(t, stack.Log, byCRC, encode(did("wanderer", events.QuestAccept, 1, "kill-a", "A")))
	for _, partition := range partitions {
		produce(t, stack.Log, partition, encode(did("wanderer", events.QuestAccept, 2, "kill-b", "A")))
	}
	r.Settle()
	if got := player(r, "wanderer"); got.Accepted != 2 || belief(got, "kill").Accepted != 2 {
		t.Errorf("%+v", got)
	}
	wantCount(t, r, "quest_offers WHERE player = 'wanderer' AND fate = 'active'", 2)

	_ = r.Stop()
	r = apptest.StartOn(t, stack, cfg, core...)
	send(t, r, all[50:75]...)
	second := apptest.StartOn(t, stack, cfg, core...)
	send(t, second, all[75:]...)
	embeddedtest.WaitFor(t, "both learners to own partitions", func() bool {
		positions, _ := stack.Log.Events.Positions(t.Context(), pipeline.LearnerGroup)
		return strings.Contains(fmt.Sprint(positions), r.URL+"}") && strings.Contains(fmt.Sprint(positions), second.URL+"}")
	})
	r.Settle()

	undisturbed := start(t, "quests: quests.csv")
	send(t, undisturbed, all...)
	undisturbed.Settle()
	want := states(undisturbed, 8)
	wantStates(t, r, want)
	wantStates(t, second, want)
	wantCount(t, r, "events WHERE player != 'wanderer'", count(t, undisturbed, "events"))

	// A board is asked for at both learners, and then logged again by one that had read nothing.
	const request = `{"player":"retrier","id":"A"}`
	if first, again := board(r, request), board(second, request); fmt.Sprint(first) != fmt.Sprint(again) {
		t.Errorf("the board changed from %v to %v", first, again)
	}
	if _, err := stack.Log.AppendUnlessOvertaken(t.Context(), 0, pipeline.Valid("retrier", encode(shown("retrier", "A", 0, "kill-a")))); err != nil {
		t.Fatal(err)
	}
	r.Settle()
	wantCount(t, r, "quest_offers WHERE player = 'retrier'", 3)
}

func TestConsumersOnTheDefaultBroker(t *testing.T) {
	t.Parallel()
	consumerSuite(t, embeddedtest.Kafka(t))
}

func TestConsumersOverTLSWithSCRAM(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	certified := httptest.NewTLSServer(nil) // for its certificate, which names 127.0.0.1
	certified.Close()
	roots := x509.NewCertPool()
	roots.AddCert(certified.Certificate())
	broker := embeddedtest.StartSecureBroker(t, &tls.Config{Certificates: certified.TLS.Certificates}, kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-512", "questlog", "right-secret"))
	config := broker.Config()
	config.TLS = &tls.Config{RootCAs: roots}

	config.SASL, _ = scram.Mechanism(scram.SHA512, "questlog", "wrong-secret")
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	observed, logs := observer.New(zap.DebugLevel)
	if _, err := pipeline.OpenLog(ctx, config, zap.New(observed)); err == nil || strings.Contains(fmt.Sprint(err, logs.All()), "wrong-secret") {
		t.Errorf("with a wrong password: %v", err)
	}

	config.SASL, _ = scram.Mechanism(scram.SHA512, "questlog", "right-secret")
	consumerSuite(t, config)
}

func TestConsumersOnLibrdkafkasMockBroker(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	needProgram(t, "kcat")
	mock := exec.Command("kcat", "-b", "127.0.0.1:1", "-X", "test.mock.num.brokers=1", "-P", "-t", "keep")
	_, _ = mock.StdinPipe() // it runs for as long as this stays open
	stderr, _ := mock.StderrPipe()
	if err := mock.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = mock.Process.Kill(), mock.Wait() })
	var address string
	for lines := bufio.NewScanner(stderr); address == "" && lines.Scan(); {
		address = regexp.MustCompile(`replaced with (\S+)`).FindString(lines.Text())
	}
	address = strings.TrimPrefix(address, "replaced with ")
	// It refuses CreateTopics, as a locked-down cluster does, and makes a topic when asked about it.
	for _, topic := range []string{"events", "snapshots", "jobs", "notices"} {
		if out, err := exec.Command("kcat", "-b", address, "-L", "-t", "questlog-"+topic).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	consumerSuite(t, pipeline.KafkaConfig{Brokers: []string{address}, SessionTimeout: 3 * time.Second})
}

func needProgram(t *testing.T, name string) {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		if os.Getenv("CI") != "" {
			t.Fatal(err)
		}
		t.Skip(err)
	}
}

func TestClickHouseSecretsStayOutOfErrors(t *testing.T) {
	t.Parallel()
	dsn, _ := url.Parse(embeddedtest.ClickHouse(t).DSN)
	dsn.User = url.UserPassword("default", "hunter2")
	for _, bad := range []string{dsn.String(), "http://u:hunter2@127.0.0.1:1/db", "http://u:hunter2%@h/db", "tcp://u:hunter2@h:9000", "http://u:hunter2@h/db?dial_timeout=x"} {
		observed, logs := observer.New(zap.DebugLevel)
		store, err := warehouse.OpenStore(warehouse.ClickHouseConfig{DSN: bad}, zap.New(observed))
		if err == nil {
			ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
			err = store.Migrate(ctx)
			cancel()
		}
		if said := fmt.Sprint(err, logs.All()); err == nil || strings.Contains(said, "hunter2") {
			t.Errorf("%s: %s", bad, said)
		}
	}
}

func TestServicesThatStartTogetherAgreeOnTopicsAndTables(t *testing.T) {
	t.Parallel()
	config, database := embeddedtest.Kafka(t), embeddedtest.ClickHouse(t)
	stacks := make([]*embeddedtest.Stack, 4)
	var starting sync.WaitGroup
	for i := range stacks {
		own := config
		own.Partitions = 2 + i
		starting.Go(func() { stacks[i] = embeddedtest.Connect(t, own, database) })
	}
	starting.Wait()
	for _, stack := range stacks {
		if stack.Log.Homes() != stacks[0].Log.Homes() {
			t.Errorf("players live on %d partitions for one and %d for another", stack.Log.Homes(), stacks[0].Log.Homes())
		}
	}
	const bare = `SELECT groupArray(table || '.' || name) FROM system.columns WHERE database = currentDatabase() AND comment = '' AND table IN
		('events', 'quest_offers', 'assignments', 'player_metrics', 'experiments', 'experiment_results', 'experiment_history',
		 'rejects', 'survey_answers', 'feedback', 'story_actions', 'models')`
	if columns := embeddedtest.Value[[]string](t, stacks[0].Store, bare); len(columns) > 0 {
		t.Errorf("these columns have no comment: %v", columns)
	}
}

func TestAHostThatIsDownIsPassedOverButSeveralNeedAReplicatedDatabase(t *testing.T) {
	t.Parallel()
	down := httptest.NewServer(nil)
	down.Close()
	database := embeddedtest.ClickHouse(t)
	database.DSN = strings.Replace(database.DSN, "@", "@"+down.Listener.Addr().String()+",", 1)
	store, err := warehouse.OpenStore(database, embeddedtest.Logger(t))
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	if err := store.Migrate(t.Context()); err == nil || !strings.Contains(err.Error(), "name one host") {
		t.Errorf("got %v", err)
	}
}

func TestStartingWithNoConfigFileEndsNoExperiment(t *testing.T) {
	t.Parallel()
	r := start(t, "experiments: [{id: x, variants: [{name: a}, {name: b}]}]")
	none, err := config.Parse(nil, "")
	if err != nil {
		t.Fatal(err)
	}
	apptest.StartOn(t, r.Stack, none, app.Declare)
	r.Settle()
	wantCount(t, r, "experiments WHERE end IS NULL", 1)
}
