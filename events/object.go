package events

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// object is a JSON object being read as an event. Its accessors keep the first
// fault in err and return zero values after it, so that callers check once.
type object struct {
	members []member
	err     *InvalidError
}

type member struct {
	name, rawName string
	value         gjson.Result
	// envelope members have columns of their own and stay out of Extra.
	envelope bool
}

// parse checks that text is one JSON object within the limits, and lists its members.
func (o *object) parse(text string) {
	o.members, o.err = o.members[:0], nil
	switch {
	case !utf8.ValidString(text):
		o.fail("", "the event is not valid UTF-8")
	case tooDeep(text):
		o.fail("", "the event is nested more than %d levels deep", MaxDepth)
	case !gjson.Valid(text):
		o.fail("", "the event is not valid JSON: %s", syntaxFault(text))
	}
	if o.err != nil {
		return
	}
	if root := gjson.Parse(text); !root.IsObject() {
		o.fail("", "an event must be a JSON object, not %s", describe(root))
		return
	}
	o.members = appendMembers(o.members, text)
}

func tooDeep(text string) bool {
	if strings.Count(text, "{")+strings.Count(text, "[") <= MaxDepth {
		return false
	}
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && (c == '{' || c == '['):
			if depth++; depth > MaxDepth {
				return true
			}
		case !quoted && (c == '}' || c == ']'):
			depth--
		}
	}
	return false
}

// syntaxFault asks the standard library, which is slower but says where and why.
func syntaxFault(text string) string {
	var syntax *json.SyntaxError
	if err := json.Unmarshal([]byte(text), new(json.RawMessage)); errors.As(err, &syntax) {
		return fmt.Sprintf("%v at byte %d", syntax, syntax.Offset)
	}
	return "bad syntax"
}

// describe quotes a value in an error message.
func describe(v gjson.Result) string {
	switch {
	case v.IsObject():
		return "an object"
	case v.IsArray():
		return "a list"
	case v.Type == gjson.String:
		return fmt.Sprintf("%.40q", v.Str)
	case v.Type == gjson.Null:
		return "null"
	}
	return fmt.Sprintf("%.40s", v.Raw)
}

func (o *object) fail(field, format string, args ...any) {
	if o.err == nil {
		o.err = &InvalidError{Field: field, Cause: fmt.Sprintf(format, args...)}
	}
}

// find returns the member with a name or, failing that, with that name in
// another letter case, which it respells. A null counts as absent.
func (o *object) find(name string) *member {
	var exact, folded *member
	for i := range o.members {
		switch m := &o.members[i]; {
		case len(m.name) != len(name):
		case m.name == name:
			if exact != nil {
				o.fail(name, "appears twice")
			}
			exact = m
		case m.name[0]|0x20 == name[0]|0x20 && strings.EqualFold(m.name, name):
			folded = m
		}
	}
	if exact == nil && folded != nil {
		exact, folded.name, folded.rawName = folded, name, `"`+name+`"`
	}
	if exact == nil || (exact.value.Type == gjson.Null) {
		return nil
	}
	return exact
}

// respell puts in lower case the names of fields that are read from Extra later.
func (o *object) respell(names ...string) {
	for _, name := range names {
		o.find(name)
	}
}

// need is find for a required field.
func (o *object) need(name string) *member {
	m := o.find(name)
	if m == nil {
		o.fail(name, "is missing")
	}
	return m
}

// name reads a required identifier.
func (o *object) name(m *member) string {
	name := o.optionalName(m)
	if m != nil && strings.TrimSpace(name) == "" {
		o.fail(m.name, "is empty")
	}
	return name
}

// optionalName reads an identifier that may be absent or empty.
func (o *object) optionalName(m *member) string {
	if m == nil {
		return ""
	}
	name := o.identifier(m.name, m.value)
	if !m.envelope && !plainString(m.value) {
		m.value.Raw = marshal(name)
	}
	return name
}

// identifier reads text, or the digits of a number with no rounding.
func (o *object) identifier(field string, v gjson.Result) string {
	return o.textOrDigits(field, v, MaxNameLength)
}

func (o *object) textOrDigits(field string, v gjson.Result, limit int) string {
	name := v.Str
	switch {
	case v.Type == gjson.Number:
		name = v.Raw
	case v.Type != gjson.String:
		o.fail(field, "must be text or a number, not %s", describe(v))
	}
	if len(name) > limit {
		o.fail(field, "is %d bytes long; the limit is %d", len(name), limit)
	}
	return name
}

