// Package jsonrecord cuts a stream of JSON into records: JSON Lines, arrays, or
// indented objects one after another.
package jsonrecord

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/questlog/questlog/internal/dataio/table"
)

// MaxBytes bounds one record's text, indentation included.
const MaxBytes = table.MaxRowBytes

// Record is the text of what should be one JSON value, on one line.
type Record struct {
	// Line is where the record starts, from 1.
	Line int
	Text []byte
	// Fault is set if Text is not the whole of one record. Text may be invalid without it.
	Fault error
}

// Each calls visit, which may keep the text, with every record of src. The
// source may be gzipped, and is UTF-8 unless it has a byte-order mark.
func Each(src io.Reader, visit func(Record) error) error {
	text, err := decode(src)
	if err != nil {
		return err
	}
	s := &splitter{in: bufio.NewReaderSize(text, 256<<10), line: 1}
	for {
		r, err := s.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && len(r.Text) > 0 {
			err = visit(r)
		}
		if err != nil {
			return err
		}
	}
}

// start matches an array or an object at the start of a text, or an object on
// one of its first lines, since the very first may be damaged.
var start = regexp.MustCompile(`\A\s*(\[\s*[\[\]{]|\{|([^\n]*\n\s*){1,3}\{"[^\n]*\}\r?(\n|\z))`)

// Detect reads the start of src, and reports whether it looks like JSON.
func Detect(src io.Reader) (bool, error) {
	text, err := decode(src)
	if err != nil {
		return false, err
	}
	head, err := io.ReadAll(io.LimitReader(text, 128<<10))
	return start.Match(head), err
}

func decode(src io.Reader) (io.Reader, error) {
	plain, err := table.Unzip(src)
	if err != nil {
		return nil, err
	}
	return transform.NewReader(plain, unicode.BOMOverride(encoding.Nop.NewDecoder())), nil
}

// splitter only counts brackets, so that unlike a json.Decoder it can go on
// after a broken record, and need not hold an oversized one.
type splitter struct {
	in   *bufio.Reader
	line int

	begun     bool
	multiline bool // records end where their brackets close, not with their line
	arrays    bool // a record that is an array holds events
	inArray   bool
}

// next returns the next record, or io.EOF.
func (s *splitter) next() (Record, error) {
	for {
		c, err := s.in.ReadByte()
		if errors.Is(err, io.EOF) && s.inArray {
			return Record{}, fmt.Errorf("line %d: the array is never closed, so the file may have been cut short", s.line)
		}
		if err != nil {
			return Record{}, err
		}
		switch {
		case c == '\n' || c == '\r':
			s.countLine(c)
		case c == ' ' || c == '\t', c == ',' && s.multiline:
		case c == '[' && !s.inArray && (s.arrays || !s.begun):
			s.begun, s.multiline, s.arrays, s.inArray = true, true, true, true
		case c == ']' && s.inArray:
			s.inArray = false
		default:
			_ = s.in.UnreadByte() // follows a ReadByte
			if !s.begun {
				s.begun, s.multiline = true, s.startsIndented()
			}
			return s.cut()
		}
	}
}

// countLine counts LF, and a CR that no LF follows.
func (s *splitter) countLine(c byte) {
	if c == '\r' {
		if next, _ := s.in.Peek(1); string(next) == "\n" {
			return
		}
	}
	s.line++
}

// startsIndented reports whether the first value is sound and spans lines.
func (s *splitter) startsIndented() bool {
	head, _ := s.in.Peek(s.in.Size()) // a read error comes up again
	var first json.RawMessage
	return json.NewDecoder(bytes.NewReader(head)).Decode(&first) == nil && bytes.ContainsAny(first, "\r\n")
}

func (s *splitter) cut() (Record, error) {
	r := Record{Line: s.line}
	var size int
	var err error
	keep := func(b ...byte) {
		size += len(b)
		r.Text = append(r.Text, b[:min(len(b), MaxBytes-len(r.Text))]...)
	}
	if s.multiline {
		err = s.cutValue(keep)
	} else {
		err = s.cutLine(keep)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return Record{}, err
	}
	r.Text = bytes.TrimSpace(r.Text)
	var compact bytes.Buffer
	switch {
	case size > MaxBytes:
		r.Fault = fmt.Errorf("the record is %d bytes long and ends on line %d; the limit is %d bytes", size, s.line, MaxBytes)
	case !s.multiline:
		// Files that were joined end to end each bring their byte-order mark.
		r.Text = bytes.TrimPrefix(r.Text, []byte("\ufeff"))
	case json.Compact(&compact, r.Text) == nil:
		r.Text = compact.Bytes()
	case err != nil && s.line > r.Line:
		r.Fault = fmt.Errorf("a bracket is never closed, so this record takes in the rest of the file, to line %d", s.line)
	}
	return r, nil
}

func (s *splitter) cutLine(keep func(...byte)) error {
	for {
		if _, err := s.in.Peek(1); err != nil {
			return err
		}
		chunk, _ := s.in.Peek(min(s.in.Buffered(), 4096))
		end := len(chunk)
		for _, lineEnd := range []byte("\n\r") {
			if i := bytes.IndexByte(chunk[:end], lineEnd); i >= 0 {
				end = i
			}
		}
		keep(chunk[:end]...)
		_, _ = s.in.Discard(end) // all buffered
		if end < len(chunk) {
			return nil
		}
	}
}

// cutValue reads to the end of a value. A line's end closes a string, as JSON
// has no line breaks in strings, so one lost quote does not turn the rest inside out.
func (s *splitter) cutValue(keep func(...byte)) error {
	var depth int
	var quoted, escaped bool
	one := make([]byte, 1)
	for first := true; ; first = false {
		c, err := s.in.ReadByte()
		if err != nil {
			return err
		}
		lineEnd := c == '\n' || c == '\r'
		if depth == 0 && !first && (lineEnd || (!quoted && (c == ',' || c == ']'))) {
			return s.in.UnreadByte()
		}
		one[0] = c
		keep(one...)
		switch {
		case lineEnd:
			s.countLine(c)
			quoted, escaped = false, false
		case escaped:
			escaped = false
		case quoted:
			quoted, escaped = c != '"', c == '\\'
		case c == '"':
			quoted = true
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			if depth--; depth <= 0 {
				return nil
			}
		}
	}
}
