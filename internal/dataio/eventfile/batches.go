package eventfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/internal/dataio/jsonrecord"
	"github.com/questlog/questlog/internal/dataio/mapping"
	"github.com/questlog/questlog/internal/dataio/rawjson"
)

// A batch is an object that is no event itself, and lists some, as Unity's JsonUtility writes them:
// {"player":"p1","events":[{...},{...}]}. Each event gets the batch's other members, unless it has its own.

// isBatch looks at the first object in head, which may be cut anywhere.
func isBatch(m *mapping.Mapping, head string) bool {
	strict, _ := io.ReadAll(jsonrecord.Strict(strings.NewReader(head))) // reading memory cannot fail
	head = gjson.Get("["+strings.TrimLeft(string(strict), "[ \t\r\n"), "0").Raw
	outer, err := m.Parse(head)
	if err != nil || !strings.HasPrefix(head, "{") || !slices.ContainsFunc(mapping.Required, func(field string) bool { return !m.Gives(outer, field) }) {
		return false
	}
	for key, value := range gjson.Parse(head).ForEach {
		if value.IsArray() && isListedEvent(m, key.Str, value.Get("0").Raw) {
			return true
		}
	}
	return false
}

// isListedEvent tells from the first item of a list whether it is one of events.
func isListedEvent(m *mapping.Mapping, list, first string) bool {
	if !strings.HasPrefix(first, "{") {
		return false
	}
	item, err := m.Parse(first)
	return err == nil && (strings.EqualFold(list, "events") || m.Gives(item, "time"))
}

type batches struct {
	mapping *mapping.Mapping
	in      *lineReader
	json    *json.Decoder
	// held has a batch's events until it ends, since its other members may come after them.
	held backlog
}

// eachInBatches calls visit with each event in a text of batches. Unlike [jsonrecord.Each] it stops at broken JSON.
func eachInBatches(m *mapping.Mapping, src io.Reader, visit func(jsonrecord.Record) error) error {
	b := &batches{mapping: m, in: &lineReader{src: jsonrecord.Strict(src), line: 1}}
	b.json = json.NewDecoder(b.in)
	b.json.UseNumber()
	for {
		token, err := b.json.Token()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return b.damaged(err)
		case token == json.Delim('{'):
			if err := b.readBatch(visit); err != nil {
				return err
			}
		case token != json.Delim('[') && token != json.Delim(']'):
			return b.damaged(errors.New("an object was expected"))
		}
	}
}

func (b *batches) line() int { return b.in.lineAt(b.json.InputOffset()) }

func (b *batches) damaged(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the text ends inside an object, so it may have been cut short")
	}
	return fmt.Errorf("after line %d: %w", b.line(), err)
}

func (b *batches) readBatch(visit func(jsonrecord.Record) error) error {
	line, outer, emptyLists := b.line(), rawjson.Object{}, rawjson.Object{}
	err := b.eachMember(func(name string) error {
		value, err := b.readMember(name)
		if value == "[]" {
			emptyLists[name] = value
		} else if value != "" {
			outer[name] = value
		}
		return err
	})
	if err == nil && !b.held.holding() {
		maps.Copy(outer, emptyLists)
		text := outer.Encode()
		record, _ := b.mapping.Parse(string(text)) // no name is there twice
		if len(emptyLists) > 0 && !b.mapping.Gives(record, "type") && !bytes.Contains(text, []byte("[{")) {
			return nil // a batch with no events
		}
		return visit(jsonrecord.Record{Line: line, Text: text})
	}
	heldErr := b.held.drain(func(line int, text []byte) error {
		if len(outer) > 0 && text[0] == '{' {
			merged := maps.Clone(outer)
			maps.Copy(merged, rawjson.Members(gjson.ParseBytes(text)))
			text = merged.Encode()
		}
		return visit(jsonrecord.Record{Line: line, Text: text})
	})
	if err != nil {
		err = b.damaged(err)
	}
	return cmp.Or(heldErr, err)
}

// eachMember reads to the end of an object that has been opened. The callback reads each value.
func (b *batches) eachMember(read func(name string) error) error {
	for b.json.More() {
		key, err := b.json.Token()
		if err != nil {
			return err
		}
		name, _ := key.(string) // the decoder allows nothing else here
		if err := read(name); err != nil {
			return err
		}
	}
	_, err := b.json.Token()
	return err
}

// readMember returns the value of a batch's member, or "" for a list of events, which it holds.
func (b *batches) readMember(name string) (string, error) {
	token, err := b.json.Token()
	switch {
	case err != nil:
		return "", err
	case token == json.Delim('['):
		return b.readList(name)
	case token == json.Delim('{'):
		members := rawjson.Object{}
		err := b.eachMember(func(name string) error {
			value, _, err := b.readValue()
			members[name] = string(value)
			return err
		})
		return string(members.Encode()), err
	}
	value, err := json.Marshal(token)
	return string(value), err
}

func (b *batches) readList(name string) (string, error) {
	var items []string
	ofEvents, size := false, 0
	for first := true; b.json.More(); first = false {
		item, line, err := b.readValue()
		if err != nil {
			return "", err
		}
		if first {
			ofEvents = isListedEvent(b.mapping, name, string(item))
		}
		if ofEvents {
			err = b.held.add(line, item)
		} else if items, size = append(items, string(item)), size+len(item); size > jsonrecord.MaxBytes {
			err = fmt.Errorf("the list %.60q has no events with a time, and is longer than %d bytes", name, jsonrecord.MaxBytes)
		}
		if err != nil {
			return "", err
		}
	}
	if _, err := b.json.Token(); err != nil || ofEvents {
		return "", err
	}
	return "[" + strings.Join(items, ",") + "]", nil
}

// readValue returns the next value on one line, and the line on which it starts.
func (b *batches) readValue() (value []byte, line int, err error) {
	var raw json.RawMessage
	if err := b.json.Decode(&raw); err != nil {
		return nil, 0, err
	}
	var compact bytes.Buffer
	err = json.Compact(&compact, raw)
	return compact.Bytes(), b.line() - bytes.Count(raw, []byte("\n")), err
}

// lineReader tells the line at an offset in what it has read, and stops a value that is too long.
type lineReader struct {
	src     io.Reader
	pending []byte // what was read after offset
	offset  int64
	line    int
}

const readAhead = 32 << 10

func (l *lineReader) Read(p []byte) (int, error) {
	if len(l.pending) > jsonrecord.MaxBytes+readAhead {
		return 0, fmt.Errorf("a value is longer than %d bytes", jsonrecord.MaxBytes)
	}
	n, err := l.src.Read(p[:min(len(p), readAhead)])
	l.pending = append(l.pending, p[:n]...)
	return n, err
}

// lineAt takes offsets that never go back.
func (l *lineReader) lineAt(offset int64) int {
	l.line += bytes.Count(l.pending[:offset-l.offset], []byte("\n"))
	l.pending, l.offset = l.pending[offset-l.offset:], offset
	return l.line
}
