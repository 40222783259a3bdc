package ink

import (
	"math"
	"slices"
)

// counter describes a number that the machine keeps: the visits to a container,
// the turns since the last, the elements that a shuffle has dealt, the turns in
// all, or whether a knot was seen. The story cannot tell apart counts from
// limit on that differ by a multiple of period.
type counter struct {
	limit, period int32
	isRead        bool
	forFeatures   bool // no rule reads it
}

const unlimited = math.MaxInt32

func (p *program) newCounter() int32 {
	p.counters = append(p.counters, counter{period: 1})
	return int32(len(p.counters) - 1)
}

// reduce returns the least count that the story cannot tell from n.
func (c counter) reduce(n int32) int32 {
	if n <= c.limit {
		return n
	}
	return c.limit + (n-c.limit)%c.period
}

// widen makes c tell apart what another reader of it does.
func (c *counter) widen(limit, period int32) {
	c.limit, c.isRead = max(c.limit, limit), true
	if c.period%period == 0 {
		return
	}
	if product := int64(c.period) * int64(period); product < unlimited {
		c.period = int32(product)
	} else {
		c.limit = unlimited
	}
}

// countersRead calls read for each counter that the instruction at an address
// reads, with how much of it can make a difference.
func (p *program) countersRead(address int32, anyPlace bool, read func(counter, limit, period int32)) {
	in := &p.code[address]
	use := func(counter, limit, period int32) {
		if counter != none {
			read(counter, limit, period)
		}
	}
	useAfter := func(counter, offset, address int32) {
		limit, period := p.significance(address)
		use(counter, int32(min(int64(limit)+int64(offset), unlimited)), period)
	}
	switch in.op {
	case opTurns:
		useAfter(p.turns, 0, address)
	case opVisit: // it follows the entry that it counts
		useAfter(in.in.visits, 0, address)
	case opShuffle:
		use(in.in.shuffled, unlimited, 1)
	case opChoice:
		if point := p.points[in.arg]; point.flags&isOnceOnly != 0 && p.targets[point.target].named != nil {
			use(p.targets[point.target].named.visits, 1, 1)
		}
	case opReadCount, opAddress:
		switch c, next := p.targets[in.arg].named, p.code[address+1].op; {
		case c == nil:
		case in.op == opReadCount:
			useAfter(c.visits, 0, address)
		case next == opReadCountOf:
			useAfter(c.visits, 0, address+1)
		case next == opTurnsSince:
			useAfter(c.age, 1, address+1)
		case anyPlace:
			use(c.visits, unlimited, 1)
			use(c.age, unlimited, 1)
		}
	}
}

// asksOfAnyPlace reports whether READ_COUNT or TURNS_SINCE is ever given a variable.
func (p *program) asksOfAnyPlace() bool {
	for i, in := range p.code {
		if (in.op == opReadCountOf || in.op == opTurnsSince) && (i == 0 || p.code[i-1].op != opAddress) {
			return true
		}
	}
	return false
}

// significance follows the count that an instruction pushes to the one that
// pops it, and returns the limit and period of what that can tell apart.
func (p *program) significance(address int32) (limit, period int32) {
	const farthest = 64
	above := 0 // values on top of the count
	for at := address + 1; at < address+farthest; at++ {
		in := &p.code[at]
		op, n := operator(in.arg), p.smallConstant(at-1)
		switch {
		case in.op == opBeginEval || in.op == opEndEval:
		case in.op == opConstant || in.op == opGet || in.op == opReadCount || in.op == opAddress:
			above++
		case above == 0 && (in.op == opDivert && in.flags&conditional != 0 || in.op == opChoice && p.points[in.arg].flags&hasCondition != 0):
			return 1, 1
		case in.op == opShuffle && at == address+2 && n > 0:
			return 0, n
		case in.op != opOperator:
			return unlimited, 1
		case op.isUnary() && above > 0:
		case above > 1:
			above--
		case op.isLogical():
			return 1, 1
		case at != address+2 || n == none:
			return unlimited, 1
		case op.compares():
			return n + 1, 1
		case op == minimum:
			return n, 1
		case op == remainder && n > 0:
			return 0, n
		default:
			return unlimited, 1
		}
	}
	return unlimited, 1
}

// smallConstant returns the integer that an instruction pushes, or none. A negative one counts as 0.
func (p *program) smallConstant(address int32) int32 {
	if in := &p.code[address]; in.op == opConstant {
		if v := p.values[in.arg]; v.kind == intKind && v.number < 1<<20 {
			return int32(max(0, v.number))
		}
	}
	return none
}

