package embedded_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/questlog/questlog/internal/embedded"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/pipeline/warehouse"
	"github.com/questlog/questlog/schemas"
)

func TestMain(m *testing.M) { embeddedtest.Main(m) }

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

func startDatabase(t *testing.T, dir string) *embedded.Database {
	t.Helper()
	database, err := embedded.StartDatabase(t.Context(), dir, listen(t), "the-owners-password", zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(database.Close)
	return database
}

// post sends SQL as curl would.
func post(t *testing.T, dsn, sql string) (answer string, ok bool) {
	t.Helper()
	response, err := http.Post(dsn, "text/plain", strings.NewReader(sql))
	if err != nil {
		t.Error(err)
		return "", false
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return strings.TrimSpace(string(body)), err == nil && response.StatusCode == http.StatusOK
}

func mustPost(t *testing.T, dsn, sql string) string {
	t.Helper()
	answer, ok := post(t, dsn, sql)
	if !ok {
		t.Fatalf("%s: %s", sql, answer)
	}
	return answer
}

func TestAnalystReadsEveryViewAndNothingElse(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	database := startDatabase(t, dir)
	store, err := warehouse.OpenStore(warehouse.ClickHouseConfig{DSN: database.DSN()}, zap.NewNop())
	if err == nil {
		defer store.Close()
		err = store.Migrate(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	owner, analyst := database.DSN(), database.AnalystDSN()
	mustPost(t, owner, "INSERT INTO event_log (player, id, type) VALUES ('p1', 'e1', 'moved')")
	if got := mustPost(t, analyst, "SELECT player, id FROM events SETTINGS max_execution_time = 60"); got != "p1\te1" {
		t.Errorf("the analyst reads %q", got)
	}
	if got := strings.Fields(mustPost(t, analyst, "SHOW TABLES")); len(got) != len(schemas.ViewNames()) {
		t.Errorf("the analyst sees %v", got)
	}
	for _, view := range schemas.Views() {
		if takesParameters := strings.Contains(view.SQL, ":String}"); !takesParameters {
			mustPost(t, analyst, "SELECT * FROM "+view.Name+" LIMIT 1")
		}
	}

	private, made := filepath.Join(t.TempDir(), "private.txt"), filepath.Join(t.TempDir(), "made")
	if err := os.WriteFile(private, []byte("hidden"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, sql := range []string{
		"SELECT * FROM event_log",
		"SELECT * FROM merge('questlog', 'event_log')",
		"SELECT query FROM system.processes",
		"INSERT INTO event_log (player) VALUES ('p2')",
		"DROP VIEW events",
		"CREATE TEMPORARY TABLE t (a Int8)",
		"SYSTEM STOP LISTEN HTTP",
		"SELECT 1 SETTINGS readonly = 0",
		"SELECT * FROM file('" + private + "', LineAsString)",
		"SELECT file('" + private + "')",
		"SELECT arrayMap(file, ['" + private + "'])",
		"SELECT * FROM `default`.`" + private + "`",
		"SELECT * FROM url('" + owner + "?query=SELECT+1', LineAsString)",
		"SELECT 1 FORMAT Template SETTINGS format_template_row = '" + private + "'",
		"SELECT 1 INTO OUTFILE '" + made + "'",
		"SELECT 1 AS a FORMAT Protobuf SETTINGS output_format_schema = '" + made + "'",
		"SELECT * FROM (SELECT * FROM format(CSV, 'a Int8', 'x') SETTINGS input_format_record_errors_file_path = '" + made + "', input_format_allow_errors_num = 1)",
	} {
		if answer, ok := post(t, analyst, sql); ok || strings.Contains(answer, "hidden") {
			t.Errorf("%s gave the analyst %q", sql, answer)
		}
	}
	if _, err := os.Stat(made); err == nil {
		t.Error("the analyst made a file")
	}

	// The password says who is asking, whatever name comes with it.
	dsn, _ := url.Parse(analyst)
	password, _ := dsn.User.Password()
	dsn.User, dsn.RawQuery = url.UserPassword("default", password), "user=default"
	if got := mustPost(t, dsn.String(), "SELECT currentUser()"); got != "analyst" {
		t.Errorf("the analyst's password logged in as %q", got)
	}
	for _, port := range []string{dsn.Port(), mustPost(t, owner, "SELECT getServerPort('http_port')")} {
		if answer, ok := post(t, "http://127.0.0.1:"+port, "SELECT 1"); ok {
			t.Errorf("with no password, port %s gave %q", port, answer)
		}
	}
}

func TestAHeavyQueryIsLimitedAndEndsWhenItsClientLeaves(t *testing.T) {
	t.Parallel()
	database := startDatabase(t, t.TempDir())
	if got := mustPost(t, database.AnalystDSN(), "SELECT getSetting('max_execution_time') > 0, getSetting('max_memory_usage_for_user') > 0"); got != "1\t1" {
		t.Errorf("the analyst's limits are set: %s", got)
	}
	running := func() string {
		return mustPost(t, database.DSN(), "SELECT count() FROM system.processes WHERE query LIKE '%sipHash' || '64%'")
	}
	for _, dsn := range []string{database.AnalystDSN(), database.DSN()} {
		ctx, leave := context.WithCancel(t.Context())
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, dsn+"?max_execution_time=0", strings.NewReader("SELECT (SELECT sum(sipHash64(number)) FROM numbers(1e13))"))
		go func() {
			if response, err := http.DefaultClient.Do(request); err == nil {
				_ = response.Body.Close()
			}
		}()
		embeddedtest.WaitFor(t, "the query to start", func() bool { return running() == "1" })
		leave()
		embeddedtest.WaitFor(t, "the query to end", func() bool { return running() == "0" })
	}
}

func TestClickHousesOwnBackupAndTheInformationSchemaWork(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	database := startDatabase(t, filepath.Join(dir, "clickhouse"))
	store, err := warehouse.OpenStore(warehouse.ClickHouseConfig{DSN: database.DSN()}, zap.NewNop())
	if err == nil {
		defer store.Close()
		err = store.Migrate(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	owner := database.DSN()
	mustPost(t, owner, "INSERT INTO event_log (player, id, type) VALUES ('p1', 'e1', 'moved')")
	elsewhere := filepath.Join(t.TempDir(), "tuesday")
	for place, path := range map[string]string{"monday": filepath.Join(dir+"-backups", "monday"), elsewhere: elsewhere} {
		mustPost(t, owner, "BACKUP DATABASE questlog TO File('"+place+"')")
		if _, err := os.Stat(path); err != nil {
			t.Error(err)
		}
	}
	mustPost(t, owner, "TRUNCATE TABLE event_log")
	mustPost(t, owner, "RESTORE TABLE questlog.event_log FROM File('monday')")
	if got := mustPost(t, owner, "SELECT player FROM events"); got != "p1" {
		t.Errorf("restored %q", got)
	}

	for _, schema := range []string{"information_schema", "INFORMATION_SCHEMA"} {
		got := mustPost(t, database.AnalystDSN(), "SELECT DISTINCT table_name FROM "+schema+".columns WHERE table_schema = 'questlog' AND table_name IN ('events', 'event_log')")
		if got != "events" {
			t.Errorf("in %s the analyst sees %q", schema, got)
		}
	}
}
