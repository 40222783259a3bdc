//go:build unix

package chdb

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// writePatience is how long a write waits for the disk to take it.
const writePatience = 2 * time.Second

// writeGuard stands between libchdb and the C library's write.
//
// libchdb has ClickHouse's check of write's result taken out (in
// WriteBufferFromFileDescriptor::nextImpl). It leaves a short file, commits the insert,
// merge, mutation or definition, and deletes the good files that this replaces. So a
// failed write to a file never returns to it: the write is tried again for a while,
// and then the process ends. ClickHouse writes under temporary names and renames when
// all is written, so it takes that as it takes kill -9, and keeps what it had before.
type writeGuard struct {
	errnoLocation uintptr
	// statusFile holds only the engine's process id. A full disk should not keep the tables from being read.
	statusFile string
}

// guardWrites points the library's imports of write at a writeGuard.
func guardWrites(library uintptr, libraryPath, dir string) error {
	libcWrite, err1 := purego.Dlsym(purego.RTLD_DEFAULT, "write")
	errnoLocation, err2 := purego.Dlsym(purego.RTLD_DEFAULT, errnoFunction)
	slots, err3 := importSlots(library, libraryPath)
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	guard := writeGuard{errnoLocation: errnoLocation, statusFile: filepath.Join(dir, "status")}
	guarded, found := purego.NewCallback(guard.write), false
	for _, table := range slots {
		for i := range table {
			if table[i] != libcWrite {
				continue
			}
			if err := makeWritable(&table[i]); err != nil {
				return fmt.Errorf("guard the engine's writes: %w", err)
			}
			table[i], found = guarded, true
		}
	}
	if !found {
		return errors.New("the engine's writes cannot be guarded")
	}
	return nil
}

func (g writeGuard) write(fd int32, data *byte, size uintptr) int {
	for tries := 0; ; tries++ {
		const pause = 20 * time.Millisecond
		written, err := unix.Write(int(fd), unsafe.Slice(data, size))
		errno, failed := errors.AsType[syscall.Errno](err)
		if !failed {
			return written
		}
		if errno == syscall.EINTR || !g.protects(int(fd)) {
			location, _, _ := purego.SyscallN(g.errnoLocation)
			*pointerTo[int32](location) = int32(errno)
			return -1
		}
		last := tries == int(writePatience/pause)
		if tries == 0 || last {
			fmt.Printf(refusedReport, int(errno))
		}
		if last {
			syscall.Exit(exitWriteFailed)
		}
		time.Sleep(pause)
	}
}

// protects is false of pipes and sockets, whose failures are ordinary, and are checked.
func (g writeGuard) protects(fd int) bool {
	var file, status unix.Stat_t
	if unix.Fstat(fd, &file) != nil || file.Mode&unix.S_IFMT != unix.S_IFREG {
		return false
	}
	return unix.Stat(g.statusFile, &status) != nil || status.Dev != file.Dev || status.Ino != file.Ino
}

// section is a range of addresses in the library, counted from where it is loaded.
type section struct{ start, size uint64 }

// importSlots returns the tables in which the loader has put the addresses of what the library imports.
func importSlots(library uintptr, path string) ([][]uintptr, error) {
	var dladdr func(address uintptr, info *[4]uintptr) int32
	anchor, err1 := purego.Dlsym(library, "chdb_query_cmdline")
	sections, err2 := importSections(path)
	if err := errors.Join(err1, err2, bind(&dladdr, purego.RTLD_DEFAULT, "dladdr")); err != nil {
		return nil, err
	}
	var info [4]uintptr // Dl_info, whose second field is where the library is loaded
	if dladdr(anchor, &info) == 0 {
		return nil, errors.New("the loader does not know where the library is")
	}
	var tables [][]uintptr
	for _, s := range sections {
		tables = append(tables, unsafe.Slice(pointerTo[uintptr](info[1]+uintptr(s.start)), s.size/uint64(unsafe.Sizeof(anchor))))
	}
	return tables, nil
}

func makeWritable(slot *uintptr) error {
	pageSize := uintptr(os.Getpagesize())
	page := pointerTo[byte](uintptr(unsafe.Pointer(slot)) &^ (pageSize - 1))
	return unix.Mprotect(unsafe.Slice(page, pageSize), unix.PROT_READ|unix.PROT_WRITE)
}

// pointerTo makes a pointer of an address that is not in Go's memory.
func pointerTo[T any](address uintptr) *T { return *(**T)(unsafe.Pointer(&address)) }
