// Command table runs every benchmark that docs/performance.md quotes, one at a time, and prints that page's
// tables. Run it from the module's root on an idle machine. Given files of benchmark output, it reads those instead.
//
// With -quick it runs each once, the largest at a tenth of their size, and prints each ratio beside the one on that page.
package main

import (
	"bytes"
	"cmp"
	_ "embed"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"golang.org/x/text/number"
)

//go:embed tables.md
var tables string

// benchmarks lists the arguments of go for each.
var benchmarks = []struct {
	runs    int
	command string
}{
	{5, "test ./test/bench -benchtime 1x -bench Ingest$"},
	{5, "run ./test/kafka go test ./test/bench -benchtime 1x -bench Ingest$"},
	{5, "test ./test/bench -benchtime 1x -bench Collect$"},
	{5, "test ./test/bench -benchtime 1x -bench Proposals$"},
	{5, "test ./test/bench -benchtime 1x -bench Assignments$"},
	{5, "test ./test/bench -benchtime 1x -bench LoggedIn$"},
	{5, "test ./test/bench -benchtime 1x -bench Sizing$"},
	{5, "test ./test/bench -benchtime 1x -bench Erasure$"},
	{5, "test ./test/e2e -benchtime 1x -bench VeteranEvents$"},
	{5, "test ./test/e2e -benchtime 1x -bench Bulk$"},
	{5, "test ./bandit -benchtime 300ms -bench Board$/boards=100"},
	{5, "test ./irl/lookahead -benchtime 1x -bench Gradient$"},
	{3, "test ./test/bench -benchtime 1x -bench Check$"},
	{5, "test ./test/bench -benchtime 1x -bench Consumers$"},
	{5, "test ./test/bench -benchtime 1x -bench ^BenchmarkPlayers$"},
	{5, "test ./test/bench -benchtime 1x -bench Facts/events=10000000"},
	{3, "test ./test/bench -benchtime 1x -bench ManyPlayers$"},
	{5, "test ./test/bench -benchtime 1x -bench SmallReports$"},
	{5, "test ./test/bench -benchtime 1x -bench OtherPlayers$"},
	{5, "test ./test/bench -benchtime 1x -bench Veteran$"},
	{3, "test ./test/bench -benchtime 1x -bench Explore$"},
	{3, "test ./test/bench -benchtime 1x -bench OtherDays$"},
	{1, "test ./test/e2e -benchtime 1x -bench Shards$"},
	{1, "test ./test/e2e -benchtime 1x -bench Expiry$"},
	{1, "test ./test/e2e -benchtime 1x -bench Growth$"},
}

func runAll(output io.Writer, quick bool) {
	for _, b := range benchmarks {
		args, runs := append(strings.Fields(b.command), "-run", "^$", "-timeout", "1h"), b.runs
		if quick {
			args, runs = append(args, "-short"), 1
		}
		// One has a broker to fetch, and at a small size the other times only idle servers.
		if quick && (strings.Contains(b.command, "./test/kafka") || strings.Contains(b.command, "Shards")) {
			continue
		}
		// Each run gets a process of its own, so that none inherits another's heap.
		for range runs {
			test := exec.Command("go", args...)
			test.Env = append(os.Environ(), "CGO_ENABLED=0") // as in a release, where Pebble's caches are in the Go heap
			test.Stdout, test.Stderr = io.MultiWriter(output, os.Stderr), os.Stderr
			if err := test.Run(); err != nil {
				log.Fatalf("go %s: %v", b.command, err)
			}
		}
	}
}

// results maps "benchmark unit" to its value in each run.
type results map[string][]float64

var resultLine = regexp.MustCompile(`(?m)^Benchmark(\S+?)(?:-\d+)?\s+\d+\s+(.*)$`)

func read(output string) results {
	r := results{}
	for _, line := range resultLine.FindAllStringSubmatch(output, -1) {
		for fields := strings.Fields(line[2]); len(fields) >= 2; fields = fields[2:] {
			if value, err := strconv.ParseFloat(fields[0], 64); err == nil {
				r[line[1]+" "+fields[1]] = append(r[line[1]+" "+fields[1]], value)
			}
		}
	}
	return r
}