// list reads a list of identifiers of up to limit bytes. An absent list is nil.
func (o *object) list(m *member, limit int) []string {
	if m == nil || !o.isList(m) {
		return nil
	}
	names, plain := []string{}, true
	m.value.ForEach(func(_, v gjson.Result) bool {
		names, plain = append(names, o.textOrDigits(m.name, v, limit)), plain && plainString(v)
		return o.err == nil
	})
	if !plain {
		m.value.Raw = marshal(names)
	}
	return names
}

// text reads free text.
func (o *object) text(m *member) {
	switch {
	case m == nil:
	case m.value.Type != gjson.String:
		o.fail(m.name, "must be text, not %s", describe(m.value))
	case !plainString(m.value):
		m.value.Raw = marshal(m.value.Str)
	}
}

// plainString reports whether SQL's JSON functions will read v as we did. They
// round long numbers and refuse half a surrogate pair, so those are rewritten.
func plainString(v gjson.Result) bool {
	return v.Type == gjson.String && !strings.Contains(v.Raw, `\u`)
}

func marshal[T string | []string](v T) string {
	data, _ := json.Marshal(v) // text always encodes
	return string(data)
}

func (o *object) isList(m *member) bool {
	if !m.value.IsArray() {
		o.fail(m.name, "must be a list, not %s", describe(m.value))
	}
	return m.value.IsArray()
}

// bounds are the numbers that a field takes.
type bounds struct {
	low, high float64
	whole     bool
	inWords   string
}

var (
	share  = bounds{0, 1, false, "a number from 0 to 1"}
	weight = bounds{0, math.MaxFloat64, false, "a number of 0 or more"}
	likert = bounds{1, 5, true, "a whole number from 1 to 5"}
	step   = bounds{0, math.MaxInt32, true, "a whole number of 0 or more"}
	// Squares and cubes of a measure, which statistics take, stay finite.
	measure = bounds{-1e100, 1e100, false, "a boolean or a number within ±1e100"}
)

func (b bounds) hold(n float64) bool {
	return n >= b.low && n <= b.high && (!b.whole || n == math.Trunc(n))
}

// unquoted rewrites a number or a boolean that was sent as text.
func unquoted(m *member) *member {
	if m != nil && m.value.Type == gjson.String {
		if text := strings.ToLower(strings.TrimSpace(m.value.Str)); gjson.Valid(text) {
			if v := gjson.Parse(text); v.Type == gjson.Number || v.IsBool() {
				m.value = v
			}
		}
	}
	return m
}

func (o *object) number(field string, v gjson.Result, b bounds) float64 {
	if v.Type != gjson.Number || !b.hold(v.Num) {
		o.fail(field, "must be %s, not %s", b.inWords, describe(v))
		return 0
	}
	return v.Num
}

// measure reads a metric's value.
func (o *object) measure(field, name string, v gjson.Result) Number {
	if v.IsBool() {
		return Number{Name: name, Value: v.Float(), Boolean: true}
	}
	return Number{Name: name, Value: o.number(field, v, measure)}
}

// entries visits the members of a nested object.
func (o *object) entries(m *member, visit func(field, name string, v gjson.Result)) {
	if m == nil {
		return
	}
	if !m.value.IsObject() {
		o.fail(m.name, "must be an object of names and values, not %s", describe(m.value))
		return
	}
	var names []string
	m.value.ForEach(func(key, v gjson.Result) bool {
		name := o.identifier(m.name, key)
		names = append(names, name)
		visit(m.name+"."+name, name, v)
		return o.err == nil
	})
	if slices.Sort(names); len(slices.Compact(names)) < len(names) {
		o.fail(m.name, "has a name twice")
	}
}

// appendExtra appends the members outside the envelope, as a JSON object.
func (o *object) appendExtra(dst []byte) []byte {
	dst = append(dst, '{')
	empty := len(dst)
	for i := range o.members {
		if m := &o.members[i]; !m.envelope {
			if len(dst) > empty {
				dst = append(dst, ',')
			}
			dst = append(append(append(dst, m.rawName...), ':'), m.value.Raw...)
		}
	}
	return append(dst, '}')
}
