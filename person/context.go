package person

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// Limits on a Context, which keep an event that logs one well inside the size of an event.
const (
	MaxFields    = 32
	MaxFieldName = 64  // bytes
	MaxFieldText = 256 // bytes
)

// Context is what a game says about a player at some moment, such as their platform or level.
type Context map[string]Value

// Kind is the type of a Value.
type Kind uint8

// The kinds of Value.
const (
	Text Kind = iota
	Number
	Boolean
)

// Value is text, a number or a boolean, whose Number is 0 or 1. A whole number that
// Number cannot hold exactly, such as a 64-bit id, has its digits in Text too.
type Value struct {
	Kind   Kind
	Text   string
	Number float64
}

// TextValue returns a Value of the kind Text.
func TextValue(text string) Value { return Value{Kind: Text, Text: text} }

// NumberValue returns a Value of the kind Number.
func NumberValue(n float64) Value { return Value{Kind: Number, Number: n} }

// BooleanValue returns a Value of the kind Boolean.
func BooleanValue(b bool) Value {
	if b {
		return Value{Kind: Boolean, Number: 1}
	}
	return Value{Kind: Boolean}
}

func (v Value) String() string {
	switch v.Kind {
	case Number:
		if v.Text == "" {
			return strconv.FormatFloat(v.Number, 'f', -1, 64)
		}
	case Boolean:
		return strconv.FormatBool(v.Number != 0)
	}
	return v.Text
}

// MarshalJSON writes a string, a number or a boolean.
func (v Value) MarshalJSON() ([]byte, error) {
	switch v.Kind {
	case Number:
		if v.Text != "" {
			return []byte(v.Text), nil
		}
		return json.Marshal(v.Number)
	case Boolean:
		return json.Marshal(v.Number != 0)
	}
	return json.Marshal(v.Text)
}

// ValueOf reads JSON that is a string, a finite number or a boolean, and reports whether it is.
func ValueOf(v gjson.Result) (Value, bool) {
	switch v.Type {
	case gjson.String:
		return TextValue(v.Str), true
	case gjson.Number:
		n := NumberValue(v.Num)
		if math.Abs(v.Num) >= 1<<53 && !strings.ContainsAny(v.Raw, ".eE") {
			n.Text = v.Raw
		}
		return n, !math.IsInf(v.Num, 0)
	}
	return BooleanValue(v.Bool()), v.IsBool()
}

var errNoValue = errors.New("must be text, a number or a boolean")

// UnmarshalJSON reads what ValueOf does.
func (v *Value) UnmarshalJSON(data []byte) error {
	read, ok := ValueOf(gjson.ParseBytes(data))
	if !ok {
		return errNoValue
	}
	*v = read
	return nil
}

// UnmarshalJSON reads an object. A null counts as absent.
func (c *Context) UnmarshalJSON(data []byte) (err error) {
	object := gjson.ParseBytes(data) // encoding/json has checked it
	if !object.IsObject() && object.Type != gjson.Null {
		return &ContextError{Cause: "must be an object of names and values"}
	}
	*c = Context{}
	object.ForEach(func(name, field gjson.Result) bool {
		if v, ok := ValueOf(field); ok {
			(*c)[name.Str] = v
		} else if field.Type != gjson.Null {
			err = &ContextError{Field: name.Str, Cause: errNoValue.Error()}
		}
		return err == nil
	})
	return err
}

// Add sets a field, unless that would take the context past a limit.
func (c Context) Add(name string, v Value) {
	if name != "" && len(name) <= MaxFieldName && len(v.Text) <= MaxFieldText && len(c) < MaxFields {
		c[name] = v
	}
}

// Check returns a *ContextError if the context is past a limit.
func (c Context) Check() error {
	if len(c) > MaxFields {
		return &ContextError{Cause: fmt.Sprintf("has %d fields; the limit is %d", len(c), MaxFields)}
	}
	for name, v := range c {
		switch {
		case name == "" || len(name) > MaxFieldName:
			return &ContextError{Field: name, Cause: fmt.Sprintf("must have a name of 1 to %d bytes", MaxFieldName)}
		case len(v.Text) > MaxFieldText:
			return &ContextError{Field: name, Cause: fmt.Sprintf("is %d bytes long; the limit is %d", len(v.Text), MaxFieldText)}
		}
	}
	return nil
}

// ContextError says what is wrong with a context, or with one field of it.
type ContextError struct{ Field, Cause string }

func (e *ContextError) Error() string {
	if e.Field == "" {
		return `"context" ` + e.Cause
	}
	return fmt.Sprintf("%.80q %s", "context."+e.Field, e.Cause)
}
