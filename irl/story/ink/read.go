package ink

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/questlog/questlog/irl/story"
)

// The versions of the compiled format that can be read.
const (
	OldestVersion = 18
	NewestVersion = 21
)

// MaxNesting limits how deep containers may lie.
const MaxNesting = 500

// settingsKey holds, in a story's source, what the config adds to it.
const settingsKey = "questlog"

// file is the top level of compiled ink.
type file struct {
	Version int             `json:"inkVersion"`
	Root    json.RawMessage `json:"root"`
	Lists   json.RawMessage `json:"listDefs"`
	Game    story.Game      `json:"questlog"`
}

func readFile(text []byte) (*file, error) {
	var f file
	err := json.Unmarshal(text, &f)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("the compiled ink is damaged at byte %d (%w): compile it again", syntax.Offset, err)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("the compiled ink is damaged (%w): compile it again", err)
	case f.Version < OldestVersion:
		return nil, fmt.Errorf("the story is in version %d of ink's format, which is too old (Questlog reads %d to %d): compile it again with a current Inky or inklecate",
			f.Version, OldestVersion, NewestVersion)
	case f.Version > NewestVersion:
		return nil, fmt.Errorf("the story is in version %d of ink's format, which is too new (Questlog reads %d to %d): upgrade Questlog, or compile it with ink 1.2",
			f.Version, OldestVersion, NewestVersion)
	case f.Root == nil:
		return nil, errors.New(`the compiled ink has no "root": compile it again`)
	}
	return &f, nil
}

// reader turns JSON into containers. After its first error it reads nothing more.
type reader struct {
	*program
	decoder   *json.Decoder
	constants map[value]int32
	err       error
}

func (r *reader) open(text []byte) {
	r.decoder = json.NewDecoder(bytes.NewReader(text))
	r.decoder.UseNumber()
}

