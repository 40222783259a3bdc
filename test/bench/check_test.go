package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/irl/story/check"
	"github.com/questlog/questlog/irl/story/load"
)

// BenchmarkCheck searches a generated ink story of 1 MB with traps behind counters, lists, externals and dice.
// inkjs replays each trap that is reported, and plays at random for the same processor time.
func BenchmarkCheck(b *testing.B) {
	const chapters = "140"
	node := withInkjs(b)
	source, path := node(nil, "generate.mjs", "7", chapters), filepath.Join(b.TempDir(), "story.json")
	if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		before := embeddedtest.CPU(b)
		s, err := load.Parse([]byte(source), load.Options{ID: "generated"})
		if err != nil {
			b.Fatal(err)
		}
		report, err := check.Run(b.Context(), s, check.Options{})
		if err != nil {
			b.Fatal(err)
		}
		seconds := (embeddedtest.CPU(b) - before).Seconds()
		planted, found := 0, map[string]bool{}
		for _, p := range s.PlotPoints {
			if strings.HasPrefix(p.Name, "trap_") {
				planted++
			}
		}
		for _, trap := range report.Traps {
			knot, _, _ := strings.Cut(trap.Place, ".")
			if found[knot] = true; !strings.HasPrefix(knot, "trap_") {
				b.Errorf("%s is no trap", trap.Place)
			}
		}
		node(report, "replay.mjs", path)
		reached := float64(report.Coverage.Choices.Reached)
		b.ReportMetric(float64(len(source))/1e6, "MB")
		b.ReportMetric(seconds, "cpu-s")
		b.ReportMetric(100*reached/float64(len(s.Choices)), "choices-%")
		b.ReportMetric(100*float64(len(found))/float64(planted), "traps-%")
		b.ReportMetric(reached/number(b, node(nil, "random.mjs", path, fmt.Sprint(seconds))), "x-inkjs")
	}
}

// withInkjs returns a way to run the scripts of testdata, with some input as JSON.
func withInkjs(b *testing.B) func(input any, script string, args ...string) string {
	dir := b.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata")); err != nil {
		b.Fatal(err)
	}
	if out, err := exec.Command("npm", "install", "--prefix", dir, "--no-audit", "--no-fund", "inkjs@2.4.0").CombinedOutput(); err != nil {
		b.Fatalf("install inkjs: %v\n%s", err, out)
	}
	return func(input any, script string, args ...string) string {
		data, err := json.Marshal(input)
		if err != nil {
			b.Fatal(err)
		}
		node := exec.Command("node", append([]string{filepath.Join(dir, script)}, args...)...)
		node.Stdin, node.Stderr = bytes.NewReader(data), os.Stderr
		out, err := node.Output()
		if err != nil {
			b.Fatalf("%s: %v", script, err)
		}
		return string(out)
	}
}

func number(b *testing.B, text string) float64 {
	n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil {
		b.Fatal(err)
	}
	return n
}
