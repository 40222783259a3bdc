// Package condition runs the `when` of an experiment or a quest: an expression
// in CEL (https://cel.dev) over the context of a request and the player's traits.
package condition

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/questlog/questlog/person"
)

// Limits on an expression. With no macro that loops, they also bound the cost of running one.
const (
	MaxLength = 4096
	MaxDepth  = 32
)

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return newEnvironment("context", cel.Variable("traits", cel.MapType(cel.StringType, cel.DynType)))
})

func newEnvironment(variable string, more ...cel.EnvOption) (*cel.Env, error) {
	return cel.NewEnv(append(more,
		cel.Variable(variable, cel.MapType(cel.StringType, cel.DynType)),
		cel.ClearMacros(), cel.Macros(cel.HasMacro),
		cel.ParserExpressionSizeLimit(MaxLength), cel.ParserRecursionLimit(MaxDepth),
		cel.CrossTypeNumericComparisons(true), cel.ASTValidators(cel.ValidateRegexLiterals()),
	)...)
}

// Condition is a checked expression. It is safe for concurrent use, and a nil one always holds.
type Condition struct {
	text        string
	program     cel.Program
	readsTraits bool
	// It reads the values of fields, and asks whether the context has those in tested.
	fields, tested []string
	// readsWhole is set if it looks at the context in some other way, as size(context) does.
	readsWhole bool
}

// Compile checks an expression. It returns nil for one that is blank. An error is one line.
func Compile(text string) (*Condition, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	checked, program, err := compile(environment, text, `context.platform == "phone" && context.level < 5`)
	if err != nil {
		return nil, err
	}
	c := &Condition{text: text, program: program}
	for _, reference := range checked.ReferenceMap() {
		c.readsTraits = c.readsTraits || reference.Name == "traits"
	}
	for _, use := range ast.MatchDescendants(ast.NavigateAST(checked), ast.KindMatcher(ast.IdentKind)) {
		switch path, tested := pathFrom(use); {
		case use.AsIdent() != "context":
		case path == nil:
			c.readsWhole = true
		case tested:
			c.tested = append(c.tested, path[0])
		case !slices.Contains(c.fields, path[0]):
			c.fields = append(c.fields, path[0])
		}
	}
	return c, nil
}

// byFieldsAlone reports whether the fields that the expression names are all that its answer depends on.
func (c *Condition) byFieldsAlone() bool { return !c.readsTraits && !c.readsWhole }

// Fields lists those of the context whose values the expression reads.
func (c *Condition) Fields() []string {
	if c == nil {
		return nil
	}
	return slices.Clone(c.fields)
}

// ReadsTraits reports whether the expression looks at the player's traits.
func (c *Condition) ReadsTraits() bool { return c != nil && c.readsTraits }

// compile checks an expression over the variable that an example starts with.
func compile(environment func() (*cel.Env, error), text, example string) (*ast.AST, cel.Program, error) {
	env, err := environment()
	if err != nil {
		return nil, nil, err
	}
	checked, issues := env.Compile(text)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		message, _, _ := strings.Cut(strings.TrimSuffix(first.Message, " (in container '')"), "\n")
		return nil, nil, fmt.Errorf(`%.120s, at character %d: write CEL, such as %s`, message, max(first.Location.Column()+1, 1), example)
	}
	if kind := checked.OutputType().Kind(); kind != types.BoolKind && kind != types.DynKind {
		return nil, nil, fmt.Errorf("it gives a value of type %s, and must be true or false", checked.OutputType())
	}
	if variable, _, _ := strings.Cut(example, "."); mixesNumbers(checked.NativeRep()) {
		return nil, nil, fmt.Errorf("a number in the %s has a decimal point, so arithmetic with a whole number would never match: write 2.0 for 2, or int(%[1]s.level)", variable)
	}
	program, err := env.Program(checked, cel.CustomDecorator(replaceComparisons), cel.EvalOptions(cel.OptOptimize))
	return checked.NativeRep(), program, err
}

// mixesNumbers finds arithmetic between a field and an int, which CEL accepts now and refuses on every run.
func mixesNumbers(checked *ast.AST) (found bool) {
	ast.PostOrderVisit(checked.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() != ast.CallKind {
			return
		}
		switch call := e.AsCall(); call.FunctionName() {
		case operators.Add, operators.Subtract, operators.Multiply, operators.Divide, operators.Modulo:
			a, b := checked.GetType(call.Args()[0].ID()).Kind(), checked.GetType(call.Args()[1].ID()).Kind()
			found = found || (a == types.DynKind && b == types.IntKind) || (a == types.IntKind && b == types.DynKind)
		}
	}))
	return found
}

func (c *Condition) String() string {
	if c == nil {
		return ""
	}
	return c.text
}

// Holds reports whether the expression is true of a context. One that turns
// on a field that the context lacks, or has as another kind, is not.
func (c *Condition) Holds(context person.Context) bool {
	return c == nil || c.HoldsFor(Prepare(context))
}

// Input is a context made ready to be put to many conditions.
type Input struct {
	context ref.Val
	traits  map[string]float64
}

// Prepare converts a context once.
func Prepare(context person.Context) *Input {
	fields := make(map[string]any, len(context))
	for name, v := range context {
		switch v.Kind {
		case person.Text:
			fields[name] = types.String(v.Text)
		case person.Number:
			fields[name] = number(v)
		case person.Boolean:
			fields[name] = types.Bool(v.Number != 0)
		}
	}
	return &Input{context: types.NewStringInterfaceMap(types.DefaultTypeAdapter, fields)}
}

// WithTraits gives the input a player's traits, and returns it.
func (i *Input) WithTraits(traits person.Traits) *Input {
	i.traits = traits
	return i
}

// number keeps every digit of a whole number that is too long for a double, such as a Steam id.
func number(v person.Value) ref.Val {
	if v.Text != "" {
		if n, err := strconv.ParseInt(v.Text, 10, 64); err == nil {
			return types.Int(n)
		}
		if n, err := strconv.ParseUint(v.Text, 10, 64); err == nil {
			return types.Uint(n)
		}
	}
	return types.Double(v.Number)
}

// HoldsFor is Holds for a prepared context.
func (c *Condition) HoldsFor(input *Input) bool {
	if c == nil {
		return true
	}
	result, _, err := c.program.Eval((*variables)(input))
	return err == nil && result == types.True
}

// variables is an Input as CEL reads it.
type variables Input

func (v *variables) ResolveName(name string) (any, bool) {
	if name == "traits" {
		return v.traits, true
	}
	return v.context, name == "context"
}

func (*variables) Parent() cel.Activation { return nil }
