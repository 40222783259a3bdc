package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/internal/config"
)

func write(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, "questlog.yaml")
}

const catalog = "id,type,title\na,kill,A\nb,kill,B\nc,craft,C\nd,build,D\n"

func TestConfigIsReadRelativeToItsFileWithDefaults(t *testing.T) {
	text := `quests: quests.csv
board:
  size: 2 # small
experiments:
  - id: 2027
    start: 2027-01-08
    end: 2027-01-22T09:00:00+09:00
    variants: [{name: a, director: Random}, {name: b, weight: 0}]
  - {id: next, start: "2027-01-22 00:00:00", variants: [{name: Cmab}, {name: b}]}
staff: [007, 76561198000000001, dev-1]
`
	for name, saved := range map[string]string{"plain": text, "Windows": "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"), "marked": "# ours\n---\n" + text} {
		c, err := config.Load(write(t, map[string]string{"questlog.yaml": saved, "quests.csv": catalog}))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		e := c.Experiments[0]
		if c.Catalog.Len() != 4 || c.Board.Size != 2 || c.MaxActive("") != 5 || e.ID != "2027" || e.PlannedPlayers != 0 ||
			e.Variants[0].Director != "random" || e.Variants[1].Director != "adaptive" || !slices.Equal(c.Serving.Find(e.ID).Weights(), []float64{1, 0}) {
			t.Errorf("%s: got %+v", name, c)
		}
		if named := c.Experiments[1].Variants[0]; named.Director != "cmab" {
			t.Errorf("%s: a variant named after a director is %+v", name, named)
		}
		if !c.IsStaff("007") || !c.IsStaff("76561198000000001") || !c.IsStaff("staff:anyone") || c.IsStaff("7") {
			t.Errorf("%s: staff are %q", name, c.Staff)
		}
		for at, want := range map[string]string{"2027-01-07T23:59:59Z": "", "2027-01-08T00:00:00Z": "2027", "2027-01-21T23:59:59Z": "2027", "2027-01-22T00:00:00Z": "next"} {
			moment, _ := time.Parse(time.RFC3339, at)
			var got string
			for _, d := range c.Serving.All() {
				if d.StateAt(moment) == experiment.Running {
					got += d.ID
				}
			}
			if got != want {
				t.Errorf("%s: at %s %q runs, not %q", name, at, got, want)
			}
		}
	}
}

func TestEmptyConfigIsTheDefaults(t *testing.T) {
	for _, text := range []string{"", "# nothing yet\n", "---\n", "board:\ntraining:\n"} {
		if c, err := config.Parse([]byte(text), "q.yaml"); err != nil || c.Director != "adaptive" || c.Board.Size != 3 || c.Training.MinNewTraces != 200 {
			t.Errorf("%q: %+v, %v", text, c, err)
		}
	}
}

