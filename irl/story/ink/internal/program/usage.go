package program

import (
	"cmp"
	"maps"
	"slices"

	"github.com/questlog/questlog/irl/story/ink/internal/value"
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
	*Program
	reads   map[slot][]int32       // the addresses that push a variable
	callers map[*Container][]int32 // the addresses that call a function

	queue  []int32
	queued map[int32]bool
	values []value.Value
	// computed says that the value goes into arithmetic, or is compared with what is not known.
	computed bool
}

// slot is a global, or a temporary of one knot or function.
type slot struct {
	in   *Container
	name int32
}

func slotOf(in *Instruction) slot {
	if in.Flags&Global != 0 {
		return slot{nil, in.Arg}
	}
	return slot{in.In.outermost, in.Arg}
}

// guessAnswers gives values to the external functions and the parameters of entries. In a story
// that the game drives, a global that is tested but never set is taken to be set by the game.
func (p *Program) guessAnswers() {
	g := &p.Game
	if len(g.ExternalCalls)+len(g.Entries) == 0 {
		return
	}
	u := &usage{Program: p, reads: map[slot][]int32{}, callers: map[*Container][]int32{}}
	isSet := make([]bool, len(p.Initial))
	for address := range p.Code {
		switch in := &p.Code[address]; {
		case in.Op == OpGet:
			u.reads[slotOf(in)] = append(u.reads[slotOf(in)], int32(address))
		case in.Op == OpFunction && in.Flags&Indirect == 0:
			u.callers[p.Targets[in.Arg].Named] = append(u.callers[p.Targets[in.Arg].Named], int32(address))
		case (in.Op == OpSet || in.Op == OpReference) && in.Flags&Global != 0:
			isSet[in.Arg] = true
		}
	}
	u.guessExternals()
	for _, e := range g.Entries {
		computed := false
		for i := range e.Params {
			if values := u.valuesOf(u.readsOfParameter(e.Named, len(e.Params)-1-i)); len(values) > 0 {
				e.Params[i] = values
			}
			computed = computed || u.computed
		}
		if computed {
			g.assume("The story computes with the arguments of %s, and only a few values of them were tried.", e.Path)
		}
	}
	var names []string
	for i, name := range p.Globals.List {
		if _, stated := g.config.Variables[name]; !g.driven || stated || isSet[i] {
			continue
		}
		u.follow(u.reads[slot{nil, int32(i)}])
		values := slices.DeleteFunc(u.values, func(v value.Value) bool {
			return p.Lists.Same(v, p.Initial[i]) || v.Kind != p.Initial[i].Kind && (!v.IsNumber() || !p.Initial[i].IsNumber())
		})
		// One that goes into arithmetic is more likely a constant.
		if len(values) > 0 && !u.computed {
			g.Variables, names = append(g.Variables, GameVariable{int32(i), values, true}), append(names, name)
		}
	}
	if names != nil {
		g.assume("The game is taken to set what the story tests and never sets: %s. Give the real values under variables in the config.", firstFew(names))
	}
}

func (u *usage) guessExternals() {
	byName := map[string][]int32{}
	for _, address := range slices.Sorted(maps.Keys(u.Game.ExternalCalls)) {
		if c := u.Game.ExternalCalls[address]; !c.stated {
			byName[c.Name] = append(byName[c.Name], address)
		}
	}
	var names []string
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		groups := map[int32][]int32{0: byName[name]}
		if len(u.valuesOf(byName[name])) > sharedValues {
			clear(groups)
			for _, address := range byName[name] {
				passage := u.Code[address].In.Passage
				groups[passage] = append(groups[passage], address)
			}
		}
		guessed := false
		for _, addresses := range groups {
			// A fallback knows better than a guess that rests on nothing.
			if u.follow(addresses); len(u.values) == 0 && u.computed && u.Root.named[name] == nil {
				u.values = []value.Value{value.Int(1)}
			}
			for _, address := range addresses {
				u.Game.ExternalCalls[address].Values = u.values
			}
			guessed = guessed || len(u.values) > 0 || u.computed
		}
		if guessed {
			names = append(names, name)
		}
	}
	if names != nil {
		u.Game.assume("External functions are taken to return whatever the story tests them for: %s. Give the real results under externals in the config.", firstFew(names))
	}
}

func (u *usage) valuesOf(addresses []int32) []value.Value {
	if u.follow(addresses); len(u.values) == 0 && u.computed {
		return []value.Value{value.Int(1)}
	}
	return u.values
}