func (r *reader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

func (r *reader) token() json.Token {
	token, err := r.decoder.Token()
	if err != nil && !errors.Is(err, io.EOF) {
		r.fail("%w", err)
	}
	return token
}

// each calls read for every element of an open array or object, and closes it.
func (r *reader) each(read func()) {
	for r.err == nil && r.decoder.More() {
		read()
	}
	r.token()
}

// object calls read with each key of the object that comes next.
func (r *reader) object(read func(key string)) {
	expect[json.Delim](r, r.token(), "an object")
	r.each(func() { read(r.string()) })
}

func expect[T any](r *reader, token json.Token, what string) T {
	t, ok := token.(T)
	if !ok {
		r.fail("expected %s, but found %.40q", what, fmt.Sprint(token))
	}
	return t
}

func (r *reader) string() string { return expect[string](r, r.token(), "text") }

func (r *reader) integer() int32 {
	n, err := strconv.ParseInt(string(expect[json.Number](r, r.token(), "a number")), 10, 32)
	if err != nil {
		r.fail("expected a whole number: %w", err)
	}
	return int32(n)
}

func (r *reader) readLists(text []byte) {
	if text == nil {
		return
	}
	r.open(text)
	r.object(func(name string) {
		origin := r.lists.define(name)
		r.object(func(item string) { r.lists.addItem(origin, item, r.integer()) })
	})
}

// container reads an array whose bracket has been read. Its last element holds
// its name, its flags and the containers that can be reached by name only.
func (r *reader) container(depth int) *container {
	c := &container{index: none, passage: none, visits: none, age: none, shuffled: none}
	if depth > MaxNesting {
		r.fail("containers are nested deeper than the limit of %d", MaxNesting)
	}
	r.each(func() {
		switch token := r.token(); token {
		case nil:
		case json.Delim('['):
			child := r.container(depth + 1)
			child.index = len(c.content)
			c.adopt(child)
			c.content = append(c.content, instruction{op: opContainer, in: child})
		case json.Delim('{'):
			if in, ok := r.record(c, depth); ok {
				c.content = append(c.content, in)
			}
		default:
			c.content = append(c.content, r.scalar(token))
		}
	})
	return c
}

func (c *container) adopt(child *container) {
	child.parent = c
	if child.name == "" {
		return
	}
	if c.named == nil {
		c.named = map[string]*container{}
	}
	c.named[child.name] = child
}

func (r *reader) constant(v value) instruction {
	i, known := r.constants[v]
	if !known {
		i = int32(len(r.values))
		r.constants[v], r.values = i, append(r.values, v)
	}
	return instruction{op: opConstant, arg: i}
}

func (r *reader) scalar(token json.Token) instruction {
	switch token := token.(type) {
	case bool:
		return r.constant(boolean(token))
	case json.Number:
		x, err := token.Float64()
		if err != nil {
			r.fail("the number %.40s is out of range", token)
		}
		if strings.Contains(string(token), ".") {
			return r.constant(value{kind: floatKind, number: x})
		}
		return r.constant(number(x))
	case string:
		if text, ok := strings.CutPrefix(token, "^"); ok || token == "\n" {
			return instruction{op: opText, text: text}
		}
		if op, ok := commands[token]; ok {
			return instruction{op: op}
		}
		if operator, ok := operatorNamed(token); ok {
			return instruction{op: opOperator, arg: int32(operator)}
		}
		if token == "void" {
			return r.constant(value{})
		}
	}
	r.fail("%.40q is not an instruction of ink", fmt.Sprint(token))
	return instruction{}
}

var recordKinds = map[string]instruction{
	"^->": {op: opAddress}, "^var": {op: opReference}, "->": {op: opDivert}, "f()": {op: opFunction}, "->t->": {op: opTunnel},
	"x()": {op: opExternal}, "*": {op: opChoice}, "VAR?": {op: opGet}, "CNT?": {op: opReadCount},
	"VAR=": {op: opDeclare, flags: global}, "temp=": {op: opDeclare}, "#": {op: opWholeTag},
}

// record reads an object whose brace has been read. It reports false if that
// was no instruction, but the last element of c.
func (r *reader) record(c *container, depth int) (in instruction, isInstruction bool) {
	var literal *list
	var origins []int32
	var reassigns bool
	r.each(func() {
		key, token := r.string(), r.token()
		kind, isKind := recordKinds[key]
		count, _ := token.(json.Number)
		n, _ := strconv.ParseUint(string(count), 10, 16) // anything else counts as 0
		switch {
		case key == "origins" && literal != nil:
			r.each(func() { origins = append(origins, r.origin(r.string())) })
		case token == json.Delim('['):
			child := r.container(depth + 1)
			child.name = key
			c.adopt(child)
			c.apart = append(c.apart, child)
		case key == "list" && token == json.Delim('{'):
			literal = r.literal()
		case token == json.Delim('{'):
			r.fail("%.40q cannot hold an object", key)
		case isKind:
			in.op, in.flags, in.text, isInstruction = kind.op, in.flags|kind.flags, expect[string](r, token, "a path or a name"), true
		case key == "#n":
			c.name = expect[string](r, token, "a name")
		case key == "#f":
			c.flags = uint8(n)
		case key == "flg" || key == "exArgs":
			in.arg = int32(n)
		case key == "c" && token == true:
			in.flags |= conditional
		case key == "var" && token == true:
			in.flags |= indirect
		case key == "re":
			reassigns = token == true
		}
	})
	if literal != nil {
		literal.origins = origins
		return r.constant(listValue(literal)), true
	}
	if in.op == opDeclare && reassigns {
		in.op = opSet
	}
	return in, isInstruction
}

func (r *reader) literal() *list {
	l, has := new(list), map[int32]bool{}
	r.each(func() {
		name := r.string()
		r.integer()
		item, known := r.lists.itemNamed[name]
		if !known {
			r.fail("no list has the item %.60q", name)
		}
		if !has[item] {
			has[item], l.items = true, append(l.items, item)
		}
	})
	return l
}

func (r *reader) origin(name string) int32 {
	origin, known := r.lists.originNamed[name]
	if !known {
		r.fail("there is no list %.60q", name)
	}
	return origin
}
