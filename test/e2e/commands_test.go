package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/api/adminapi"
	"github.com/questlog/questlog/internal/embedded"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/report/wording"
)

func TestDemoPrintsItsReportAndKeepsServing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	demo := spawn(t, dir, nil, "questlog", "demo", "--listen", "127.0.0.1:0")
	demo.await("Verdict")
	url := demo.await(`See it all at (\S+)`)
	for _, want := range []string{"simulated", "cmab", "adaptive", "Left out: 2 staff, 0 listed, 0 switched", "see-evil-god", "discover-book-in-sewer"} {
		if !strings.Contains(demo.said(), want) {
			t.Errorf("the demo does not say %q", want)
		}
	}
	if got := questlog(t, dir, "sql", "SELECT count() FROM assignments WHERE experiment = 'playtest' AND excluded = ''"); got != "500" {
		t.Errorf("%s players count", got)
	}
	if canary := get[wording.Report](t, url+"/v1/experiments/renderer").Verdict; canary.Outcome != "worse" || !slices.Contains(canary.Harmed, "crashed") {
		t.Errorf("the canary is not caught: %+v", canary)
	}
	if got := get[adminapi.Player](t, url+"/v1/players/player-001"); got.Boards == 0 {
		t.Errorf("%+v", got)
	}
	// The learner may still be logging the players' styles.
	const played = "SELECT count() FROM events WHERE NOT startsWith(id, 'questlog-style-')"
	stored := questlog(t, dir, "sql", played)
	demo.stop()
	if questlog(t, dir, "demo", "--exit"); questlog(t, dir, "sql", played) != stored {
		t.Error("a second demo played again")
	}
}

const oneEvent = `{"id":"k1","type":"door_opened","time":"2027-01-09T18:04:11Z","player":"p1","door":"red"}`

func TestUsersOwnToolsReachTheEmbeddedServers(t *testing.T) {
	t.Parallel()
	dir := project(t, playtest)
	spawn(t, dir, nil, "questlog", "up", "--listen", "127.0.0.1:0").await("serving")
	path := filepath.Join(dir, "questlog-data", "endpoints.json")
	var endpoints embedded.Endpoints
	data, _ := os.ReadFile(path)
	if info, _ := os.Stat(path); json.Unmarshal(data, &endpoints) != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("endpoints.json has mode %v: %s", info.Mode(), data)
	}
	base := strings.TrimSuffix(endpoints.ClickHouse, "questlog")
	var answer struct{ Data [][]int }
	if status := call(t.Context(), "GET", base+"?query=SELECT+count()+FROM+rejects+FORMAT+JSONCompact", nil, &answer); status != http.StatusOK || fmt.Sprint(answer) != "{[[0]]}" {
		t.Errorf("with the password: %d %v", status, answer)
	}
	if status := call(t.Context(), "GET", "http://"+base[strings.Index(base, "@")+1:]+"?query=SELECT+1", nil, &answer); status != http.StatusForbidden {
		t.Errorf("without it: %d", status)
	}
	for format, magic := range map[string]string{"Parquet": "PAR1", "Arrow": "ARROW1"} {
		if out := questlog(t, dir, "sql", "SELECT number FROM numbers(200000);", "--format", format); !strings.HasPrefix(out, magic) || strings.Count(out, magic) != 2 {
			t.Errorf("%s is not one file: %.20q", format, out)
		}
	}
	for query, want := range map[string]string{"SELECT 1, 'a'\nformat CSV;\n": `1,"a"`, "SELECT 2 AS format ORDER BY format DESC": "2"} {
		if got := questlog(t, dir, "sql", query); got != want {
			t.Errorf("%q gave %q", query, got)
		}
	}
	if plan := questlog(t, dir, "sql", "explain SELECT * FROM player_metrics"); !strings.Contains(plan, "ReadFromMergeTree") {
		t.Errorf("the plan is %.200q", plan)
	}
	if _, stderr, err := try(dir, nil, "sql", "SELECT number, throwIf(number = 999999) FROM numbers(1000000)"); err == nil || !strings.Contains(stderr, "throwIf") {
		t.Errorf("a query that fails late: %v %s", err, stderr)
	}

	if _, err := exec.LookPath("kcat"); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	kcat := exec.Command("kcat", "-P", "-b", endpoints.Kafka, "-t", "questlog-events")
	kcat.Stdin = strings.NewReader(oneEvent + "\n")
	if out, err := kcat.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	embeddedtest.WaitFor(t, "the event", func() bool {
		return questlog(t, dir, "sql", "SELECT player, JSONExtractString(extra, 'door') FROM events") == "p1\tred"
	})
}

