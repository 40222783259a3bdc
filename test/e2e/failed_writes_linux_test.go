package e2e

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/pipeline"
)

// TestFailedWrites makes the disk refuse writes during each kind of work in turn. A fault
// counts only if Questlog reports a refused write. Nothing that was acknowledged may be
// missing afterwards, and no file may have been broken, even if it could be repaired.
func TestFailedWrites(t *testing.T) {
	t.Parallel()
	folders, each := uint64(1), 7
	if long {
		folders, each = 4, 50 // most of the time goes in waiting, so they can share a machine
	}
	first, _ := strconv.ParseUint(cmp.Or(os.Getenv("QUESTLOG_TEST_SEED"), "1"), 10, 64)
	for seed := first; seed < first+folders; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			failWrites(t, seed, each)
		})
	}
}

func failWrites(t *testing.T, seed uint64, wanted int) {
	r := newFailingDisk(t, seed)
	kinds := []struct {
		name string
		run  func() (refused bool)
	}{
		{"load", r.duringLoad}, {"merge", r.duringMerge}, {"forget", r.duringForget}, {"sql", r.duringSQL},
		{"definition", r.duringDefinition}, {"start-up", r.duringStart}, {"forget alone", r.duringForgetAlone},
	}
	// After one of each, the cheap kinds come more often.
	later := []int{0, 0, 0, 0, 1, 1, 1, 1, 2, 3, 3, 4, 4, 5, 5, 6}
	counts := map[string]int{}
	for failed, tries := 0, 0; failed < wanted && !t.Failed(); tries++ {
		if tries > 3*wanted+10 {
			t.Fatalf("only %d of %d faults refused a write", failed, tries)
		}
		kind := kinds[later[r.rng.IntN(len(later))]]
		if failed < len(kinds) {
			kind = kinds[failed]
		}
		if kind.run() {
			counts[kind.name+" / "+r.fault.name()]++
			failed++
		}
	}
	t.Logf("%v; the engine was restarted %d times", counts, strings.Count(r.up.said(), "restarting the embedded ClickHouse"))
	r.check()
}

const refusalLog = "the disk refuses writes"

// failingDisk is `questlog up` on a disk that the test can make refuse writes.
type failingDisk struct {
	t   *testing.T
	rng *rand.Rand
	// small is true if disk is a file system of its own, which can be filled.
	disk  string
	small bool

	up       *process
	url, dsn string
	load     *load
	fault    diskFault

	batches, rejects int
	// tables were acknowledged, each with 1000 rows. So were the erasures of forgotten.
	tables, forgotten []string
}

// diskFault is a full disk, or a limit on the size of files for the engine or for every process.
type diskFault struct {
	full, engineOnly bool
	// bytes is the limit, or the room that is left.
	bytes uint64
}

func (f diskFault) name() string {
	if f.full {
		return "full disk"
	}
	return "size limit"
}

func newFailingDisk(t *testing.T, seed uint64) *failingDisk {
	r := &failingDisk{t: t, rng: rand.New(rand.NewPCG(seed, 0)), disk: t.TempDir()}
	if r.small = unix.Mount("tmpfs", r.disk, "tmpfs", 0, "size=160m") == nil; r.small {
		t.Cleanup(func() { _ = unix.Unmount(r.disk, unix.MNT_DETACH) })
	} else {
		t.Log("making a small disk needs root, so there will only be limits on the size of files")
	}
	address := freeAddress(t)
	r.url = "http://" + address
	r.load = &load{t: t, ingests: []string{r.url}, acked: map[string]string{}}
	r.up = spawn(t, r.disk, nil, "questlog", "up", "--listen", address, "--log-level", "debug", "--session-timeout", "2s",
		"--kafka-port", port(t), "--clickhouse-port", port(t))
	r.up.await("serving")
	r.dsn = endpointsOf(t, r.disk).ClickHouse
	r.store("p")
	return r
}

// batch is events whose text does not compress, so that their files are not tiny.
func (r *failingDisk) batch(player string) []events.Draft {
	r.batches++
	drafts, noise := make([]events.Draft, 100), make([]byte, 100)
	for i := range drafts {
		for j := range noise {
			noise[j] = byte(r.rng.Uint32())
		}
		drafts[i] = events.Draft{ID: fmt.Sprint(r.batches, "-", i), Type: "said", Time: time.Now(), Player: player, Text: hex.EncodeToString(noise)}
	}
	return drafts
}

// store sends a batch and a reject, and waits until they are in ClickHouse.
func (r *failingDisk) store(player string) {
	r.load.send(r.t.Context(), r.batch(player))
	if call(r.t.Context(), "POST", r.url+"/v1/events", []map[string]int{{"no_event": r.batches}}, new(any)) == http.StatusOK {
		r.rejects++
	}
	awaitNoLag(r.t, r.url)
}

func (r *failingDisk) chooseFault(largest int) {
	r.fault = diskFault{full: r.small && r.rng.IntN(5) < 2, engineOnly: r.rng.IntN(3) > 0, bytes: uint64(r.rng.IntN(largest))}
}

