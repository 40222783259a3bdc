package importer

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/questlog/questlog/internal/dataio/jsonrecord"
	"github.com/questlog/questlog/internal/dataio/table"
)

// The stages that OnRead is told of.
const (
	checking = "checking"
	sending  = "sending"
)

// input is a file or a pipe that can be read more than once. JSON needs one
// pass, so only a piped table or archive is copied to disk.
type input struct {
	ctx    context.Context
	onRead func(stage string, read, size int64)

	pipe   io.Reader // nil once there is a file
	file   io.ReaderAt
	size   int64
	spool  *os.File
	opened bool // as a table
}

func newInput(ctx context.Context, src io.Reader, onRead func(string, int64, int64)) *input {
	in := &input{ctx: ctx, onRead: onRead, pipe: src, size: -1}
	if file, ok := src.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			in.pipe, in.file, in.size = nil, file, info.Size()
		}
	}
	return in
}

func (in *input) close() {
	if in.spool != nil {
		_ = in.spool.Close()
	}
}

func (in *input) start() io.Reader {
	if in.pipe != nil {
		return in.pipe
	}
	return io.NewSectionReader(in.file, 0, in.size)
}

// pass returns the input from its start, reporting progress under stage.
func (in *input) pass(stage string) io.Reader {
	return &progress{in: in, src: in.start(), stage: stage}
}

// rewindable makes more than one pass possible.
func (in *input) rewindable() error {
	if in.pipe == nil {
		return nil
	}
	var err error
	if in.spool, err = temporaryFile(); err != nil {
		return err
	}
	if in.size, err = io.Copy(in.spool, in.pass(checking)); err != nil {
		return fmt.Errorf("copy to a temporary file: %w", err)
	}
	in.pipe, in.file = nil, in.spool
	return nil
}

// preview returns the input from its start, and keeps what is read for the next pass.
func (in *input) preview() io.Reader {
	src := in.start()
	if in.pipe != nil {
		var taken bytes.Buffer
		src, in.pipe = io.TeeReader(src, &taken), io.MultiReader(&taken, src)
	}
	return src
}

func (in *input) holdsJSON(encoding string) (bool, error) {
	text, err := table.Text(in.preview(), encoding)
	if err != nil {
		return false, err
	}
	return jsonrecord.Detect(text)
}

// archived returns the files in a zip archive, or nil for a workbook or any other input.
func (in *input) archived() ([]*zip.File, error) {
	head, err := io.ReadAll(io.LimitReader(in.preview(), 4))
	if err != nil || !table.IsZip(head) {
		return nil, err
	}
	if err := in.rewindable(); err != nil {
		return nil, err
	}
	archive, err := table.OpenZip(in.file, in.size)
	if err != nil || archive.IsWorkbook() {
		return nil, err
	}
	return archive.Files, nil
}

// eachRow makes one pass over a table. It calls begin with the header, then visit
// with each row and its fault, if it has one. It returns the reader's notes.
func (in *input) eachRow(stage string, opts table.Options, begin func(*table.Reader) error, visit func(table.Row, error) error) ([]string, error) {
	if err := in.rewindable(); err != nil {
		return nil, err
	}
	opts.Reread, in.opened = in.opened, true
	r, err := table.NewReader(in.pass(stage), opts)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	if begin != nil {
		if err := begin(r); err != nil {
			return nil, err
		}
	}
	for in.ctx.Err() == nil {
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
	return nil, in.ctx.Err()
}

type progress struct {
	in    *input
	src   io.Reader
	stage string
	read  int64
}

func (p *progress) Read(b []byte) (int, error) {
	if err := p.in.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := p.src.Read(b)
	if p.read += int64(n); p.in.onRead != nil {
		p.in.onRead(p.stage, p.read, p.in.size)
	}
	return n, err
}
