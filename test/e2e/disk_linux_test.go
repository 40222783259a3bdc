package e2e

import (
	"errors"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
)

func smallDisk(t *testing.T) string {
	t.Helper()
	disk := t.TempDir()
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=96m"); err != nil {
		t.Skipf("making a small disk needs root: %v", err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(disk, syscall.MNT_DETACH) })
	return disk
}

func TestTableMadeOnAFullDiskIsNeverAcknowledgedAndThenLost(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t)
	infra := spawn(t, disk, nil, "questlog", "infra")
	infra.await("QUESTLOG_PARTITIONS")
	questlog(t, disk, "sql", "SELECT 1")
	const create = "CREATE TABLE IF NOT EXISTS t (a Int8) ENGINE = MergeTree ORDER BY a"
	ballast := filepath.Join(disk, "ballast")
	if os.WriteFile(ballast, make([]byte, 96<<20), 0o600) == nil {
		t.Fatal("the disk is not full")
	}
	if status := call(t.Context(), "POST", infra.await(`QUESTLOG_CLICKHOUSE=(\S+)\n`)+"?query="+url.QueryEscape(create), nil, new(any)); status != http.StatusServiceUnavailable {
		t.Errorf("on a full disk: %d", status)
	}
	if err := os.Remove(ballast); err != nil {
		t.Fatal(err)
	}
	questlog(t, disk, "sql", create)
	infra.kill()
	if got := questlog(t, disk, "sql", "SELECT count() FROM t"); got != "0" {
		t.Errorf("after a restart: %q", got)
	}
}

func TestFullDiskAcknowledgesNothingThatIsNotStored(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t)
	dir, address, data := project(t, playtest), freeAddress(t), filepath.Join(disk, "data")
	up, urls := spawn(t, dir, nil, "questlog", "up", "--listen", address, "--data", data), []string{"http://" + address}
	load := startLoad(t, urls, urls)

	ballast := filepath.Join(disk, "ballast")
	fill := func() {
		load.awaitBoards(50)
		file, err := os.Create(ballast)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		probe := events.Draft{ID: "probe", Type: "x", Time: time.Now(), Player: "probe", Text: string(make([]byte, 4096))}
		embeddedtest.WaitFor(t, "events to be refused", func() bool {
			for err = nil; err == nil; { // again each time, as merges give space back
				_, err = file.Write(make([]byte, 1<<20))
			}
			return attempt(t.Context(), "POST", urls[0]+"/v1/events", probe, new(any)) != http.StatusOK
		})
	}
	// First the disk gets room again under a running process, and then only after a crash.
	for _, crash := range []bool{false, true} {
		if fill(); crash {
			up.kill()
		}
		if err := os.Remove(ballast); err != nil {
			t.Fatal(err)
		}
		if crash {
			up.start()
		}
	}
	load.awaitBoards(20)
	load.stop()
	awaitNoLag(t, urls[0])
	load.check(questlog(t, dir, "sql", "--data", data, storedQuery))
}

func TestALearnerWhoseOwnDiskIsFullIsNotReady(t *testing.T) {
	t.Parallel()
	dir, disk := t.TempDir(), smallDisk(t)
	if err := errors.Join(os.Mkdir(filepath.Join(dir, "questlog-data"), 0o700), os.Symlink(disk, filepath.Join(dir, "questlog-data", "players"))); err != nil {
		t.Fatal(err)
	}
	url := spawn(t, dir, nil, "questlog", "up", "--listen", "127.0.0.1:0").await(`"url": "([^"]+)"`)
	get[any](t, url+"/readyz")
	filler := filepath.Join(disk, "filler")
	_ = os.WriteFile(filler, make([]byte, 96<<20), 0o600) // which fails once the disk is full
	if status := call(t.Context(), "GET", url+"/readyz", nil, new(any)); status != http.StatusServiceUnavailable {
		t.Errorf("/readyz gives %d", status)
	}
	if err := os.Remove(filler); err != nil {
		t.Fatal(err)
	}
	get[any](t, url+"/readyz")
}
