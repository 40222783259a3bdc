// Package source opens what an import reads: a file, a pipe, a zip archive or a folder.
package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/questlog/questlog/internal/dataio/jsonrecord"
	"github.com/questlog/questlog/internal/dataio/parquetfile"
	"github.com/questlog/questlog/internal/dataio/table"
)

// Spelling says how a file is written, where it cannot show that for itself.
type Spelling struct {
	Sheet, Encoding string
	Decimal         table.Mark
	Dates           table.DateStyle
	// Zone applies to times that have no offset. Nil is UTC.
	Zone *time.Location
}

// Progress is told how far a pass over a file has come. A table takes several
// passes. The size is -1 if it is not known.
type Progress func(stage string, read, size int64)

// The stages that Progress is told of.
const (
	Checking = "checking"
	Sending  = "sending"
)

// File is a file or a pipe that can be read more than once. JSON needs one
// pass, so only a piped table, archive or Parquet file is copied to disk.
type File struct {
	ctx      context.Context
	progress Progress
	// path is where the file lies, if that is known.
	path     string
	isFolder bool

	pipe   io.Reader // nil once there is a file
	file   io.ReaderAt
	size   int64
	spool  *os.File
	opened bool // as a table
}

// Open reads from src, which may be an opened folder. The progress may be nil. The caller closes the File, and then src.
func Open(ctx context.Context, src io.Reader, progress Progress) *File {
	f := &File{ctx: ctx, progress: progress, pipe: src, size: -1}
	if file, ok := src.(*os.File); ok {
		info, err := file.Stat()
		if f.path, f.isFolder = file.Name(), err == nil && info.IsDir(); err == nil && info.Mode().IsRegular() {
			f.pipe, f.file, f.size = nil, file, info.Size()
		}
	}
	return f
}

// Close removes the copy on disk, if one was made.
func (f *File) Close() {
	if f.spool != nil {
		_ = f.spool.Close()
	}
}

// Err reports that the File's context has ended.
func (f *File) Err() error { return f.ctx.Err() }

// TemporaryFile returns a file with no name, so that no crash leaves players' data behind.
func TemporaryFile() (*os.File, error) {
	file, err := os.CreateTemp("", "questlog-import-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

func (f *File) start() io.Reader {
	if f.pipe != nil {
		return f.pipe
	}
	return io.NewSectionReader(f.file, 0, f.size)
}

// Pass returns the file from its start, and reports progress under stage.
func (f *File) Pass(stage string) io.Reader { return &pass{of: f, src: f.start(), stage: stage} }

// Preview returns the file from its start, and keeps what is read for the next pass.
func (f *File) Preview() io.Reader {
	src := f.start()
	if f.pipe != nil {
		var taken bytes.Buffer
		src, f.pipe = io.TeeReader(src, &taken), io.MultiReader(&taken, src)
	}
	return src
}

// Check is a Pass that another may follow.
func (f *File) Check() (io.Reader, error) {
	if err := f.rewindable(); err != nil {
		return nil, err
	}
	return f.Pass(Checking), nil
}

// rewindable makes more than one pass possible.
func (f *File) rewindable() error {
	if f.pipe == nil {
		return nil
	}
	var err error
	if f.spool, err = TemporaryFile(); err != nil {
		return err
	}
	if f.size, err = io.Copy(f.spool, f.Pass(Checking)); err != nil {
		return fmt.Errorf("copy to a temporary file: %w", err)
	}
	f.pipe, f.file = nil, f.spool
	return nil
}

// signature returns the first bytes, by which binary formats are known.
func (f *File) signature() ([]byte, error) { return io.ReadAll(io.LimitReader(f.Preview(), 4)) }

// Kind is the way in which a file holds its records.
type Kind int

// The kinds. What is none of the others is taken for a Table.
const (
	Table Kind = iota
	JSON
	Parquet
)

// Kind tells from the file's content how to read it.
func (f *File) Kind(encoding string) (Kind, error) {
	signature, err := f.signature()
	if err != nil || parquetfile.Is(signature) {
		return Parquet, err
	}
	text, err := table.Text(f.Preview(), encoding)
	if err != nil {
		return Table, err
	}
	if isJSON, err := jsonrecord.Detect(text); err != nil || !isJSON {
		return Table, err
	}
	return JSON, nil
}

// EachRow makes one pass over a table. It calls begin, unless that is nil, with the header, then
// visit with each row and its fault, if it has one. It returns the reader's notes.
func (f *File) EachRow(stage string, opts table.Options, begin func(*table.Reader) error, visit func(table.Row, error) error) ([]string, error) {
	if err := f.rewindable(); err != nil {
		return nil, err
	}
	opts.Reread, f.opened = f.opened, true
	r, err := table.NewReader(f.Pass(stage), opts)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	if begin != nil {
		if err := begin(r); err != nil {
			return nil, err
		}
	}
	for f.ctx.Err() == nil {
		row, err := r.Next()
		if errors.Is(err, io.EOF) {
			return r.Notes, nil
		}
		if _, ok := errors.AsType[*table.RowError](err); err != nil && !ok {
			return nil, err
		}
		if err := visit(row, err); err != nil {
			return nil, err
		}
	}
	return nil, f.ctx.Err()
}

type pass struct {
	of    *File
	src   io.Reader
	stage string
	read  int64
}

func (p *pass) Read(b []byte) (int, error) {
	if err := p.of.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := p.src.Read(b)
	if p.read += int64(n); p.of.progress != nil {
		p.of.progress(p.stage, p.read, p.of.size)
	}
	return n, err
}
