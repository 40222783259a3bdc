package ink

import (
	"github.com/questlog/questlog/irl/story/ink/internal/program"
	"github.com/questlog/questlog/irl/story/ink/internal/value"
)

// jump goes to a target, and counts a visit to each container that this enters.
func (m *machine) jump(from *program.Container, t *program.Target) {
	if t.Address == none {
		m.fail("the divert to %.80s leads nowhere", t.Path)
		return
	}
	atStart := t.AtStart
	for c := t.In; c != nil && (c.Flags&program.CountsAtStartOnly != 0 || !c.Holds(from)); c = c.Parent {
		if atStart || c.Flags&program.CountsAtStartOnly == 0 {
			m.visit(c)
		}
		atStart = atStart && c.Index == 0
		m.work++
	}
	m.previous = from
	m.goTo(t.Address)
}

func (m *machine) goTo(address int32) {
	m.address = address
	if passage := m.Code[address].In.Passage; passage != none && passage != m.passage {
		m.arrive(passage)
	}
}

func (m *machine) visit(c *program.Container) {
	if c.Visits != none && m.Counters[c.Visits].IsRead {
		m.setCount(c.Visits, m.counts[c.Visits]+1)
		if m.watching {
			m.visited = append(m.visited, c.Visits)
		}
	}
	if c.Age != none && m.Counters[c.Age].IsRead {
		m.setCount(c.Age, 1)
	}
}

func (m *machine) setCount(counter, n int32) {
	if m.counts[counter] == 0 && n != 0 {
		m.counted = append(m.counted, counter)
	}
	m.counts[counter] = n
}

func (m *machine) clearCounts() {
	for _, counter := range m.counted {
		m.counts[counter] = 0
	}
	m.counted = m.counted[:0]
}

func (m *machine) readCount(c *program.Container) int {
	if c == nil || c.Visits == none {
		m.fail("the story asks how often a place was visited, but was compiled without that count")
		return 0
	}
	return int(m.counts[c.Visits])
}

// turnsSince is -1 for a place that was never visited.
func (m *machine) turnsSince(c *program.Container) int {
	if c == nil || c.Age == none {
		m.fail("the story asks when a place was visited, but was compiled without that count")
		return 0
	}
	return int(m.counts[c.Age]) - 1
}

// popPlace pops a divert target, and returns the container that it names.
func (m *machine) popPlace(what string) *program.Container {
	if v := m.popKind(value.TargetKind, what); v.Kind == value.TargetKind {
		return m.Targets[int(v.Number)].Named
	}
	return nil
}

func (m *machine) divert(in *program.Instruction) {
	if in.Flags&program.Conditional != 0 && !m.truthy(m.pop()) {
		m.previous = in.In
		return
	}
	to := in.Arg
	if in.Flags&program.Indirect != 0 {
		v := m.get(in)
		if v.Kind != value.TargetKind {
			m.fail("the story diverts to the variable %s, which holds %s", in.Text, value.KindNames[v.Kind])
			return
		}
		to = int32(v.Number)
	}
	switch in.Op {
	case program.OpFunction:
		m.call(functionFrame)
	case program.OpTunnel:
		m.call(tunnelFrame)
	}
	m.jump(in.In, &m.Targets[to])
}

func (m *machine) call(kind frameKind) {
	if len(m.frames) > MaxDepth {
		m.fail("functions and tunnels are nested deeper than the limit of %d", MaxDepth)
	}
	m.frames = append(m.frames, frame{kind: kind, call: m.address - 1, locals: int32(len(m.locals)), outputStart: len(m.output)})
}

// leave returns from a function or a tunnel.
func (m *machine) leave(kind frameKind) {
	top := *m.top()
	if top.kind != kind {
		m.fail("the story meets %s, but is not in %s", [...]string{"", "->->", "~ return"}[kind], [...]string{"", "a tunnel", "a function"}[kind])
		return
	}
	if kind == functionFrame {
		m.trimFunction(top.outputStart)
	}
	m.frames, m.locals, m.previous = m.frames[:len(m.frames)-1], m.locals[:top.locals], m.Code[top.call].In
	m.goTo(top.call + 1)
}

func (m *machine) leaveTunnel() {
	onward := m.pop()
	if m.leave(tunnelFrame); onward.Kind == value.TargetKind {
		m.jump(m.previous, &m.Targets[int(onward.Number)])
	}
}

// runOut handles the end of a container that nothing follows.
func (m *machine) runOut() {
	switch {
	case m.top().kind == functionFrame:
		if m.leave(functionFrame); m.top().evaluating {
			m.push(value.Value{})
		}
	case len(m.waiting) > 0:
		m.endThread()
	default:
		m.address = stopped
	}
}

// startThread lets the divert that comes next run as a thread.
func (m *machine) startThread() {
	if len(m.waiting) > MaxDepth {
		m.fail("threads are nested deeper than the limit of %d", MaxDepth)
	}
	m.work += 4 * (len(m.frames) + len(m.locals))
	m.waiting = append(m.waiting, waiting{m.fork(), m.address + 1})
}

func (m *machine) endThread() {
	last := m.waiting[len(m.waiting)-1]
	m.waiting, m.previous = m.waiting[:len(m.waiting)-1], m.Code[last.address-1].In
	m.copyFrom(last.thread)
	m.goTo(last.address)
}

func (m *machine) done() {
	if len(m.waiting) > 0 {
		m.endThread()
		return
	}
	m.address, m.stoppedBy = stopped, program.ByDone
}

func (m *machine) end() { m.address, m.stoppedBy, m.offers = stopped, program.ByEnd, m.offers[:0] }

// jumpsIn lists the entries that the game may start where the machine has stopped.
func (m *machine) jumps() []*program.Entry {
	if m.fault != "" {
		return nil
	}
	if len(m.offers) == 0 && m.stoppedBy != program.ByNothing {
		if m.Game.Endings != nil && m.IsEnding(m.passage, m.stoppedBy) {
			return nil
		}
		return m.Game.Starts
	}
	var jumps []*program.Entry
	for _, e := range m.Game.Interrupts {
		if e.Knot == none || e.Knot == m.Passages[m.passage].Knot {
			jumps = append(jumps, e)
		}
	}
	return jumps
}

// startEntry does as ChoosePathString does.
func (m *machine) startEntry(next move) {
	m.nextTurn()
	m.copyFrom(thread{frames: []frame{{}}})
	m.offers = m.offers[:0]
	if !next.logged {
		m.setVariables(next.entry.Address, next)
	}
	m.stack = append(m.stack, next.args...)
	for _, values := range next.entry.Params[min(len(next.args), len(next.entry.Params)):] {
		m.push(m.ask(answer{kind: argumentAnswer}, values))
	}
	m.arrive(m.Code[next.entry.Address].In.Passage)
	m.jump(m.Root, &next.entry.Target)
}