func TestThreeServicesRunOnInfra(t *testing.T) {
	t.Parallel()
	dir := project(t, playtest)
	infra := spawn(t, dir, nil, "questlog", "infra")
	var env []string
	for _, name := range []string{"KAFKA", "CLICKHOUSE", "PARTITIONS"} {
		env = append(env, infra.await("export (QUESTLOG_"+name+`=\S+)\n`))
	}
	// With no service running yet, a command has to consume for itself.
	piped := command(dir, nil, "questlog", "import", "-")
	piped.Stdin = strings.NewReader(oneEvent)
	if out, err := piped.CombinedOutput(); err != nil || questlog(t, dir, "sql", "SELECT id FROM events") != "k1" {
		t.Fatalf("%v: %s", err, out)
	}
	services, urls := map[string]*process{}, map[string]string{}
	for _, name := range []string{"ingest", "learner", "report"} {
		services[name] = spawn(t, dir, env, name, "--listen", "127.0.0.1:0")
	}
	for name, p := range services {
		urls[name] = p.await(`"url":"([^"]+)"`)
		get[any](t, urls[name]+"/readyz")
	}
	load := startLoad(t, []string{urls["ingest"]}, []string{urls["learner"]})
	load.awaitBoards(50)
	load.stop()
	awaitNoLag(t, urls["report"])
	if report := get[struct{ Players map[string]int }](t, urls["report"]+"/v1/experiments/x"); report.Players["a"]+report.Players["b"]+report.Players["c"] < len(load.variants) {
		t.Errorf("%+v, of %d players", report, len(load.variants))
	}
	load.check(questlog(t, dir, "sql", storedQuery))
	checkPages(t, urls["report"])

	before := get[adminapi.Player](t, urls["learner"]+"/v1/players/p0-0")
	if out, stderr, err := try(t.TempDir(), env, "rebuild"); err != nil || !strings.HasPrefix(out, "Rebuilt") {
		t.Errorf("rebuild: %v %s", err, stderr)
	}
	if after := get[adminapi.Player](t, urls["learner"]+"/v1/players/p0-0"); after.Boards != before.Boards || after.Variant != before.Variant {
		t.Errorf("before %+v\nafter %+v", before, after)
	}
	// An analyst's query that never ends would keep the old files.
	go call(t.Context(), "GET", endpointsOf(t, dir).Analyst+"?max_execution_time=0&query=SELECT+sum(sipHash64(player,sleepEachRow(1)))+FROM+events+SETTINGS+max_block_size=1", nil, new(any))
	if status := call(t.Context(), "DELETE", urls["learner"]+"/v1/players/p0-0", nil, new(any)); status != http.StatusOK {
		t.Errorf("the erasure: %d", status)
	}
	if paths := filesHolding(t, dir, `"p0-0"`); len(paths) > 0 {
		t.Errorf("the player is still in %v", paths)
	}
	if status := call(t.Context(), "GET", urls["learner"]+"/v1/players/p0-0", nil, new(any)); status != http.StatusNotFound {
		t.Errorf("a forgotten player: %d", status)
	}
	secret := env[1][strings.LastIndex(env[1][:strings.Index(env[1], "@")], ":")+1 : strings.Index(env[1], "@")]
	for _, p := range services {
		if p.stop(); strings.Contains(p.said(), secret) {
			t.Errorf("%s logged the password", p.name)
		}
	}
	infra.stop()
}

