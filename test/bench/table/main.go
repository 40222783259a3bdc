// Command table runs every benchmark that docs/performance.md quotes, one at a
// time, and prints that page's tables. Run it from the module's root on an idle machine.
package main

import (
	"bytes"
	_ "embed"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"text/template"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"golang.org/x/text/number"
)

//go:embed tables.md
var tables string

// runs are the benchmarks. Each gets a process of its own, so that none inherits another's heap.
var runs = []struct{ pkg, name, time string }{
	{"./test/bench", "Ingest", "1x"},
	{"./test/bench", "Collect", "1x"},
	{"./test/bench", "Proposals", "1x"},
	{"./test/bench", "Assignments", "1x"},
	{"./test/bench", "Players", "1x"},
	{"./bandit", "Board", "1s"},
	{"./irl", "Gradient", "1s"},
	{"./irl", "TrainingGrowth", "1x"},
	{"./test/bench", "Facts/events=10000000", "1x"},
	{"./test/bench", "OtherPlayers", "1x"},
	{"./test/bench", "Veteran", "1x"},
	{"./test/e2e", "Growth", "1x"},
}

// results maps "benchmark unit" to a value.
type results map[string]float64

var resultLine = regexp.MustCompile(`(?m)^Benchmark(\S+?)(?:-\d+)?\s+\d+\s+(.*)$`)

func (r results) read(output string) {
	for _, line := range resultLine.FindAllStringSubmatch(output, -1) {
		for fields := strings.Fields(line[2]); len(fields) >= 2; fields = fields[2:] {
			if value, err := strconv.ParseFloat(fields[0], 64); err == nil {
				r[line[1]+" "+fields[1]] = value
			}
		}
	}
}

func (r results) get(key string) (float64, error) {
	value, ok := r[key]
	if !ok {
		return 0, fmt.Errorf("no benchmark reported %q", key)
	}
	return value, nil
}

// figure rounds to three significant digits.
func figure(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64)
	return message.NewPrinter(language.English).Sprint(number.Decimal(rounded))
}

func main() {
	log.SetFlags(0)
	var output bytes.Buffer
	for _, run := range runs {
		test := exec.Command("go", "test", run.pkg, "-run", "^$", "-bench", "^Benchmark"+run.name+"$", "-benchtime", run.time, "-timeout", "1h")
		test.Stdout, test.Stderr = io.MultiWriter(&output, os.Stderr), os.Stderr
		if err := test.Run(); err != nil {
			log.Fatalf("Benchmark%s: %v", run.name, err)
		}
	}
	measured := results{}
	measured.read(output.String())
	page := template.Must(template.New("tables").Funcs(template.FuncMap{
		"get": measured.get, "figure": figure, "over": func(a, b float64) float64 { return a / b },
		"list": func(items ...string) []string { return items },
	}).Parse(tables))
	_, cpu, _ := strings.Cut(regexp.MustCompile(`cpu: .*`).FindString(output.String()), " ")
	if err := page.Execute(os.Stdout, fmt.Sprintf("%d cores of an %s, %s, %s", runtime.NumCPU(), cpu, runtime.GOOS, runtime.Version())); err != nil {
		log.Fatal(err)
	}
}
