package sdk

import (
	"bufio"
	"context"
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

	"github.com/questlog/questlog/client"
	"github.com/questlog/questlog/examples"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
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
      - {name: long, params: {steps: 9}}
      - {name: short, params: {steps: 3}}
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
	var err error
	if work, err = os.MkdirTemp("", "questlog-sdk-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(work)
	pages = httptest.NewServer(http.FileServer(http.Dir(work)))
	defer pages.Close()
	m.Run()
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
	err := errors.Join(os.WriteFile(filepath.Join(work, "questlog.yaml"), []byte(config), 0o600), os.WriteFile(filepath.Join(work, "quests.csv"), catalog(), 0o600))
	if err != nil {
		return "", err
	}
	up := command(work, "./questlog", "up", "--listen", "127.0.0.1:0", "--game-key", gameKey, "--admin-key", adminKey, "--allow-origin", pages.URL)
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
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(500 * time.Millisecond) {
		got := sql(t, query)
		if got == want {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s\ngot:\n%s\nwant:\n%s", query, got, want)
		}
	}
}

func sql(t *testing.T, query string) string {
	t.Helper()
	return strings.ReplaceAll(must(run(work, "./questlog", "sql", query))(t), "\t", " ")
}

var waitFor = embeddedtest.WaitFor
