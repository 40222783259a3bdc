package embeddedtest

import (
	"flag"
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"
)

// Prepare readies a process for tests that use servers, and returns a function to call after them. Main calls it.
func Prepare() (cleanUp func()) {
	// Such tests often wait on a timeout, so unless -parallel says otherwise, more run at once than a small machine has cores.
	_ = flag.Set("test.parallel", strconv.Itoa(max(runtime.GOMAXPROCS(0), 5))) // it is a number
	flag.Parse()
	// The servers sync every write, which on a disk is half of what a small insert costs. Only a benchmark needs to pay that.
	if Benchmarking() || os.Getenv("TMPDIR") != "" || !holdsTests(memory) {
		return func() {}
	}
	dir, err := os.MkdirTemp(memory, "questlog-")
	if err == nil {
		err = os.Setenv("TMPDIR", dir)
	}
	if err != nil {
		panic(err)
	}
	return func() { _ = os.RemoveAll(dir) }
}

// Benchmarking reports whether the process runs benchmarks. Prepare must have been called.
func Benchmarking() bool { return flag.Lookup("test.bench").Value.String() != "" }

// memory is Linux's file system in memory.
const memory = "/dev/shm"

// holdsTests reports whether a folder has room for the tests' files, and lets their programs run.
func holdsTests(dir string) bool {
	const room, noExec = 4 << 30, 8
	var system unix.Statfs_t
	return unix.Statfs(dir, &system) == nil && system.Bavail > room/uint64(system.Bsize) && system.Flags&noExec == 0
}
