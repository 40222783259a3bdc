package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"reflect"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Limits on a config file.
const (
	maxFileSize = 1 << 20
	maxNesting  = 32
	// maxKeys bounds one mapping, whose keys the library compares in pairs.
	maxKeys = 5000
	// maxValues bounds what aliases may expand to.
	maxValues = 1 << 20
)

// lineError is a mistake at one line of the config.
type lineError struct {
	line    int
	message string
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %s", e.line, e.message) }

// errorAt returns an error that names the line of a value.
func errorAt(node *yaml.Node, format string, args ...any) error {
	return &lineError{node.Line, fmt.Sprintf(format, args...)}
}

// parseYAML returns the settings of a file, or nil if it has nothing but comments.
func parseYAML(data []byte) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	var settings *yaml.Node
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return settings, nil
		case err != nil && bytes.Contains(data, []byte("\n\t")):
			return nil, fmt.Errorf("%w (YAML is indented with spaces, and this file has tabs)", oneLine(err))
		case err != nil && bytes.ContainsRune(data, '\u00a0'):
			return nil, fmt.Errorf("%w (this file has no-break spaces, as text copied from a web page may: replace them with spaces)", oneLine(err))
		case err != nil:
			return nil, oneLine(err)
		case isNull(document.Content[0]):
		case settings != nil:
			return nil, errors.New("it has more than one YAML document: remove the --- between them")
		default:
			settings = document.Content[0]
		}
	}
}

// decodeYAML fills c from settings, and leaves alone what they do not name.
func decodeYAML(settings *yaml.Node, c *Config) error {
	if err := new(shapeChecker).check(settings, reflect.TypeOf(c), 0); err != nil {
		return err
	}
	if err := settings.Decode(c); err != nil {
		return oneLine(err)
	}
	return nil
}

// oneLine gives the first of the library's complaints.
func oneLine(err error) error {
	if ours, ok := errors.AsType[*lineError](err); ok {
		return ours
	}
	if several, ok := errors.AsType[*yaml.TypeError](err); ok {
		return errors.New(several.Errors[0])
	}
	return errors.New(strings.TrimPrefix(err.Error(), "yaml: "))
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

// decodeNameOr reads a setting that is written as a name alone, or as a mapping of its fields.
func decodeNameOr[Fields any](node *yaml.Node, name *string, fields *Fields, help string) error {
	switch node.Kind {
	case yaml.ScalarNode:
		*name = node.Value
		return nil
	case yaml.MappingNode:
		return node.Decode(fields)
	}
	return errorAt(node, "%s", help)
}

// unmarshalNameOr is decodeNameOr for JSON.
func unmarshalNameOr[Fields any](data []byte, name *string, fields *Fields) error {
	if data[0] == '"' {
		return json.Unmarshal(data, name)
	}
	return json.Unmarshal(data, fields)
}

// shapeChecker holds YAML to the Go type that it is about to fill. The library would
// pass over an unknown field, cut 2.5 to 2, read 010 as 8, and name Go types in its errors.
type shapeChecker struct{ values int }

var (
	anyType         = reflect.TypeFor[any]()
	unmarshalerType = reflect.TypeFor[yaml.Unmarshaler]()
)

func (s *shapeChecker) check(node *yaml.Node, want reflect.Type, depth int) error {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	s.values++
	switch {
	case depth > maxNesting:
		return errorAt(node, "values are nested deeper than the limit of %d", maxNesting)
	case s.values > maxValues:
		return errorAt(node, "aliases make more than the limit of %d values", maxValues)
	case isNull(node):
		return nil
	}
	want = shapeOf(node, want)
	switch want.Kind() {
	case reflect.Struct, reflect.Map:
		if node.Kind != yaml.MappingNode {
			return errorAt(node, "write settings here, as in {name: value}")
		}
	case reflect.Slice:
		if node.Kind != yaml.SequenceNode {
			return errorAt(node, "write a list, as in [a, b]")
		}
	case reflect.Interface:
	default:
		return checkScalar(node, want)
	}
	if node.Kind == yaml.MappingNode {
		return s.checkMapping(node, want, depth)
	}
	for _, item := range node.Content {
		if err := s.check(item, elementOf(want), depth+1); err != nil {
			return err
		}
	}
	return nil
}

// shapeOf returns the type to hold a value to. A type that reads itself takes
// anything, unless it has tagged fields and is given a mapping.
func shapeOf(node *yaml.Node, want reflect.Type) reflect.Type {
	for want.Kind() == reflect.Pointer {
		want = want.Elem()
	}
	hasFields := want.Kind() == reflect.Struct && node.Kind == yaml.MappingNode && len(fieldsOf(want)) > 0
	if reflect.PointerTo(want).Implements(unmarshalerType) && !hasFields {
		return anyType
	}
	return want
}

func elementOf(container reflect.Type) reflect.Type {
	if container.Kind() == reflect.Interface {
		return anyType
	}
	return container.Elem()
}

func (s *shapeChecker) checkMapping(node *yaml.Node, want reflect.Type, depth int) error {
	if len(node.Content) > 2*maxKeys {
		return errorAt(node, "there are more than the limit of %d names here", maxKeys)
	}
	var fields map[string]reflect.Type
	if want.Kind() == reflect.Struct {
		fields = fieldsOf(want)
	}
	for i := 0; i < len(node.Content); i += 2 {
		key, value := node.Content[i], node.Content[i+1]
		valueType, merged := fields[key.Value], key.ShortTag() == "!!merge"
		switch {
		case key.Kind != yaml.ScalarNode:
			return errorAt(key, "a name must be text or a number")
		case merged && value.Kind == yaml.SequenceNode:
			valueType = reflect.SliceOf(want)
		case merged:
			valueType = want
		case fields == nil:
			valueType = elementOf(want)
		case valueType == nil:
			return errorAt(key, "unknown field %.80q: check its spelling and indentation against docs/config-keys.md", key.Value)
		}
		if err := s.check(value, valueType, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// fieldsOf returns the types of a struct's fields by their yaml tags.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for field := range t.Fields() {
		switch name, options, _ := strings.Cut(field.Tag.Get("yaml"), ","); {
		case options == "inline":
			maps.Copy(fields, fieldsOf(field.Type))
		case name != "" && name != "-":
			fields[name] = field.Type
		}
	}
	return fields
}

// checkScalar also rewrites a number, quoted or not, in the form that the library reads as it was meant.
func checkScalar(node *yaml.Node, want reflect.Type) error {
	digits := strings.ReplaceAll(strings.TrimSpace(node.Value), "_", "")
	switch value := reflect.Zero(want); {
	case node.Kind != yaml.ScalarNode:
		return errorAt(node, "write one value here")
	case value.CanInt() || value.CanUint():
		n, err := strconv.Atoi(digits)
		if err != nil {
			return errorAt(node, "%.40q must be a whole number", node.Value)
		}
		node.Value, node.Tag = strconv.Itoa(n), "!!int"
	case value.CanFloat():
		x, err := strconv.ParseFloat(digits, 64)
		if err != nil || math.IsNaN(x) || math.IsInf(x, 0) {
			return errorAt(node, "%.40q must be a number", node.Value)
		}
		node.Value, node.Tag = strconv.FormatFloat(x, 'e', -1, 64), "!!float"
	case want.Kind() == reflect.Bool && node.Decode(new(bool)) != nil:
		return errorAt(node, "%.40q must be true or false", node.Value)
	}
	return nil
}
