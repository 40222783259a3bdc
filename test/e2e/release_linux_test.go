package e2e

import (
	"iter"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/segmentio/kafka-go"

	"github.com/questlog/questlog/test/bench"
)

// lastRelease is the commit that these benchmarks set the working tree against.
const lastRelease = "1ef78c7"

// released returns a folder with its programs: the one that QUESTLOG_TEST_RELEASE names, or else one that is built from git.
func released(b *testing.B) string {
	if dir := os.Getenv("QUESTLOG_TEST_RELEASE"); dir != "" {
		return dir
	}
	dir := b.TempDir()
	build := exec.Command("sh", "-c", `git -C ../.. archive "$1" | tar -xC "$2" && cd "$2" && go build -trimpath -o bin/ ./cmd/questlog ./cmd/learner`, "sh", lastRelease, dir)
	if out, err := build.CombinedOutput(); err != nil {
		b.Fatalf("build %s: %v\n%s", lastRelease, err, out)
	}
	return filepath.Join(dir, "bin")
}

func cpuSeconds(p *os.ProcessState) float64 { return (p.UserTime() + p.SystemTime()).Seconds() }

// BenchmarkBulk has each release import one file of 10 million events, and then rebuild. The CPU time includes the embedded servers'.
func BenchmarkBulk(b *testing.B) {
	releases, file := []string{released(b), bin}, filepath.Join(b.TempDir(), "events.jsonl")
	writeEvents(b, file, bench.LiveTelemetry(bench.Scaled(10_000_000), bench.Scaled(20_000)))
	for b.Loop() {
		dirs := []string{b.TempDir(), b.TempDir()}
		for _, args := range [][]string{{"import", file}, {"rebuild"}} {
			var seconds, cpu [2]float64
			for i, programs := range releases {
				cmd, started := command(dirs[i], nil, filepath.Join(programs, "questlog"), args...), time.Now()
				if out, err := cmd.CombinedOutput(); err != nil {
					b.Fatalf("%v: %v\n%s", cmd.Args, err, out)
				}
				seconds[i], cpu[i] = time.Since(started).Seconds(), cpuSeconds(cmd.ProcessState)
			}
			b.ReportMetric(seconds[0]/seconds[1], args[0]+"-x-release")
			b.ReportMetric(cpu[0]/cpu[1], args[0]+"-x-release-by-cpu")
			b.ReportMetric(cpu[1], args[0]+"-cpu-s")
		}
	}
}

// BenchmarkVeteranEvents has each release's learner follow the events of more veterans than either keeps in memory, 100 at a time and
// at most 10,000 a second. It counts all that the learner does from then until it has stopped, and all that it writes, to disk and to Kafka.
func BenchmarkVeteranEvents(b *testing.B) {
	old := released(b)
	for b.Loop() {
		oldCPU, oldBytes := followVeterans(b, old)
		cpu, bytes := followVeterans(b, bin)
		b.ReportMetric(cpu/oldCPU, "cpu-x-release")
		b.ReportMetric(bytes/oldBytes, "bytes-x-release")
		b.ReportMetric(1e6*cpu, "cpu-us/event")
		b.ReportMetric(bytes, "B/event")
	}
}

