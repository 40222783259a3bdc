package ink

import (
	"cmp"
	"maps"
	"slices"
)

// Bounds on following one value through the code.
const (
	farthestUse = 200  // instructions from where it is pushed
	mostUses    = 2000 // places where it is pushed
	mostValues  = 64
	// An external function with more values than this has, in each passage, only those that its calls there need.
	sharedValues = 16
)

// usage finds the values that can make a difference where the story uses something that the game gives it.
type usage struct {
	*program
	reads   map[slot][]int32       // the addresses that push a variable
	callers map[*container][]int32 // the addresses that call a function

	queue  []int32
	queued map[int32]bool
	values []value
	// computed says that the value goes into arithmetic, or is compared with what is not known.
	computed bool
}

// slot is a global, or a temporary of one knot or function.
type slot struct {
	in   *container
	name int32
}

func slotOf(in *instruction) slot {
	if in.flags&global != 0 {
		return slot{nil, in.arg}
	}
	return slot{in.in.top, in.arg}
}

// guessAnswers gives values to the external functions and the parameters of entries. In a story
// that the game drives, a global that is tested but never set is taken to be set by the game.
func (p *program) guessAnswers() {
	g := &p.game
	if len(g.calls)+len(g.entries) == 0 {
		return
	}
	u := &usage{program: p, reads: map[slot][]int32{}, callers: map[*container][]int32{}}
	isSet := make([]bool, len(p.initial))
	for address := range p.code {
		switch in := &p.code[address]; {
		case in.op == opGet:
			u.reads[slotOf(in)] = append(u.reads[slotOf(in)], int32(address))
		case in.op == opFunction && in.flags&indirect == 0:
			u.callers[p.targets[in.arg].named] = append(u.callers[p.targets[in.arg].named], int32(address))
		case (in.op == opSet || in.op == opReference) && in.flags&global != 0:
			isSet[in.arg] = true
		}
	}
	u.guessExternals()
	for _, e := range g.entries {
		computed := false
		for i := range e.params {
			if values := u.valuesOf(u.readsOfParameter(e.named, len(e.params)-1-i)); len(values) > 0 {
				e.params[i] = values
			}
			computed = computed || u.computed
		}
		if computed {
			g.assume("The story computes with the arguments of %s, and only a few values of them were tried.", e.path)
		}
	}
	var names []string
	for i, name := range p.globals.list {
		if _, stated := g.Variables[name]; !g.driven || stated || isSet[i] {
			continue
		}
		u.follow(u.reads[slot{nil, int32(i)}])
		values := slices.DeleteFunc(u.values, func(v value) bool {
			return p.same(v, p.initial[i]) || v.kind != p.initial[i].kind && (!v.isNumber() || !p.initial[i].isNumber())
		})
		// One that goes into arithmetic is more likely a constant.
		if len(values) > 0 && !u.computed {
			g.variables, names = append(g.variables, gameVariable{int32(i), values, true}), append(names, name)
		}
	}
	if names != nil {
		g.assume("The game is taken to set what the story tests and never sets: %s. Give the real values under variables in the config.", some(names))
	}
}

func (u *usage) guessExternals() {
	byName := map[string][]int32{}
	for _, address := range slices.Sorted(maps.Keys(u.game.calls)) {
		if c := u.game.calls[address]; !c.stated {
			byName[c.name] = append(byName[c.name], address)
		}
	}
	var names []string
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		groups := map[int32][]int32{0: byName[name]}
		if len(u.valuesOf(byName[name])) > sharedValues {
			clear(groups)
			for _, address := range byName[name] {
				passage := u.code[address].in.passage
				groups[passage] = append(groups[passage], address)
			}
		}
		guessed := false
		for _, addresses := range groups {
			// A fallback knows better than a guess that rests on nothing.
			if u.follow(addresses); len(u.values) == 0 && u.computed && u.root.named[name] == nil {
				u.values = []value{integer(1)}
			}
			for _, address := range addresses {
				u.game.calls[address].values = u.values
			}
			guessed = guessed || len(u.values) > 0 || u.computed
		}
		if guessed {
			names = append(names, name)
		}
	}
	if names != nil {
		u.game.assume("External functions are taken to return whatever the story tests them for: %s. Give the real results under externals in the config.", some(names))
	}
}

func (u *usage) valuesOf(addresses []int32) []value {
	if u.follow(addresses); len(u.values) == 0 && u.computed {
		return []value{integer(1)}
	}
	return u.values
}

// readsOfParameter counts parameters from the last, as they are taken off the stack.
func (u *usage) readsOfParameter(c *container, fromLast int) []int32 {
	return u.reads[slotOf(&u.code[c.addresses[fromLast]])]
}

// follow gathers the values for what some instructions push, through variables, arguments and results.
func (u *usage) follow(addresses []int32) {
	u.values, u.computed, u.queue, u.queued = nil, false, nil, map[int32]bool{}
	u.enqueue(addresses)
	for i := 0; i < len(u.queue) && i < mostUses; i++ {
		u.walk(u.queue[i])
	}
}

