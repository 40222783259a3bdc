package app_test

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"regexp"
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

// mayCall has, apart from the product's own table, what each role is for. Every other route is for admins.
var mayCall = map[string]*regexp.Regexp{
	"":        regexp.MustCompile(`^GET /(healthz|readyz|v1/openapi.yaml|v1/(event|questlog).schema.json)$`),
	"game":    regexp.MustCompile(`^POST /(ofrep|v1/(events|proposals|assignments|stories))`),
	"server":  regexp.MustCompile(`^POST /(ofrep|v1/(events|proposals|assignments|stories))|^GET /v1/(status|models)`),
	"viewer":  regexp.MustCompile(`^GET /(v1/)?(\{\$\}|static|status|models|metrics|funnels|explore|quests|experiment|config|story|history)`),
	"editor":  regexp.MustCompile(`^GET /(v1/)?(\{\$\}|static|status|models|metrics|funnels|explore|quests|experiment|config|story|history)| /(v1/config|edit$|board$|player$)`),
	"support": regexp.MustCompile(` /v1/players|^GET /(\{\$\}|static|player$)`),
	"admin":   regexp.MustCompile(` /([^p]|pl)`),
}

func TestEachRoleCanCallItsRoutesAndNoOthers(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	access := httpapi.Access{GameKeys: []string{gameKey}, AdminKeys: []string{adminKey}, RateLimit: 1000}
	r := apptest.StartWith(t, embeddedtest.Start(t), apptest.Config(t, "quests: quests.csv"), access, app.AllParts...)
	roles := map[string]string{"": "", gameKey + "x": "", gameKey: "game", adminKey: "admin"}
	for i, role := range httpapi.RoleNames {
		key, err := r.Keys.Add(t.Context(), "a "+role, 1<<i, "test")
		if err != nil {
			t.Fatal(err)
		}
		roles[key] = role
	}
	for _, pattern := range r.Router.Patterns() {
		method, path, _ := strings.Cut(strings.NewReplacer("{$}", "", "{", "", "}", "").Replace(pattern), " ")
		if _, listed := httpapi.Routes[pattern]; !listed {
			t.Errorf("%s is not in the table of routes", pattern)
		}
		for key, role := range roles {
			allowed := mayCall[""].MatchString(pattern) || mayCall[role].MatchString(pattern)
			if allowed && method == http.MethodDelete && role == "admin" { // one erasure is enough
				continue
			}
			status, _ := r.Do(method, path, []byte(`{"player":"p1"}`), "Authorization", "Bearer "+key)
			if refused := status == http.StatusUnauthorized || status == http.StatusForbidden; refused == allowed {
				t.Errorf("%s with the role %q: %d", pattern, role, status)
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
	t.Parallel()
	keys, stack := []string{gameKey}, embeddedtest.Start(t)
	for _, c := range []struct {
		listen string
		access httpapi.Access
		want   string
	}{
		{"0.0.0.0:0", httpapi.Access{}, "beyond loopback"},
		{"8080", httpapi.Access{}, "host:port"},
		{":8080", httpapi.Access{GameKeys: []string{"short"}}, "shorter than 16"},
		{":8080", httpapi.Access{GameKeys: keys, AdminKeys: keys}, "two different keys"},
		{":8080", httpapi.Access{GameKeys: keys, AllowOrigins: []string{"*"}}, "wildcard"},
	} {
		c.access.RateLimit = 1
		server, err := app.Listen(app.HTTP{Listen: c.listen, Access: c.access})
		if err == nil {
			_, err = app.Start(t.Context(), app.Options{Kafka: stack.Kafka, ClickHouse: stack.ClickHouse, Config: apptest.Config(t, ""), Logger: embeddedtest.Logger(t), Server: server})
		}
		if err == nil || !strings.Contains(err.Error(), c.want) {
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

func TestARemovedKeyStopsOnEveryServiceAndRequestsAreRecorded(t *testing.T) {
	t.Parallel()
	r := startWithPrivacy(t)
	other := apptest.StartOn(t, r.Stack, apptest.Config(t, ""), app.Editing, app.Privacy)
	send(t, r, shown("p1", "b", 0, "kill-a"))
	key, err := r.Keys.Add(t.Context(), "care", httpapi.Support|httpapi.Viewer, "test")
	if _, again := r.Keys.Add(t.Context(), "care", httpapi.Admin, "test"); err != nil || again == nil {
		t.Fatalf("the first key of a name: %v; the second: %v", err, again)
	}
	answers := func(key string, want int) {
		t.Helper()
		embeddedtest.WaitFor(t, http.StatusText(want), func() bool {
			status, _ := other.Do("GET", "/v1/config", nil, "Authorization", "Bearer "+key)
			return status == want
		})
	}
	answers("", http.StatusUnauthorized)
	answers(key, http.StatusOK)
	other.Do("GET", "/v1/players/p1/export", nil, "Authorization", "Bearer "+key)
	other.Do("DELETE", "/v1/players/p1", nil, "Authorization", "Bearer "+key)
	wantCount(t, r, "audit WHERE asked_by = 'care' AND player_hash = lower(hex(SHA256('p1'))) AND action IN ('export', 'erasure')", 2)

	if err := r.Keys.Remove(t.Context(), "care", "test"); err != nil {
		t.Fatal(err)
	}
	answers(key, http.StatusUnauthorized)
	answers("", http.StatusUnauthorized) // though no key is left
	r.Settle()
	wantCount(t, r, "event_log WHERE position(extra, '"+key+"') > 0", 0)
}