// readsOfParameter counts parameters from the last, as they are taken off the stack.
func (u *usage) readsOfParameter(c *Container, fromLast int) []int32 {
	return u.reads[slotOf(&u.Code[c.addresses[fromLast]])]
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

func (u *usage) add(values ...value.Value) {
	for _, v := range values {
		if len(u.values) < mostValues && !slices.ContainsFunc(u.values, func(old value.Value) bool { return value.Alike(old, v) }) {
			u.values = append(u.values, v)
		}
	}
}

// operand is something else on the stack, with its value if that is known.
type operand struct {
	value.Value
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
	for at := start + 1; at < min(start+farthestUse, int32(len(u.Code))); at++ {
		switch in := &u.Code[at]; in.Op {
		case OpBeginEval, OpEndEval, OpNop, OpEnter, OpText:
		case OpConstant, OpGet, OpReadCount, OpAddress, OpReference, OpTurns, OpChoiceCount, OpVisit:
			above = append(above, u.operandAt(at))
		case OpBeginString:
			for at < int32(len(u.Code))-1 && u.Code[at].Op != OpEndString {
				at++
			}
			above = append(above, u.operandAt(at))
		case OpDuplicate:
			isCopy = len(above) == 0
		case OpOperator:
			op := Operator(in.Arg)
			switch taken := 2 - int(value.Bool(op.IsUnary()).Number); {
			case len(above) >= taken:
				above = append(above[:len(above)-taken], operand{})
			case u.applies(op, above, start, at) && !isCopy:
				return
			case isCopy:
				above, isCopy = []operand{{}}, false
			default:
				above = nil
			}
		case OpSet, OpDeclare:
			if pop(1) {
				u.enqueue(u.reads[slotOf(in)])
				return
			}
		case OpOut, OpPop:
			if pop(1) {
				return
			}
		case OpReturn:
			u.enqueue(u.callers[in.In.outermost])
			return
		case OpChoice:
			if len(above) == 0 && u.Points[in.Arg].Flags&HasCondition != 0 {
				u.add(value.Bool(false), value.Bool(true))
			}
			return
		case OpDivert, OpFunction, OpTunnel, OpExternal:
			if in.Flags&Conditional != 0 {
				if pop(1) {
					u.add(value.Bool(false), value.Bool(true))
					return
				}
				continue
			}
			var callee *Container
			if in.Op != OpExternal && in.Flags&Indirect == 0 {
				callee = u.Targets[in.Arg].Named
			}
			if len(above) < Parameters(callee) {
				u.enqueue(u.readsOfParameter(callee, len(above)))
			}
			args := Parameters(callee)
			if c := u.Game.ExternalCalls[at]; c != nil {
				args = c.Args
			}
			if pop(args) || in.Op == OpDivert || in.Op == OpTunnel {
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
	switch in := &u.Code[address]; {
	case in.Op == OpConstant:
		return operand{u.Constants[in.Arg], true}
	case in.Op == OpGet && in.Flags&Global != 0:
		return operand{u.Initial[in.Arg], false}
	case in.Op == OpEndString && address >= 1 && u.Code[address-1].Op == OpBeginString:
		return operand{value.String(""), true}
	case in.Op == OpEndString && address >= 2 && u.Code[address-2].Op == OpBeginString && u.Code[address-1].Op == OpText:
		return operand{value.String(u.Code[address-1].Text), true}
	}
	return operand{}
}

// applies notes what an operator tests the value for. It reports false if the operator only passes it on, changed.
func (u *usage) applies(op Operator, above []operand, start, at int32) (tests bool) {
	if op.isLogical() {
		u.add(value.Bool(false), value.Bool(true))
		return true
	}
	if !op.Compares() && op != Has && op != HasNot {
		u.computed = true
		return false
	}
	var other operand
	if len(above) == 1 {
		other = above[0]
	} else if c := u.Game.ExternalCalls[start]; at == start+1 && start > 0 && (u.Code[start].Op == OpGet || c != nil && c.Args == 0) {
		// The value is on the right, so the comparison is the other way round.
		other, op = u.operandAt(start-1), cmp.Or(map[Operator]Operator{Greater: Less, Less: Greater, GreaterOrEqual: LessOrEqual, LessOrEqual: GreaterOrEqual}[op], op)
	}
	u.computed = u.computed || !other.isLiteral
	switch v := other.Value; {
	case v.Kind == value.StringKind:
		u.add(value.String(""), v)
	case v.Kind == value.ListKind:
		u.add(value.OfList(u.Lists.Derived(v.List, nil)), v)
	case !v.IsNumber():
	case op == Greater || op == LessOrEqual:
		u.add(v, value.Number(v.Number+1))
	case op == Less || op == GreaterOrEqual:
		u.add(value.Number(v.Number-1), v)
	case v.Kind == value.BoolKind:
		u.add(value.Bool(false), value.Bool(true))
	default:
		u.add(value.Int(0), value.Int(1), v)
	}
	return true
}