func (u *usage) enqueue(addresses []int32) {
	for _, address := range addresses[:min(len(addresses), mostUses)] {
		if !u.queued[address] {
			u.queued[address], u.queue = true, append(u.queue, address)
		}
	}
}

func (u *usage) add(values ...value) {
	for _, v := range values {
		if len(u.values) < mostValues && !slices.ContainsFunc(u.values, func(old value) bool { return agree(old, v) }) {
			u.values = append(u.values, v)
		}
	}
}

// operand is something else on the stack, with its value if that is known.
type operand struct {
	value
	isLiteral bool
}

// walk follows the value that an instruction pushes to those that take it.
func (u *usage) walk(start int32) {
	var above []operand
	pop := func(n int) (takesIt bool) {
		takesIt, above = n > len(above), above[:max(0, len(above)-n)]
		return takesIt
	}
	isCopy := false // it is being compared with the cases of a switch, and stays on the stack
	for at := start + 1; at < min(start+farthestUse, int32(len(u.code))); at++ {
		switch in := &u.code[at]; in.op {
		case opBeginEval, opEndEval, opNop, opEnter, opText:
		case opConstant, opGet, opReadCount, opAddress, opReference, opTurns, opChoiceCount, opVisit:
			above = append(above, u.operandAt(at))
		case opBeginString:
			for at < int32(len(u.code))-1 && u.code[at].op != opEndString {
				at++
			}
			above = append(above, u.operandAt(at))
		case opDuplicate:
			isCopy = len(above) == 0
		case opOperator:
			op := operator(in.arg)
			switch taken := 2 - int(boolean(op.isUnary()).number); {
			case len(above) >= taken:
				above = append(above[:len(above)-taken], operand{})
			case u.applies(op, above, start, at) && !isCopy:
				return
			case isCopy:
				above, isCopy = []operand{{}}, false
			default:
				above = nil
			}
		case opSet, opDeclare:
			if pop(1) {
				u.enqueue(u.reads[slotOf(in)])
				return
			}
		case opOut, opPop:
			if pop(1) {
				return
			}
		case opReturn:
			u.enqueue(u.callers[in.in.top])
			return
		case opChoice:
			if len(above) == 0 && u.points[in.arg].flags&hasCondition != 0 {
				u.add(boolean(false), boolean(true))
			}
			return
		case opDivert, opFunction, opTunnel, opExternal:
			if in.flags&conditional != 0 {
				if pop(1) {
					u.add(boolean(false), boolean(true))
					return
				}
				continue
			}
			var callee *container
			if in.op != opExternal && in.flags&indirect == 0 {
				callee = u.targets[in.arg].named
			}
			if len(above) < parameters(callee) {
				u.enqueue(u.readsOfParameter(callee, len(above)))
			}
			args := parameters(callee)
			if c := u.game.calls[at]; c != nil {
				args = c.args
			}
			if pop(args) || in.op == opDivert || in.op == opTunnel {
				return
			}
			above = append(above, operand{})
		default:
			u.computed = true
			return
		}
	}
}

// operandAt describes what the instruction at an address leaves on the stack. A global counts as its first value.
func (u *usage) operandAt(address int32) operand {
	switch in := &u.code[address]; {
	case in.op == opConstant:
		return operand{u.program.values[in.arg], true}
	case in.op == opGet && in.flags&global != 0:
		return operand{u.initial[in.arg], false}
	case in.op == opEndString && address >= 1 && u.code[address-1].op == opBeginString:
		return operand{stringValue(""), true}
	case in.op == opEndString && address >= 2 && u.code[address-2].op == opBeginString && u.code[address-1].op == opText:
		return operand{stringValue(u.code[address-1].text), true}
	}
	return operand{}
}

// applies notes what an operator tests the value for. It reports false if the operator only passes it on, changed.
func (u *usage) applies(op operator, above []operand, start, at int32) (tests bool) {
	if op.isLogical() {
		u.add(boolean(false), boolean(true))
		return true
	}
	if !op.compares() && op != has && op != hasNot {
		u.computed = true
		return false
	}
	var other operand
	if len(above) == 1 {
		other = above[0]
	} else if c := u.game.calls[start]; at == start+1 && start > 0 && (u.code[start].op == opGet || c != nil && c.args == 0) {
		// The value is on the right, so the comparison is the other way round.
		other, op = u.operandAt(start-1), cmp.Or(map[operator]operator{greater: less, less: greater, greaterOrEqual: lessOrEqual, lessOrEqual: greaterOrEqual}[op], op)
	}
	u.computed = u.computed || !other.isLiteral
	switch v := other.value; {
	case v.kind == stringKind:
		u.add(stringValue(""), v)
	case v.kind == listKind:
		u.add(listValue(u.lists.derived(v.list, nil)), v)
	case !v.isNumber():
	case op == greater || op == lessOrEqual:
		u.add(v, number(v.number+1))
	case op == less || op == greaterOrEqual:
		u.add(number(v.number-1), v)
	case v.kind == boolKind:
		u.add(boolean(false), boolean(true))
	default:
		u.add(integer(0), integer(1), v)
	}
	return true
}
