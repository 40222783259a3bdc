package condition

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

var eventEnvironment = sync.OnceValues(func() (*cel.Env, error) { return newEnvironment("event") })

// A Filter is the `where` of a metric: an expression over the fields of an event. It is safe for concurrent use.
type Filter struct {
	program cel.Program
	// Fields lists those that it reads, in order. A nested one is written with dots.
	Fields []string
	// paths has each field's names from the outside in, and tested marks those that has() asks about.
	paths  map[string][]string
	tested map[string]bool
}

// CompileFilter checks an expression. An error is one line.
func CompileFilter(text string) (*Filter, error) {
	checked, program, err := compile(eventEnvironment, text, `event.store != "test" && event.price > 0`)
	if err != nil {
		return nil, err
	}
	f := &Filter{program: program, paths: map[string][]string{}, tested: map[string]bool{}}
	for _, use := range ast.MatchDescendants(ast.NavigateAST(checked), ast.KindMatcher(ast.IdentKind)) {
		if use.AsIdent() != "event" {
			continue
		}
		path, tested := pathFrom(use)
		if path == nil {
			return nil, errors.New(`it must name each field that it reads, as event.store or event["store"] does`)
		}
		field := strings.Join(path, ".")
		f.paths[field], f.tested[field] = path, f.tested[field] || tested
	}
	f.Fields = slices.Sorted(maps.Keys(f.paths))
	return f, nil
}

// pathFrom returns the names that follow a variable, as in event.item["level"], and whether has() is around them.
func pathFrom(e ast.NavigableExpr) (path []string, tested bool) {
	for parent, ok := e.Parent(); ok; parent, ok = parent.Parent() {
		switch call := parent.AsCall(); {
		case parent.Kind() == ast.SelectKind:
			path, tested = append(path, parent.AsSelect().FieldName()), parent.AsSelect().IsTestOnly()
		case call.FunctionName() == operators.Index:
			name, isText := call.Args()[1].AsLiteral().(types.String)
			if !isText {
				return path, tested
			}
			path = append(path, string(name))
		default:
			return path, tested
		}
	}
	return path, tested
}

// Matches reports whether the expression is true of an event, given the values of Fields as encoding/json
// would decode them. A field that the event lacks is nil: it equals nothing, and is false where a boolean is wanted.
// The error is for an event that has every field, and of which the expression still cannot be decided.
func (f *Filter) Matches(values []any) (bool, error) {
	matches, err := f.run(values, types.NullValue)
	if err == nil || !slices.Contains(values, nil) {
		return matches, err
	}
	matches, _ = f.run(values, false) // to compare the size of what is not there matches nothing
	return matches, nil
}

func (f *Filter) run(values []any, absent any) (bool, error) {
	event := map[string]any{}
	for i, field := range f.Fields {
		value := values[i]
		if value == nil && !f.tested[field] {
			value = absent
		}
		put(event, f.paths[field], value)
	}
	for i, field := range f.Fields {
		if values[i] == nil && f.tested[field] { // a field inside it may have made it
			remove(event, f.paths[field])
		}
	}
	result, _, err := f.program.Eval(map[string]any{"event": event})
	if _, isBoolean := result.(types.Bool); err == nil && !isBoolean {
		err = fmt.Errorf("it gave a value of type %s", result.Type().TypeName())
	}
	return result == types.True, err
}

// put sets a nested field, unless its value is nil.
func put(object map[string]any, path []string, value any) {
	for _, name := range path[:len(path)-1] {
		inner, isObject := object[name].(map[string]any)
		if !isObject {
			inner = map[string]any{}
			object[name] = inner
		}
		object = inner
	}
	if value != nil {
		object[path[len(path)-1]] = value
	}
}

// remove deletes a nested field.
func remove(object map[string]any, path []string) {
	for _, name := range path[:len(path)-1] {
		object, _ = object[name].(map[string]any)
	}
	delete(object, path[len(path)-1])
}
