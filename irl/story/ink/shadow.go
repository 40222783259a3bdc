package ink

import (
	"math"

	"github.com/cespare/xxhash/v2"

	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/ink/internal/program"
	"github.com/questlog/questlog/irl/story/ink/internal/value"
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

// maxRaisers bounds the changes that one shadow keeps.
const maxRaisers = 16

// watch runs one instruction.
func (p *probe) watch() {
	in, top := &p.Code[p.address], len(p.stack)-1
	if in.Op == program.OpBeginEval || in.Op == program.OpEndEval || in.Op == program.OpNop || in.Op == program.OpEnter {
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
	case in.Op == program.OpOperator && top >= 0 && program.Operator(in.Arg).IsUnary():
		if pushed = p.shadows[top]; program.Operator(in.Arg) == program.Not || program.Operator(in.Arg) == program.Negate {
			pushed.raisers = p.join(nil, pushed.raisers)
		}
	case in.Op == program.OpOperator && top >= 1:
		pushed = p.combine(program.Operator(in.Arg), top)
	case in.Op == program.OpGet && in.Flags&program.Global != 0:
		pushed.raisers = p.raising(p.GlobalMember(in.Arg))
	case in.Op == program.OpGet && p.temporaries[in.Arg].turn == p.turn:
		pushed = p.temporaries[in.Arg]
	case in.Op == program.OpReadCount && p.Targets[in.Arg].Named != nil && p.Targets[in.Arg].Named.Visits != none:
		pushed.raisers = p.raising(p.Targets[in.Arg].Named.Visits)
	case in.Op == program.OpDuplicate && top >= 0:
		pushed = p.shadows[top]
	case (in.Op == program.OpSet || in.Op == program.OpDeclare) && top >= 0:
		p.noteAssignment(in, top)
	}
	p.step()
	if now := len(p.stack) - 1; now >= 0 && (now > top || in.Op == program.OpOperator || in.Op == program.OpRandom || in.Flags&program.External != 0 && now <= top) && now < len(p.shadows) {
		p.shadows[now] = pushed
	}
}

func (p *probe) raising(member int32) []int32 {
	p.raiserPool = append(p.raiserPool, 2*member+1)
	return p.raiserPool[len(p.raiserPool)-1:]
}

// join lists some changes and the opposites of others.
func (p *probe) join(same, opposite []int32) []int32 {
	start := len(p.raiserPool)
	p.raiserPool = append(p.raiserPool, same...)
	for _, change := range opposite {
		p.raiserPool = append(p.raiserPool, change^1)
	}
	p.raiserPool = p.raiserPool[:min(len(p.raiserPool), start+maxRaisers)]
	return p.raiserPool[start:]
}

func (p *probe) both(a, b []int32) []int32 {
	if len(a) == 0 {
		return b
	}
	start := len(p.raiserPool)
	p.raiserPool = append(append(p.raiserPool, a...), b...)
	p.raiserPool = p.raiserPool[:min(len(p.raiserPool), start+maxRaisers)]
	return p.raiserPool[start:]
}

func isTrue(v *value.Value) bool {
	return v.Number != 0 || v.Text != "" || v.Kind == value.ListKind && len(v.List.Items) > 0
}

// combine gives the shadow of an operator's result. The gaps are the branch distances of Korel (1990).
func (p *probe) combine(op program.Operator, top int) shadow {
	a, b, x, y := &p.stack[top-1], &p.stack[top], p.shadows[top-1], p.shadows[top]
	switch {
	case op == program.And || op == program.Or:
		return p.combineTests(op == program.And, isTrue(a), isTrue(b), x, y)
	case (op == program.Has || op == program.HasNot) && a.Kind == value.ListKind && b.Kind == value.ListKind:
		return p.containment(op, a.List, b.List)
	case op == program.Subtract || op == program.Divide:
		return shadow{raisers: p.join(x.raisers, y.raisers)}
	case !op.Compares():
		return shadow{raisers: p.both(x.raisers, y.raisers)}
	}
	left, right := a.Number, b.Number
	if a.Kind == value.ListKind && b.Kind == value.ListKind && len(a.List.Items) > 0 && len(b.List.Items) > 0 {
		left, right = float64(p.Lists.Highest(a.List).Value), float64(p.Lists.Highest(b.List).Value)
	}
	distance := math.Abs(left - right)
	rising := op == program.Greater || op == program.GreaterOrEqual || op == program.Equal && left <= right || op == program.NotEqual && left > right
	// One more is needed to get past the other side than to reach it.
	if strict := op == program.Greater || op == program.Less; op != program.Equal && op != program.NotEqual && strict != (left > right == rising && distance > 0) {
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

func (p *probe) containment(op program.Operator, held, wanted *value.List) (s shadow) {
	start, hasAll := len(p.raiserPool), held.Contains(wanted)
	for _, item := range wanted.Items {
		if hasAll || held.Lacks(item) {
			p.raising(p.itemMember(item))
		}
	}
	if s.raisers = p.raiserPool[start:min(len(p.raiserPool), start+maxRaisers)]; !hasAll {
		s.gap = float64(len(p.raiserPool) - start)
	}
	if op == program.HasNot {
		s.raisers = p.join(nil, s.raisers)
	}
	return s
}

func (p *probe) noteCondition(id int32, v *value.Value, s shadow) {
	if tested := &p.tested[id]; tested.turn != p.turn {
		*tested = test{turn: p.turn}
	} else if tested.results == [2]bool{true, true} {
		return // a function's, that this turn has already seen go both ways
	}
	p.tested[id].results[int(value.Bool(isTrue(v)).Number)] = true
	c := story.Condition{ID: id, Held: isTrue(v), Gap: 1, Wants: s.raisers}
	if s.gap > 1 {
		c.Gap = uint32(math.Ceil(min(s.gap, math.MaxInt32)))
	}
	if c.Held {
		c.Wants = p.join(nil, s.raisers)
	}
	p.reading.Conditions = append(p.reading.Conditions, c)
}

func (p *probe) noteAssignment(in *program.Instruction, top int) {
	ref := p.reference(in)
	if ref.Frame != none || in.Op == program.OpDeclare && in.Flags&program.Global == 0 {
		p.temporaries[in.Arg], p.temporaries[in.Arg].turn = p.shadows[top], p.turn
		return
	}
	r, global := &p.reading, int32(ref.Number)
	was, is := p.variables[global], p.stack[top]
	change := func(member int32, rose bool) { r.Changes = append(r.Changes, 2*member+int32(value.Bool(rose).Number)) }
	if was.Kind == value.ListKind && is.Kind == value.ListKind {
		for _, item := range is.List.Items {
			if was.List.Lacks(item) {
				change(p.itemMember(item), true)
				r.Values = append(r.Values, int32(valueClasses*len(p.Initial))+item)
			}
		}
		for _, item := range was.List.Items {
			if is.List.Lacks(item) {
				change(p.itemMember(item), false)
			}
		}
		if was.Number, is.Number = float64(len(was.List.Items)), float64(len(is.List.Items)); was.Number == 1 && is.Number == 1 {
			was.Number, is.Number = float64(p.Lists.Highest(was.List).Value), float64(p.Lists.Highest(is.List).Value)
		}
	}
	if was.Number != is.Number || was.Text != is.Text {
		change(p.GlobalMember(global), is.Number >= was.Number)
		r.Values = append(r.Values, valueClasses*global+classOf(is))
	}
}

// classOf tells small whole numbers apart, and larger ones by their size.
func classOf(v value.Value) int32 {
	const exact, negatives = 32, 12
	switch size := int32(math.Log2(1 + min(math.Abs(v.Number), math.MaxInt32))); {
	case v.Kind == value.StringKind:
		return int32(xxhash.Sum64String(v.Text) % valueClasses)
	case v.Number < 0:
		return valueClasses - min(max(size, 1), negatives)
	case v.Number < exact:
		return int32(v.Number)
	case math.IsNaN(v.Number):
		return 0
	default:
		return min(exact+size-5, valueClasses-negatives-1)
	}
}
