package program

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/questlog/questlog/irl/story/ink/internal/value"
)

// Print gives a value as a story shows it.
func (p *Program) Print(v value.Value) string {
	switch v.Kind {
	case value.BoolKind:
		return strconv.FormatBool(v.Number != 0)
	case value.IntKind, value.FloatKind:
		return value.PrintNumber(v.Number)
	case value.ListKind:
		var names []string
		for _, item := range p.Lists.Ordered(v.List) {
			names = append(names, p.Lists.Items[item].Name)
		}
		return strings.Join(names, ", ")
	case value.TargetKind:
		return "DivertTargetValue(" + p.Targets[int(v.Number)].Path + ")"
	}
	return v.Text
}

// ToJSON returns a value as a game would log it.
func (p *Program) ToJSON(v value.Value) any {
	switch v.Kind {
	case value.BoolKind:
		return v.Number != 0
	case value.IntKind, value.FloatKind:
		return v.Number
	case value.StringKind:
		return v.Text
	case value.ListKind:
		names := []any{}
		for _, item := range v.List.Items {
			names = append(names, p.Lists.FullName(item))
		}
		return names
	}
	return nil
}

// LoggedArguments reads the arguments of a jump. Each is JSON, or else text.
func (p *Program) LoggedArguments(args []string) (values []value.Value) {
	for _, text := range args {
		var decoded any
		if json.Unmarshal([]byte(text), &decoded) != nil {
			decoded = text
		}
		values = append(values, p.LoggedValue(decoded, value.VoidKind))
	}
	return values
}

// LoggedValue reads a variable's value from decoded JSON. A list is its items, in an array or separated by commas.
func (p *Program) LoggedValue(logged any, declared value.Kind) value.Value {
	if declared == value.TargetKind {
		return value.Value{}
	}
	text, isText := logged.(string)
	names, isArray := logged.([]any)
	if !isArray && (!isText || declared != value.ListKind) {
		return value.FromJSON(logged)
	}
	for _, name := range names {
		if name, ok := name.(string); ok {
			text += "," + name
		}
	}
	l := new(value.List)
	for _, name := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' }) {
		if item, known := p.Lists.ItemNamed[name]; known && l.Lacks(item) {
			l.Items = append(l.Items, item)
		}
	}
	return value.OfList(l)
}
