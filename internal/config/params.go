package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/questlog/questlog/experiment"
)

// Params are a variant's values for the game, as JSON.
type Params experiment.Params

// UnmarshalYAML takes a mapping of any values that JSON can hold.
func (p *Params) UnmarshalYAML(node *yaml.Node) error {
	keepAsText(node)
	var nodes map[string]yaml.Node
	if node.Decode(&nodes) != nil {
		return errorAt(node, "params must be names and values, each name once, as in {steps: 3}")
	}
	*p = make(Params, len(nodes))
	for name, valueNode := range nodes {
		var value Value
		err := valueNode.Decode(&value)
		if mistake, ok := errors.AsType[*lineError](err); ok {
			mistake.message = fmt.Sprintf("the parameter %.60q: %s", name, mistake.message)
		}
		if err != nil {
			return err
		}
		(*p)[name] = value.JSON()
	}
	return nil
}

// Value is anything that JSON can hold, on its way to a game. A number stays as it was typed, so 2.0 is not 2.
type Value struct{ raw json.RawMessage }

// JSON returns the value, which is null if none was given.
func (v Value) JSON() json.RawMessage {
	if v.raw == nil {
		return json.RawMessage("null")
	}
	return v.raw
}

// MarshalJSON writes the value.
func (v Value) MarshalJSON() ([]byte, error) { return v.JSON(), nil }

// UnmarshalJSON keeps a copy of data.
func (v *Value) UnmarshalJSON(data []byte) error {
	v.raw = bytes.Clone(data)
	return nil
}

var leadingZero = regexp.MustCompile(`^[-+]?0[\d_]+$`)

// UnmarshalYAML refuses a number with a leading zero, which YAML would read as octal and its author may mean as a code.
func (v *Value) UnmarshalYAML(node *yaml.Node) (err error) {
	keepAsText(node)
	switch tag := node.ShortTag(); {
	case node.Kind == yaml.MappingNode:
		v.raw, err = asJSON[map[string]Value](node)
	case node.Kind == yaml.SequenceNode:
		items := make([]Value, len(node.Content)) // decoding a list would leave out its nulls
		for i, item := range node.Content {
			if err := item.Decode(&items[i]); err != nil {
				return err
			}
		}
		v.raw, err = json.Marshal(items)
	case tag == "!!bool":
		v.raw, err = asJSON[bool](node)
	case tag != "!!int" && tag != "!!float":
		v.raw, err = asJSON[string](node)
	case leadingZero.MatchString(node.Value):
		return errorAt(node, "%.40s starts with a zero: write the number without it, or put it in quotes if it is text", node.Value)
	case json.Valid([]byte(node.Value)):
		v.raw = json.RawMessage(node.Value)
	case tag == "!!int":
		v.raw, err = asJSON[int64](node)
	default:
		v.raw, err = asJSON[float64](node)
		v.raw = withPoint(v.raw)
	}
	if err != nil && !errors.As(err, new(*lineError)) {
		return errorAt(node, "this value cannot be sent to a game as JSON (%v)", oneLine(err))
	}
	return err
}

func asJSON[T any](node *yaml.Node) (json.RawMessage, error) {
	var value T
	if err := node.Decode(&value); err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

// keepAsText stops YAML from turning a date into a time, or a name into a number, which JSON would give back changed.
func keepAsText(node *yaml.Node) {
	if node.ShortTag() == "!!timestamp" {
		node.Tag = "!!str"
	}
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && child.ShortTag() != "!!merge" {
			child.Tag = "!!str"
		}
	}
}

// kindOf names the type of a JSON value, and is empty for null.
func kindOf(value json.RawMessage) string {
	switch value[0] {
	case 'n':
		return ""
	case '"':
		return "text"
	case 't', 'f':
		return "true or false"
	case '[':
		return "a list"
	case '{':
		return "a mapping"
	}
	return "a number"
}

func hasPoint(value json.RawMessage) bool {
	return kindOf(value) == "a number" && bytes.ContainsAny(value, ".eE")
}

func withPoint(value json.RawMessage) json.RawMessage {
	if len(value) == 0 || kindOf(value) != "a number" || hasPoint(value) {
		return value
	}
	return append(slices.Clip(value), ".0"...)
}

// unify gives one type to the values that a game may be served under one name. A typed client
// would otherwise fall back to its default for some players. If one has a decimal point, all get one.
func unify(values []json.RawMessage) error {
	first := ""
	for _, value := range values {
		if first = cmp.Or(first, kindOf(value)); kindOf(value) != first && kindOf(value) != "" {
			return fmt.Errorf("is %s in one place and %s in another: give it one type, or a game that asks for the other gets its own default", first, kindOf(value))
		}
	}
	if slices.ContainsFunc(values, hasPoint) {
		for i := range values {
			values[i] = withPoint(values[i])
		}
	}
	return nil
}

// unifyParams gives each param one type in all the variants that have it.
func (e *Experiment) unifyParams() error {
	having := map[string][]Params{}
	for _, v := range e.Variants {
		for name := range v.Params {
			having[name] = append(having[name], v.Params)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(having)) {
		var values []json.RawMessage
		for _, params := range having[name] {
			values = append(values, params[name])
		}
		if err := unify(values); err != nil {
			return fmt.Errorf("the param %.60q %w", name, err)
		}
		for i, params := range having[name] {
			params[name] = values[i]
		}
	}
	return nil
}
