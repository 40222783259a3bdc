package sdk

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/questlog/questlog/client"
	"github.com/questlog/questlog/examples"
	"github.com/questlog/questlog/internal/embedded"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/pipeline"
)

const (
	gameKey  = "the-key-of-the-game"
	adminKey = "the-key-of-the-admin"

	config = `
quests: quests.csv
boards:
  daily: {size: 2, refresh: 24h}
experiments:
  - id: tutorial
    when: context.platform == "phone"
    variants:
      - {name: long, params: {steps: 9, pace: 2.0}}
      - {name: short, params: {steps: 3, pace: 2.0}}
  - id: event
    variants:
      - {name: old, weight: 0.000001, params: {steps: 1}}
      - {name: new, stopped: false, params: {steps: 2}}
flags:
  event_days: {value: 2}
  motto: {value: onward}
  lives: {value: 3, rules: [{when: context.platform == "phone", value: 5}]}
`
)

var (
	// work holds the server's data and all that is built.
	work string
	// pages serves work to the browser.
	pages *httptest.Server
	// cleanups run when all tests are done.
	cleanups   []func()
	cleanupsMu sync.Mutex
)

func atExit(cleanup func()) {
	cleanupsMu.Lock()
	defer cleanupsMu.Unlock()
	cleanups = append(cleanups, cleanup)
}

func TestMain(m *testing.M) {
	if os.Getenv(driverVariable) != "" {
		runGoDriver()
		return
	}
	defer embeddedtest.Prepare()()
	if testing.Short() {
		return
	}
	var err error
	if work, err = os.MkdirTemp("", "questlog-sdk-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(work)
	pages = httptest.NewServer(http.FileServer(http.Dir(work)))
	defer pages.Close()
	m.Run()
	for _, spare := range spares.Range {
		spare.(driver).kill()
	}
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
}

// command prepares a program with none of the caller's QUESTLOG_* settings.
func command(dir string, args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = dir
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "QUESTLOG_") })
	return cmd
}

func run(dir string, args ...string) (string, error) {
	var complaints strings.Builder
	cmd := command(dir, args...)
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", strings.Join(args, " "), err, out, &complaints)
	}
	return strings.TrimSpace(string(out)), nil
}

// serverURL starts the one server that all tests share.
var serverURL = sync.OnceValues(func() (string, error) {
	if _, err := run(".", "go", "build", "-ldflags=-s -w", "-o", work, "../../cmd/questlog"); err != nil {
		return "", err
	}
	err := errors.Join(writeConfig(config), os.WriteFile(filepath.Join(work, "quests.csv"), catalog(), 0o600))
	if err != nil {
		return "", err
	}
	up := command(work, "./questlog", "up", "--partitions", "2", "--listen", "127.0.0.1:0", "--game-key", gameKey, "--admin-key", adminKey, "--allow-origin", pages.URL)
	output, err := up.StderrPipe()
	if err == nil {
		err = up.Start()
	}
	if err != nil {
		return "", err
	}
	atExit(func() {
		_ = up.Process.Signal(syscall.SIGTERM)
		_ = up.Wait()
	})
	var said string
	for lines := bufio.NewScanner(output); lines.Scan(); said += lines.Text() + "\n" {
		if url := regexp.MustCompile(`"url": "([^"]+)"`).FindStringSubmatch(lines.Text()); url != nil {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return url[1], awaitBoards(url[1])
		}
	}
	return "", fmt.Errorf("questlog up ended:\n%s", said)
})

func writeConfig(text string) error {
	path := filepath.Join(work, "questlog.yaml")
	return errors.Join(os.WriteFile(path+".new", []byte(text), 0o600), os.Rename(path+".new", path))
}

func catalog() []byte {
	data, err := examples.Files.ReadFile("quests.csv")
	if err != nil {
		panic(err)
	}
	return data
}

func admin(url string) *client.Conn {
	conn := client.Dial(url, adminKey)
	conn.Patience = 2 * time.Minute
	return conn
}

func awaitBoards(url string) error {
	conn := admin(url)
	defer conn.Close()
	return conn.Call(context.Background(), http.MethodPost, "/v1/proposals", map[string]string{"player": "first"}, nil)
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// expectSQL waits until a query gives some rows, as the server takes a moment to store what it has acknowledged.
func expectSQL(t *testing.T, query string, rows ...string) {
	t.Helper()
	want := strings.Join(rows, "\n")
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(200 * time.Millisecond) {
		awaitLog(t)
		got := sql(t, query)
		if got == want {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s\ngot:\n%s\nwant:\n%s", query, got, want)
		}
	}
}

func endpoints() (found embedded.Endpoints, err error) {
	data, err := os.ReadFile(filepath.Join(work, "questlog-data", "endpoints.json"))
	if err == nil {
		err = json.Unmarshal(data, &found)
	}
	return found, err
}

var serverLog = sync.OnceValues(func() (*pipeline.Log, error) {
	found, err := endpoints()
	if err != nil {
		return nil, err
	}
	log, err := pipeline.OpenLog(context.Background(), found.KafkaConfig(), zap.NewNop())
	if err == nil {
		atExit(log.Close)
	}
	return log, err
})

// awaitLog waits until the server has finished all that it has acknowledged so far. Other games may go on sending.
func awaitLog(t *testing.T) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	must(0, must(serverLog())(t).Settle(ctx))(t)
}

func sql(t *testing.T, query string) string {
	t.Helper()
	response, err := http.Post(must(endpoints())(t).ClickHouse, "text/plain", strings.NewReader(query))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	rows := string(must(io.ReadAll(response.Body))(t))
	if response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s", query, rows)
	}
	return strings.ReplaceAll(strings.TrimSpace(rows), "\t", " ")
}

var waitFor = embeddedtest.WaitFor
