package ink

// jump goes to a target, and counts a visit to each container that this enters.
func (m *machine) jump(from *container, t *target) {
	if t.address == none {
		m.fail("the divert to %.80s leads nowhere", t.path)
		return
	}
	atStart := t.atStart
	for c := t.in; c != nil && (c.flags&countsAtStartOnly != 0 || !c.holds(from)); c = c.parent {
		if atStart || c.flags&countsAtStartOnly == 0 {
			m.visit(c)
		}
		atStart = atStart && c.index == 0
		m.work++
	}
	m.previous = from
	m.goTo(t.address)
}

func (m *machine) goTo(address int32) {
	m.address = address
	if passage := m.code[address].in.passage; passage != none && passage != m.passage {
		m.arrive(passage)
	}
}

func (m *machine) visit(c *container) {
	if c.visits != none && m.counters[c.visits].isRead {
		m.setCount(c.visits, m.counts[c.visits]+1)
		if m.watching {
			m.visited = append(m.visited, c.visits)
		}
	}
	if c.age != none && m.counters[c.age].isRead {
		m.setCount(c.age, 1)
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

func (m *machine) readCount(c *container) int {
	if c == nil || c.visits == none {
		m.fail("the story asks how often a place was visited, but was compiled without that count")
		return 0
	}
	return int(m.counts[c.visits])
}

// turnsSince is -1 for a place that was never visited.
func (m *machine) turnsSince(c *container) int {
	if c == nil || c.age == none {
		m.fail("the story asks when a place was visited, but was compiled without that count")
		return 0
	}
	return int(m.counts[c.age]) - 1
}

// popPlace pops a divert target, and returns the container that it names.
func (m *machine) popPlace(what string) *container {
	if v := m.popKind(targetKind, what); v.kind == targetKind {
		return m.targets[int(v.number)].named
	}
	return nil
}

func (m *machine) divert(in *instruction) {
	if in.flags&conditional != 0 && !m.truthy(m.pop()) {
		m.previous = in.in
		return
	}
	to := in.arg
	if in.flags&indirect != 0 {
		v := m.get(in)
		if v.kind != targetKind {
			m.fail("the story diverts to the variable %s, which holds %s", in.text, kindNames[v.kind])
			return
		}
		to = int32(v.number)
	}
	switch in.op {
	case opFunction:
		m.call(functionFrame)
	case opTunnel:
		m.call(tunnelFrame)
	}
	m.jump(in.in, &m.targets[to])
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
	m.frames, m.locals, m.previous = m.frames[:len(m.frames)-1], m.locals[:top.locals], m.code[top.call].in
	m.goTo(top.call + 1)
}

func (m *machine) leaveTunnel() {
	onward := m.pop()
	if m.leave(tunnelFrame); onward.kind == targetKind {
		m.jump(m.previous, &m.targets[int(onward.number)])
	}
}

// runOut handles the end of a container that nothing follows.
func (m *machine) runOut() {
	switch {
	case m.top().kind == functionFrame:
		if m.leave(functionFrame); m.top().evaluating {
			m.push(value{})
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
	m.waiting, m.previous = m.waiting[:len(m.waiting)-1], m.code[last.address-1].in
	m.become(last.thread)
	m.goTo(last.address)
}

func (m *machine) done() {
	if len(m.waiting) > 0 {
		m.endThread()
		return
	}
	m.address, m.stoppedBy = stopped, byDone
}

func (m *machine) end() { m.address, m.stoppedBy, m.offers = stopped, byEnd, m.offers[:0] }
