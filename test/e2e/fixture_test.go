package e2e

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/api/adminapi"
)

var writeFixture = flag.String("write-fixture", "", "write a data folder to this new .tar.gz under testdata; never replace one that was released")

// TestDataFoldersOfEveryFormatOpenWhole opens each folder in testdata, all made by makeFixture.
func TestDataFoldersOfEveryFormatOpenWhole(t *testing.T) {
	t.Parallel()
	if *writeFixture != "" {
		makeFixture(t, *writeFixture)
	}
	fixtures, _ := filepath.Glob("testdata/*.tar.gz")
	if len(fixtures) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, fixture := range fixtures {
		dir := t.TempDir()
		if out, err := exec.Command("tar", "-xzf", fixture, "-C", dir).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		up := spawn(t, dir, nil, "questlog", "up", "--listen", "127.0.0.1:0", "--kafka-port", port(t), "--clickhouse-port", port(t))
		url := up.await(`"url": "([^"]+)"`)
		if got := get[adminapi.Player](t, url+"/v1/players/p1"); got.Variant != "b" || got.Boards != 1 || fmt.Sprint(got.Active) != "[kill-01]" {
			t.Errorf("%s: %+v", fixture, got)
		}
		if got := get[struct{ Control string }](t, url+"/v1/experiments/x"); got.Control != "b" {
			t.Errorf("%s: the logged experiment has the control %q", fixture, got.Control)
		}
		if got := get[struct{ Models []any }](t, url+"/v1/models/cellar"); len(got.Models) != 1 {
			t.Errorf("%s: %+v", fixture, got)
		}
		_ = os.WriteFile(filepath.Join(dir, "again.jsonl"), []byte(fixtureEvents()), 0o600)
		questlog(t, dir, "import", "again.jsonl") // no copy counts, and the forgotten player stays away
		const totals = `SELECT (SELECT count() FROM events), (SELECT count() FROM rejects), (SELECT count() FROM story_actions),
			(SELECT sum(value) FROM player_metrics WHERE metric = 'quests_accepted'), (SELECT count() > 0 FROM experiment_results)`
		if got := questlog(t, dir, "sql", totals); got != "66\t1\t60\t2\t1" {
			t.Errorf("%s: %q", fixture, got)
		}
		up.stop()
	}
}

func port(t *testing.T) string {
	_, number, _ := strings.Cut(freeAddress(t), ":")
	return number
}

func fixtureEvents() string {
	var lines strings.Builder
	for player, variant := range map[string]string{"p1": "b", "p2": "a", "gone": "a"} {
		for i, fields := range []string{
			`"assignment","experiment":"x","variant":"` + variant + `"`,
			`"quest_proposal","proposal":"b1","quests":[{"id":"kill-01","type":"kill"},{"id":"craft-01","type":"craft"}]`,
			`"quest_accept","quest":"kill-01"`,
		} {
			fmt.Fprintf(&lines, `{"id":%d,"time":"2026-03-01T12:00:0%dZ","player":%q,"type":%s}`+"\n", i, i, player, fields)
		}
	}
	for trace := range 30 {
		for step, choice := range []string{"knock", "enter"} {
			fmt.Fprintf(&lines, `{"id":%d,"time":"2026-03-01T12:00:00Z","player":"r%d","type":"story_action","story":"cellar","trace":%[2]d,"step":%[1]d,"verb":"choose","args":[%[3]q]}`+"\n", step, trace, choice)
		}
	}
	return lines.String()
}

func makeFixture(t *testing.T, name string) {
	dir := project(t, "experiments: [{id: x, variants: [{name: b}, {name: a}]}]\nstories: [cellar.yaml]")
	for name, content := range map[string]string{
		"events.jsonl": fixtureEvents() + "not an event\n",
		"cellar.yaml":  "id: cellar\nstart: door\npassages:\n  door: {features: {dark: 0.5}, choices: {knock: hall, leave: road, wait: road}}\n  hall: {features: {dark: 0.8}, choices: {enter: stairs, leave: road}}\n  road: {features: {dark: 0}, ending: true}\n  stairs: {features: {dark: 1}, ending: true}\n",
	} {
		_ = os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)
	}
	_, _, _ = try(dir, nil, "import", "events.jsonl") // which fails on the bad line
	for _, args := range [][]string{{"rebuild"}, {"forget", "gone"}, {"train", "cellar"}, {"report", "x"}} {
		questlog(t, dir, args...)
	}
	pack := exec.Command("tar", "-czf", filepath.Join("testdata", name), "--owner=0", "--group=0", "--numeric-owner", "-C", dir, "questlog-data")
	if out, err := pack.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

// The folder in testdata/live was served by that release, with keys, through a ramp, a login and an erasure.
// players.json and report.json beside it are that release's own answers.
func TestAFolderThatAReleaseServedAnswersAsItDid(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if out, err := exec.Command("tar", "-xzf", "testdata/live/1ef78c7.tar.gz", "-C", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	up := spawn(t, dir, nil, "questlog", "up", "--listen", "127.0.0.1:0", "--kafka-port", port(t), "--clickhouse-port", port(t), "--game-key", gameKey, "--admin-key", adminKey)
	url := up.await(`"url": "([^"]+)"`)
	same := func(what string, want gjson.Result, got string, paths ...string) {
		t.Helper()
		for _, path := range paths {
			if !want.Get(path).Exists() || !reflect.DeepEqual(gjson.Get(got, path).Value(), want.Get(path).Value()) {
				t.Errorf("%s of %s is %s, and was %s", path, what, gjson.Get(got, path).Raw, want.Get(path).Raw)
			}
		}
	}
	recorded := func(name string) gjson.Result {
		data, _ := os.ReadFile(filepath.Join(dir, name)) // then nothing is the same
		return gjson.ParseBytes(data)
	}
	for id, want := range recorded("players.json").Map() {
		_, got := keyed(t, adminKey, "GET", url+"/v1/players/"+id, "")
		same(id, want, got, "ids", "boards", "accepted", "active", "staff", "assignments.tutorial.variant", "assignments.tutorial.params")
	}
	_, got := keyed(t, adminKey, "GET", url+"/v1/experiments/tutorial", "")
	same("the report", recorded("report.json"), got, "players", "phases.#.until", "phases.#.weights", "metrics.revenue.variants.long.sum", "metrics.quests_accepted.variants.short.sum")
	if got := questlog(t, dir, "sql", "SELECT count() FROM events"); got != "365" {
		t.Errorf("it has %s events", got)
	}
	// That release did not record who sent an alias.
	if status, answer := keyed(t, adminKey, "GET", url+"/v1/players/ann/export", ""); status != http.StatusConflict {
		t.Errorf("%d %.200s", status, answer)
	}
	up.stop()
}
