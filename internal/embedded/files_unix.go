//go:build unix

package embedded

import (
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
)

// ErrPlatform is nil where a data folder can be served.
var ErrPlatform error

// WriteWhole gives a file, which only its owner can then read, all that write gives or nothing, even across a power cut.
// The copy is made in the folder work.
func WriteWhole(path, work string, write func(io.Writer) error) error {
	pending, err := renameio.NewPendingFile(path, renameio.WithTempDir(work), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer pending.Cleanup() //nolint:errcheck // the write's own error says more
	if err := write(pending); err != nil {
		return err
	}
	if err := pending.CloseAtomicallyReplace(); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

func syncDisks() { syscall.Sync() }
