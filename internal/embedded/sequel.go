package embedded

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/questlog/questlog/pipeline"
)

// idFile ties a data folder to its backups, wherever either is moved.
const idFile = "id"

func idOf(dir string) string {
	id, _ := os.ReadFile(filepath.Join(dir, idFile)) // it has none until its first backup
	return string(id)
}

func (f *Folder) ensureID() (string, error) {
	if id := idOf(f.dir); id != "" {
		return id, nil
	}
	id := rand.Text()
	return id, replaceFile(filepath.Join(f.dir, idFile), []byte(id), f.dir)
}

// A Sequel is a data folder, or a later backup, that knows who was forgotten and which keys were changed after a backup.
type Sequel struct {
	Path string
	// Notices are by topic prefix.
	Notices map[string]*pipeline.Notices
	// Current is set for a data folder that is whole, and is known to be the one in use and not an old copy.
	Current bool
}

// FindSequels returns the paths of the folder that a backup was taken from and of its later backups. It looks
// beside where the folder was, beside dir, which is being restored, and beside file, which is the backup.
func FindSequels(of Manifest, dir, file string) (paths []string) {
	if of.ID == "" {
		return nil
	}
	dir, _ = filepath.Abs(dir) // Restore has done so
	file, _ = filepath.Abs(file)
	for _, parent := range slices.Compact(slices.Sorted(slices.Values([]string{filepath.Dir(of.Folder), filepath.Dir(dir), filepath.Dir(file)}))) {
		entries, _ := os.ReadDir(parent) // it may have been lost with the folder
		for _, entry := range entries {
			beside := filepath.Join(parent, entry.Name())
			if entry.Type().IsRegular() && isLaterBackup(beside, of) || beside != dir && idOf(beside) == of.ID {
				paths = append(paths, beside)
			}
		}
	}
	return paths
}

func isLaterBackup(name string, than Manifest) bool {
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	manifest, _, _, err := openBackup(file)
	return err == nil && manifest.ID == than.ID && manifest.Taken.After(than.Taken)
}

// ReadSequel reads a data folder, which may be in use or damaged, or a backup. It starts no server and changes nothing.
// inUse says that, if it is a folder, it is no old copy.
func ReadSequel(name string, inUse bool) (Sequel, error) {
	info, err := os.Stat(name)
	if err != nil {
		return Sequel{}, err
	}
	read := segmentsInBackup
	if info.IsDir() {
		read = segmentsInFolder
	}
	segments, err := read(name)
	if err == nil && len(segments) == 0 {
		err = errors.New("it holds no log of Questlog's")
	}
	if err != nil {
		return Sequel{}, fmt.Errorf("read %s: %w", name, err)
	}
	s := Sequel{Path: name, Notices: map[string]*pipeline.Notices{}, Current: inUse && info.IsDir()}
	byOffset := func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b)) }
	for _, segment := range slices.SortedFunc(maps.Keys(segments), byOffset) {
		prefix, _ := noticesPrefix(segment)
		if s.Notices[prefix] == nil {
			s.Notices[prefix] = pipeline.NoNotices()
		}
		whole := readSegment(segments[segment], func(_ int64, value []byte) { err = cmp.Or(err, s.Notices[prefix].Add(value)) })
		s.Current = s.Current && whole == len(segments[segment])
	}
	if err != nil {
		return Sequel{}, fmt.Errorf("read a notice in %s: %w", name, err)
	}
	return s, nil
}

// Continues reports false if the sequel is known to be of another log than a restored folder's.
func (s Sequel) Continues(dir string) bool {
	restored, _ := ReadSequel(dir, false) // with no log, it contradicts none
	for prefix, own := range restored.Notices {
		if later := s.Notices[prefix]; later != nil && own.ID != "" && later.ID != own.ID {
			return false
		}
	}
	return true
}

// noticesPrefix returns the topic prefix of a file, given by its path in a data folder, if it is one of a notices topic's.
func noticesPrefix(name string) (prefix string, ok bool) {
	partition, inBroker := strings.CutPrefix(path.Dir(name), "kafka/partitions/")
	prefix, ok = strings.CutSuffix(partition, noticesSuffix)
	return prefix, ok && inBroker
}

func segmentsInFolder(dir string) (map[string][]byte, error) {
	segments, files := map[string][]byte{}, os.DirFS(dir)
	names, err := fs.Glob(files, "kafka/partitions/*"+noticesSuffix+"/*.dat")
	for i := 0; i < len(names) && err == nil; i++ {
		segments[names[i]], err = fs.ReadFile(files, names[i])
	}
	return segments, err
}

func segmentsInBackup(name string) (map[string][]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	_, _, archive, err := openBackup(file)
	if err != nil {
		return nil, err
	}
	segments := map[string][]byte{}
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) || err == nil && !strings.HasPrefix(header.Name, "kafka") { // the broker's files come first
			return segments, nil
		} else if err != nil {
			return nil, err
		}
		if _, notices := noticesPrefix(header.Name); notices && path.Ext(header.Name) == ".dat" {
			if segments[header.Name], err = io.ReadAll(archive); err != nil {
				return nil, err
			}
		}
	}
}
