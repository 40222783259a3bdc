package client

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// folder keeps named texts in files.
type folder string

var plainName = regexp.MustCompile(`^v1-[a-z0-9.-]{1,100}$`)

// path hashes a name with a player's id, which may hold anything, and differ from another only in case.
func (f folder) path(name string) string {
	if !plainName.MatchString(name) {
		name = fmt.Sprintf("v1-%x", sha256.Sum256([]byte(name)))
	}
	return filepath.Join(string(f), name)
}

func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// list returns the names with a prefix, in order.
func (f folder) list(prefix string) (names []string, err error) {
	entries, err := os.ReadDir(string(f))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			names = append(names, entry.Name())
		}
	}
	return names, unlessAbsent(err)
}

// read returns nil if there is no such text.
func (f folder) read(name string) ([]byte, error) {
	data, err := os.ReadFile(f.path(name))
	return data, unlessAbsent(err)
}

func (f folder) remove(name string) error { return unlessAbsent(os.Remove(f.path(name))) }

// write replaces a text whole. A crash may leave the partial file, and one of events is then read as far as it is whole.
func (f folder) write(name string, data []byte) error {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return err
	}
	partial := f.path(name) + ".partial"
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(partial))
	}
	return os.Rename(partial, f.path(name))
}