func TestWrongConfigGetsOneLineThatSaysWhatToDo(t *testing.T) {
	const two = "variants: [{name: a}, {name: b}]"
	const directed = "variants: [{name: random}, {name: b}]"
	for text, want := range map[string]string{
		"experiments: [{id: x, when: level < 5, " + two + "}]":                        `experiment "x": when: undeclared reference to 'level'`,
		"experiments: [{id: x, traffic: 5, " + two + "}]":                             "such as 5%",
		"experiments: [{id: x, winner: c, " + two + "}]":                              `winner, "c", is not one`,
		"experiments: [{id: x, enrol: login, " + two + "}]":                           "request or board",
		"experiments: [{id: x, variants: [{name: a, stopped: true}, {name: b}]}]":     "cannot be stopped",
		"experiments: [{id: x, variants: [{name: a, params: {n: .inf}}, {name: b}]}]": `line 1: the parameter "n"`,
		"holdout: 2%\nexperiments: [{id: holdout, " + two + "}]":                      "another id",
		"director: adaptive\nbord: {size: 3}":                                         `line 2: unknown field "bord"`,
		"staff: dev-1":                                                                "write a list",
		"board: {size: three}":                                                        `"three" must be a whole number`,
		"board: {size: 2.5}":                                                          `"2.5" must be a whole number`,
		"board: {size: 0}":                                                            "board.size",
		"director: ucb":                                                               `no director "ucb": use`,
		"director: a\ndirector: b":                                                    "line 2",
		"quests: missing.csv":                                                         "missing.csv",
		"stories: [missing.yaml]":                                                     "missing.yaml",
		"quests: quests.csv\nboard: {size: 5}":                                        "lower it or add quests",
		"training: {schedule: nightly}":                                               "training.schedule",
		"training: {schedule: CRON_TZ=Europe/Berlin}":                                 "a time zone and no times",
		"training: {schedule: 0 0 30 2 *}":                                            "never comes",
		"board:\n\tsize: 3":                                                           "has tabs",
		"board: 3":                                                                    "line 1: write settings",
		"board: {alpha: .nan}":                                                        "must be a number",
		"staff: [[a]]":                                                                "line 1: a player id",
		"director: cmab\n---\ndirector: random":                                       "more than one YAML document",
		"experiments: [{id: x, start: 08/01/2027, " + two + "}]":                      `"08/01/2027" is not a date`,
		"experiments: [{id: x, start: 2027-01-08, end: 2027-01-08, " + two + "}]":     "end must be after",
		"experiments: [{id: x, " + directed + "}, {id: y, " + directed + "}]":         "overlap",
		"experiments: [{" + two + "}]":                                                "needs an id",
		"experiments: [{id: x, variants: [{name: a}]}]":                               "two variants",
		"experiments: [{id: x, variants: [{name: a}, {name: a}]}]":                    `named "a"`,
		"experiments: [{id: x, variants: [{name: a}, {name: b, weight: -1}]}]":        "0 or more",
		"experiments: [{id: x, variants: [{name: a}, {name: b, wieght: 1}]}]":         `unknown field "wieght"`,
	} {
		_, err := config.Load(write(t, map[string]string{"questlog.yaml": text, "quests.csv": catalog}))
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "questlog.yaml") || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestNumbersAndAnchorsAreReadAsMeant(t *testing.T) {
	c, err := config.Parse([]byte(`
board: {size: "2", max_active: 010}
experiments:
  - id: x
    variants: [&a {name: a, weight: "1.5"}, {<<: *a, name: b}]
`), "q.yaml")
	if err != nil || c.Board.Size != 2 || c.Board.MaxActive != 10 || *c.Experiments[0].Variants[1].Weight != 1.5 {
		t.Errorf("%+v, %v", c, err)
	}
}

func TestConfigPastALimitIsRefusedInLittleMemory(t *testing.T) {
	var names, aliases strings.Builder
	for i := range 50_000 {
		fmt.Fprintf(&names, "m%d: {},", i)
	}
	for i := range 20 {
		fmt.Fprintf(&aliases, "&a%d [*a%d, *a%[2]d, *a%[2]d], ", i+1, i)
	}
	for text, want := range map[string]string{
		"staff: " + strings.Repeat("[", 160_000):                        "depth",
		"staff: " + strings.Repeat("[", 900) + strings.Repeat("]", 900): "nested deeper",
		"staff: &a [[*a]]":                         "nested deeper",
		"staff: [&a0 x, " + aliases.String() + "]": "aliases",
		"metrics: {" + names.String() + "}":        "5000 names",
		strings.Repeat("# padding\n", 200_000):     "larger than",
	} {
		path := write(t, map[string]string{"questlog.yaml": text})
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := config.Load(path)
		runtime.ReadMemStats(&after)
		if megabytes := (after.TotalAlloc - before.TotalAlloc) >> 20; err == nil || !strings.Contains(err.Error(), want) || megabytes > 200 {
			t.Errorf("%.30q: got %v after allocating %d MB, want %q", text, err, megabytes, want)
		}
	}
}
