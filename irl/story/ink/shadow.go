package ink

import (
	"math"

	"github.com/cespare/xxhash/v2"

	"github.com/questlog/questlog/irl/story"
)

// shadow says what a value on the stack came from.
type shadow struct {
	// raisers are the changes that would raise it, or make it true.
	raisers []int32
	gap     float64 // for the result of a test, how far it is from the other result
	turn    int
}

// test is the results that a condition has had in a turn.
type test struct {
	turn    int
	results [2]bool
}

// mostWants bounds the changes that one shadow keeps.
const mostWants = 16

// watch runs one instruction.
func (p *probe) watch() {
	in, top := &p.code[p.address], len(p.stack)-1
	if in.op == opBeginEval || in.op == opEndEval || in.op == opNop || in.op == opEnter {
		p.step()
		return
	}
	for len(p.shadows) < top+3 {
		p.shadows = append(p.shadows, shadow{})
	}
	var pushed shadow
	switch id := p.conditionAt[p.address]; {
	case top >= 0 && id != none:
		p.noteCondition(id, &p.stack[top], p.shadows[top])
	case in.op == opOperator && top >= 0 && operator(in.arg).isUnary():
		if pushed = p.shadows[top]; operator(in.arg) == not || operator(in.arg) == negate {
			pushed.raisers = p.join(nil, pushed.raisers)
		}
	case in.op == opOperator && top >= 1:
		pushed = p.combine(operator(in.arg), top)
	case in.op == opGet && in.flags&global != 0:
		pushed.raisers = p.raising(p.globalMember(in.arg))
	case in.op == opGet && p.temporaries[in.arg].turn == p.turn:
		pushed = p.temporaries[in.arg]
	case in.op == opReadCount && p.targets[in.arg].named != nil && p.targets[in.arg].named.visits != none:
		pushed.raisers = p.raising(p.targets[in.arg].named.visits)
	case in.op == opDuplicate && top >= 0:
		pushed = p.shadows[top]
	case (in.op == opSet || in.op == opDeclare) && top >= 0:
		p.noteAssignment(in, top)
	}
	p.step()
	if now := len(p.stack) - 1; now >= 0 && (now > top || in.op == opOperator || in.op == opRandom || in.flags&external != 0 && now <= top) && now < len(p.shadows) {
		p.shadows[now] = pushed
	}
}

func (p *probe) raising(member int32) []int32 {
	p.wants = append(p.wants, 2*member+1)
	return p.wants[len(p.wants)-1:]
}

// join lists some changes and the opposites of others.
func (p *probe) join(same, opposite []int32) []int32 {
	start := len(p.wants)
	p.wants = append(p.wants, same...)
	for _, change := range opposite {
		p.wants = append(p.wants, change^1)
	}
	p.wants = p.wants[:min(len(p.wants), start+mostWants)]
	return p.wants[start:]
}

func (p *probe) both(a, b []int32) []int32 {
	if len(a) == 0 {
		return b
	}
	start := len(p.wants)
	p.wants = append(append(p.wants, a...), b...)
	p.wants = p.wants[:min(len(p.wants), start+mostWants)]
	return p.wants[start:]
}

func isTrue(v *value) bool {
	return v.number != 0 || v.text != "" || v.kind == listKind && len(v.list.items) > 0
}

// combine gives the shadow of an operator's result. The gaps are the branch distances of Korel (1990).
func (p *probe) combine(op operator, top int) shadow {
	a, b, x, y := &p.stack[top-1], &p.stack[top], p.shadows[top-1], p.shadows[top]
	switch {
	case op == and || op == or:
		return p.combineTests(op == and, isTrue(a), isTrue(b), x, y)
	case (op == has || op == hasNot) && a.kind == listKind && b.kind == listKind:
		return p.containment(op, a.list, b.list)
	case op == subtract || op == divide:
		return shadow{raisers: p.join(x.raisers, y.raisers)}
	case !op.compares():
		return shadow{raisers: p.both(x.raisers, y.raisers)}
	}
	left, right := a.number, b.number
	if a.kind == listKind && b.kind == listKind && len(a.list.items) > 0 && len(b.list.items) > 0 {
		left, right = float64(p.lists.highest(a.list).value), float64(p.lists.highest(b.list).value)
	}
	distance := math.Abs(left - right)
	rising := op == greater || op == greaterOrEqual || op == equal && left <= right || op == notEqual && left > right
	// One more is needed to get past the other side than to reach it.
	if strict := op == greater || op == less; op != equal && op != notEqual && strict != (left > right == rising && distance > 0) {
		distance++
	}
	if rising {
		return shadow{raisers: p.join(x.raisers, y.raisers), gap: distance}
	}
	return shadow{raisers: p.join(y.raisers, x.raisers), gap: distance}
}

