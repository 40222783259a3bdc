package e2e

import (
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
)

func childrenOf(pid int) (children []int) {
	all, _ := procfs.AllProcs()
	for _, p := range all {
		if stat, err := p.Stat(); err == nil && stat.PPID == pid {
			children = append(children, p.PID)
		}
	}
	return children
}

func TestEmbeddedServersRecover(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	up := spawn(t, dir, nil, "questlog", "up", "--listen", "127.0.0.1:0")
	url, pid := up.await(`"url": "([^"]+)"`), up.cmd.Process.Pid
	stores := func(t *testing.T, id string) {
		embeddedtest.WaitFor(t, "an event to be accepted", func() bool {
			return attempt(t.Context(), "POST", url+"/v1/events", events.Draft{ID: id, Type: "x", Time: time.Now(), Player: "p"}, new(any)) == http.StatusOK
		})
		awaitNoLag(t, url)
		if got := questlog(t, dir, "sql", "SELECT count() FROM events WHERE id = '"+id+"'"); got != "1" {
			t.Errorf("%s are stored", got)
		}
	}

	t.Run("from more idle connections than they have files", func(t *testing.T) {
		if err := unix.Prlimit(pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 1024, Max: 1024}, nil); err != nil {
			t.Fatal(err)
		}
		broker := endpointsOf(t, dir).Kafka
		var idle []net.Conn
		for range 1100 {
			conn, err := net.Dial("tcp", broker)
			if err != nil {
				t.Fatal(err)
			}
			idle = append(idle, conn)
		}
		up.await("too many open files")
		for _, conn := range idle {
			_ = conn.Close()
		}
		stores(t, "after the flood")
	})

	t.Run("from the engine's death", func(t *testing.T) {
		if err := unix.Kill(childrenOf(pid)[0], unix.SIGKILL); err != nil {
			t.Fatal(err)
		}
		stores(t, "after the crash")
	})

	t.Run("and a result that does not fit is an error", func(t *testing.T) {
		full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
		if err != nil {
			t.Fatal(err)
		}
		defer full.Close()
		var stderr strings.Builder
		query := command(dir, nil, "questlog", "sql", "SELECT * FROM events", "--format", "CSVWithNames")
		query.Stdout, query.Stderr = full, &stderr
		if query.Run() == nil || !strings.Contains(stderr.String(), "no space left") {
			t.Errorf("%v: %s", query.ProcessState, &stderr)
		}
	})

	engine := childrenOf(pid)[0]
	up.kill()
	embeddedtest.WaitFor(t, "the engine to end with its parent", func() bool {
		p, err := procfs.NewProc(engine)
		stat, _ := p.Stat()
		return err != nil || stat.State == "Z"
	})
}