// markDecorative finds the sequences that do nothing but write text, which a
// quiet machine skips. Without that, each would multiply the states by its length.
func (p *program) markDecorative() {
	for _, c := range p.containers {
		isSequence := len(c.content) > 1 && c.content[0].op == opBeginEval && c.content[1].op == opVisit
		c.decorative = isSequence && c.name == "" && c.visits != none && !p.inString[c.enter] && p.onlyWrites(c)
	}
}

func (p *program) onlyWrites(sequence *container) bool {
	for _, c := range p.containers[sequence.first : sequence.last+1] {
		for i, in := range c.content {
			if in.op == opContainer {
				continue
			}
			switch in = p.code[c.addresses[i]]; in.op {
			case opText, opGlue, opBeginEval, opEndEval, opDuplicate, opPop, opConstant, opOperator, opNop, opVisit, opShuffle, opGet, opOut:
			case opDivert:
				if in.flags&indirect != 0 || p.targets[in.arg].in == nil || !sequence.holds(p.targets[in.arg].in) {
					return false
				}
				if t := p.targets[in.arg]; t.in == sequence && t.atStart {
					return false
				}
			default:
				return false
			}
		}
	}
	return true
}

// runInStrings marks the code that may run while a string, a choice's text or a tag is being built.
func (p *program) runInStrings() []bool {
	marked := make([]bool, len(p.code))
	var queue []int32
	mark := func(from, to int32) {
		for address := from; address < to && !marked[address]; address++ {
			marked[address], queue = true, append(queue, address)
		}
	}
	open := 0
	for address, in := range p.code {
		switch in.op {
		case opBeginString, opBeginTag:
			open++
		case opEndString, opEndTag:
			open = max(0, open-1)
		case opRunOut:
			open = 0
		}
		if open > 0 {
			mark(int32(address), int32(address)+1)
		}
	}
	for anyFunction := false; len(queue) > 0; queue = queue[1:] {
		switch in := &p.code[queue[0]]; {
		case in.op != opDivert && in.op != opFunction:
		case in.flags&indirect == 0:
			if c := p.targets[in.arg].named; c != nil {
				mark(c.enter, c.end)
			}
		case in.op == opFunction && !anyFunction:
			anyFunction = true
			for _, c := range p.root.apart {
				mark(c.enter, c.end)
			}
		}
	}
	return marked
}

// markWording finds the calls whose result is only shown, of functions that change nothing. Drawing a map or a status
// line can be most of a turn's work, so a hurried machine skips them.
func (p *program) markWording() {
	changes, callers := map[*container]bool{}, map[*container][]*container{}
	var queue []*container
	for address := range p.code {
		in := &p.code[address]
		if in.op == opFunction && in.flags&(indirect|external) == 0 {
			callee := p.targets[in.arg].named
			callers[callee] = append(callers[callee], in.in.top)
		} else if !changes[in.in.top] && p.mayChange(in) {
			changes[in.in.top], queue = true, append(queue, in.in.top)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, caller := range callers[queue[0]] {
			if !changes[caller] {
				changes[caller], queue = true, append(queue, caller)
			}
		}
	}
	for address := range p.code {
		if in := &p.code[address]; in.op == opFunction && in.flags == 0 && p.code[address+1].op == opOut {
			if callee := p.targets[in.arg].named; callee != nil && callee.top == callee && !changes[callee] {
				in.flags |= wording
			}
		}
	}
}

// mayChange reports whether an instruction may do more than compute and write text.
func (p *program) mayChange(in *instruction) bool {
	switch in.op {
	case opSet, opDeclare:
		// A function's own temporary may be a ref parameter.
		return in.flags&global != 0 || in.op == opSet && slices.ContainsFunc(in.in.top.content[:parameters(in.in.top)], func(param instruction) bool { return param.text == in.text })
	case opEnter:
		return !in.in.decorative && (in.in.visits != none && p.counters[in.in.visits].isRead || in.in.age != none && p.counters[in.in.age].isRead)
	case opDivert:
		return p.leadsOutOf(in.in.top, in)
	case opFunction, opTunnel, opExternal, opChoice, opRandom, opListRandom, opSeed, opThread, opDone, opEnd, opTunnelReturn, opReference:
		return true
	}
	return false
}