// impose starts the fault, on a running process if there is one, and returns what ends it.
func (r *failingDisk) impose(pid int) (lift func()) {
	if !r.fault.full {
		limitFiles(pid, r.fault.bytes, r.fault.engineOnly)
		return func() { limitFiles(pid, unix.RLIM_INFINITY, false) }
	}
	ballast, err := os.Create(filepath.Join(r.disk, "ballast"))
	if err != nil {
		r.t.Fatal(err)
	}
	var size int64
	fill := func() {
		var disk unix.Statfs_t
		_ = unix.Statfs(r.disk, &disk)
		if room := int64(disk.Bavail)*disk.Bsize - int64(r.fault.bytes); room > 0 && unix.Fallocate(int(ballast.Fd()), 0, size, room) == nil {
			size += room
		}
	}
	fill()
	var filler sync.WaitGroup
	filling, stop := context.WithCancel(r.t.Context())
	filler.Go(func() { // merges give room back
		for pipeline.Sleep(filling, 10*time.Millisecond) == nil {
			fill()
		}
	})
	return func() {
		stop()
		filler.Wait()
		_, _ = ballast.Close(), os.Remove(ballast.Name())
	}
}

// limitFiles limits the size of a process's files, and its engine's.
func limitFiles(pid int, size uint64, engineOnly bool) {
	if pid == 0 {
		return
	}
	limit := &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}
	if !engineOnly {
		_ = unix.Prlimit(pid, unix.RLIMIT_FSIZE, limit, nil) // it may have ended
	}
	for _, child := range childrenOf(pid) {
		_ = unix.Prlimit(child, unix.RLIMIT_FSIZE, limit, nil)
	}
}

// limited has a command start under the fault, if that is a limit.
func (r *failingDisk) limited(cmd *exec.Cmd) *exec.Cmd {
	if !r.fault.full {
		script := fmt.Sprintf(`ulimit -S -f %d && exec "$@"`, r.fault.bytes/512)
		cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", script, "sh"}, cmd.Args...)
	}
	return cmd
}

// during imposes the fault at a random moment of some work. Once a write has been refused the
// fault ends at once, or outlasts the engine's patience, or Questlog is killed and started again.
func (r *failingDisk) during(work func(context.Context)) (refused bool) {
	delay, ending := time.Duration(r.rng.IntN(60)-40)*time.Millisecond, r.rng.IntN(10)
	before := len(r.up.said())
	ctx, cancel := context.WithTimeout(r.t.Context(), 2*time.Minute)
	defer cancel()
	done := make(chan struct{})
	go func() {
		defer close(done)
		time.Sleep(-delay)
		work(ctx)
	}()
	time.Sleep(delay)
	lift := r.impose(r.up.cmd.Process.Pid)
	for quiet := 0; !refused && quiet < 50 && ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		refused = strings.Contains(r.up.said()[before:], refusalLog)
		select {
		case <-done:
			quiet++
		default:
		}
	}
	crash := refused && ending == 0
	if crash {
		r.up.kill()
	} else if refused && ending < 4 {
		time.Sleep(2300 * time.Millisecond)
	}
	if lift(); crash {
		r.restart()
	}
	<-done
	return refused
}

func (r *failingDisk) restart() {
	before := len(r.up.said())
	r.up.start()
	embeddedtest.WaitFor(r.t, "up to serve", func() bool { return strings.Contains(r.up.said()[before:], "serving") })
}

// sql reports whether a statement was acknowledged.
func (r *failingDisk) sql(ctx context.Context, sql string) bool {
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, r.dsn, strings.NewReader(sql))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return err == nil && response.StatusCode == http.StatusOK
}

func (r *failingDisk) duringLoad() bool {
	batches := [][]events.Draft{r.batch("p"), r.batch("q"), r.batch("r")}
	r.chooseFault(15_000)
	return r.during(func(ctx context.Context) {
		for _, batch := range batches {
			r.load.send(ctx, batch)
		}
	})
}

func (r *failingDisk) duringMerge() bool {
	r.store("p")
	r.chooseFault(20_000)
	return r.during(func(ctx context.Context) {
		r.sql(ctx, "OPTIMIZE TABLE event_log FINAL")
		r.sql(ctx, "OPTIMIZE TABLE reject_log FINAL")
	})
}

func (r *failingDisk) duringDefinition() bool {
	r.batches++
	table := fmt.Sprint("own_", r.batches)
	r.chooseFault(400)
	return r.during(func(ctx context.Context) {
		if r.sql(ctx, "CREATE TABLE "+table+" (a UInt64) ENGINE = MergeTree ORDER BY a") && r.sql(ctx, "INSERT INTO "+table+" SELECT number FROM numbers(1000)") {
			r.tables = append(r.tables, table)
		}
	})
}

