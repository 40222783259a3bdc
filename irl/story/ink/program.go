package ink

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// declarations is the container that gives the global variables their first values.
const declarations = "global decl"

// program is a story laid out as one run of instructions, with every path and
// name resolved to an index. It is not changed once it is loaded.
type program struct {
	root       *container
	containers []*container // in preorder
	code       []instruction
	values     []value
	targets    []target
	points     []choicePoint
	lists      lists

	globals     names
	temporaries names
	initial     []value // of the globals
	game        game

	counters []counter
	ages     []int32 // the counters that grow with each turn once they are started
	turns    int32   // the counter of turns

	passages []passage
	features features
	random   bool
	inString []bool // by address: it may run while a string, a choice or a tag is being built
}

// names numbers names in the order they are met.
type names struct {
	list  []string
	index map[string]int32
}

func (n *names) add(name string) int32 {
	i, known := n.index[name]
	if !known {
		if n.index == nil {
			n.index = map[string]int32{}
		}
		i = int32(len(n.list))
		n.index[name], n.list = i, append(n.list, name)
	}
	return i
}

func compile(f *file) (*program, error) {
	p := &program{game: game{Game: f.Game, calls: map[int32]*call{}}}
	r := &reader{program: p, constants: map[value]int32{}}
	r.readLists(f.Lists)
	r.open(f.Root)
	if fmt.Sprint(r.token()) != "[" {
		r.fail(`"root" is not a container`)
	}
	if p.root = r.container(0); r.err != nil {
		return nil, fmt.Errorf("the compiled ink cannot be read: %w", r.err)
	}
	p.turns = p.newCounter()
	for queue := []*container{p.root}; len(queue) > 0; queue = queue[1:] {
		queue = p.layOut(queue[0], queue)
		p.code = append(p.code, instruction{op: opRunOut, in: queue[0]})
	}
	// A thread resumes two instructions after it began, which must be somewhere.
	p.code = append(p.code, instruction{op: opRunOut, in: p.root})
	p.root.walk(func(c *container) {
		c.first, p.containers = int32(len(p.containers)), append(p.containers, c)
		if c.top = c; c.parent != nil {
			c.top = c.parent.top
		}
		if c.parent == p.root && c.index == none {
			c.top = c
		}
	})
	for _, c := range slices.Backward(p.containers) {
		if c.last = max(c.last, c.first); c.parent != nil {
			c.parent.last = max(c.parent.last, c.last)
		}
	}
	(&linker{reader: r, targetIndex: map[targetKey]int32{}}).link()
	return p, nil
}

// layOut appends the code of c, and queues the containers that stand apart from it.
func (p *program) layOut(c *container, queue []*container) []*container {
	c.enter = int32(len(p.code))
	if c.flags&countsVisits != 0 {
		c.visits = p.newCounter()
	}
	if c.flags&countsTurns != 0 {
		c.age = p.newCounter()
		p.ages = append(p.ages, c.age)
	}
	if c.flags&(countsVisits|countsTurns) != 0 {
		p.code = append(p.code, instruction{op: opEnter, in: c})
	}
	c.body = int32(len(p.code))
	for _, in := range c.content {
		c.addresses = append(c.addresses, int32(len(p.code)))
		if in.op == opContainer {
			queue = p.layOut(in.in, queue)
			continue
		}
		in.in = c
		p.code = append(p.code, in)
	}
	c.end = int32(len(p.code))
	return append(queue, c.apart...)
}

type linker struct {
	*reader
	targetIndex map[targetKey]int32
}

type targetKey struct {
	in, named *container
	address   int32
	broken    string
}

func (l *linker) link() {
	for _, in := range l.code {
		if in.op == opDeclare && in.flags&global != 0 {
			l.globals.add(in.text)
		}
	}
	for address := range l.code {
		in := &l.code[address]
		if in.op == opExternal {
			l.linkExternal(int32(address))
		}
		switch in.op {
		case opDivert, opFunction, opTunnel:
			if in.flags&indirect != 0 {
				l.linkVariable(in)
			} else {
				in.arg = l.resolve(in.in, in.text, insideContainer)
			}
		case opAddress, opReadCount:
			in.arg = l.resolve(in.in, in.text, beforeContainer)
		case opChoice:
			l.points = append(l.points, choicePoint{
				flags: uint8(in.arg), target: l.resolve(in.in, in.text, insideContainer), option: none, label: none,
			})
			in.arg = int32(len(l.points) - 1)
		case opGet, opSet, opDeclare, opReference:
			l.linkVariable(in)
		case opShuffle:
			if in.in.shuffled == none {
				in.in.shuffled = l.newCounter()
			}
		}
	}
}

func (l *linker) linkVariable(in *instruction) {
	index, isGlobal := l.globals.index[in.text]
	item, isItem := l.lists.itemNamed[in.text]
	switch {
	case isGlobal && (in.op != opDeclare || in.flags&global != 0):
		in.arg, in.flags = index, in.flags|global
	case isItem && in.op == opGet:
		in.op, in.arg = opConstant, l.constant(listValue(l.lists.items[item].alone)).arg
	default:
		in.arg, in.flags = l.temporaries.add(in.text), in.flags&^global
	}
}

// landing says where a path that names a container leads. Only a jump to before
// a container counts as a visit when it comes from within.
type landing int

const (
	insideContainer landing = iota
	beforeContainer
)

// resolve returns the target of a path that stands in the given container.
func (l *linker) resolve(from *container, path string, where landing) int32 {
	t := l.targetOf(from, path, where)
	key := targetKey{t.in, t.named, t.address, ""}
	if t.address == none {
		key.broken = path
	}
	i, known := l.targetIndex[key]
	if !known {
		i = int32(len(l.targets))
		l.targetIndex[key], l.targets = i, append(l.targets, t)
	}
	return i
}

func (p *program) targetOf(from *container, path string, where landing) target {
	t := target{address: none, path: path}
	switch c, index := p.find(from, path); {
	case c == nil:
	case index == len(c.content):
		t.address = c.end
	case index != none:
		t.address, t.in, t.atStart = c.addresses[index], c, index == 0
		t.named = c.content[index].in
	case where == beforeContainer || len(c.content) == 0:
		t.address, t.in, t.atStart, t.named = c.enter, c.parent, c.index == 0, c
	default:
		t.address, t.in, t.atStart, t.named = c.body, c, true, c
	}
	return t
}

// find follows a path to a container, or to an index in one. It returns nil if there is no such place.
func (p *program) find(from *container, path string) (c *container, index int) {
	c, steps := p.root, strings.Split(path, ".")
	if len(steps) > 1 && steps[0] == "" {
		// The first ^ of a relative path leads from the instruction to its container.
		c, steps = from, steps[2:]
	}
	for i, step := range steps {
		n, err := strconv.Atoi(step)
		switch {
		case step == "^":
			c = c.parent
		case err != nil:
			c = c.named[step]
		case n < 0 || n > len(c.content):
			return nil, none
		case i == len(steps)-1:
			return c, n
		case n < len(c.content):
			c = c.content[n].in
		default:
			return nil, none
		}
		if c == nil {
			return nil, none
		}
	}
	return c, none
}

// path is the absolute path of c.
func (c *container) path() string {
	var steps []string
	for ; c.parent != nil; c = c.parent {
		if c.name != "" {
			steps = append(steps, c.name)
		} else {
			steps = append(steps, strconv.Itoa(c.index))
		}
	}
	slices.Reverse(steps)
	return strings.Join(steps, ".")
}
