package config

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// isOpenForWriting asks for a lease, which the kernel refuses while a file has a writer. It answers only the file's owner.
func isOpenForWriting(path string) (open, known bool) {
	file, err := os.Open(path)
	if err != nil {
		return false, false
	}
	defer file.Close() // which ends the lease
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	open = errors.Is(err, unix.EAGAIN) && !onNFS(file) // which refuses most leases
	return open, open || err == nil
}

func onNFS(file *os.File) bool {
	var system unix.Statfs_t
	return unix.Fstatfs(int(file.Fd()), &system) == nil && slices.Contains([]uint32{unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC}, uint32(system.Type))
}

// writers follows the writes to files that belong to someone else.
type writers struct {
	inotify int
	// open has each file that has been written to since it was last closed, by its folder's watch and its name.
	open map[watchedFile]bool
}

type watchedFile struct {
	folder int32
	name   string
}

func watchWriters() *writers {
	inotify, _ := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC) // it is then -1, and no writer is seen
	return &writers{inotify: inotify, open: map[watchedFile]bool{}}
}

// hasOne reports whether a file is being written.
func (w *writers) hasOne(path string) bool {
	if open, known := isOpenForWriting(path); known {
		return open
	}
	return w.seenWriting(path)
}

// seenWriting reports whether a file has been written to and not closed, since it was first asked about.
func (w *writers) seenWriting(path string) bool {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	folder, _ := unix.InotifyAddWatch(w.inotify, filepath.Dir(path), unix.IN_MODIFY|unix.IN_CLOSE_WRITE|unix.IN_MOVED_TO|unix.IN_DELETE)
	w.readEvents()
	return w.open[watchedFile{int32(folder), filepath.Base(path)}]
}

func (w *writers) readEvents() {
	buffer := make([]byte, 64<<10)
	for n, _ := unix.Read(w.inotify, buffer); n > 0; n, _ = unix.Read(w.inotify, buffer) {
		for rest := buffer[:n]; len(rest) > 0; {
			var event unix.InotifyEvent
			size, _ := binary.Decode(rest, binary.NativeEndian, &event) // the kernel gives whole events
			file := watchedFile{event.Wd, unix.ByteSliceToString(rest[size:][:event.Len])}
			switch rest = rest[size+int(event.Len):]; {
			case event.Mask&unix.IN_Q_OVERFLOW != 0:
				clear(w.open)
			case event.Mask&unix.IN_MODIFY != 0:
				w.open[file] = true
			default:
				delete(w.open, file)
			}
		}
	}
}

func (w *writers) close() { _ = unix.Close(w.inotify) }
