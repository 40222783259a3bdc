package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/questlog/questlog/examples"
)

func storyProject(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	ferry, _ := examples.Files.ReadFile("ferry.ink.json")
	files["ferry.ink.json"] = string(ferry)
	files["edited.json"] = strings.Replace(string(ferry), `{"->":"soaked"}`, `{"->":"burned"}`, 1)
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func playWith(dir, input string, args ...string) (string, error) {
	cmd := command(dir, nil, "questlog", append([]string{"play"}, args...)...)
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func TestStoriesArePlayedAndCheckedWithNoServer(t *testing.T) {
	t.Parallel()
	source, _ := examples.Files.ReadFile("ferry.ink")
	dir := storyProject(t, map[string]string{
		"ferry.ink": string(source), "cave/a.twee": "\uFEFF:: Start\r\n[[in->Deep]]\r\n", "cave/more/b.tw": ":: End\n\n:: Deep\n[[End]] [[Edn]]\n",
	})
	out, err := playWith(dir, "5\r\n\n2\n2\n2\n", "ferry.ink.json", "--no-record", "--format", "json")
	lines := strings.Split(strings.TrimSpace(out), "\n")
	if last := `{"text":"You crawl out a mile downstream. What is left of the letter says nothing to anyone.\n","choices":[]}`; err != nil || len(lines) != 5 || lines[4] != last {
		t.Errorf("%v: %s", err, out)
	}
	if out, err := playWith(dir, "9\n", "ferry.ink.json", "--no-record", "-f", "json"); err == nil || !strings.Contains(out, "from 1 to 5") {
		t.Errorf("%v: %s", err, out)
	}
	if out := questlog(t, dir, "check", "ferry.ink.json", "--strict"); !strings.Contains(out, "Covered the whole story") {
		t.Error(out)
	}
	for story, want := range map[string]string{
		"cave":      filepath.Join("more", "b.tw") + `, line 4: passage "Deep" has a broken link to "Edn": correct the name`,
		"ferry.ink": "this is ink source: compile it",
	} {
		if _, stderr, err := try(dir, nil, "check", story); err == nil || !strings.Contains(stderr, want) {
			t.Errorf("%s: %v: %s", story, err, stderr)
		}
	}
	if _, err := os.Stat(filepath.Join(dir, "questlog-data")); err == nil {
		t.Error("a data folder was made")
	}
}

func TestCheckSaysWhereSimulatedPlayersQuitAndWhatAnEditChanges(t *testing.T) {
	t.Parallel()
	var events strings.Builder
	for player := range 149 {
		choices := []string{"Go aboard", "Lie", "Take the skiff", []string{"Steer left", "Steer right"}[player%2]}
		if player < 60 {
			choices = choices[:2]
		}
		for step, text := range choices {
			fmt.Fprintf(&events, `{"id":"%d-%d","type":"story_action","time":"2026-05-01T10:00:0%[2]dZ","player":"p%[1]d","story":"night","trace":"t","step":%[2]d,"verb":"choose","args":[%[3]q]}`+"\n", player, step, text)
		}
	}
	dir := storyProject(t, map[string]string{"questlog.yaml": "stories: [{id: night, file: edited.json}]", "events.jsonl": events.String()})
	questlog(t, dir, "import", "events.jsonl")
	if out, err := playWith(dir, "go aboard\nlie\n2\n1\n", "night"); err != nil || !strings.Contains(out, "The end: delivered") {
		t.Fatalf("%v: %s", err, out)
	}
	type shift struct {
		Name  string
		After float64
	}
	var result struct {
		Players struct {
			Traces int
			Quits  []struct {
				Place string
				Quit  int
			}
		}
		Against struct {
			Lost     []struct{ Kind, Place string }
			Forecast struct{ Endings []shift }
		}
	}
	if err := json.Unmarshal([]byte(questlog(t, dir, "check", "night", "--against", "ferry.ink.json", "--format", "json")), &result); err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(result.Players, result.Against.Lost); got != "{150 [{river 60}]} [{ending soaked} {passage soaked}]" {
		t.Errorf("got %s", got)
	}
	after := map[string]float64{}
	for _, ending := range result.Against.Forecast.Endings {
		after[ending.Name] = ending.After
	}
	// The edit comes after the river, so as many as before get past it.
	if finish := after["burned"] + after["delivered"]; after["soaked"] != 0 || after["burned"] == 0 || math.Abs(finish-0.6) > 0.05 {
		t.Errorf("forecast %v", after)
	}

	// A draft that has the story's id must not replace the models that are served.
	if err := os.Rename(filepath.Join(dir, "ferry.ink.json"), filepath.Join(dir, "night.json")); err != nil {
		t.Fatal(err)
	}
	out := questlog(t, dir, "train", "night.json", "--horizon", "1", "--group-by", "none", "--no-goals")
	if stored := questlog(t, dir, "sql", "SELECT count() FROM models"); strings.TrimSpace(stored) != "0" || !strings.Contains(out, "nothing was stored") {
		t.Errorf("%s models were stored: %s", stored, out)
	}
}

func TestADrivenStoryIsCheckedAgainstABaselineAndItsRoutesPlay(t *testing.T) {
	t.Parallel()
	harbour, _ := examples.Files.ReadFile("harbour.ink.json")
	dir := storyProject(t, map[string]string{
		"harbour.json": string(harbour),
		"maze.twee":    ":: Start\n[[Hall]]\n\n:: Hall\n[[Maze]] [[Out]]\n\n:: Maze\n[[Deeper]]\n\n:: Deeper\n[[Maze]]\n\n:: Out [ending]\nOut.\n",
	})
	status := func(args ...string) (int, string) {
		stdout, stderr, err := try(dir, nil, append([]string{"check"}, args...)...)
		if exit, failed := errors.AsType[*exec.ExitError](err); failed {
			return exit.ExitCode(), stdout + stderr
		}
		return 0, stdout
	}
	for _, c := range []struct {
		args   string
		status int
		says   string
	}{
		{"harbour.json --max-states 5000", 0, "entries"},
		{"harbour.json --entry smiht", 1, "the nearest are smith"},
		{"maze.twee --max-states 1", 3, "under half"},
		{"maze.twee", 1, "Maze"},
	} {
		if got, out := status(strings.Fields(c.args)...); got != c.status || !strings.Contains(out, c.says) {
			t.Errorf("check %s exits with %d: %s", c.args, got, out)
		}
	}
	report, _, _ := try(dir, nil, "check", "maze.twee", "--format", "json")
	if err := os.WriteFile(filepath.Join(dir, "accepted.json"), []byte(report), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, out := status("maze.twee", "--baseline", "accepted.json"); got != 0 {
		t.Errorf("with its baseline the check exits with %d: %s", got, out)
	}
	if out, err := playWith(dir, "", "maze.twee", "--route", "accepted.json"); err != nil || !strings.Contains(out, "Deeper") {
		t.Errorf("%v: %s", err, out)
	}
}
