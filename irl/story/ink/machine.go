package ink

import (
	"fmt"
	"slices"
	"strings"

	"github.com/questlog/questlog/irl/story/ink/internal/program"
	"github.com/questlog/questlog/irl/story/ink/internal/value"
)

// none stands for an absent index.
const none = -1

// Limits on what a story may do between two choices.
const (
	MaxWork   = 2_000_000 // instructions, with more charged for long strings and lists
	MaxDepth  = 2_000     // of functions and tunnels, and of threads
	MaxOffers = 1_000
)

// RanOut is the fault of a story whose flow stops with no choice and no ending.
const RanOut = "the story ran out of content: it needs a choice, a divert, -> DONE or -> END here"

const missingValue = "a value is missing: was a knot or function given too few arguments?"

// stopped is the address of a machine that waits for a choice, or has ended.
const stopped = none

type frameKind uint8

const (
	mainFrame frameKind = iota
	tunnelFrame
	functionFrame
)

type frame struct {
	kind        frameKind
	evaluating  bool
	call        int32 // the address that it was called from
	locals      int32 // where its temporaries begin
	outputStart int   // where a function's text begins, or none once it has written words
}

// thread is a call stack.
type thread struct {
	frames []frame
	locals []temporary
}

func (t *thread) top() *frame { return &t.frames[len(t.frames)-1] }

func (t *thread) fork() thread { return thread{slices.Clone(t.frames), slices.Clone(t.locals)} }

// copyFrom makes t a copy of other, in t's own memory.
func (t *thread) copyFrom(other thread) {
	t.frames, t.locals = append(t.frames[:0], other.frames...), append(t.locals[:0], other.locals...)
}

// waiting is a thread that goes on at an address when the one it started is done.
type waiting struct {
	thread
	address int32
}

// offer is a choice that the story has put forward. It is not changed once made.
type offer struct {
	thread
	point int32
	from  *program.Container // where the flow was just before the choice point
	text  string
	tags  []int32 // features
}

// machine is one playthrough of a program.
type machine struct {
	*program.Program
	thread
	address  int32
	previous *program.Container // of the last instruction
	waiting  []waiting
	stack    []value.Value
	offers   []offer

	variables []value.Value
	counts    []int32
	counted   []int32 // the counters that are not 0, so that a large story costs only what was played of it; a shuffle's may repeat
	source    randomSource
	answers   answers

	// quiet leaves out all text but that of strings, choices and tags.
	quiet              bool
	skipsTextOnlyCalls bool // it is quiet, and does not even run the functions that only make text
	output             []piece
	outputChanged      bool
	openStrings        int
	inTag              bool

	passage   int32
	arrival   arrival
	covered   []bool // by address, if not nil
	work      int
	stoppedBy program.StopCause
	fault     string

	// While a probe is watching, visited lists the counters that this turn raised.
	watching bool
	visited  []int32
}

// awaitsGame stops a check's turn that asks the game again and again, and is always given one answer. It is no fault of the story.
const awaitsGame = "the story waits for an external function to give another result"

// endlessTurn is the fault of a turn that does not end.
var endlessTurn = fmt.Sprintf("the story ran for %d million steps without offering a choice: does it loop for ever?", MaxWork/1_000_000)

func newMachine(p *program.Program) *machine {
	m := &machine{Program: p, variables: make([]value.Value, len(p.Globals.List)), counts: make([]int32, len(p.Counters))}
	m.restart()
	return m
}

// restart puts m at the story's beginning.
func (m *machine) restart() {
	m.copyFrom(thread{frames: []frame{{}}})
	m.address, m.previous, m.passage, m.offers = m.Root.Enter, m.Root, 0, m.offers[:0]
	copy(m.variables, m.Initial)
	m.clearCounts()
	m.beginTurn()
}

func (m *machine) beginTurn() {
	m.waiting, m.stack, m.output, m.openStrings, m.inTag = m.waiting[:0], m.stack[:0], m.output[:0], 0, false
	m.work, m.stoppedBy, m.fault, m.visited = 0, program.ByNothing, "", m.visited[:0]
	m.answers.given, m.answers.repeated = m.answers.given[:0], false
	m.arrival.reset()
}

func (m *machine) clone() *machine {
	c := *m
	c.thread, c.waiting, c.stack, c.offers = m.fork(), slices.Clone(m.waiting), slices.Clone(m.stack), slices.Clone(m.offers)
	c.variables, c.counts, c.output, c.arrival = slices.Clone(m.variables), slices.Clone(m.counts), slices.Clone(m.output), arrival{}
	c.counted, c.answers.given = slices.Clone(m.counted), slices.Clone(m.answers.given)
	return &c
}

// fail stops the story with a runtime error, once the instruction at hand is over.
func (m *machine) fail(format string, args ...any) {
	if m.fault == "" {
		m.fault = fmt.Sprintf(format, args...)
	}
}

func (m *machine) push(v value.Value) { m.stack = append(m.stack, v) }

func (m *machine) pop() value.Value {
	if len(m.stack) == 0 {
		m.fail(missingValue)
		return value.Value{}
	}
	v := m.stack[len(m.stack)-1]
	m.stack = m.stack[:len(m.stack)-1]
	return v
}

