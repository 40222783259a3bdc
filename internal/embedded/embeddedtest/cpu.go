package embeddedtest

import (
	"context"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
)

// CPU returns the processor time that this process and the embedded ClickHouse have used
// so far. The latter is counted in hundredths of a second, and only on Linux.
func CPU(tb testing.TB) time.Duration {
	tb.Helper()
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		tb.Fatal(err)
	}
	used := time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	if firstEngine.Load() == nil {
		return used
	}
	pid, err := firstEngine.Load().EnginePID(context.Background())
	if err != nil {
		tb.Fatal(err)
	}
	engine, err := procfs.NewProc(pid)
	if err != nil {
		tb.Skipf("the engine's processor time cannot be read here: %v", err)
	}
	stat, err := engine.Stat()
	if err != nil {
		tb.Fatal(err)
	}
	return used + time.Duration(stat.CPUTime()*float64(time.Second))
}
