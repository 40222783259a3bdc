package ui

import (
	"slices"
	"time"

	"github.com/questlog/questlog/internal/display"
)

// Field is one control of a page's form: a choice if it has Choices, and else an input of some Type.
type Field struct {
	Name, Label, Value string
	Type, Hint         string
	Choices            []Choice
}

// Offered is the field's Choices, and its Value if that is none of them, so that a form never loses what was asked for.
func (f Field) Offered() []Choice {
	if slices.ContainsFunc(f.Choices, func(c Choice) bool { return c.Value == f.Value }) {
		return f.Choices
	}
	return append(slices.Clone(f.Choices), Choice{f.Value, display.Shorten(f.Value, 60)})
}

// Hidden is a field that is sent and not shown.
func Hidden(name, value string) Field { return Field{Name: name, Type: "hidden", Value: value} }

// Picker offers some values, after one that stands for none of them.
func Picker(name, label, value, none string, values []string) Field {
	return Field{Name: name, Label: label, Value: value, Choices: append([]Choice{{"", none}}, Choices(values...)...)}
}

// Choice is one option of a select.
type Choice struct{ Value, Label string }

// Choices offers each value under its own name.
func Choices(values ...string) []Choice {
	list := make([]Choice, len(values))
	for i, value := range values {
		list[i] = Choice{value, value}
	}
	return list
}

// DateField asks for a day.
func DateField(name, label, value string) Field {
	f := Field{Name: name, Label: label, Value: value, Type: "date"}
	if _, err := time.Parse(time.DateOnly, value); err != nil && value != "" {
		f.Type = "text" // a date input would drop it
	}
	return f
}

// Question is the form of the Explore page.
type Question struct {
	Tabs    []Tab
	Fields  []Field
	Steps   [][]Field
	Filters []Field
}

// Tab is a link to one of a page's questions.
type Tab struct {
	Anchor
	Current bool
}