// followVeterans returns the seconds of CPU time, and the bytes written, for an event.
func followVeterans(b *testing.B, programs string) (cpu, bytes float64) {
	const past = bench.VeteranRounds
	veterans, rounds := 4000, 12
	if testing.Short() {
		veterans, rounds = 2000, 4
	}
	dir := project(b, "quests: quests.csv")
	infra := spawn(b, dir, nil, filepath.Join(programs, "questlog"), "infra")
	defer infra.stop()
	var env []string
	for _, name := range []string{"KAFKA", "CLICKHOUSE", "PARTITIONS"} {
		env = append(env, infra.await("export (QUESTLOG_"+name+`=\S+)\n`))
	}
	start := func() *process {
		learner := spawn(b, dir, env, filepath.Join(programs, "learner"), "--listen", "127.0.0.1:0", "--state", "state")
		get[any](b, learner.await(`"url":"([^"]+)"`)+"/readyz")
		return learner
	}
	topic := eventsTopic{b, kafka.TCP(strings.TrimPrefix(env[0], "QUESTLOG_KAFKA="))}

	learner := start()
	topic.send(bench.QuestRounds(veterans, 0, past), 2000, 0)
	learner.awaitIdle()
	learner.stop()

	learner = start()
	learner.awaitIdle()
	cpuBefore, bytesBefore := used(b, learner.cmd.Process.Pid)
	sent := topic.send(bench.QuestRounds(veterans, past, past+rounds), 100, 10*time.Millisecond)
	// Waiting for a process adds all that it wrote to its parent's count.
	_, own := used(b, os.Getpid())
	learner.stop()
	_, both := used(b, os.Getpid())
	return (cpuSeconds(learner.cmd.ProcessState) - cpuBefore) / float64(sent), (both - own - bytesBefore) / float64(sent)
}

// used returns a process's seconds of CPU time so far, and the bytes that it has written.
func used(b testing.TB, pid int) (cpu, bytes float64) {
	p, err := procfs.NewProc(pid)
	stopOn(b, err)
	stat, err := p.Stat()
	stopOn(b, err)
	io, err := p.IO()
	stopOn(b, err)
	return stat.CPUTime(), float64(io.WChar)
}

// eventsTopic is used as a game's server would, which works with any release.
type eventsTopic struct {
	*testing.B
	broker net.Addr
}

const eventsTopicName = "questlog-events"

// send writes events in batches, which begin at least so far apart, and returns how many there were once the learner has folded them.
func (t eventsTopic) send(events iter.Seq2[string, []byte], batch int, apart time.Duration) (sent int) {
	writer := &kafka.Writer{
		Addr: t.broker, Topic: eventsTopicName, Balancer: kafka.Murmur2Balancer{}, RequiredAcks: kafka.RequireAll, BatchSize: batch, BatchTimeout: time.Millisecond,
	}
	defer writer.Close()
	var messages []kafka.Message
	last := time.Now()
	for player, data := range events {
		if messages = append(messages, kafka.Message{Key: []byte(player), Value: data}); len(messages) == batch {
			time.Sleep(apart - time.Since(last))
			last = time.Now()
			stopOn(t, writer.WriteMessages(t.Context(), messages...))
			messages = nil
		}
		sent++
	}
	stopOn(t, writer.WriteMessages(t.Context(), messages...))
	for t.learnerIsBehind() {
		time.Sleep(100 * time.Millisecond)
	}
	return sent
}

func (t eventsTopic) learnerIsBehind() bool {
	client, partitions := kafka.Client{Addr: t.broker}, []int{0, 1, 2, 3}
	var wanted []kafka.OffsetRequest
	for _, p := range partitions {
		wanted = append(wanted, kafka.LastOffsetOf(p))
	}
	ends, err := client.ListOffsets(t.Context(), &kafka.ListOffsetsRequest{Topics: map[string][]kafka.OffsetRequest{eventsTopicName: wanted}})
	stopOn(t, err)
	committed, err := client.OffsetFetch(t.Context(), &kafka.OffsetFetchRequest{GroupID: "questlog-learner", Topics: map[string][]int{eventsTopicName: partitions}})
	stopOn(t, err)
	var lag int64
	for _, p := range ends.Topics[eventsTopicName] {
		lag += p.LastOffset
	}
	for _, p := range committed.Topics[eventsTopicName] {
		lag -= p.CommittedOffset
	}
	return lag > 0
}

// awaitIdle returns once the process has used next to no CPU time for two seconds, as a learner does some things after a pause.
func (p *process) awaitIdle() {
	for before := -1.0; ; time.Sleep(2 * time.Second) {
		now, _ := used(p.t, p.cmd.Process.Pid)
		if now-before < 0.1 {
			return
		}
		before = now
	}
}

func stopOn(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
