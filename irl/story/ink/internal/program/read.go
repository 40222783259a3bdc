package program

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/ink/internal/value"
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
	*Program
	decoder   *json.Decoder
	constants map[value.Value]int32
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
		origin := r.Lists.Define(name)
		r.object(func(item string) { r.Lists.AddItem(origin, item, r.integer()) })
	})
}

// container reads an array whose bracket has been read. Its last element holds
// its name, its flags and the containers that can be reached by name only.
func (r *reader) container(depth int) *Container {
	c := &Container{Index: none, Passage: none, Visits: none, Age: none, Shuffled: none}
	if depth > MaxNesting {
		r.fail("containers are nested deeper than the limit of %d", MaxNesting)
	}
	r.each(func() {
		switch token := r.token(); token {
		case nil:
		case json.Delim('['):
			child := r.container(depth + 1)
			child.Index = len(c.content)
			c.adopt(child)
			c.content = append(c.content, Instruction{Op: OpContainer, In: child})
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

func (c *Container) adopt(child *Container) {
	child.Parent = c
	if child.name == "" {
		return
	}
	if c.named == nil {
		c.named = map[string]*Container{}
	}
	c.named[child.name] = child
}

func (r *reader) constant(v value.Value) Instruction {
	i, known := r.constants[v]
	if !known {
		i = int32(len(r.Constants))
		r.constants[v], r.Constants = i, append(r.Constants, v)
	}
	return Instruction{Op: OpConstant, Arg: i}
}

func (r *reader) scalar(token json.Token) Instruction {
	switch token := token.(type) {
	case bool:
		return r.constant(value.Bool(token))
	case json.Number:
		x, err := token.Float64()
		if err != nil {
			r.fail("the number %.40s is out of range", token)
		}
		if strings.Contains(string(token), ".") {
			return r.constant(value.Value{Kind: value.FloatKind, Number: x})
		}
		return r.constant(value.Number(x))
	case string:
		if text, ok := strings.CutPrefix(token, "^"); ok || token == "\n" {
			return Instruction{Op: OpText, Text: text}
		}
		if op, ok := commands[token]; ok {
			return Instruction{Op: op}
		}
		if operator, ok := operatorNamed(token); ok {
			return Instruction{Op: OpOperator, Arg: int32(operator)}
		}
		if token == "void" {
			return r.constant(value.Value{})
		}
	}
	r.fail("%.40q is not an instruction of ink", fmt.Sprint(token))
	return Instruction{}
}

var recordKinds = map[string]Instruction{
	"^->": {Op: OpAddress}, "^var": {Op: OpReference}, "->": {Op: OpDivert}, "f()": {Op: OpFunction}, "->t->": {Op: OpTunnel},
	"x()": {Op: OpExternal}, "*": {Op: OpChoice}, "VAR?": {Op: OpGet}, "CNT?": {Op: OpReadCount},
	"VAR=": {Op: OpDeclare, Flags: Global}, "temp=": {Op: OpDeclare}, "#": {Op: OpWholeTag},
}

// record reads an object whose brace has been read. It reports false if that
// was no instruction, but the last element of c.
func (r *reader) record(c *Container, depth int) (in Instruction, isInstruction bool) {
	var literal *value.List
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
			c.namedOnly = append(c.namedOnly, child)
		case key == "list" && token == json.Delim('{'):
			literal = r.literal()
		case token == json.Delim('{'):
			r.fail("%.40q cannot hold an object", key)
		case isKind:
			in.Op, in.Flags, in.Text, isInstruction = kind.Op, in.Flags|kind.Flags, expect[string](r, token, "a path or a name"), true
		case key == "#n":
			c.name = expect[string](r, token, "a name")
		case key == "#f":
			c.Flags = uint8(n)
		case key == "flg" || key == "exArgs":
			in.Arg = int32(n)
		case key == "c" && token == true:
			in.Flags |= Conditional
		case key == "var" && token == true:
			in.Flags |= Indirect
		case key == "re":
			reassigns = token == true
		}
	})
	if literal != nil {
		literal.Origins = origins
		return r.constant(value.OfList(literal)), true
	}
	if in.Op == OpDeclare && reassigns {
		in.Op = OpSet
	}
	return in, isInstruction
}

func (r *reader) literal() *value.List {
	l, has := new(value.List), map[int32]bool{}
	r.each(func() {
		name := r.string()
		r.integer()
		item, known := r.Lists.ItemNamed[name]
		if !known {
			r.fail("no list has the item %.60q", name)
		}
		if !has[item] {
			has[item], l.Items = true, append(l.Items, item)
		}
	})
	return l
}

func (r *reader) origin(name string) int32 {
	origin, known := r.Lists.OriginNamed[name]
	if !known {
		r.fail("there is no list %.60q", name)
	}
	return origin
}
