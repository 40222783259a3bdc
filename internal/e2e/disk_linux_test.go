package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
)

func TestFullDiskAcknowledgesNothingThatIsNotStored(t *testing.T) {
	t.Parallel()
	disk := t.TempDir()
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=96m"); err != nil {
		t.Skipf("making a small disk needs root: %v", err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(disk, syscall.MNT_DETACH) })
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
			return call(t.Context(), "POST", urls[0]+"/v1/events", probe, new(any)) != http.StatusOK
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
