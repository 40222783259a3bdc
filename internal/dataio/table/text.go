package table

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

// separators are tried in this order. Excel's "sep=" line needs no reading: it
// is a title row, and the header shows the same separator.
const separators = ",;\t|"

// ErrBinary reports a file that is no text.
var ErrBinary = fmt.Errorf("this is not a CSV, TSV or xlsx file, or it is UTF-16 with no byte-order mark: %w", ErrNotUTF8)

func (r *Reader) openText(in *bufio.Reader, opts Options) error {
	decoded, err := Text(in, opts.Encoding)
	if err != nil {
		return err
	}
	text := bufio.NewReaderSize(&lineEnds{src: decoded}, headBytes)
	head, err := peek(text)
	if err != nil {
		return err
	}
	var best header
	separator := ','
	for _, candidate := range separators {
		h, err := findHeader(newTextRecords(bytes.NewReader(head), candidate), opts)
		if err != nil && bytes.IndexByte(head, 0) < 0 && !errors.Is(err, ErrNotUTF8) {
			return err
		}
		if h.betterThan(best) {
			best, separator = h, candidate
		}
	}
	if !best.complete() && bytes.IndexByte(head, 0) >= 0 {
		return ErrBinary
	}
	if separator == ',' {
		r.origin = commaSeparated
	}
	r.rows = newTextRecords(text, separator)
	return nil
}

// lineEnds turns CRLF and a lone CR into LF.
type lineEnds struct {
	src     io.Reader
	afterCR bool
}

func (l *lineEnds) Read(p []byte) (int, error) {
	n, err := l.src.Read(p)
	kept := p[:0]
	for _, b := range p[:n] {
		switch {
		case b == '\r':
			kept = append(kept, '\n')
		case b != '\n' || !l.afterCR:
			kept = append(kept, b)
		}
		l.afterCR = b == '\r'
	}
	return len(kept), err
}

// textRecords reads separated text with encoding/csv, keeping the current
// row's text so that its size can be limited and a broken row can be shown.
type textRecords struct {
	csv     *csv.Reader
	src     io.Reader
	pending []byte // read from src, and not yet returned as a row
	offset  int64  // of pending in src
	line    int    // of pending in src
}

func newTextRecords(src io.Reader, separator rune) *textRecords {
	t := &textRecords{src: src, line: 1}
	t.csv = newCSV(t, separator)
	return t
}

func newCSV(src io.Reader, separator rune) *csv.Reader {
	r := csv.NewReader(src)
	r.Comma = separator
	r.FieldsPerRecord = -1
	r.TrimLeadingSpace = separator != '\t' // it would trim empty cells away
	return r
}

// Read feeds the csv.Reader, which asks only when its row is incomplete.
func (t *textRecords) Read(p []byte) (int, error) {
	if t.skipEmptyLines(); len(t.pending) > MaxRowBytes {
		return 0, t.tooLong()
	}
	n, err := t.src.Read(p)
	t.pending = append(t.pending, p[:n]...)
	return n, err
}

func (t *textRecords) skipEmptyLines() {
	t.take(len(t.pending) - len(bytes.TrimLeft(t.pending, "\n")))
}

func (t *textRecords) take(n int) []byte {
	taken := t.pending[:n]
	t.pending = t.pending[n:]
	t.offset += int64(n)
	t.line += bytes.Count(taken, []byte("\n"))
	return taken
}

func (t *textRecords) tooLong() error {
	return fmt.Errorf("row %d is longer than %d bytes: look there for a quote that is never closed", t.line, MaxRowBytes)
}

func (t *textRecords) next() (Row, error) {
	cells, err := t.csv.Read()
	var syntax *csv.ParseError
	if err != nil && !errors.As(err, &syntax) {
		return Row{}, err
	}
	t.skipEmptyLines()
	size := int(t.csv.InputOffset() - t.offset)
	if len(bytes.TrimSuffix(t.pending[:size], []byte("\n"))) > MaxRowBytes {
		return Row{}, t.tooLong()
	}
	row := Row{Number: t.line, Cells: cells}
	text := t.take(size)
	if !utf8.Valid(text) {
		return Row{}, fmt.Errorf("line %d: %w", row.Number, ErrNotUTF8)
	}
	row.Unended = !bytes.HasSuffix(text, []byte("\n"))
	if syntax == nil {
		return row, nil
	}
	if errors.Is(syntax, csv.ErrBareQuote) {
		// A quote inside an unquoted cell is text, as it is to a spreadsheet.
		// The whole file is not read so, as a lost quote would swallow rows.
		lenient := newCSV(bytes.NewReader(text), t.csv.Comma)
		lenient.LazyQuotes = true
		if cells, err := lenient.Read(); err == nil && !strings.HasSuffix(cells[len(cells)-1], "\n") {
			row.Cells = cells
			return row, nil
		}
	}
	row.Cells = []string{strings.TrimSuffix(string(text), "\n")}
	cause := "a quoted cell is not closed, or has text after its closing quote"
	if syntax.Line > row.Number {
		cause += fmt.Sprintf(", and takes in the lines up to %d", syntax.Line)
	}
	return row, &RowError{Row: row.Number, Err: errors.New(cause + `: write a quote inside quotes as ""`)}
}

func (t *textRecords) close() error { return nil }
