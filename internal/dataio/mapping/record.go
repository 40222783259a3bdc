package mapping

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/dataio/rawjson"
)

// member is a name and a value at the top of a record.
type member struct {
	name  string
	value gjson.Result
	moved bool
}

// Record is a JSON object from a file.
type Record struct {
	members []member
}

// Parse lists the members of a JSON object. It does not check that the text is valid.
func (m *Mapping) Parse(text string) (*Record, error) {
	r := &Record{members: make([]member, 0, 16)}
	for key, value := range gjson.Parse(text).ForEach {
		if _, known := kinds[key.Str]; known && slices.ContainsFunc(r.members, func(m member) bool { return m.name == key.Str }) {
			return nil, &events.InvalidError{Field: key.Str, Cause: "appears twice"}
		}
		if slices.ContainsFunc(m.format.Pairs, func(name string) bool { return sameKey(name, key.Str) }) {
			value = fromPairs(key.Str, nested(value))
		}
		r.members = append(r.members, member{name: key.Str, value: value})
	}
	return r, nil
}

// Names lists the record's members.
func (r *Record) Names() (names []string) {
	for _, m := range r.members {
		names = append(names, m.name)
	}
	return names
}

// IsPlainNumber reports text that is a number as programs write it: JSON's, with no exponent.
func IsPlainNumber(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(c rune) bool { return (c < '0' || c > '9') && c != '.' && c != '-' }) && gjson.Valid(text)
}

// fromPairs reads a list of keys and values. A value may be an object with a member
// for each type, of which one is set; BigQuery writes a whole number there as text.
func fromPairs(name string, list gjson.Result) gjson.Result {
	if list.IsObject() && list.Get(name).IsArray() { // as BigQuery's console puts it in a CSV file
		list = list.Get(name)
	}
	if !list.IsArray() {
		return list
	}
	members := rawjson.Object{}
	for _, pair := range list.ForEach {
		key, value := pair.Get("key").String(), pair.Get("value")
		if !value.IsObject() && value.Exists() {
			members[key] = value.Raw
			continue
		}
		for kind, typed := range value.ForEach {
			if typed.Type == gjson.Null || !strings.HasSuffix(kind.Str, "_value") {
				continue
			}
			if members[key] = typed.Raw; kind.Str != "string_value" && IsPlainNumber(typed.Str) {
				members[key] = typed.Str
			}
		}
	}
	return gjson.ParseBytes(members.Encode())
}

// nested returns the list or object that a text holds, or else the value itself.
func nested(value gjson.Result) gjson.Result {
	if inner, ok := rawjson.InText(value.Str); ok {
		return gjson.Parse(inner)
	}
	return value
}

// sameKey compares names as headings are compared: "User ID" is "user_id".
func sameKey(a, b string) bool {
	for {
		a, b = trimBreaks(a), trimBreaks(b)
		same := 0
		for same < min(len(a), len(b)) && lowerASCII(a[same]) == lowerASCII(b[same]) {
			same++
		}
		if same == 0 {
			return strings.EqualFold(a, b)
		}
		a, b = a[same:], b[same:]
	}
}

func trimBreaks(name string) string {
	for name != "" && (name[0] == '_' || name[0] == '-' || name[0] == ' ') {
		name = name[1:]
	}
	return name
}

func lowerASCII(c byte) byte {
	if c >= 'A' && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}

// top returns the member with a name, as it is spelled if there is one.
func (r *Record) top(name string) *member {
	for i := range r.members {
		if r.members[i].name == name {
			return &r.members[i]
		}
	}
	for i := range r.members {
		if sameKey(r.members[i].name, name) {
			return &r.members[i]
		}
	}
	return nil
}

// find returns the value at a path, and its member if it is at the top.
func (r *Record) find(path string) (gjson.Result, *member) {
	if whole := r.top(path); whole != nil {
		return whole.value, whole
	}
	name, rest, isPath := strings.Cut(path, ".")
	if !isPath {
		return gjson.Result{}, nil
	}
	outer := r.top(name)
	if outer == nil {
		return gjson.Result{}, nil
	}
	outer.value = nested(outer.value)
	return Find(outer.value, rest), nil
}

// first returns the value at the first of the paths that has one.
func (r *Record) first(paths ...string) gjson.Result {
	for _, path := range paths {
		if value, _ := r.find(path); !rawjson.IsEmpty(value) {
			return value
		}
	}
	return gjson.Result{}
}

// Find returns what lies at a path inside a value. The path matches in any letter
// case and with any word breaks, and leads into JSON held in text.
func Find(value gjson.Result, path string) gjson.Result {
	if exact := value.Get(path); exact.Exists() {
		return exact
	}
	for name := range strings.SplitSeq(path, ".") {
		var found gjson.Result
		for key, inner := range nested(value).ForEach {
			if sameKey(key.Str, name) {
				found = inner
			}
		}
		value = found
	}
	return value
}
