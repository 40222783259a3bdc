// Package rawjson builds JSON from values that are already encoded, so that a
// long number or an odd string passes through an import as it was written.
package rawjson

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// Object is a JSON object whose values are already encoded.
type Object map[string]string

// Has reports whether a field is there and is not null.
func (o Object) Has(field string) bool { return o[field] != "" && o[field] != "null" }

// Text returns a field's text, or the digits of its number, or else "".
func (o Object) Text(field string) string { return Text(gjson.Parse(o[field])) }

// SetDefault gives a field a value unless it has one.
func (o Object) SetDefault(field, value string) {
	if !o.Has(field) {
		o[field] = value
	}
}

// Encode writes the fields in order of name, so that equal objects are equal bytes.
func (o Object) Encode() []byte {
	size, fields := len("{}"), make([]string, 0, 32)
	for field, value := range o {
		size, fields = size+len(field)+len(value)+len(`"":,`), append(fields, field)
	}
	slices.Sort(fields)
	data := append(make([]byte, 0, size), '{')
	for i, field := range fields {
		if i > 0 {
			data = append(data, ',')
		}
		data = append(append(appendString(data, field), ':'), o[field]...)
	}
	return append(data, '}')
}

// Members returns the members of an object. Any other value has none.
func Members(value gjson.Result) Object {
	members := Object{}
	if value.IsObject() {
		for key, member := range value.ForEach {
			members[key.Str] = member.Raw
		}
	}
	return members
}

// Text returns a string's text, or a number's digits as they are written, or else "".
func Text(value gjson.Result) string {
	if value.Type == gjson.Number {
		return value.Raw
	}
	return value.Str
}

// IsEmpty reports a value that is absent, null or empty text.
func IsEmpty(value gjson.Result) bool {
	return value.Type == gjson.Null || (value.Type == gjson.String && value.Str == "")
}

// String encodes text.
func String(text string) string {
	var buffer [64]byte
	return string(appendString(buffer[:0], text))
}

// appendString copies text that needs no escape, as nearly all does.
func appendString(data []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' || c == '<' || c == '>' || c == '&' {
			return gjson.AppendJSONString(data, text)
		}
	}
	return append(append(append(data, '"'), text...), '"')
}

// Number encodes a finite number.
func Number(x float64) string {
	if size := math.Abs(x); size != 0 && (size < 1e-6 || size >= 1e21) {
		return strconv.FormatFloat(x, 'e', -1, 64)
	}
	return strconv.FormatFloat(x, 'f', -1, 64)
}

// Time encodes an instant to the millisecond.
func Time(t time.Time) string {
	var buffer [40]byte
	return string(append(t.UTC().Truncate(time.Millisecond).AppendFormat(append(buffer[:0], '"'), time.RFC3339Nano), '"'))
}

// Canonical spells a value in one way, whatever its spacing, escapes and order of
// members. What lies deeper than levels stays as it is.
func Canonical(value gjson.Result, levels int) string {
	switch {
	case levels == 0:
	case value.IsObject():
		members := Object{}
		for key, member := range value.ForEach {
			if member.Type != gjson.Null {
				members[key.Str] = Canonical(member, levels-1)
			}
		}
		return string(members.Encode())
	case value.IsArray():
		var items []string
		for _, item := range value.ForEach {
			items = append(items, Canonical(item, levels-1))
		}
		return "[" + strings.Join(items, ",") + "]"
	case value.Type == gjson.String:
		return String(value.Str)
	case value.Type == gjson.Number && strings.ContainsAny(value.Raw, ".eE"):
		return Number(value.Num)
	}
	return value.Raw
}
