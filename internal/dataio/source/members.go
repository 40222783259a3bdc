package source

import (
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/questlog/questlog/internal/dataio/table"
)

// Member is a file in a zip archive or a folder.
type Member struct {
	// Name is its path inside, with slashes.
	Name string
	of   *File
	open func() (io.ReadCloser, error)
}

// Read calls read with the member's content.
func (m Member) Read(read func(*File) error) error {
	content, err := m.open()
	if err != nil {
		return err
	}
	defer content.Close()
	file := Open(m.of.ctx, content, m.of.progress)
	defer file.Close()
	file.path = filepath.Join(m.of.path, m.Name)
	return read(file)
}

var (
	documentName = regexp.MustCompile(`(?i)\.(md|markdown|rst|pdf|html?|docx?|rtf|png|jpe?g|gif|svg|ipynb|py|r|sql|ya?ml|cff)$|^(read_?me|licen[cs]e|changelog|citation)(\.|$)`)
	dataName     = regexp.MustCompile(`(?i)\.(csv|tsv|json|jsonl|ndjson|xlsx?|parquet|gz|zip)$`)
)

// IsDocument reports a member whose name says that it is for people to read, as a readme's does.
func (m Member) IsDocument() bool { return documentName.MatchString(path.Base(m.Name)) }

// IsData reports a member whose name says that it holds records.
func (m Member) IsData() bool { return dataName.MatchString(m.Name) && !m.IsDocument() }

// IsFolder reports whether the File is a folder.
func (f *File) IsFolder() bool { return f.isFolder }

// Members returns the files in a folder, at any depth, or in a zip archive, without the hidden
// ones that systems add. For a workbook or any other file, ok is false.
func (f *File) Members() (members []Member, ok bool, err error) {
	if f.isFolder {
		members, err = f.walk()
		return members, true, err
	}
	signature, err := f.signature()
	if err != nil || !table.IsZip(signature) {
		return nil, false, err
	}
	if err := f.rewindable(); err != nil {
		return nil, false, err
	}
	archive, err := table.OpenZip(f.file, f.size)
	if err != nil || archive.IsWorkbook() {
		return nil, false, err
	}
	for _, file := range archive.Files {
		members = append(members, Member{Name: file.Name, of: f, open: file.Open})
	}
	return members, true, nil
}

func (f *File) walk() (members []Member, err error) {
	folder := os.DirFS(f.path)
	err = fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && (table.IsSystemFile(entry.Name()) || strings.HasPrefix(entry.Name(), "_")): // as Spark's _temporary
			return fs.SkipDir
		case table.IsSystemFile(entry.Name()):
			return nil
		}
		info, err := fs.Stat(folder, name) // which follows a link
		if err == nil && info.Mode().IsRegular() {
			members = append(members, Member{Name: name, of: f, open: func() (io.ReadCloser, error) { return folder.Open(name) }})
		}
		return err
	})
	return members, err
}