func (m *machine) popKind(want value.Kind, what string) value.Value {
	v := m.pop()
	if v.Kind != want {
		m.fail("%s needs %s, and is given %s", what, value.KindNames[want], value.KindNames[v.Kind])
		return value.Value{List: value.EmptyList}
	}
	return v
}

func (m *machine) popInteger(what string) float64  { return m.popKind(value.IntKind, what).Number }
func (m *machine) popList(what string) *value.List { return m.popKind(value.ListKind, what).List }

// run goes on to the next choice or the end.
func (m *machine) run() {
	for m.address != stopped {
		m.step()
	}
}

// step runs one instruction, and decides what follows if the flow stops there.
func (m *machine) step() {
	address := m.address
	in := &m.Code[address]
	m.address++
	if m.covered != nil {
		m.covered[address] = true
	}
	// The commonest instructions are run here, without a call.
	switch top := len(m.stack); {
	case in.Op == program.OpBeginEval || in.Op == program.OpEndEval:
		m.top().evaluating, m.previous = in.Op == program.OpBeginEval, in.In
	case in.Op == program.OpGet && in.Flags&program.Global != 0:
		m.stack, m.previous = append(m.stack, m.variables[in.Arg]), in.In
	case in.Op == program.OpOperator && !program.Operator(in.Arg).IsUnary() && top >= 2:
		m.stack[top-2] = m.binary(program.Operator(in.Arg), &m.stack[top-2], &m.stack[top-1])
		m.stack, m.previous = m.stack[:top-1], in.In
	default:
		m.execute(in)
	}
	if m.work++; m.work > MaxWork && m.answers.checking && m.answers.repeated {
		m.fail(awaitsGame)
	} else if m.work > MaxWork {
		m.fail("%s", endlessTurn)
	}
	if m.address == stopped && m.fault == "" {
		m.afterStop()
	}
	if m.fault != "" {
		m.address, m.offers = stopped, m.offers[:0]
	}
}

// afterStop takes a fallback choice if there is no other, and fails if the flow ran out of content.
func (m *machine) afterStop() {
	hidden := func(o offer) bool { return m.Points[o.point].Flags&program.IsFallback != 0 }
	switch {
	case slices.ContainsFunc(m.offers, func(o offer) bool { return !hidden(o) }):
		m.offers = slices.DeleteFunc(m.offers, hidden)
	case len(m.offers) > 0:
		m.follow(m.offers[0])
	case m.stoppedBy != program.ByNothing:
	case m.top().kind == tunnelFrame:
		m.fail("the story ran out of content in a tunnel: it needs ->-> here")
	default:
		m.fail(RanOut)
	}
}

func (m *machine) nextTurn() {
	m.beginTurn()
	m.setCount(m.Turns, m.counts[m.Turns]+1)
	for _, age := range m.Ages {
		if m.counts[age] > 0 {
			m.counts[age]++
		}
	}
	m.work += len(m.Ages) / 8
}

// choose begins the next turn with one of the offers.
func (m *machine) choose(i int) {
	m.nextTurn()
	m.noteChoice(&m.offers[i])
	if i == 0 && len(m.offers) > 1 {
		m.note(m.Features.First)
	}
	m.follow(m.offers[i])
	if m.fault != "" {
		m.address = stopped
	}
}

func (m *machine) follow(o offer) {
	m.copyFrom(o.thread)
	m.offers, m.stoppedBy = m.offers[:0], program.ByNothing
	m.jump(o.from, &m.Targets[m.Points[o.point].Target])
}

func (m *machine) offer(index int32) {
	point := &m.Points[index]
	shown := point.Flags&program.HasCondition == 0 || m.truthy(m.pop())
	o := offer{point: index, from: m.previous}
	for _, part := range [...]uint8{program.HasChoiceOnlyText, program.HasStartText} {
		if point.Flags&part == 0 {
			continue
		}
		o.text = m.popKind(value.StringKind, "a choice").Text + o.text
		for len(m.stack) > 0 && m.stack[len(m.stack)-1].Kind == value.TagKind {
			if feature, ok := m.Features.Tags[m.pop().Text]; ok {
				o.tags = append(o.tags, feature)
			}
		}
	}
	if !shown || point.Flags&program.IsOnceOnly != 0 && m.readCount(m.Targets[point.Target].Named) > 0 {
		return
	}
	// Choices that stand together share one copy of the call stack, which is deep in a story that never returns from its tunnels.
	if last := len(m.offers) - 1; last >= 0 && slices.Equal(m.offers[last].frames, m.frames) && slices.Equal(m.offers[last].locals, m.locals) {
		o.thread, m.work = m.offers[last].thread, m.work+(len(m.frames)+len(m.locals))/4
	} else {
		o.thread, m.work = m.fork(), m.work+len(m.frames)+2*len(m.locals)
	}
	o.text = strings.Trim(o.text, value.Blanks)
	if m.work += len(o.text) / 2; len(m.offers) == MaxOffers {
		m.fail("the story offers more than the limit of %d choices at once: does it loop for ever?", MaxOffers)
	}
	m.offers = append(m.offers, o)
}
