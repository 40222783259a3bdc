package ink

import (
	"math"
	"strconv"
	"strings"
)

type kind uint8

// An operator converts its operands to the later of their kinds.
const (
	voidKind kind = iota
	boolKind
	intKind
	floatKind
	listKind
	stringKind
	targetKind
	referenceKind
	tagKind
)

var kindNames = [...]string{"nothing", "a boolean", "an integer", "a float", "a list", "a string", "a divert target", "a reference", "a tag"}

// value is anything that a variable or the evaluation stack holds. As in inkjs,
// integers have the 53 bits of a float64.
type value struct {
	kind   kind
	frame  int32   // of a reference: the depth of the temporary's frame, or none for a global
	number float64 // also the index of a target, or of a reference's variable
	text   string
	list   *list
}

func boolean(b bool) value {
	if b {
		return value{kind: boolKind, number: 1}
	}
	return value{kind: boolKind}
}

func integer(n int) value { return value{kind: intKind, number: float64(n)} }

// number makes an integer of a whole x, whatever it was computed from, as inkjs does.
func number(x float64) value {
	if x == math.Trunc(x) && !math.IsInf(x, 0) {
		return value{kind: intKind, number: x}
	}
	return value{kind: floatKind, number: x}
}

func stringValue(s string) value { return value{kind: stringKind, text: s} }

func listValue(l *list) value { return value{kind: listKind, list: l} }

func (v value) isNumber() bool { return v.kind >= boolKind && v.kind <= floatKind }

func (m *machine) truthy(v value) bool {
	switch v.kind {
	case listKind:
		return len(v.list.items) > 0
	case stringKind:
		return v.text != ""
	case targetKind:
		m.fail("the divert target %s is used as a condition: leave out the arrow to ask whether it was visited", m.targets[int(v.number)].path)
	}
	return v.number != 0
}

// print gives a value as a story shows it.
func (p *program) print(v value) string {
	switch v.kind {
	case boolKind:
		return strconv.FormatBool(v.number != 0)
	case intKind, floatKind:
		return printNumber(v.number)
	case listKind:
		var names []string
		for _, item := range p.lists.ordered(v.list) {
			names = append(names, p.lists.items[item].name)
		}
		return strings.Join(names, ", ")
	case targetKind:
		return "DivertTargetValue(" + p.targets[int(v.number)].path + ")"
	}
	return v.text
}

// printNumber writes x as JavaScript does.
func printNumber(x float64) string {
	switch size := math.Abs(x); {
	case x == 0:
		return "0"
	case math.IsInf(x, 1):
		return "Infinity"
	case math.IsInf(x, -1):
		return "-Infinity"
	case size >= 1e21 || size < 1e-6:
		return strings.Replace(strconv.FormatFloat(x, 'e', -1, 64), "e-0", "e-", 1)
	}
	return strconv.FormatFloat(x, 'f', -1, 64)
}

// fromJSON converts what encoding/json decodes. Anything else is void.
func fromJSON(x any) value {
	switch x := x.(type) {
	case bool:
		return boolean(x)
	case float64:
		return number(x)
	case string:
		return stringValue(x)
	}
	return value{}
}
