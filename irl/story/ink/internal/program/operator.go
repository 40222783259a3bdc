package program

import "slices"

// Operator is the argument of an [OpOperator].
type Operator int32

// Those from negate on take one operand, and the others two.
const (
	Add Operator = iota
	Subtract
	Multiply
	Divide
	Remainder
	Power
	Minimum
	Maximum
	Equal
	NotEqual
	Greater
	Less
	GreaterOrEqual
	LessOrEqual
	And
	Or
	Has
	HasNot
	Intersect

	Negate
	Not
	Floor
	Ceiling
	ToInt
	ToFloat
	ListMin
	ListMax
	ListAll
	ListCount
	ListValueOf
	ListInvert
)

var OperatorNames = []string{
	"+", "-", "*", "/", "%", "POW", "MIN", "MAX", "==", "!=", ">", "<", ">=", "<=", "&&", "||", "?", "!?", "L^",
	"_", "!", "FLOOR", "CEILING", "INT", "FLOAT", "LIST_MIN", "LIST_MAX", "LIST_ALL", "LIST_COUNT", "LIST_VALUE", "LIST_INVERT",
}

func operatorNamed(name string) (Operator, bool) {
	i := slices.Index(OperatorNames, name)
	return Operator(i), i >= 0
}

func (op Operator) IsUnary() bool { return op >= Negate }

func (op Operator) Compares() bool { return op >= Equal && op <= LessOrEqual }

func (op Operator) isLogical() bool { return op == And || op == Or || op == Not }
