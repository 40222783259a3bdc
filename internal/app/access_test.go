package app_test

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/ingest"
)

const (
	gameKey  = "game-0123456789abcdef"
	adminKey = "admin-0123456789abcdef"
	gameSite = "https://play.example.com"
)

func TestGameKeyOnlySendsEventsAndAsksForBoards(t *testing.T) {
	t.Parallel()
	access := httpapi.Access{GameKeys: []string{gameKey}, AdminKeys: []string{adminKey}, RateLimit: 1000}
	r := apptest.StartWith(t, embeddedtest.Start(t), apptest.Config(t, "quests: quests.csv"), access, app.AllParts...)
	open := map[string]bool{"GET /healthz": true, "GET /readyz": true, "GET /v1/openapi.yaml": true, "GET /v1/event.schema.json": true}
	game := map[string]bool{
		"POST /v1/events": true, "POST /v1/proposals": true, "POST /v1/assignments": true, "POST /v1/stories/{id}/forecast": true,
		"POST /ofrep/v1/evaluate/flags": true, "POST /ofrep/v1/evaluate/flags/{key}": true,
	}
	for _, pattern := range r.Router.Patterns() {
		method, path, _ := strings.Cut(strings.NewReplacer("{$}", "", "{", "", "}", "").Replace(pattern), " ")
		for key, allowed := range map[string]bool{"": open[pattern], gameKey + "x": open[pattern], gameKey: open[pattern] || game[pattern], adminKey: !strings.HasPrefix(path, "/peer/")} {
			status, _ := r.Do(method, path, []byte(`{"player":"p1"}`), "Authorization", "Bearer "+key)
			if refused := status == http.StatusUnauthorized || status == http.StatusForbidden; refused == allowed {
				t.Errorf("%s with key %q: %d", pattern, key, status)
			}
		}
	}
	forged := []byte(`{"id":"c","type":"Questlog.Config","time":1,"player":"questlog","experiments":[]}`)
	if _, answer := r.Do("POST", "/v1/events", forged, "Authorization", "Bearer "+gameKey); !bytes.Contains(answer, []byte("need an admin key")) {
		t.Errorf("a game key rewrote the experiments: %s", answer)
	}
}

func TestWebPagesElsewhereCanNeitherReadNorWrite(t *testing.T) {
	t.Parallel()
	r := apptest.StartWith(t, embeddedtest.Start(t), apptest.Config(t, ""), httpapi.Access{AllowOrigins: []string{gameSite}, RateLimit: 1000}, app.Ingest)
	for _, c := range []struct {
		method, path string
		headers      []string
		want         int
	}{
		{"POST", "/v1/events", []string{"Origin", "https://elsewhere.example"}, 403},
		{"POST", "/v1/events", []string{"Origin", "null"}, 403},
		{"POST", "/v1/events", []string{"Origin", "http://127.0.0.1:1", "Sec-Fetch-Site", "same-site"}, 403},
		{"POST", "/v1/events", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}, 403},
		{"POST", "/v1/events", []string{"Host", "rebound.example", "Origin", "http://rebound.example"}, 403},
		{"GET", "/v1/status", []string{"Host", "localhost.example:8080"}, 403},
		{"GET", "/v1/status", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "script"}, 403},
		{"GET", "/v1/status", []string{"Origin", gameSite, "Sec-Fetch-Site", "cross-site"}, 403},
		{"GET", "/v1/status", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}, 200},
		{"GET", "/v1/status", []string{"Host", "localhost:9000"}, 200},
		{"POST", "/v1/events", []string{"Origin", r.URL}, 200},
		{"POST", "/v1/events", []string{"Origin", gameSite, "Sec-Fetch-Site", "cross-site"}, 200},
		{"GET", "/v1/events", nil, 405},
		{"GET", "/v1/nothing", nil, 404},
	} {
		if status, answer := r.Do(c.method, c.path, []byte(plain("a")), c.headers...); status != c.want || answer[0] != '{' {
			t.Errorf("%s %s %v: %d %s", c.method, c.path, c.headers, status, answer)
		}
	}
	for origin, want := range map[string]string{gameSite: gameSite, "https://elsewhere.example": ""} {
		preflight, _ := http.NewRequest(http.MethodOptions, r.URL+"/v1/events", nil)
		preflight.Header = http.Header{"Origin": {origin}, "Access-Control-Request-Method": {"POST"}, "Access-Control-Request-Headers": {"authorization,content-type"}}
		response, err := r.Client().Do(preflight)
		if err != nil {
			t.Fatal(err)
		}
		if _ = response.Body.Close(); response.Header.Get("Access-Control-Allow-Origin") != want {
			t.Errorf("preflight from %s: %v", origin, response.Header)
		}
	}
}

func TestEachKeyHasItsOwnRateLimit(t *testing.T) {
	t.Parallel()
	access := httpapi.Access{GameKeys: []string{gameKey}, AdminKeys: []string{adminKey}, RateLimit: 5}
	r := apptest.StartWith(t, embeddedtest.Start(t), apptest.Config(t, ""), access, app.Ingest)
	for _, key := range []string{gameKey, adminKey} {
		allowed := 0
		for ; allowed < 1000; allowed++ {
			if status, _ := r.Do("POST", "/v1/events", []byte("[]"), "Authorization", "Bearer "+key); status == http.StatusTooManyRequests {
				break
			}
		}
		if allowed < 5 || allowed == 1000 {
			t.Errorf("%d requests were allowed", allowed)
		}
	}
}

func TestUnsafeListeningIsRefused(t *testing.T) {
	keys := []string{gameKey}
	for _, c := range []struct {
		listen string
		access httpapi.Access
		want   string
	}{
		{":8080", httpapi.Access{}, "beyond loopback"},
		{"0.0.0.0:8080", httpapi.Access{}, "beyond loopback"},
		{"questlog.example:8080", httpapi.Access{}, "beyond loopback"},
		{"8080", httpapi.Access{}, "host:port"},
		{":8080", httpapi.Access{GameKeys: []string{"short"}}, "shorter than 16"},
		{":8080", httpapi.Access{GameKeys: keys, AdminKeys: keys}, "two different keys"},
		{":8080", httpapi.Access{GameKeys: keys, AllowOrigins: []string{"*"}}, "wildcard"},
	} {
		if err := c.access.Check(c.listen); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %+v: %v", c.listen, c.access, err)
		}
	}
}

func TestStalledZippedRequestsDoNotUseUpTheMemoryBudget(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	zipped := zip(bytes.Repeat([]byte(" "), ingest.MaxBody))
	for range 17 {
		conn, err := net.Dial("tcp", strings.TrimPrefix(r.URL, "http://"))
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		fmt.Fprintf(conn, "POST /v1/events HTTP/1.1\r\nHost: localhost\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%s", len(zipped)+1, zipped)
	}
	for range 10 {
		if status, answer := r.Do("POST", "/v1/events", zip([]byte(plain("a")+strings.Repeat(" ", 8<<20))), "Content-Encoding", "gzip"); status != http.StatusOK {
			t.Fatalf("%d %s", status, answer)
		}
	}
}