// get returns a figure of each run or, given two keys, the first over the second.
func (r results) get(key string, over ...string) ([]float64, error) {
	values := slices.Clone(r[key])
	for _, other := range over {
		if len(r[other]) != len(values) {
			return nil, fmt.Errorf("%q and %q are not from the same runs", key, other)
		}
		for i := range values {
			values[i] /= r[other][i]
		}
	}
	if len(values) == 0 {
		return nil, fmt.Errorf("no benchmark reported %q", key)
	}
	slices.Sort(values)
	return values, nil
}

func (r results) median(key string, over ...string) (string, error) {
	values, err := r.get(key, over...)
	if err != nil {
		return "", err
	}
	return figure(values[len(values)/2]), nil
}

func (r results) ratio(key string, over ...string) (string, error) {
	values, err := r.get(key, over...)
	if err != nil {
		return "", err
	}
	spread := figure(values[0]) + " to " + figure(values[len(values)-1])
	if len(values) == 1 {
		spread = "one run"
	} else if len(values) != 5 {
		spread += fmt.Sprintf(", in %d runs", len(values))
	}
	return fmt.Sprintf("**%s×** (%s)", figure(values[len(values)/2]), spread), nil
}

// figure rounds to three significant digits.
func figure(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64)
	return message.NewPrinter(language.English).Sprint(number.Decimal(rounded))
}

// orNotRun lets a figure be missing.
func orNotRun(figure func(string, ...string) (string, error)) func(string, ...string) string {
	return func(key string, over ...string) string {
		text, err := figure(key, over...)
		if err != nil {
			return "**not run**"
		}
		return text
	}
}

var bold = regexp.MustCompile(`\*\*(.+?)\*\*`)

// ratiosIn returns the name and the ratios of each row of a page that has any. The name is the row's first two cells.
func ratiosIn(page string) (names []string, ratios map[string]string) {
	ratios = map[string]string{}
	for line := range strings.Lines(page) {
		if cells := strings.Split(line, "|"); len(cells) == 6 && bold.MatchString(cells[4]) {
			name := cells[1] + "|" + cells[2]
			names = append(names, name)
			ratios[name] = strings.ReplaceAll(strings.Join(bold.FindAllString(cells[4], -1), ", "), "**", "")
		}
	}
	return names, ratios
}

// compare prints each ratio of the tables beside the one in the manual.
func compare(tables string) {
	manual, err := os.ReadFile("docs/performance.md")
	if err != nil {
		log.Fatal(err)
	}
	names, now := ratiosIn(tables)
	_, documented := ratiosIn(string(manual))
	fmt.Print("| Path | Beside | Now | In docs/performance.md |\n|---|---|---|---|\n")
	for _, name := range names {
		fmt.Printf("|%s| %s | %s |\n", name, now[name], cmp.Or(documented[name], "none"))
	}
}

func main() {
	log.SetFlags(0)
	quick := flag.Bool("quick", false, "run each benchmark once and small, and compare its ratios with the manual's")
	flag.Parse()
	var output bytes.Buffer
	for _, path := range flag.Args() {
		data, err := os.ReadFile(path)
		if err != nil {
			log.Fatal(err)
		}
		output.Write(data)
	}
	if flag.NArg() == 0 {
		runAll(&output, *quick)
	}
	measured := read(output.String())
	functions := template.FuncMap{"median": measured.median, "ratio": measured.ratio, "list": func(items ...string) []string { return items }}
	if *quick {
		functions["median"], functions["ratio"] = orNotRun(measured.median), orNotRun(measured.ratio)
	}
	_, cpu, _ := strings.Cut(regexp.MustCompile(`cpu: .*`).FindString(output.String()), " ")
	machine := fmt.Sprintf("%d cores of an %s, %s, %s", runtime.NumCPU(), cpu, runtime.GOOS, runtime.Version())
	var page strings.Builder
	if err := template.Must(template.New("tables").Funcs(functions).Parse(tables)).Execute(&page, machine); err != nil {
		log.Fatal(err)
	}
	if *quick {
		compare(page.String())
	} else {
		fmt.Print(page.String())
	}
}
