package importer

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/s2"
)

// temporaryFile returns a file with no name, so that no crash leaves players' data behind.
func temporaryFile() (*os.File, error) {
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

// backlog keeps records in order in a temporary file. The zero value is empty.
type backlog struct {
	file  *os.File
	out   *s2.Writer
	count int
	item  []byte
}

func (b *backlog) holding() bool { return b.file != nil }

// add appends one record, made of the parts.
func (b *backlog) add(line int, parts ...[]byte) (err error) {
	if b.file == nil {
		if b.file, err = temporaryFile(); err != nil {
			return err
		}
		b.out = s2.NewWriter(b.file, s2.WriterConcurrency(1))
	}
	b.item = binary.LittleEndian.AppendUint64(append(b.item[:0], 0, 0, 0, 0), uint64(line))
	for _, part := range parts {
		b.item = append(b.item, part...)
	}
	binary.LittleEndian.PutUint32(b.item, uint32(len(b.item)-itemHeader))
	if _, err := b.out.Write(b.item); err != nil {
		return fmt.Errorf("write a temporary file: %w", err)
	}
	b.count++
	return nil
}

// itemHeader holds a record's size and its line.
const itemHeader = 4 + 8

// drain calls visit, which may keep the record, with each in turn, and leaves b empty.
func (b *backlog) drain(visit func(line int, record []byte) error) error {
	held := *b
	if *b = (backlog{}); !held.holding() {
		return nil
	}
	defer held.file.Close()
	if err := held.out.Close(); err != nil {
		return fmt.Errorf("write a temporary file: %w", err)
	}
	in := bufio.NewReader(s2.NewReader(io.NewSectionReader(held.file, 0, 1<<62)))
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
