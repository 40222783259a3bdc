package condition

import (
	"regexp"
	"strings"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
	"github.com/hashicorp/go-version"
)

// CEL holds values of two types to be unequal, so that context.payer != true would match the text "true", and it
// orders "1.10" before "1.9". Here a comparison across types has no answer, and versions are ordered as versions.

// incomparable is the error for a value that cannot be compared with something, which it names.
func incomparable(value ref.Val, with string) ref.Val {
	return types.NewErr("%s cannot be compared with %s", kindOf(value), with)
}

func kindOf(v ref.Val) string {
	switch v.Type() {
	case types.IntType, types.UintType, types.DoubleType:
		return "a number"
	case types.StringType:
		return "text"
	case types.BoolType:
		return "a boolean"
	}
	return "a " + v.Type().TypeName()
}

var dottedVersion = regexp.MustCompile(`^[vV]?\d+(\.\d+)+([-+][0-9A-Za-z.+-]+)?$`)

// orderings say whether each operator holds, given -1, 0 or 1.
var orderings = map[string]func(order int) bool{
	operators.Less:          func(order int) bool { return order < 0 },
	operators.LessEquals:    func(order int) bool { return order <= 0 },
	operators.Greater:       func(order int) bool { return order > 0 },
	operators.GreaterEquals: func(order int) bool { return order >= 0 },
}

// comparison takes the place of one of CEL's own operators.
type comparison struct {
	id          int64
	left, right interpreter.Interpretable
	compare     func(a, b ref.Val) ref.Val
}

func (c *comparison) ID() int64 { return c.id }

func (c *comparison) Eval(variables interpreter.Activation) ref.Val {
	a, b := c.left.Eval(variables), c.right.Eval(variables)
	switch {
	case types.IsError(a):
		return a
	case types.IsError(b):
		return b
	}
	return c.compare(a, b)
}

// replaceComparisons is a decorator of a program's steps.
func replaceComparisons(step interpreter.Interpretable) (interpreter.Interpretable, error) {
	call, ok := step.(interpreter.InterpretableCall)
	if !ok || len(call.Args()) != 2 {
		return step, nil
	}
	c := &comparison{id: call.ID(), left: call.Args()[0], right: call.Args()[1]}
	switch holds := orderings[call.Function()]; {
	case call.Function() == operators.Equals:
		c.compare = equal
	case call.Function() == operators.NotEquals:
		c.compare = unequal
	case call.Function() == operators.In:
		c.compare = contains
	case holds != nil && versionIn(c.right) != nil:
		limit := versionIn(c.right)
		c.compare = func(a, _ ref.Val) ref.Val { return compareVersion(a, limit, holds) }
	case holds != nil && versionIn(c.left) != nil:
		limit := versionIn(c.left)
		c.compare = func(_, b ref.Val) ref.Val {
			return compareVersion(b, limit, func(order int) bool { return holds(-order) })
		}
	default:
		return step, nil
	}
	return c, nil
}

func sameType(a, b ref.Val) bool {
	return kindOf(a) == kindOf(b) || a == types.NullValue || b == types.NullValue
}

func equal(a, b ref.Val) ref.Val {
	if !sameType(a, b) {
		return incomparable(a, kindOf(b))
	}
	return types.Equal(a, b)
}

func unequal(a, b ref.Val) ref.Val {
	if !sameType(a, b) {
		return incomparable(a, kindOf(b))
	}
	return types.Bool(types.Equal(a, b) != types.True)
}

// contains has no answer if a list has items, and none is of the value's type.
func contains(value, in ref.Val) ref.Val {
	container, ok := in.(traits.Container)
	if !ok {
		return types.NewErr("in needs a list after it, and has %s", kindOf(in))
	}
	list, isList := in.(traits.Lister)
	if found := container.Contains(value); found == types.True || !isList || list.Size() == types.IntZero {
		return found
	}
	for items := list.Iterator(); items.HasNext() == types.True; {
		if sameType(value, items.Next()) {
			return types.False
		}
	}
	return incomparable(value, "the items of the list")
}

// versionIn returns the version that a step is, if it is a constant such as "1.9.0", and otherwise nil.
func versionIn(step interpreter.Interpretable) *version.Version {
	if constant, ok := step.(interpreter.InterpretableConst); ok {
		if text, ok := constant.Value().(types.String); ok && dottedVersion.MatchString(string(text)) {
			parsed, _ := version.NewVersion(strings.ToLower(string(text))) // a number may be too large, and it is then text
			return parsed
		}
	}
	return nil
}

func compareVersion(value ref.Val, limit *version.Version, holds func(order int) bool) ref.Val {
	text, _ := value.(types.String)
	number, _, _ := strings.Cut(strings.ToLower(string(text)), " ") // as in "1.4.2 (381)"
	parsed, err := version.NewVersion(number)
	if err != nil {
		return incomparable(value, "a version")
	}
	return types.Bool(holds(parsed.Compare(limit)))
}
