package ink

import (
	"math"
	"slices"
	"strings"

	"github.com/questlog/questlog/irl/story/ink/internal/program"
	"github.com/questlog/questlog/irl/story/ink/internal/value"
)

// maxString limits a string that a story builds.
const maxString = 1 << 20

func (m *machine) misapplied(op program.Operator, to value.Kind) value.Value {
	if to == value.VoidKind {
		m.fail("%s is applied to nothing: does a function lack a return value?", program.OperatorNames[op])
	} else {
		m.fail("%s cannot be applied to %s", program.OperatorNames[op], value.KindNames[to])
	}
	return value.Value{}
}

func (m *machine) unary(op program.Operator, v value.Value) value.Value {
	switch {
	case v.Kind == value.ListKind:
		return m.unaryOnList(op, v.List)
	case !v.IsNumber():
	case op == program.Not:
		return value.Bool(v.Number == 0)
	case op == program.Negate:
		return value.Value{Kind: max(v.Kind, value.IntKind), Number: -v.Number}
	case op == program.Floor:
		return value.Value{Kind: max(v.Kind, value.IntKind), Number: math.Floor(v.Number)}
	case op == program.Ceiling:
		return value.Value{Kind: max(v.Kind, value.IntKind), Number: math.Ceil(v.Number)}
	case op == program.ToInt:
		return value.Number(math.Floor(v.Number))
	case op == program.ToFloat:
		return value.Value{Kind: value.FloatKind, Number: v.Number}
	}
	return m.misapplied(op, v.Kind)
}

func (m *machine) binary(op program.Operator, a, b *value.Value) value.Value {
	switch kind := max(a.Kind, b.Kind); {
	case a.IsNumber() && b.IsNumber():
		return m.arithmetic(op, a.Number, b.Number, kind)
	case a.Kind == value.VoidKind || b.Kind == value.VoidKind:
		return m.misapplied(op, value.VoidKind)
	case a.Kind == value.ListKind || b.Kind == value.ListKind:
		return m.withList(op, *a, *b)
	case kind == value.StringKind:
		return m.onStrings(op, m.Print(*a), m.Print(*b))
	case a.Kind == value.TargetKind && b.Kind == value.TargetKind && (op == program.Equal || op == program.NotEqual):
		return value.Bool((a.Number == b.Number) == (op == program.Equal))
	default:
		return m.misapplied(op, kind)
	}
}

func (m *machine) withList(op program.Operator, a, b value.Value) value.Value {
	switch {
	case op == program.And:
		return value.Bool(m.truthy(a) && m.truthy(b))
	case op == program.Or:
		return value.Bool(m.truthy(a) || m.truthy(b))
	case a.Kind == b.Kind:
		return m.binaryOnLists(op, a.List, b.List)
	case b.Kind == value.IntKind && (op == program.Add || op == program.Subtract):
		m.work += len(a.List.Items) * (1 + len(a.List.Items)/16)
		if op == program.Subtract {
			b.Number = -b.Number
		}
		return value.OfList(m.Lists.Shifted(a.List, b.Number))
	}
	m.fail("%s cannot be applied to %s and %s", program.OperatorNames[op], value.KindNames[a.Kind], value.KindNames[b.Kind])
	return value.Value{}
}

func (m *machine) onStrings(op program.Operator, a, b string) value.Value {
	m.work += (len(a) + len(b)) / 8
	switch op {
	case program.Add:
		return m.builtString(a + b)
	case program.Equal, program.NotEqual:
		return value.Bool((a == b) == (op == program.Equal))
	case program.Has, program.HasNot:
		return value.Bool(strings.Contains(a, b) == (op == program.Has))
	}
	return m.misapplied(op, value.StringKind)
}

func (m *machine) builtString(s string) value.Value {
	if len(s) > maxString {
		m.fail("a string is longer than the limit of %d MiB", maxString>>20)
	}
	return value.String(s)
}

func (m *machine) arithmetic(op program.Operator, x, y float64, of value.Kind) value.Value {
	if y == 0 && (op == program.Remainder || op == program.Divide && of != value.FloatKind) {
		m.fail("%s is divided by zero", value.PrintNumber(x))
		return value.Value{}
	}
	switch op {
	case program.Add:
		return value.Number(x + y)
	case program.Subtract:
		return value.Number(x - y)
	case program.Multiply:
		return value.Number(x * y)
	case program.Divide:
		if of == value.FloatKind {
			return value.Number(x / y)
		}
		return value.Number(math.Floor(x / y))
	case program.Remainder:
		return value.Number(math.Mod(x, y))
	case program.Power:
		return value.Number(math.Pow(x, y))
	case program.Minimum:
		return value.Number(min(x, y))
	case program.Maximum:
		return value.Number(max(x, y))
	case program.Equal:
		return value.Bool(x == y)
	case program.NotEqual:
		return value.Bool(x != y)
	case program.Greater:
		return value.Bool(x > y)
	case program.Less:
		return value.Bool(x < y)
	case program.GreaterOrEqual:
		return value.Bool(x >= y)
	case program.LessOrEqual:
		return value.Bool(x <= y)
	case program.And:
		return value.Bool(x != 0 && y != 0)
	case program.Or:
		return value.Bool(x != 0 || y != 0)
	}
	return m.misapplied(op, of)
}

