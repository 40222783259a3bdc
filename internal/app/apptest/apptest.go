// Package apptest runs Questlog's services in a test, on the servers of
// embeddedtest, whose Main the package needs.
package apptest

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/questlog/questlog/examples"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
)

// Config loads YAML from a new folder that also has the examples, so that it can say "quests: quests.csv".
func Config(tb testing.TB, yaml string) *config.Config {
	tb.Helper()
	dir := tb.TempDir()
	if err := os.CopyFS(dir, examples.Files); err != nil {
		tb.Fatal(err)
	}
	path := filepath.Join(dir, "test.yaml")
	if err := os.WriteFile(path, []byte(yaml), 0o600); err != nil {
		tb.Fatal(err)
	}
	c, err := config.Load(path)
	if err != nil {
		tb.Fatal(err)
	}
	return c
}

// Running is a process that serves on loopback until the test ends, or until Stop.
type Running struct {
	*app.Process
	Stack *embeddedtest.Stack
	URL   string

	tb     testing.TB
	client *http.Client
}

// Start runs every service, with a config as Config takes it, on servers of the test's own.
func Start(tb testing.TB, yaml string) *Running {
	tb.Helper()
	return StartOn(tb, embeddedtest.Start(tb), Config(tb, yaml), app.AllParts...)
}

// StartOn runs some parts on a stack, which other processes may share.
func StartOn(tb testing.TB, stack *embeddedtest.Stack, c *config.Config, parts ...app.Part) *Running {
	tb.Helper()
	return StartWith(tb, stack, c, httpapi.Access{RateLimit: 1_000_000}, parts...)
}

// StartWith is StartOn with keys, origins or a rate limit.
func StartWith(tb testing.TB, stack *embeddedtest.Stack, c *config.Config, access httpapi.Access, parts ...app.Part) *Running {
	tb.Helper()
	return Serve(tb, stack, c, app.HTTP{Listen: "127.0.0.1:0", Access: access}, parts...)
}

// Serve is StartOn with any flags.
func Serve(tb testing.TB, stack *embeddedtest.Stack, c *config.Config, flags app.HTTP, parts ...app.Part) *Running {
	tb.Helper()
	server, err := app.Listen(flags)
	if err != nil {
		tb.Fatal(err)
	}
	options := app.Options{Kafka: stack.Kafka, ClickHouse: stack.ClickHouse, Config: c, Logger: embeddedtest.Logger(tb), Server: server}
	process, err := app.Start(tb.Context(), options, parts...)
	if err != nil {
		tb.Fatal(err)
	}
	r := &Running{Process: process, Stack: stack, URL: server.URL, tb: tb, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}}
	tb.Cleanup(func() {
		if err := r.Stop(); err != nil {
			tb.Error(err)
		}
	})
	return r
}

// Stop drains the process.
func (r *Running) Stop() error {
	r.client.CloseIdleConnections()
	return r.Process.Stop()
}

// Client keeps its connections open, for tests that make many requests.
func (r *Running) Client() *http.Client { return r.client }

// Settle waits until ingest and the learner have finished all that is in the log.
func (r *Running) Settle() {
	r.tb.Helper()
	ctx, cancel := context.WithTimeout(r.tb.Context(), 2*time.Minute)
	defer cancel()
	if err := r.Stack.Log.Settle(ctx); err != nil {
		r.tb.Fatal(err)
	}
}

// Do makes a request, with headers given as names and values, and returns the status and the body.
func (r *Running) Do(method, path string, body []byte, headers ...string) (int, []byte) {
	r.tb.Helper()
	request, err := http.NewRequestWithContext(r.tb.Context(), method, r.URL+path, bytes.NewReader(body))
	if err != nil {
		r.tb.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		if request.Header.Set(headers[i], headers[i+1]); headers[i] == "Host" {
			request.Host = headers[i+1]
		}
	}
	response, err := r.client.Do(request)
	if err != nil {
		r.tb.Fatal(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		r.tb.Fatal(err)
	}
	return response.StatusCode, answer
}

// DoPatiently is Do, but it tries again after 503, as a game would.
func (r *Running) DoPatiently(method, path string, body []byte) (status int, answer []byte) {
	r.tb.Helper()
	embeddedtest.WaitFor(r.tb, path+" to be available", func() bool {
		status, answer = r.Do(method, path, body)
		return status != http.StatusServiceUnavailable
	})
	return status, answer
}

// Get decodes the answer to a GET. Like Post, it tries again after 503, and fails the test on any other error.
func Get[Answer any](r *Running, path string) Answer {
	r.tb.Helper()
	return call[Answer](r, http.MethodGet, path, nil)
}

// Post decodes the answer to a POST.
func Post[Answer any](r *Running, path, body string) Answer {
	r.tb.Helper()
	return call[Answer](r, http.MethodPost, path, []byte(body))
}

func call[Answer any](r *Running, method, path string, body []byte) Answer {
	r.tb.Helper()
	status, data := r.DoPatiently(method, path, body)
	var answer Answer
	if err := json.Unmarshal(data, &answer); err != nil || status != http.StatusOK {
		r.tb.Fatalf("%s %s: status %d: %s (%v)", method, path, status, data, err)
	}
	return answer
}
