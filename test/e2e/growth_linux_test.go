package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/questlog/questlog/test/bench"
)

// BenchmarkGrowth puts the same 20,000 players through each command with 1 and
// with 10 million events, and reports its seconds and its process's peak memory,
// which includes the embedded servers.
func BenchmarkGrowth(b *testing.B) {
	for _, millions := range []int{1, 10} {
		b.Run(fmt.Sprint(millions, "M"), func(b *testing.B) {
			for b.Loop() {
				g := growth{b, b.TempDir()}
				g.commands(bench.Scaled(millions * 1_000_000))
				g.server()
			}
		})
	}
}

type growth struct {
	*testing.B
	dir string
}

func (g growth) report(name string, started time.Time, peakKB int64) {
	g.ReportMetric(time.Since(started).Seconds(), name+"-s")
	g.ReportMetric(float64(peakKB)/1024, name+"-MB")
}

func writeEvents(tb testing.TB, path string, events iter.Seq2[string, []byte]) {
	file, err := os.Create(path)
	stopOn(tb, err)
	out := bufio.NewWriter(file)
	for _, data := range events {
		_, _ = out.Write(append(data, '\n'))
	}
	stopOn(tb, errors.Join(out.Flush(), file.Close()))
}

func (g growth) commands(events int) {
	writeEvents(g, g.dir+"/events.jsonl", bench.Telemetry(events, 20_000))
	for _, args := range [][]string{{"import", "events.jsonl"}, {"report", bench.Experiment}, {"rebuild"}} {
		cmd, started := command(g.dir, nil, "questlog", args...), time.Now()
		var said strings.Builder
		cmd.Stdout, cmd.Stderr = &said, &said
		if err := cmd.Start(); err != nil {
			g.Fatal(err)
		}
		done, peak := make(chan error, 1), int64(0)
		go func() { done <- cmd.Wait() }()
		for ; len(done) == 0; time.Sleep(20 * time.Millisecond) {
			peak = max(peak, peakKB(cmd.Process.Pid))
		}
		if err := <-done; err != nil {
			g.Fatalf("%v: %v\n%s", args, err, &said)
		}
		g.report(args[0], started, peak)
	}
}

// peakKB adds up the peak memory of a process and of its engine.
func peakKB(pid int) (kb int64) {
	for _, pid := range append(childrenOf(pid), pid) {
		if p, err := procfs.NewProc(pid); err == nil {
			status, _ := p.NewStatus() // it may have ended
			kb += int64(status.VmHWM >> 10)
		}
	}
	return kb
}

func (g growth) server() {
	address := freeAddress(g)
	started, up := time.Now(), spawn(g, g.dir, nil, "questlog", "up", "--listen", address)
	peak := func() int64 { return peakKB(up.cmd.Process.Pid) }
	get[any](g, "http://"+address+"/readyz")
	g.report("restart", started, peak())

	// A write to every partition, so that the broker cannot trust what it saved when it last stopped.
	var writes strings.Builder
	for i := range 100 {
		fmt.Fprintf(&writes, `{"id":"last","type":"x","time":1,"player":"%d"}`+"\n", i)
	}
	// And a player whose own events do not grow with the log.
	for player, data := range bench.Telemetry(200, 1) {
		fmt.Fprintln(&writes, strings.ReplaceAll(string(data), player, "watched"))
	}
	g.fetch("POST", "http://"+address+"/v1/events", writes.String())
	up.kill()
	started = time.Now()
	up.start()
	get[any](g, "http://"+address+"/readyz")
	g.report("crash-restart", started, peak())

	// The report service starts with a report of its own, which the pages should not be charged for.
	g.fetch("GET", "http://"+address+"/v1/experiments/"+bench.Experiment, "")
	for _, page := range [][2]string{{"overview", "/"}, {"experiment", "/experiment?id=" + bench.Experiment}, {"quests", "/quests"}, {"player", "/player?id=watched"}} {
		_ = os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", up.cmd.Process.Pid), []byte("5"), 0) // resets the peak
		started = time.Now()
		g.fetch("GET", "http://"+address+page[1], "")
		g.report(page[0]+"-page", started, peak())
	}
	up.kill()
}

func (g growth) fetch(method, url, body string) {
	request, _ := http.NewRequest(method, url, strings.NewReader(body))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		g.Fatal(err)
	}
	defer response.Body.Close()
	if answer, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		g.Fatalf("%s: %s", url, answer)
	}
}