func (m *machine) truthy(v value.Value) bool {
	switch v.Kind {
	case value.ListKind:
		return len(v.List.Items) > 0
	case value.StringKind:
		return v.Text != ""
	case value.TargetKind:
		m.fail("the divert target %s is used as a condition: leave out the arrow to ask whether it was visited", m.Targets[int(v.Number)].Path)
	}
	return v.Number != 0
}

func (m *machine) unaryOnList(op program.Operator, l *value.List) value.Value {
	d, empty := &m.Lists, len(l.Items) == 0
	m.work += len(l.Items)
	switch {
	case op == program.Not:
		return value.Number(value.Bool(empty).Number)
	case op == program.ListCount:
		return value.Int(len(l.Items))
	case op == program.ListAll || op == program.ListInvert:
		items := d.All(l)
		m.work += len(items) * (1 + len(l.Items)/16)
		if op == program.ListInvert {
			items = slices.DeleteFunc(items, l.Has)
		}
		return value.OfList(&value.List{Items: items})
	case op == program.ListValueOf && empty:
		return value.Int(0)
	case op == program.ListValueOf:
		return value.Int(int(d.Highest(l).Value))
	case (op == program.ListMin || op == program.ListMax) && empty:
		return value.OfList(value.EmptyList)
	case op == program.ListMin:
		return value.OfList(d.Lowest(l).Singleton)
	case op == program.ListMax:
		return value.OfList(d.Highest(l).Singleton)
	}
	return m.misapplied(op, value.ListKind)
}

func (m *machine) binaryOnLists(op program.Operator, a, b *value.List) value.Value {
	d := &m.Lists
	m.work += (1 + len(a.Items)) * (1 + len(b.Items)) / 16
	switch op {
	case program.Add:
		return value.OfList(d.Derived(a, slices.Concat(a.Items, b.Without(a))))
	case program.Subtract:
		return value.OfList(d.Derived(a, a.Without(b)))
	case program.Intersect:
		return value.OfList(&value.List{Items: a.Shared(b)})
	case program.Has, program.HasNot:
		return value.Bool(a.Contains(b) == (op == program.Has))
	case program.Equal, program.NotEqual:
		return value.Bool(a.Equals(b) == (op == program.Equal))
	case program.Greater:
		return value.Bool(d.Above(a, b))
	case program.Less:
		return value.Bool(d.Above(b, a))
	case program.GreaterOrEqual:
		return value.Bool(d.NotBelow(a, b))
	case program.LessOrEqual:
		return value.Bool(d.NotBelow(b, a))
	}
	return m.misapplied(op, value.ListKind)
}

// listItem is ListName(n).
func (m *machine) listItem() value.Value {
	n, name := m.popInteger("the value of a list item"), m.pop().Text
	origin, known := m.Lists.OriginNamed[name]
	if !known {
		m.fail("there is no list %.60q", name)
		return value.Value{}
	}
	if item, ok := m.Lists.WithValue(origin, n); ok {
		return value.OfList(m.Lists.Items[item].Singleton)
	}
	return value.OfList(value.EmptyList)
}

// listRange is LIST_RANGE(list, from, to), whose bounds are numbers or items.
func (m *machine) listRange() value.Value {
	to, from, l := m.pop(), m.pop(), m.popList("LIST_RANGE")
	bound := func(v value.Value, end func(*value.List) *value.Item, otherwise float64) float64 {
		switch {
		case v.Kind == value.IntKind:
			return v.Number
		case v.Kind == value.ListKind && len(v.List.Items) > 0:
			return float64(end(v.List).Value)
		}
		return otherwise
	}
	if len(l.Items) == 0 {
		return value.OfList(value.EmptyList)
	}
	lo, hi := bound(from, m.Lists.Lowest, 0), bound(to, m.Lists.Highest, math.Inf(1))
	m.work += 4 * len(l.Items)
	return value.OfList(m.Lists.Derived(l, slices.DeleteFunc(m.Lists.Ordered(l), func(i int32) bool {
		n := float64(m.Lists.Items[i].Value)
		return n < lo || n > hi
	})))
}
