// Package value has the values of ink: what a variable or the evaluation stack holds, and the lists that a story defines.
package value

import (
	"math"
	"strconv"
	"strings"
)

// Kind is the type of a value.
type Kind uint8

// An operator converts its operands to the later of their kinds.
const (
	VoidKind Kind = iota
	BoolKind
	IntKind
	FloatKind
	ListKind
	StringKind
	TargetKind
	ReferenceKind
	TagKind
)

var KindNames = [...]string{"nothing", "a boolean", "an integer", "a float", "a list", "a string", "a divert target", "a reference", "a tag"}

// Value is anything that a variable or the evaluation stack holds. As in inkjs,
// integers have the 53 bits of a float64.
type Value struct {
	Kind   Kind
	Frame  int32   // of a reference: the depth of the temporary's frame, or none for a global
	Number float64 // also the index of a target, or of a reference's variable
	Text   string
	List   *List
}

func Bool(b bool) Value {
	if b {
		return Value{Kind: BoolKind, Number: 1}
	}
	return Value{Kind: BoolKind}
}

func Int(n int) Value { return Value{Kind: IntKind, Number: float64(n)} }

// Number makes an integer of a whole x, whatever it was computed from, as inkjs does.
func Number(x float64) Value {
	if x == math.Trunc(x) && !math.IsInf(x, 0) {
		return Value{Kind: IntKind, Number: x}
	}
	return Value{Kind: FloatKind, Number: x}
}

func String(s string) Value { return Value{Kind: StringKind, Text: s} }

func OfList(l *List) Value { return Value{Kind: ListKind, List: l} }

func (v Value) IsNumber() bool { return v.Kind >= BoolKind && v.Kind <= FloatKind }

// PrintNumber writes x as JavaScript does.
func PrintNumber(x float64) string {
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

// FromJSON converts what encoding/json decodes. Anything else is void.
func FromJSON(x any) Value {
	switch x := x.(type) {
	case bool:
		return Bool(x)
	case float64:
		return Number(x)
	case string:
		return String(x)
	}
	return Value{}
}

// Alike reports whether a logged value stands for one that the story holds. A game may log numbers with less precision, and cannot log a divert target.
func Alike(held, logged Value) bool {
	if held.Kind == ListKind && logged.Kind == ListKind {
		return held.List.Equals(logged.List)
	}
	return held.Kind == TargetKind || held.IsNumber() && logged.IsNumber() && float32(held.Number) == float32(logged.Number) || held == logged
}

const Blanks = " \t"

// Tidy makes one space of each run of blanks, and none at the ends of a line.
func Tidy(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = strings.Join(strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '\t' }), " ")
	}
	return strings.Join(lines, "\n")
}
