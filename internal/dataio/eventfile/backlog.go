package eventfile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/s2"

	"github.com/questlog/questlog/internal/dataio/source"
)

// backlog keeps records in order: the latest in memory, and the rest in a temporary file. The zero value is empty.
type backlog struct {
	file   *os.File
	out    *s2.Writer
	latest []byte
	count  int
}

const (
	// itemHeader holds a record's size and its line.
	itemHeader = 4 + 8
	// backlogMemory is how much is gathered before it is written.
	backlogMemory = 1 << 20
)

func (b *backlog) holding() bool { return b.count > 0 }

// add appends one record, made of the parts.
func (b *backlog) add(line int, parts ...[]byte) error {
	start := len(b.latest)
	b.latest = binary.LittleEndian.AppendUint64(append(b.latest, 0, 0, 0, 0), uint64(line))
	for _, part := range parts {
		b.latest = append(b.latest, part...)
	}
	binary.LittleEndian.PutUint32(b.latest[start:], uint32(len(b.latest)-start-itemHeader))
	if b.count++; len(b.latest) < backlogMemory {
		return nil
	}
	return b.write()
}

func (b *backlog) write() (err error) {
	if b.file == nil {
		if b.file, err = source.TemporaryFile(); err != nil {
			return err
		}
		b.out = s2.NewWriter(b.file, s2.WriterConcurrency(1))
	}
	if _, err := b.out.Write(b.latest); err != nil {
		return fmt.Errorf("write a temporary file: %w", err)
	}
	b.latest = b.latest[:0]
	return nil
}

// drain calls visit, which may keep the record, with each in turn, and leaves b empty.
func (b *backlog) drain(visit func(line int, record []byte) error) error {
	held := *b
	*b = backlog{}
	var in io.Reader = bytes.NewReader(held.latest)
	if held.file != nil {
		defer held.file.Close()
		if err := held.out.Close(); err != nil {
			return fmt.Errorf("write a temporary file: %w", err)
		}
		in = bufio.NewReader(io.MultiReader(s2.NewReader(io.NewSectionReader(held.file, 0, 1<<62)), in))
	}
	header := make([]byte, itemHeader)
	for range held.count {
		if _, err := io.ReadFull(in, header); err != nil {
			return fmt.Errorf("read a temporary file: %w", err)
		}
		record := make([]byte, binary.LittleEndian.Uint32(header))
		if _, err := io.ReadFull(in, record); err != nil {
			return fmt.Errorf("read a temporary file: %w", err)
		}
		if err := visit(int(binary.LittleEndian.Uint64(header[4:])), record); err != nil {
			return err
		}
	}
	return nil
}