// combineTests keeps only the sides that stand in the way of the other result.
func (p *probe) combineTests(isAnd, a, b bool, x, y shadow) shadow {
	x.gap, y.gap = max(1, x.gap), max(1, y.gap)
	switch {
	case a != b && a != isAnd:
		return x
	case a != b:
		return y
	case a == isAnd:
		return shadow{raisers: p.both(x.raisers, y.raisers), gap: min(x.gap, y.gap)}
	}
	return shadow{raisers: p.both(x.raisers, y.raisers), gap: x.gap + y.gap}
}

func (p *probe) containment(op operator, held, wanted *list) (s shadow) {
	start, hasAll := len(p.wants), held.contains(wanted)
	for _, item := range wanted.items {
		if hasAll || held.lacks(item) {
			p.raising(p.itemMember(item))
		}
	}
	if s.raisers = p.wants[start:min(len(p.wants), start+mostWants)]; !hasAll {
		s.gap = float64(len(p.wants) - start)
	}
	if op == hasNot {
		s.raisers = p.join(nil, s.raisers)
	}
	return s
}

func (p *probe) noteCondition(id int32, v *value, s shadow) {
	if tested := &p.tested[id]; tested.turn != p.turn {
		*tested = test{turn: p.turn}
	} else if tested.results == [2]bool{true, true} {
		return // a function's, that this turn has already seen go both ways
	}
	p.tested[id].results[int(boolean(isTrue(v)).number)] = true
	c := story.Condition{ID: id, Held: isTrue(v), Gap: 1, Wants: s.raisers}
	if s.gap > 1 {
		c.Gap = uint32(math.Ceil(min(s.gap, math.MaxInt32)))
	}
	if c.Held {
		c.Wants = p.join(nil, s.raisers)
	}
	p.reading.Conditions = append(p.reading.Conditions, c)
}

func (p *probe) noteAssignment(in *instruction, top int) {
	ref := p.reference(in)
	if ref.frame != none || in.op == opDeclare && in.flags&global == 0 {
		p.temporaries[in.arg], p.temporaries[in.arg].turn = p.shadows[top], p.turn
		return
	}
	r, global := &p.reading, int32(ref.number)
	was, is := p.variables[global], p.stack[top]
	change := func(member int32, rose bool) { r.Changes = append(r.Changes, 2*member+int32(boolean(rose).number)) }
	if was.kind == listKind && is.kind == listKind {
		for _, item := range is.list.items {
			if was.list.lacks(item) {
				change(p.itemMember(item), true)
				r.Values = append(r.Values, int32(valueClasses*len(p.initial))+item)
			}
		}
		for _, item := range was.list.items {
			if is.list.lacks(item) {
				change(p.itemMember(item), false)
			}
		}
		if was.number, is.number = float64(len(was.list.items)), float64(len(is.list.items)); was.number == 1 && is.number == 1 {
			was.number, is.number = float64(p.lists.highest(was.list).value), float64(p.lists.highest(is.list).value)
		}
	}
	if was.number != is.number || was.text != is.text {
		change(p.globalMember(global), is.number >= was.number)
		r.Values = append(r.Values, valueClasses*global+classOf(is))
	}
}

// classOf tells small whole numbers apart, and larger ones by their size.
func classOf(v value) int32 {
	const exact, negatives = 32, 12
	switch size := int32(math.Log2(1 + min(math.Abs(v.number), math.MaxInt32))); {
	case v.kind == stringKind:
		return int32(xxhash.Sum64String(v.text) % valueClasses)
	case v.number < 0:
		return valueClasses - min(max(size, 1), negatives)
	case v.number < exact:
		return int32(v.number)
	case math.IsNaN(v.number):
		return 0
	default:
		return min(exact+size-5, valueClasses-negatives-1)
	}
}
