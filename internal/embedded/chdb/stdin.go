package chdb

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// hideStdin moves os.Stdin to another descriptor and leaves /dev/null in its place.
// Like clickhouse-local, the engine takes whatever is piped to the process for
// more rows of any INSERT ... VALUES, which would swallow a command's own input.
var hideStdin = sync.OnceValue(func() error {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer null.Close()
	moved, err := unix.FcntlInt(0, unix.F_DUPFD_CLOEXEC, 3)
	if err := errors.Join(err, unix.Dup2(int(null.Fd()), 0)); err != nil {
		return fmt.Errorf("keep standard input from the embedded ClickHouse: %w", err)
	}
	hiddenStdin, os.Stdin = os.Stdin, os.NewFile(uintptr(moved), os.Stdin.Name())
	return nil
})

// hiddenStdin keeps the garbage collector from closing descriptor 0, which another file would then take.
var hiddenStdin *os.File //nolint:unused // it is only held
