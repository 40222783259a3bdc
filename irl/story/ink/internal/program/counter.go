package program

import (
	"math"
	"slices"

	"github.com/questlog/questlog/irl/story/ink/internal/value"
)

// Counter describes a number that the machine keeps: the visits to a container,
// the turns since the last, the elements that a shuffle has dealt, the turns in
// all, or whether a knot was seen. The story cannot tell apart counts from
// limit on that differ by a multiple of period.
type Counter struct {
	limit, period int32
	IsRead        bool
	ForFeatures   bool // no rule reads it
}

const unlimited = math.MaxInt32

func (p *Program) newCounter() int32 {
	p.Counters = append(p.Counters, Counter{period: 1})
	return int32(len(p.Counters) - 1)
}

// Reduce returns the least count that the story cannot tell from n.
func (c Counter) Reduce(n int32) int32 {
	if n <= c.limit {
		return n
	}
	return c.limit + (n-c.limit)%c.period
}

// widen makes c tell apart what another reader of it does.
func (c *Counter) widen(limit, period int32) {
	c.limit, c.IsRead = max(c.limit, limit), true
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
func (p *Program) countersRead(address int32, anyPlace bool, read func(counter, limit, period int32)) {
	in := &p.Code[address]
	use := func(counter, limit, period int32) {
		if counter != none {
			read(counter, limit, period)
		}
	}
	useAfter := func(counter, offset, address int32) {
		limit, period := p.distinguished(address)
		use(counter, int32(min(int64(limit)+int64(offset), unlimited)), period)
	}
	switch in.Op {
	case OpTurns:
		useAfter(p.Turns, 0, address)
	case OpVisit: // it follows the entry that it counts
		useAfter(in.In.Visits, 0, address)
	case OpShuffle:
		use(in.In.Shuffled, unlimited, 1)
	case OpChoice:
		if point := p.Points[in.Arg]; point.Flags&IsOnceOnly != 0 && p.Targets[point.Target].Named != nil {
			use(p.Targets[point.Target].Named.Visits, 1, 1)
		}
	case OpReadCount, OpAddress:
		switch c, next := p.Targets[in.Arg].Named, p.Code[address+1].Op; {
		case c == nil:
		case in.Op == OpReadCount:
			useAfter(c.Visits, 0, address)
		case next == OpReadCountOf:
			useAfter(c.Visits, 0, address+1)
		case next == OpTurnsSince:
			useAfter(c.Age, 1, address+1)
		case anyPlace:
			use(c.Visits, unlimited, 1)
			use(c.Age, unlimited, 1)
		}
	}
}

// asksOfAnyPlace reports whether READ_COUNT or TURNS_SINCE is ever given a variable.
func (p *Program) asksOfAnyPlace() bool {
	for i, in := range p.Code {
		if (in.Op == OpReadCountOf || in.Op == OpTurnsSince) && (i == 0 || p.Code[i-1].Op != OpAddress) {
			return true
		}
	}
	return false
}

// distinguished follows the count that an instruction pushes to the instruction that
// pops it, and returns the limit and period of the counts which that can tell apart.
func (p *Program) distinguished(address int32) (limit, period int32) {
	const farthest = 64
	above := 0 // values on top of the count
	for at := address + 1; at < address+farthest; at++ {
		in := &p.Code[at]
		op, n := Operator(in.Arg), p.smallConstant(at-1)
		switch {
		case in.Op == OpBeginEval || in.Op == OpEndEval:
		case in.Op == OpConstant || in.Op == OpGet || in.Op == OpReadCount || in.Op == OpAddress:
			above++
		case above == 0 && (in.Op == OpDivert && in.Flags&Conditional != 0 || in.Op == OpChoice && p.Points[in.Arg].Flags&HasCondition != 0):
			return 1, 1
		case in.Op == OpShuffle && at == address+2 && n > 0:
			return 0, n
		case in.Op != OpOperator:
			return unlimited, 1
		case op.IsUnary() && above > 0:
		case above > 1:
			above--
		case op.isLogical():
			return 1, 1
		case at != address+2 || n == none:
			return unlimited, 1
		case op.Compares():
			return n + 1, 1
		case op == Minimum:
			return n, 1
		case op == Remainder && n > 0:
			return 0, n
		default:
			return unlimited, 1
		}
	}
	return unlimited, 1
}

// smallConstant returns the integer that an instruction pushes, or none. A negative one counts as 0.
func (p *Program) smallConstant(address int32) int32 {
	if in := &p.Code[address]; in.Op == OpConstant {
		if v := p.Constants[in.Arg]; v.Kind == value.IntKind && v.Number < 1<<20 {
			return int32(max(0, v.Number))
		}
	}
	return none
}

// markDecorative finds the sequences that do nothing but write text, which a
// quiet machine skips. Without that, each would multiply the states by its length.
func (p *Program) markDecorative() {
	for _, c := range p.Containers {
		isSequence := len(c.content) > 1 && c.content[0].Op == OpBeginEval && c.content[1].Op == OpVisit
		c.Decorative = isSequence && c.name == "" && c.Visits != none && !p.InString[c.Enter] && p.onlyWrites(c)
	}
}

func (p *Program) onlyWrites(sequence *Container) bool {
	for _, c := range p.Containers[sequence.First : sequence.last+1] {
		for i, in := range c.content {
			if in.Op == OpContainer {
				continue
			}
			switch in = p.Code[c.addresses[i]]; in.Op {
			case OpText, OpGlue, OpBeginEval, OpEndEval, OpDuplicate, OpPop, OpConstant, OpOperator, OpNop, OpVisit, OpShuffle, OpGet, OpOut:
			case OpDivert:
				if in.Flags&Indirect != 0 || p.Targets[in.Arg].In == nil || !sequence.Holds(p.Targets[in.Arg].In) {
					return false
				}
				if t := p.Targets[in.Arg]; t.In == sequence && t.AtStart {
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
func (p *Program) runInStrings() []bool {
	marked := make([]bool, len(p.Code))
	var queue []int32
	mark := func(from, to int32) {
		for address := from; address < to && !marked[address]; address++ {
			marked[address], queue = true, append(queue, address)
		}
	}
	open := 0
	for address, in := range p.Code {
		switch in.Op {
		case OpBeginString, OpBeginTag:
			open++
		case OpEndString, OpEndTag:
			open = max(0, open-1)
		case OpRunOut:
			open = 0
		}
		if open > 0 {
			mark(int32(address), int32(address)+1)
		}
	}
	for anyFunction := false; len(queue) > 0; queue = queue[1:] {
		switch in := &p.Code[queue[0]]; {
		case in.Op != OpDivert && in.Op != OpFunction:
		case in.Flags&Indirect == 0:
			if c := p.Targets[in.Arg].Named; c != nil {
				mark(c.Enter, c.End)
			}
		case in.Op == OpFunction && !anyFunction:
			anyFunction = true
			for _, c := range p.Root.namedOnly {
				mark(c.Enter, c.End)
			}
		}
	}
	return marked
}

// markTextOnlyCalls finds the calls whose result is only shown, of functions that change nothing. Drawing a map or a status
// line can be most of the work of a turn, so a machine that needs no text may skip them.
func (p *Program) markTextOnlyCalls() {
	changes, callers := map[*Container]bool{}, map[*Container][]*Container{}
	var queue []*Container
	for address := range p.Code {
		in := &p.Code[address]
		if in.Op == OpFunction && in.Flags&(Indirect|External) == 0 {
			callee := p.Targets[in.Arg].Named
			callers[callee] = append(callers[callee], in.In.outermost)
		} else if !changes[in.In.outermost] && p.mayChange(in) {
			changes[in.In.outermost], queue = true, append(queue, in.In.outermost)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, caller := range callers[queue[0]] {
			if !changes[caller] {
				changes[caller], queue = true, append(queue, caller)
			}
		}
	}
	for address := range p.Code {
		if in := &p.Code[address]; in.Op == OpFunction && in.Flags == 0 && p.Code[address+1].Op == OpOut {
			if callee := p.Targets[in.Arg].Named; callee != nil && callee.outermost == callee && !changes[callee] {
				in.Flags |= TextOnly
			}
		}
	}
}

// mayChange reports whether an instruction may do more than compute and write text.
func (p *Program) mayChange(in *Instruction) bool {
	switch in.Op {
	case OpSet, OpDeclare:
		// A function's own temporary may be a ref parameter.
		return in.Flags&Global != 0 || in.Op == OpSet && slices.ContainsFunc(in.In.outermost.content[:Parameters(in.In.outermost)], func(param Instruction) bool { return param.Text == in.Text })
	case OpEnter:
		return !in.In.Decorative && (in.In.Visits != none && p.Counters[in.In.Visits].IsRead || in.In.Age != none && p.Counters[in.In.Age].IsRead)
	case OpDivert:
		return p.leadsOutOf(in.In.outermost, in)
	case OpFunction, OpTunnel, OpExternal, OpChoice, OpRandom, OpListRandom, OpSeed, OpThread, OpDone, OpEnd, OpTunnelReturn, OpReference:
		return true
	}
	return false
}
