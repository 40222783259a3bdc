package chdb

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
)

// On a full disk the engine reports that a CREATE has succeeded, and leaves the
// definition's file empty. The table would work, and be gone at the next start.

var createHead = regexp.MustCompile(`(?is)^(\s|--[^\n]*\n)*CREATE\b`)

var errNoRoom = errors.New("Code: 243. DB::Exception: the disk has no room for the definition. (NOT_ENOUGH_SPACE)") //nolint:staticcheck // as ClickHouse words it

// definitionRoom is far more than a definition takes.
const definitionRoom = 1 << 20

// create runs a CREATE, and fails unless its definition reached the disk.
func (e *Engine) create(s *session, st statement, w io.Writer) error {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(e.dir, &disk); err != nil {
		return err
	}
	if disk.Bavail*uint64(disk.Bsize) < definitionRoom {
		return errNoRoom
	}
	err := s.query(st, w)
	// The disk may have filled meanwhile. What was made is then dropped, so that a retry makes it again.
	for _, name := range emptyDefinitions(e.dir) {
		var table strings.Builder
		find := fmt.Sprintf("SELECT format('`{}`.`{}`', database, name) FROM system.tables WHERE endsWith(metadata_path, '%s')", quoter.Replace(name))
		if s.query(statement{sql: find, format: "RawBLOB"}, &table) == nil && table.Len() > 0 {
			_ = s.exec("DROP TABLE " + table.String() + " SYNC") // if this fails, the retry finds it again
			err = errNoRoom
		}
	}
	return err
}

func emptyDefinitions(dir string) (empty []string) {
	folder := os.DirFS(dir)
	tables, _ := fs.Glob(folder, "store/*/*/*.sql") // the patterns are valid
	databases, _ := fs.Glob(folder, "metadata/*.sql")
	for _, name := range append(tables, databases...) {
		if info, err := fs.Stat(folder, name); err == nil && info.Size() == 0 {
			empty = append(empty, name)
		}
	}
	return empty
}

// removeUnfinished deletes the empty definitions that a crash has left. The engine
// would refuse to start on one, and its statement, never acknowledged, is run again.
func removeUnfinished(dir string) error {
	for _, name := range emptyDefinitions(dir) {
		if err := os.Remove(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}
