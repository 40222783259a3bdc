package app_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/embedded/chdb"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// strictServer has a user with some grants, on a server that asks for every grant that it can.
const strictServer = `<clickhouse>
	<access_control_improvements>
		<select_from_system_db_requires_grant>true</select_from_system_db_requires_grant>
		<table_engines_require_grant>true</table_engines_require_grant>
	</access_control_improvements>
	<profiles><plain/></profiles>
	<users><questlog><no_password/><profile>plain</profile><grants>%s</grants></questlog></users>
</clickhouse>`

// withDocumentedGrants starts a ClickHouse whose user has the grants of docs/operations.md and no others.
// It leaves out the one that has a comment after it, which a managed server may refuse.
func withDocumentedGrants(t *testing.T) warehouse.ClickHouseConfig {
	t.Helper()
	docs, err := os.ReadFile("../../docs/operations.md")
	if err != nil {
		t.Fatal(err)
	}
	var grants string
	for _, grant := range regexp.MustCompile(`(?m)^(GRANT .*) TO questlog;$`).FindAllStringSubmatch(string(docs), -1) {
		grants += "<query>" + grant[1] + "</query>"
	}
	// ClickHouse merges the files of NAME.d into NAME.xml.
	dir, settings := t.TempDir(), fmt.Appendf(nil, strictServer, grants)
	users := filepath.Join(dir, "config.d", "questlog.d")
	if err := os.MkdirAll(users, 0o700); err != nil {
		t.Fatal(err)
	}
	for _, file := range []string{filepath.Join(users, "user.xml"), filepath.Join(dir, "config.xml")} {
		if err := os.WriteFile(file, settings, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	library, err := chdb.Library(t.Context(), embeddedtest.Logger(t))
	if err != nil {
		t.Fatal(err)
	}
	engine, err := chdb.Start(t.Context(), chdb.Options{Library: library, Dir: dir, Database: "questlog", Refused: func(error) {}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(engine.Close)
	proxy := httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { engine.Direct(r.Out, "questlog") }}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex() // or a quick answer closes the request's body, and with it the connection
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return warehouse.ClickHouseConfig{DSN: server.URL + "/questlog"}
}

func TestTheDocumentedGrantsAreEnough(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	stack := embeddedtest.Connect(t, embeddedtest.Kafka(t), withDocumentedGrants(t))
	if err := stack.Store.Exec(t.Context(), "SELECT count() FROM system.parts"); err == nil || !strings.Contains(err.Error(), "ACCESS_DENIED") {
		t.Fatalf("the user has more than the grants: %v", err)
	}
	// An upgrade replaces the views.
	if err := stack.Store.Exec(t.Context(), "INSERT INTO view_versions SELECT 'older', now64(6)"); err != nil {
		t.Fatal(err)
	}
	r := apptest.StartOn(t, stack, apptest.Config(t, "quests: quests.csv"), app.AllParts...)
	send(t, r, history(1, 8, 3)...)
	r.Do("POST", "/v1/events", []byte(`{"player":"p1"}`))
	r.Settle()
	apptest.Get[any](r, "/v1/experiments")
	apptest.Get[any](r, "/v1/experiments/x")
	if got := erase(t, r, "p1"); got.Events == 0 || got.Rejects != 1 {
		t.Errorf("%+v", got)
	}
	wantCount(t, r, "(SELECT DISTINCT player FROM player_metrics)", 7)
}
