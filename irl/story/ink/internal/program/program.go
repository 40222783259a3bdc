package program

import (
	"fmt"
	"slices"

	"github.com/questlog/questlog/irl/internal/intern"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/ink/internal/value"
)

// declarations is the container that gives the global variables their first values.
const declarations = "global decl"

// Program is a story laid out as one run of instructions, with every path and
// name resolved to an index. It is not changed once it is loaded.
type Program struct {
	Root       *Container
	Containers []*Container // in preorder
	Code       []Instruction
	Constants  []value.Value
	Targets    []Target
	Points     []ChoicePoint
	Lists      value.Lists

	Globals     intern.Names
	Temporaries intern.Names
	Initial     []value.Value // of the globals
	Game        Game

	Counters []Counter
	Ages     []int32 // the counters that grow with each turn once they are started
	Turns    int32   // the counter of turns

	Liveness

	Choices  []story.Option
	Passages []Passage
	Features Features
	Random   bool
	InString []bool // by address: it may run while a string, a choice or a tag is being built
}

func readProgram(f *file) (*Program, error) {
	p := &Program{Game: Game{config: f.Game, ExternalCalls: map[int32]*ExternalCall{}}}
	r := &reader{Program: p, constants: map[value.Value]int32{}}
	r.readLists(f.Lists)
	r.open(f.Root)
	if fmt.Sprint(r.token()) != "[" {
		r.fail(`"root" is not a container`)
	}
	if p.Root = r.container(0); r.err != nil {
		return nil, fmt.Errorf("the compiled ink cannot be read: %w", r.err)
	}
	p.Turns = p.newCounter()
	for queue := []*Container{p.Root}; len(queue) > 0; queue = queue[1:] {
		queue = p.layOut(queue[0], queue)
		p.Code = append(p.Code, Instruction{Op: OpRunOut, In: queue[0]})
	}
	// A thread resumes two instructions after it began, which must be somewhere.
	p.Code = append(p.Code, Instruction{Op: OpRunOut, In: p.Root})
	p.Root.walk(func(c *Container) {
		c.First, p.Containers = int32(len(p.Containers)), append(p.Containers, c)
		if c.outermost = c; c.Parent != nil {
			c.outermost = c.Parent.outermost
		}
		if c.Parent == p.Root && c.Index == none {
			c.outermost = c
		}
	})
	for _, c := range slices.Backward(p.Containers) {
		if c.last = max(c.last, c.First); c.Parent != nil {
			c.Parent.last = max(c.Parent.last, c.last)
		}
	}
	(&linker{reader: r, targetIndex: map[targetKey]int32{}}).link()
	return p, nil
}

// layOut appends the code of c, and queues the containers that stand apart from it.
func (p *Program) layOut(c *Container, queue []*Container) []*Container {
	c.Enter = int32(len(p.Code))
	if c.Flags&CountsVisits != 0 {
		c.Visits = p.newCounter()
	}
	if c.Flags&CountsTurns != 0 {
		c.Age = p.newCounter()
		p.Ages = append(p.Ages, c.Age)
	}
	if c.Flags&(CountsVisits|CountsTurns) != 0 {
		p.Code = append(p.Code, Instruction{Op: OpEnter, In: c})
	}
	c.body = int32(len(p.Code))
	for _, in := range c.content {
		c.addresses = append(c.addresses, int32(len(p.Code)))
		if in.Op == OpContainer {
			queue = p.layOut(in.In, queue)
			continue
		}
		in.In = c
		p.Code = append(p.Code, in)
	}
	c.End = int32(len(p.Code))
	return append(queue, c.namedOnly...)
}
