// Package jsonrecord cuts JSON text into records: JSON Lines, arrays, or objects
// one after another. It only counts brackets, so that unlike a json.Decoder it
// can go on after a broken record, and need not hold an oversized one.
package jsonrecord

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
)

// MaxBytes bounds one record's text, indentation included.
const MaxBytes = 1 << 20

// Record is the text of what should be one JSON value, on one line.
type Record struct {
	// Line is where the record starts, from 1.
	Line int
	Text []byte
	// Fault is set if Text is not the whole of one record. Text may be invalid without it.
	Fault error
}

// Each calls visit, which may keep the text, with every record of src. It passes
// over lines of comment and Markdown fences.
func Each(src io.Reader, visit func(Record) error) error {
	return (&splitter{src: src, line: 1}).each(visit)
}

// Split is Each for text in memory, which it does not copy. An array that lacks
// a comma is an error, since a sender can mend it and send it again.
func Split(text []byte, visit func(Record) error) error {
	return (&splitter{text: text, line: 1, strict: true}).each(visit)
}

// start matches an array or an object at the start of a text, or an object on
// one of its first lines, since the very first may be damaged.
var start = regexp.MustCompile(`\A\s*(` + commentStart + `[^\n]*\n\s*)*(\[\s*[\[\]{]|\{|([^\n]*\n\s*){1,3}\{"[^\n]*\}\r?(\n|\z))`)

const commentStart = "(//|# |```)"

var comment = regexp.MustCompile(`\A` + commentStart)

// Detect reads the start of src, and reports whether it looks like JSON.
func Detect(src io.Reader) (bool, error) {
	head, err := io.ReadAll(io.LimitReader(src, 128<<10))
	return start.Match(head), err
}

type splitter struct {
	text []byte    // read, and not yet cut
	src  io.Reader // nil once text has all that is left
	err  error     // what ended src, if not its end
	line int

	strict    bool
	begun     bool
	bracketed bool // records end where their brackets close, not with their line
	arrays    bool // a record that is an array holds events
	inArray   bool
	commaDue  bool
}

func (s *splitter) each(visit func(Record) error) error {
	for s.fill(); len(s.text) > 0; s.fill() {
		switch c := s.text[0]; {
		case c == '\n' || c == '\r':
			s.skipLineEnd()
		case c == ' ' || c == '\t':
			s.text = s.text[1:]
		case bytes.HasPrefix(s.text, byteOrderMark): // files that were joined end to end each bring theirs
			s.text = s.text[len(byteOrderMark):]
		case c == ',' && s.bracketed:
			s.text, s.commaDue = s.text[1:], false
		case c == '[' && !s.inArray && (s.arrays || !s.begun):
			s.text, s.begun, s.bracketed, s.arrays, s.inArray = s.text[1:], true, true, true, true
		case c == ']' && s.inArray:
			s.text, s.inArray, s.commaDue = s.text[1:], false, false
		case !s.strict && c != '{' && comment.Match(s.text):
			size, _ := findLineEnd(s.text)
			s.text = s.text[size:]
		case s.commaDue && s.strict:
			return fmt.Errorf("line %d: the array lacks a comma", s.line)
		default:
			if !s.begun {
				s.begun, s.bracketed = true, startsBracketed(s.text)
			}
			record := s.cut()
			if len(s.text) == 0 && s.err != nil { // the record may be incomplete
				return s.err
			}
			if err := visit(record); err != nil {
				return err
			}
			s.commaDue = s.inArray
		}
	}
	if s.err == nil && s.inArray {
		return fmt.Errorf("line %d: the array is never closed, so the text may have been cut short", s.line)
	}
	return s.err
}

var byteOrderMark = []byte("\ufeff")

// fill makes text longer than any record may be, unless src ends first. It reads
// into new memory, so that records already cut stay as they are.
func (s *splitter) fill() {
	if s.src == nil || len(s.text) > MaxBytes {
		return
	}
	buffer := append(make([]byte, 0, 4*MaxBytes), s.text...)
	for s.src != nil && len(buffer) < cap(buffer) {
		n, err := s.src.Read(buffer[len(buffer):cap(buffer)])
		buffer = buffer[:len(buffer)+n]
		if err != nil {
			s.src = nil
		}
		if !errors.Is(err, io.EOF) {
			s.err = err
		}
	}
	s.text = buffer
}

func (s *splitter) skipLineEnd() {
	if !bytes.HasPrefix(s.text, []byte("\r\n")) {
		s.line++
	}
	s.text = s.text[1:]
}

// startsBracketed reports whether the first value is sound, and either spans
// lines or shares its line with the next.
func startsBracketed(text []byte) bool {
	var first brackets
	size, _ := first.find(text[:min(len(text), MaxBytes)])
	rest := bytes.TrimLeft(text[size:], " \t")
	shared := len(rest) > 0 && (rest[0] == '{' || rest[0] == ',')
	return (shared || first.lines > 0) && json.Valid(text[:size])
}

// cut takes the record that text starts with.
func (s *splitter) cut() Record {
	r := Record{Line: s.line}
	var value brackets
	size, ended := 0, false
	for ; !ended && len(s.text) > 0; s.fill() {
		var n int
		if s.bracketed {
			n, ended = value.find(s.text)
		} else {
			n, ended = findLineEnd(s.text)
		}
		if size == 0 {
			kept := min(n, MaxBytes)
			r.Text = bytes.TrimRight(s.text[:kept:kept], " \t\r\n")
		}
		size, s.text = size+n, s.text[n:]
	}
	s.line += value.lines
	var compact bytes.Buffer
	switch {
	case size > MaxBytes:
		r.Fault = fmt.Errorf("the record is %d bytes long and ends on line %d; the limit is %d bytes", size, s.line, MaxBytes)
	case value.lines == 0:
	case json.Compact(&compact, r.Text) == nil:
		r.Text = compact.Bytes()
	case !ended:
		r.Fault = fmt.Errorf("a bracket is never closed, so this record takes in the rest of the text, to line %d", s.line)
	}
	return r
}

// findLineEnd looks a little way at a time, or text with one kind of line end
// would be searched to its end for the other.
func findLineEnd(text []byte) (size int, ended bool) {
	for size < len(text) {
		part := text[size:min(size+1024, len(text))]
		for _, lineEnd := range []byte("\n\r") {
			if i := bytes.IndexByte(part, lineEnd); i >= 0 {
				part, ended = part[:i], true
			}
		}
		if size += len(part); ended {
			break
		}
	}
	return size, ended
}

// brackets finds the end of a value that may come in several parts.
type brackets struct {
	depth, lines    int
	quoted, escaped bool
	last            byte
}

// find returns how much of text belongs to the value. A line's end closes a string,
// as JSON has no line breaks in strings, so one lost quote does not turn the rest inside out.
func (b *brackets) find(text []byte) (size int, ended bool) {
	for i, c := range text {
		lineEnd := c == '\n' || c == '\r'
		if b.depth == 0 && b.last != 0 && (lineEnd || (!b.quoted && (c == ',' || c == ']'))) {
			return i, true
		}
		switch {
		case lineEnd:
			if c == '\r' || b.last != '\r' {
				b.lines++
			}
			b.quoted, b.escaped = false, false
		case b.escaped:
			b.escaped = false
		case b.quoted:
			b.quoted, b.escaped = c != '"', c == '\\'
		case c == '"':
			b.quoted = true
		case c == '{' || c == '[':
			b.depth++
		case c == '}' || c == ']':
			if b.depth--; b.depth <= 0 {
				return i + 1, true
			}
		}
		b.last = c
	}
	return len(text), false
}
