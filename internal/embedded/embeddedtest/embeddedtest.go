// Package embeddedtest gives a test real servers: a broker and a database of its own.
//
// They are the embedded ones, unless QUESTLOG_TEST_KAFKA (brokers) and
// QUESTLOG_TEST_CLICKHOUSE (an HTTP DSN) name others. QUESTLOG_TEST_LAGGING=1 gives every
// test a LaggingClickHouse. A package that uses them needs
//
//	func TestMain(m *testing.M) { embeddedtest.Main(m) }
package embeddedtest

import (
	"cmp"
	"context"
	"crypto/rand"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"

	"github.com/questlog/questlog/internal/embedded"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// Tests share their ClickHouse, and each gets a database in it.
var (
	password = rand.Text()
	engines  = [2]func() (string, error){sync.OnceValues(startEngine), sync.OnceValues(startEngine)}
	// firstEngine is nil until it has started.
	firstEngine atomic.Pointer[embedded.Database]
	// lagging gives the DSN of both engines behind one address.
	lagging = sync.OnceValues(func() (string, error) {
		first, err := engines[0]()
		if err != nil {
			return "", err
		}
		second, err := engines[1]()
		if err != nil {
			return "", err
		}
		pair, dsn := startReplicas(first, second)
		atExit(pair.close)
		return dsn, nil
	})
	// allLagging has every test run on those.
	allLagging = os.Getenv("QUESTLOG_TEST_LAGGING") != ""

	exit struct {
		sync.Mutex
		steps []func()
	}
)

func atExit(step func()) {
	exit.Lock()
	defer exit.Unlock()
	exit.steps = append(exit.steps, step)
}

// Main runs a package's tests, then stops the shared ClickHouse and removes its files.
func Main(m *testing.M) {
	embedded.RunEngineIfAsked()
	atExit(Prepare())
	m.Run()
	for _, step := range slices.Backward(exit.steps) {
		step()
	}
}

func startEngine() (dsn string, err error) {
	dir, err := os.MkdirTemp("", "questlog-test-")
	if err != nil {
		return "", err
	}
	atExit(func() { _ = os.RemoveAll(dir) })
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	database, err := embedded.StartDatabase(context.Background(), dir, listener, password, zap.NewNop())
	if err != nil {
		return "", err
	}
	atExit(database.Close)
	firstEngine.CompareAndSwap(nil, database)
	return database.DSN(), nil
}

// patience is how long a test waits for anything, while many others share the cores.
const patience = 3 * time.Minute

func unique() string { return "test_" + strings.ToLower(rand.Text()[:12]) }

// Logger writes warnings and errors to the test's log.
func Logger(tb testing.TB) *zap.Logger { return zaptest.NewLogger(tb, zaptest.Level(zap.WarnLevel)) }

// ClickHouse makes an empty database that ends with the test.
func ClickHouse(tb testing.TB) warehouse.ClickHouseConfig {
	tb.Helper()
	if dsn := os.Getenv("QUESTLOG_TEST_CLICKHOUSE"); dsn != "" {
		return databaseOn(tb, func() (string, error) { return dsn, nil })
	}
	if allLagging {
		return LaggingClickHouse(tb)
	}
	return databaseOn(tb, engines[0])
}

// LaggingClickHouse is ClickHouse on two replicas behind one address, one of which is a second behind.
func LaggingClickHouse(tb testing.TB) warehouse.ClickHouseConfig {
	tb.Helper()
	return databaseOn(tb, lagging)
}

func databaseOn(tb testing.TB, start func() (string, error)) warehouse.ClickHouseConfig {
	tb.Helper()
	server, err := start()
	if err != nil {
		tb.Fatal(err)
	}
	admin, err := warehouse.OpenStore(warehouse.ClickHouseConfig{DSN: server}, zap.NewNop())
	if err != nil {
		tb.Fatal(err)
	}
	name := unique()
	if err := admin.Exec(tb.Context(), "CREATE DATABASE "+name); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := admin.Exec(context.Background(), "DROP DATABASE "+name); err != nil {
			tb.Error(err)
		}
		_ = admin.Close()
	})
	dsn, _ := url.Parse(server) // OpenStore has checked it
	dsn.Path = "/" + name
	return warehouse.ClickHouseConfig{DSN: dsn.String()}
}

// Kafka gives the test topics of its own, with four partitions of events.
func Kafka(tb testing.TB) pipeline.KafkaConfig {
	tb.Helper()
	if brokers := os.Getenv("QUESTLOG_TEST_KAFKA"); brokers != "" {
		return pipeline.KafkaConfig{Brokers: strings.Split(brokers, ","), Prefix: unique(), Partitions: 4, SessionTimeout: 6 * time.Second}
	}
	return StartBroker(tb).Config()
}

// Stack is a log and a migrated store, with no service running on them.
type Stack struct {
	Kafka      pipeline.KafkaConfig
	ClickHouse warehouse.ClickHouseConfig
	Log        *pipeline.Log
	Store      *warehouse.Store
}

// Start returns a stack that ends with the test. A test that changes the tables themselves must Connect to ClickHouse instead.
func Start(tb testing.TB) *Stack {
	tb.Helper()
	return Connect(tb, Kafka(tb), emptyDatabase(tb))
}

// Connect is Start on servers that the test has chosen.
func Connect(tb testing.TB, kafka pipeline.KafkaConfig, clickHouse warehouse.ClickHouseConfig) *Stack {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), patience)
	defer cancel()
	s := &Stack{Kafka: kafka, ClickHouse: clickHouse}
	var err error
	if s.Log, err = pipeline.OpenLog(ctx, kafka, Logger(tb)); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(s.Log.Close)
	s.Store = open(tb, clickHouse)
	return s
}

// Value runs a query that gives one value.
func Value[T any](tb testing.TB, store *warehouse.Store, query string, args ...any) T {
	tb.Helper()
	var value T
	ctx := tb.Context()
	if allLagging {
		ctx = store.Consistent(ctx)
	}
	if err := store.QueryRow(ctx, query, args...).Scan(&value); err != nil {
		tb.Fatalf("%s: %v", query, err)
	}
	return value
}

// WaitFor returns once holds does, and fails the test if that takes minutes.
func WaitFor(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Seed returns QUESTLOG_TEST_SEED, or else the seed that random tests always use.
func Seed(tb testing.TB) uint64 {
	tb.Helper()
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("QUESTLOG_TEST_SEED"), "2027"), 10, 64)
	if err != nil {
		tb.Fatal("QUESTLOG_TEST_SEED: ", err)
	}
	tb.Log("seed", seed)
	return seed
}
