package embedded

import (
	"errors"
	"io"
)

// ErrPlatform says why a data folder cannot be served here.
var ErrPlatform = errors.New("this command needs a data folder, whose embedded ClickHouse is not built for Windows. " +
	"Run `wsl --install` once, and then the Linux build of questlog inside WSL; or name servers with --kafka and --clickhouse")

// WriteWhole is not used where there is no data folder.
func WriteWhole(string, string, func(io.Writer) error) error { return ErrPlatform }

func syncDisks() {}