func TestCommandsShareAFolderThatNoServerHolds(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	var commands sync.WaitGroup
	for i := range 4 {
		commands.Go(func() {
			file := filepath.Join(dir, fmt.Sprint(i, ".jsonl"))
			_ = os.WriteFile(file, []byte(strings.Replace(oneEvent, "k1", fmt.Sprint(i), 1)), 0o600)
			for _, args := range [][]string{{"sql", "SELECT sleep(0.2)"}, {"import", file}} {
				if _, stderr, err := try(dir, nil, args...); err != nil {
					t.Errorf("%v: %v\n%s", args, err, stderr)
				}
			}
		})
	}
	commands.Wait()
	// What a crash in the middle of a migration leaves.
	tables, _ := filepath.Glob(filepath.Join(dir, "questlog-data/clickhouse/store/*/*/event_log.sql"))
	if err := os.WriteFile(filepath.Join(filepath.Dir(tables[0]), "unfinished.sql"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if got := questlog(t, dir, "sql", "SELECT count() FROM events"); got != "4" {
		t.Errorf("%s events are stored", got)
	}
	if _, stderr, err := try(dir, nil, "demo", "--exit"); err == nil || !strings.Contains(stderr, "not the demo's") {
		t.Errorf("the demo on real data: %v %s", err, stderr)
	}
}

func TestPipedInputReachesTheCommandAndNotTheEngine(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"-", "/dev/stdin"} {
		dir := t.TempDir()
		piped := command(dir, nil, "questlog", "import", name)
		piped.Stdin = strings.NewReader(oneEvent)
		if out, err := piped.CombinedOutput(); err != nil || questlog(t, dir, "sql", "SELECT id FROM events") != "k1" {
			t.Errorf("%s: %v: %s", name, err, out)
		}
	}
}

func TestCommandsThatReadLeaveExperimentsAsTheyAre(t *testing.T) {
	t.Parallel()
	dir := project(t, playtest)
	for name, text := range map[string]string{"e.jsonl": oneEvent, "draft.yaml": "staff: [p1]"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	questlog(t, dir, "import", "e.jsonl")
	questlog(t, dir, "report", "x", "--config", "draft.yaml")
	for file, warns := range map[string]bool{"draft.yaml": true, "questlog.yaml": false} {
		running, stderr, _ := try(dir, nil, "sql", "SELECT count() FROM experiments WHERE end IS NULL", "--config", file)
		if strings.TrimSpace(running) != "1" || strings.Contains(stderr, "differs") != warns {
			t.Errorf("with %s, %q experiments are running: %s", file, running, stderr)
		}
	}
}

func TestReportIsTheSameInTokyoAndAfterASecondImport(t *testing.T) {
	t.Parallel()
	var file strings.Builder
	for p := range 6 {
		fmt.Fprintf(&file, `{"id":0,"type":"assignment","time":"2025-03-01 12:00:00","player":%d,"experiment":"x","variant":"v%d"}`+"\n", p, p%2)
		for _, at := range []string{"2025-03-01T23:59:59Z", "2025-03-02 00:00:00", "2025-03-02 23:59:59", "2025-03-03T00:00:00Z"}[:min(p, 4)] {
			fmt.Fprintf(&file, `{"id":1,"type":"quest_proposal","time":%q,"player":%d,"proposal":%[1]q,"quests":[{"id":"q","type":"kill"}]}`+"\n", at, p)
		}
	}
	var reports []string
	for _, zone := range []string{"UTC", "Asia/Tokyo"} {
		dir := project(t, "experiments: [{id: x, start: 2025-03-01, end: 2025-03-03, variants: [{name: v0}, {name: v1}]}]")
		if err := os.WriteFile(filepath.Join(dir, "e.jsonl"), []byte(file.String()), 0o600); err != nil {
			t.Fatal(err)
		}
		run := func(args ...string) string {
			stdout, stderr, err := try(dir, []string{"TZ=" + zone}, args...)
			if err != nil {
				t.Fatalf("%v: %v\n%s", args, err, stderr)
			}
			return strings.TrimSpace(stdout)
		}
		if got := run("sql", "SELECT serverTimezone()"); got != zone {
			t.Fatalf("the server is in %s, not %s", got, zone)
		}
		for range 2 {
			run("import", "e.jsonl")
			reports = append(reports, run("report", "x", "--format", "json"))
		}
	}
	// Players 1, 3 and 5 open 1, 3 and 3 boards before the end.
	if got := gjson.Get(reports[0], "metrics.boards_opened.variants.v1.sum").Num; got != 7 {
		t.Errorf("%v boards in %s", got, reports[0])
	}
	for i, report := range reports {
		if report != reports[0] {
			t.Errorf("report %d is\n%s\nand the first is\n%s", i, report, reports[0])
		}
	}
}

func TestForgottenPlayerIsInNoFileOfTheDatabase(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	const events = `{"id":1,"type":"feedback","time":1,"player":"Zq7Xw","text":"Vk3Jy"}` + "\n" + `{"player":"Zq7Xw"}` + "\n" + oneEvent
	if err := os.WriteFile(filepath.Join(dir, "e.jsonl"), []byte(events), 0o600); err != nil {
		t.Fatal(err)
	}
	holders := func() (names []string) {
		folder := os.DirFS(filepath.Join(dir, "questlog-data", "clickhouse"))
		_ = fs.WalkDir(folder, ".", func(name string, _ fs.DirEntry, _ error) error {
			if data, _ := fs.ReadFile(folder, name); bytes.Contains(data, []byte("Zq7Xw")) || bytes.Contains(data, []byte("Vk3Jy")) {
				names = append(names, name)
			}
			return nil
		})
		return names
	}
	if _, _, err := try(dir, nil, "import", "e.jsonl"); err == nil || len(holders()) == 0 {
		t.Fatalf("the import should store one line and refuse one: %v", err)
	}
	if said := questlog(t, dir, "forget", "Zq7Xw"); !strings.Contains(said, "1 events and 1 rejects") || len(holders()) > 0 {
		t.Errorf("%s\nStill in %v", said, holders())
	}
}

func TestAGamesOwnConfigXMLIsNotTheEngines(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "config.xml"), []byte("<widget><unclosed></widget>"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := questlog(t, dir, "sql", "SELECT 1"); got != "1" {
		t.Errorf("got %q", got)
	}
}

func TestMistakesGetOneLineThatSaysWhatToDo(t *testing.T) {
	t.Parallel()
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer busy.Close()
	const anyPort = "--listen=127.0.0.1:0"
	for _, c := range []struct {
		yaml      string
		env, args []string
		want      string
	}{
		{"bord: {}", nil, []string{"up", anyPort}, `line 1: unknown field "bord"`},
		{"", nil, []string{"up", "--listen", busy.Addr().String()}, "choose another with --listen"},
		{"", nil, []string{"up", "--listen", ":0"}, "set QUESTLOG_GAME_KEY"},
		{"", []string{"CHDB_LIB_PATH=missing"}, []string{"sql", "SELECT 1"}, "correct it, or unset it"},
		{"", []string{"QUESTLOG_KAFKA=127.0.0.1:1"}, []string{"sql", "SELECT 1"}, "set both"},
		{"", nil, []string{"sql", "SELECT nope"}, "`nope`"},
		{"", nil, []string{"sequel"}, "--help"},
	} {
		_, stderr, err := try(project(t, c.yaml), c.env, c.args...)
		if err == nil || strings.Count(stderr, "\n") != 1 || !strings.Contains(stderr, c.want) {
			t.Errorf("%v: %v: %s", c.args, err, stderr)
		}
	}
}