// duringSQL sorts through temporary files, and writes the result to the same disk.
func (r *failingDisk) duringSQL() bool {
	const rows, query = 50_000, `SELECT intHash64(number) AS n FROM numbers(50000) ORDER BY n
		SETTINGS max_block_size = 10000, max_bytes_before_external_sort = 1, max_bytes_ratio_before_external_sort = 0`
	result, err := os.Create(filepath.Join(r.disk, "result.csv"))
	if err != nil {
		r.t.Fatal(err)
	}
	defer result.Close()
	r.chooseFault(60_000)
	return r.during(func(context.Context) {
		cmd := command(r.disk, nil, "questlog", "sql", query, "--format", "CSVWithNames")
		cmd.Stdout = result
		if cmd.Run() == nil {
			if written, _ := os.ReadFile(result.Name()); strings.Count(string(written), "\n") != 1+rows {
				r.t.Errorf("sql succeeded with %d lines of %d", strings.Count(string(written), "\n"), 1+rows)
			}
		}
	})
}

// victim returns a player whose events are stored, and may be erased.
func (r *failingDisk) victim() string {
	player := fmt.Sprint("victim-", r.batches)
	r.store(player)
	for key := range r.load.acked {
		if strings.HasPrefix(key, player+" ") {
			delete(r.load.acked, key)
		}
	}
	return player
}

func (r *failingDisk) duringForget() bool {
	player := r.victim()
	r.sql(r.t.Context(), "OPTIMIZE TABLE event_log FINAL") // so that the rewrite takes in other players
	r.chooseFault(20_000)
	return r.during(func(context.Context) {
		if _, _, err := try(r.disk, nil, "forget", player); err == nil {
			r.forgotten = append(r.forgotten, player)
		}
	})
}

// duringForgetAlone runs a forget that holds the folder itself, and has the fault from start to end.
func (r *failingDisk) duringForgetAlone() bool {
	player := r.victim()
	r.up.stop()
	r.chooseFault(200_000)
	lift := r.impose(0)
	forget := r.limited(command(r.disk, nil, "questlog", "forget", player))
	defer time.AfterFunc(time.Minute, func() { _ = forget.Process.Signal(unix.SIGQUIT) }).Stop()
	said, err := forget.CombinedOutput()
	lift()
	if err == nil {
		r.forgotten = append(r.forgotten, player)
	} else if forget.ProcessState.ExitCode() != 1 || !namesRefusal(string(said)) {
		r.t.Errorf("forget hung, or failed and did not say why: %.3000s", said)
	}
	r.restart()
	return namesRefusal(string(said))
}

func namesRefusal(said string) bool {
	return strings.Contains(said, "file too large") || strings.Contains(strings.ToLower(said), "no space left")
}

// duringStart starts under the fault, with events in the log that are not yet stored.
func (r *failingDisk) duringStart() (refused bool) {
	r.load.send(r.t.Context(), r.batch("p"))
	r.up.kill()
	r.chooseFault([]int{600, 20_000}[r.rng.IntN(2)])
	lift := r.impose(0)
	starting := &process{t: r.t, name: "questlog", make: func() *exec.Cmd { return r.limited(r.up.make()) }}
	starting.start()
	for serving := 0; !refused && serving < 100; time.Sleep(10 * time.Millisecond) {
		said := starting.said()
		refused = namesRefusal(said)
		if strings.Contains(said, "serving") || strings.Contains(said, "questlog: ") {
			serving++
		}
	}
	time.Sleep(time.Duration(r.rng.IntN(300)) * time.Millisecond)
	_, _ = starting.cmd.Process.Kill(), starting.cmd.Wait() // it may have given up
	_, _ = io.WriteString(r.up, strings.ReplaceAll(starting.said(), "serving", "up"))
	lift()
	r.restart()
	return refused
}

func (r *failingDisk) check() {
	t := r.t
	awaitNoLag(t, r.url)
	r.up.kill()
	r.restart()
	get[any](t, r.url+"/readyz")
	r.load.check(questlog(t, r.disk, "sql", storedQuery))
	ask := func(sql string) string { return questlog(t, r.disk, "sql", sql) }
	if got, _ := strconv.Atoi(ask("SELECT uniqExact(raw) FROM rejects WHERE raw LIKE '%no_event%'")); got < r.rejects {
		t.Errorf("%d rejects are left of %d", got, r.rejects)
	}
	if got := ask("SELECT count() FROM events WHERE has(['" + strings.Join(r.forgotten, "','") + "'], player)"); got != "0" {
		t.Errorf("%s events are left of players whose erasure succeeded", got)
	}
	whole := ask("SELECT name FROM system.tables WHERE startsWith(name, 'own_') AND total_rows = 1000") + "\n"
	for _, table := range r.tables {
		if !strings.Contains(whole, table+"\n") {
			t.Errorf("table %s was acknowledged, and is not whole", table)
		}
	}
	for line := range strings.Lines(ask("CHECK ALL TABLES SETTINGS check_query_single_value_result = 0")) {
		if fields := strings.Split(line, "\t"); fields[3] != "1" {
			t.Errorf("a part is broken: %s", line)
		}
	}
	for _, sign := range []string{"were broken", "EVENTS MAY BE LOST"} {
		if strings.Contains(r.up.said(), sign) {
			t.Errorf("the log says %q", sign)
		}
	}
}
