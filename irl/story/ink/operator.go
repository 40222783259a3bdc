package ink

import (
	"math"
	"slices"
	"strings"
)

// maxString limits a string that a story builds.
const maxString = 1 << 20

type operator int32

// Those from negate on take one operand, and the others two.
const (
	add operator = iota
	subtract
	multiply
	divide
	remainder
	power
	minimum
	maximum
	equal
	notEqual
	greater
	less
	greaterOrEqual
	lessOrEqual
	and
	or
	has
	hasNot
	intersect

	negate
	not
	floor
	ceiling
	toInt
	toFloat
	listMin
	listMax
	listAll
	listCount
	listValueOf
	listInvert
)

var operatorNames = []string{
	"+", "-", "*", "/", "%", "POW", "MIN", "MAX", "==", "!=", ">", "<", ">=", "<=", "&&", "||", "?", "!?", "L^",
	"_", "!", "FLOOR", "CEILING", "INT", "FLOAT", "LIST_MIN", "LIST_MAX", "LIST_ALL", "LIST_COUNT", "LIST_VALUE", "LIST_INVERT",
}

func operatorNamed(name string) (operator, bool) {
	i := slices.Index(operatorNames, name)
	return operator(i), i >= 0
}

func (op operator) isUnary() bool   { return op >= negate }
func (op operator) compares() bool  { return op >= equal && op <= lessOrEqual }
func (op operator) isLogical() bool { return op == and || op == or || op == not }

func (m *machine) misapplied(op operator, to kind) value {
	if to == voidKind {
		m.fail("%s is applied to nothing: does a function lack a return value?", operatorNames[op])
	} else {
		m.fail("%s cannot be applied to %s", operatorNames[op], kindNames[to])
	}
	return value{}
}

func (m *machine) unary(op operator, v value) value {
	switch {
	case v.kind == listKind:
		return m.unaryOnList(op, v.list)
	case !v.isNumber():
	case op == not:
		return boolean(v.number == 0)
	case op == negate:
		return value{kind: max(v.kind, intKind), number: -v.number}
	case op == floor:
		return value{kind: max(v.kind, intKind), number: math.Floor(v.number)}
	case op == ceiling:
		return value{kind: max(v.kind, intKind), number: math.Ceil(v.number)}
	case op == toInt:
		return number(math.Floor(v.number))
	case op == toFloat:
		return value{kind: floatKind, number: v.number}
	}
	return m.misapplied(op, v.kind)
}

func (m *machine) binary(op operator, a, b *value) value {
	switch kind := max(a.kind, b.kind); {
	case a.isNumber() && b.isNumber():
		return m.arithmetic(op, a.number, b.number, kind)
	case a.kind == voidKind || b.kind == voidKind:
		return m.misapplied(op, voidKind)
	case a.kind == listKind || b.kind == listKind:
		return m.withList(op, *a, *b)
	case kind == stringKind:
		return m.onStrings(op, m.print(*a), m.print(*b))
	case a.kind == targetKind && b.kind == targetKind && (op == equal || op == notEqual):
		return boolean((a.number == b.number) == (op == equal))
	default:
		return m.misapplied(op, kind)
	}
}

func (m *machine) withList(op operator, a, b value) value {
	switch {
	case op == and:
		return boolean(m.truthy(a) && m.truthy(b))
	case op == or:
		return boolean(m.truthy(a) || m.truthy(b))
	case a.kind == b.kind:
		return m.binaryOnLists(op, a.list, b.list)
	case b.kind == intKind && (op == add || op == subtract):
		m.work += len(a.list.items) * (1 + len(a.list.items)/16)
		if op == subtract {
			b.number = -b.number
		}
		return listValue(m.lists.shifted(a.list, b.number))
	}
	m.fail("%s cannot be applied to %s and %s", operatorNames[op], kindNames[a.kind], kindNames[b.kind])
	return value{}
}

func (m *machine) onStrings(op operator, a, b string) value {
	m.work += (len(a) + len(b)) / 8
	switch op {
	case add:
		return m.builtString(a + b)
	case equal, notEqual:
		return boolean((a == b) == (op == equal))
	case has, hasNot:
		return boolean(strings.Contains(a, b) == (op == has))
	}
	return m.misapplied(op, stringKind)
}

func (m *machine) builtString(s string) value {
	if len(s) > maxString {
		m.fail("a string is longer than the limit of %d MiB", maxString>>20)
	}
	return stringValue(s)
}

func (m *machine) arithmetic(op operator, x, y float64, of kind) value {
	if y == 0 && (op == remainder || op == divide && of != floatKind) {
		m.fail("%s is divided by zero", printNumber(x))
		return value{}
	}
	switch op {
	case add:
		return number(x + y)
	case subtract:
		return number(x - y)
	case multiply:
		return number(x * y)
	case divide:
		if of == floatKind {
			return number(x / y)
		}
		return number(math.Floor(x / y))
	case remainder:
		return number(math.Mod(x, y))
	case power:
		return number(math.Pow(x, y))
	case minimum:
		return number(min(x, y))
	case maximum:
		return number(max(x, y))
	case equal:
		return boolean(x == y)
	case notEqual:
		return boolean(x != y)
	case greater:
		return boolean(x > y)
	case less:
		return boolean(x < y)
	case greaterOrEqual:
		return boolean(x >= y)
	case lessOrEqual:
		return boolean(x <= y)
	case and:
		return boolean(x != 0 && y != 0)
	case or:
		return boolean(x != 0 || y != 0)
	}
	return m.misapplied(op, of)
}
