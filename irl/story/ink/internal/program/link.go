package program

import (
	"slices"
	"strconv"
	"strings"

	"github.com/questlog/questlog/irl/story/ink/internal/value"
)

type linker struct {
	*reader
	targetIndex map[targetKey]int32
}

type targetKey struct {
	in, named *Container
	address   int32
	broken    string
}

func (l *linker) link() {
	for _, in := range l.Code {
		if in.Op == OpDeclare && in.Flags&Global != 0 {
			l.Globals.Add(in.Text)
		}
	}
	for address := range l.Code {
		in := &l.Code[address]
		if in.Op == OpExternal {
			l.linkExternal(int32(address))
		}
		switch in.Op {
		case OpDivert, OpFunction, OpTunnel:
			if in.Flags&Indirect != 0 {
				l.linkVariable(in)
			} else {
				in.Arg = l.resolve(in.In, in.Text, insideContainer)
			}
		case OpAddress, OpReadCount:
			in.Arg = l.resolve(in.In, in.Text, beforeContainer)
		case OpChoice:
			l.Points = append(l.Points, ChoicePoint{
				Flags: uint8(in.Arg), Target: l.resolve(in.In, in.Text, insideContainer), Option: none, Label: none,
			})
			in.Arg = int32(len(l.Points) - 1)
		case OpGet, OpSet, OpDeclare, OpReference:
			l.linkVariable(in)
		case OpShuffle:
			if in.In.Shuffled == none {
				in.In.Shuffled = l.newCounter()
			}
		}
	}
}

func (l *linker) linkVariable(in *Instruction) {
	index, isGlobal := l.Globals.Index[in.Text]
	item, isItem := l.Lists.ItemNamed[in.Text]
	switch {
	case isGlobal && (in.Op != OpDeclare || in.Flags&Global != 0):
		in.Arg, in.Flags = index, in.Flags|Global
	case isItem && in.Op == OpGet:
		in.Op, in.Arg = OpConstant, l.constant(value.OfList(l.Lists.Items[item].Singleton)).Arg
	default:
		in.Arg, in.Flags = l.Temporaries.Add(in.Text), in.Flags&^Global
	}
}

// linkExternal leaves a call to its fallback, if it has one and the config gives it no values.
func (l *linker) linkExternal(address int32) {
	in := &l.Code[address]
	c := &ExternalCall{Name: in.Text, Args: int(in.Arg)}
	var given any
	if given, c.stated = l.Game.config.Externals[in.Text]; c.stated {
		c.Values = l.statedValues(given, value.VoidKind)
	}
	if in.Flags |= External; len(c.Values) == 0 && l.Root.named[in.Text] != nil {
		in.Op = OpFunction
	}
	l.Game.ExternalCalls[address] = c
}

// pathEnd says where a path that names a container leads. Only a jump to before
// a container counts as a visit when it comes from within.
type pathEnd int

const (
	insideContainer pathEnd = iota
	beforeContainer
)

// resolve returns the target of a path that stands in the given container.
func (l *linker) resolve(from *Container, path string, where pathEnd) int32 {
	t := l.targetOf(from, path, where)
	key := targetKey{t.In, t.Named, t.Address, ""}
	if t.Address == none {
		key.broken = path
	}
	i, known := l.targetIndex[key]
	if !known {
		i = int32(len(l.Targets))
		l.targetIndex[key], l.Targets = i, append(l.Targets, t)
	}
	return i
}

func (p *Program) targetOf(from *Container, path string, where pathEnd) Target {
	t := Target{Address: none, Path: path}
	switch c, index := p.find(from, path); {
	case c == nil:
	case index == len(c.content):
		t.Address = c.End
	case index != none:
		t.Address, t.In, t.AtStart = c.addresses[index], c, index == 0
		t.Named = c.content[index].In
	case where == beforeContainer || len(c.content) == 0:
		t.Address, t.In, t.AtStart, t.Named = c.Enter, c.Parent, c.Index == 0, c
	default:
		t.Address, t.In, t.AtStart, t.Named = c.body, c, true, c
	}
	return t
}

// find follows a path to a container, or to an index in one. It returns nil if there is no such place.
func (p *Program) find(from *Container, path string) (c *Container, index int) {
	c, steps := p.Root, strings.Split(path, ".")
	if len(steps) > 1 && steps[0] == "" {
		// The first ^ of a relative path leads from the instruction to its container.
		c, steps = from, steps[2:]
	}
	for i, step := range steps {
		n, err := strconv.Atoi(step)
		switch {
		case step == "^":
			c = c.Parent
		case err != nil:
			c = c.named[step]
		case n < 0 || n > len(c.content):
			return nil, none
		case i == len(steps)-1:
			return c, n
		case n < len(c.content):
			c = c.content[n].In
		default:
			return nil, none
		}
		if c == nil {
			return nil, none
		}
	}
	return c, none
}

// Path is the absolute path of c.
func (c *Container) Path() string {
	var steps []string
	for ; c.Parent != nil; c = c.Parent {
		if c.name != "" {
			steps = append(steps, c.name)
		} else {
			steps = append(steps, strconv.Itoa(c.Index))
		}
	}
	slices.Reverse(steps)
	return strings.Join(steps, ".")
}
