package importer

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/dataio/table"
)

// mapping applies a Format, Map, Set and Ignore to one file's JSON records, and
// keeps track of the names that have matched.
type mapping struct {
	Format
	opts   Options
	ignore []string // in lower case

	ignored, mapped map[string]bool
	skipped         int
}

func newMapping(opts Options) *mapping {
	m := &mapping{opts: opts, ignored: map[string]bool{}, mapped: map[string]bool{}}
	fields := map[string][]string{}
	if opts.Format != nil {
		m.Format = *opts.Format
		maps.Copy(fields, m.Fields)
	}
	for field, path := range opts.Map {
		fields[field] = []string{path}
	}
	if m.Fields = fields; opts.Map["player"] != "" {
		m.Guest = ""
	}
	for _, path := range slices.Concat(opts.Ignore, m.Ignore, m.Lift) {
		m.ignore = append(m.ignore, strings.ToLower(path))
	}
	return m
}

// member is a name and a value at the top of a record.
type member struct {
	name  string
	value gjson.Result
	moved bool
}

// record is a valid JSON object.
type record struct {
	members []member
}

func (m *mapping) parse(text string) (*record, error) {
	r := &record{members: make([]member, 0, 16)}
	for key, value := range gjson.Parse(text).ForEach {
		if _, known := fieldKinds[key.Str]; known && slices.ContainsFunc(r.members, func(m member) bool { return m.name == key.Str }) {
			return nil, &events.InvalidError{Field: key.Str, Cause: "appears twice"}
		}
		if slices.ContainsFunc(m.Pairs, func(name string) bool { return sameKey(name, key.Str) }) {
			value = fromPairs(nested(value))
		}
		r.members = append(r.members, member{name: key.Str, value: value})
	}
	return r, nil
}

// fromPairs reads a list of keys and values. A value may be an object with a member
// for each type, of which one is set; BigQuery writes a whole number there as text.
func fromPairs(list gjson.Result) gjson.Result {
	if !list.IsArray() {
		return list
	}
	members := object{}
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
			if members[key] = typed.Raw; kind.Str != "string_value" && plainNumber.MatchString(typed.Str) {
				members[key] = typed.Str
			}
		}
	}
	return gjson.ParseBytes(members.encode())
}

// nested returns the list or object that a text holds, or else the value itself.
func nested(value gjson.Result) gjson.Result {
	if value.Type == gjson.String && value.Str != "" {
		if inner, ok := readJSON(value.Str); ok {
			return gjson.Parse(inner)
		}
	}
	return value
}

var wordBreaks = strings.NewReplacer("_", "", "-", "", " ", "")

func foldKey(name string) string { return wordBreaks.Replace(strings.ToLower(name)) }

// sameKey compares names as headings are compared: "User ID" is "user_id".
func sameKey(a, b string) bool {
	for {
		a, b = strings.TrimLeft(a, "_- "), strings.TrimLeft(b, "_- ")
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

func lowerASCII(c byte) byte {
	if c >= 'A' && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}

// top returns the member with a name, as it is spelled if there is one.
func (r *record) top(name string) *member {
	i := slices.IndexFunc(r.members, func(m member) bool { return m.name == name })
	if i < 0 {
		i = slices.IndexFunc(r.members, func(m member) bool { return sameKey(m.name, name) })
	}
	if i < 0 {
		return nil
	}
	return &r.members[i]
}

// find returns the value at a path, and its member if it is at the top.
func (r *record) find(path string) (gjson.Result, *member) {
	if whole := r.top(path); whole != nil {
		return whole.value, whole
	}
	name, rest, _ := strings.Cut(path, ".")
	outer := r.top(name)
	if outer == nil {
		return gjson.Result{}, nil
	}
	outer.value = nested(outer.value)
	value := outer.value
	if exact := value.Get(rest); exact.Exists() {
		return exact, nil
	}
	for name := range strings.SplitSeq(rest, ".") {
		var found gjson.Result
		for key, inner := range nested(value).ForEach {
			if sameKey(key.Str, name) {
				found = inner
			}
		}
		value = found
	}
	return value, nil
}

func isEmpty(value gjson.Result) bool {
	return value.Type == gjson.Null || (value.Type == gjson.String && value.Str == "")
}

// skips reports a record that is not about a player.
func (m *mapping) skips(r *record) bool {
	for path, values := range m.Skip {
		if value, _ := r.find(path); slices.Contains(values, value.String()) {
			m.skipped++
			return true
		}
	}
	return false
}

// envelopeFields say which event this is, so a lifted member never fills one.
var envelopeFields = []string{"id", "type", "time", "player", "session", "sent_at", events.ReceivedAtField}

// apply returns a record's fields. One whose name is taken is kept as original_NAME.
func (m *mapping) apply(r *record) object {
	fields := make(object, len(r.members)+1)
	for field, paths := range m.Fields {
		for _, path := range paths {
			value, top := r.find(path)
			none := isEmpty(value) || (field == "session" && slices.Contains(m.None, value.String()))
			if top != nil && (none || fields[field] == "") {
				top.moved = true
			}
			if m.mapped[field] = m.mapped[field] || value.Exists(); !none && fields[field] == "" {
				fields[field] = m.prune(path, value)
			}
		}
	}
	keep := func(name, value string, taken bool) {
		if taken && (value == "null" || value == fields[strings.ToLower(name)]) {
			return
		}
		for taken {
			name = "original_" + name
			taken = fields[name] != ""
		}
		fields[name] = value
	}
	for _, path := range m.Lift {
		value, top := r.find(path)
		if value = nested(value); !value.IsObject() || slices.ContainsFunc(m.opts.Ignore, func(name string) bool { return strings.EqualFold(name, path) }) {
			continue
		}
		if top != nil {
			top.moved = true
		}
		for key, inner := range gjson.Parse(m.prune(path, value)).ForEach {
			keep(key.Str, inner.Raw, fields[key.Str] != "" || slices.Contains(envelopeFields, strings.ToLower(key.Str)))
		}
	}
	for _, member := range r.members {
		value := m.prune(member.name, member.value)
		if m.ignores(member.name) || member.moved {
			continue
		}
		name := member.name
		if lower := strings.ToLower(name); lower != name && slices.Contains(envelopeFields, lower) && r.top(lower).name == name {
			name = lower
		}
		reserved := m.opts.Format != nil && slices.Contains(envelopeFields, name)
		keep(name, value, fields[name] != "" || reserved)
	}
	for field, value := range m.opts.Set {
		fields.setDefault(field, constant(field, value))
	}
	return fields
}

// typeName returns what a type is to be stored as. An event that has its time of
// receipt was exported, and keeps the type that it was stored under.
func (m *mapping) typeName(given string, exported bool) string {
	if name, ok := m.Types[given]; ok {
		return name
	}
	if exported {
		return given
	}
	return knownType(given)
}

// knownType respells a type such as "Quest Accept", which would be stored as one of
// its own and count for nothing.
func knownType(name string) string {
	if strings.ContainsFunc(name, func(c rune) bool { return c != '_' && (c < 'a' || c > 'z') }) {
		if folded := table.Fold(name); slices.Contains(events.Types, events.Type(folded)) {
			return folded
		}
	}
	return name
}

func (m *mapping) ignores(path string) bool {
	i := slices.IndexFunc(m.ignore, func(ignored string) bool { return strings.EqualFold(ignored, path) })
	if i >= 0 {
		m.ignored[m.ignore[i]] = true
	}
	return i >= 0
}

// prune returns the value at path without its ignored members. A path leads
// through a list to each object in it.
func (m *mapping) prune(path string, value gjson.Result) string {
	leadsInside := func(ignored string) bool {
		return len(ignored) > len(path) && ignored[len(path)] == '.' && strings.EqualFold(ignored[:len(path)], path)
	}
	if !slices.ContainsFunc(m.ignore, leadsInside) {
		return value.Raw
	}
	var kept []string
	switch value = nested(value); {
	case value.IsArray():
		for _, item := range value.ForEach {
			if item.IsObject() {
				item.Raw = m.prune(path, item)
			}
			kept = append(kept, item.Raw)
		}
		return "[" + strings.Join(kept, ",") + "]"
	case value.IsObject():
		for key, inner := range value.ForEach {
			if pruned := m.prune(path+"."+key.Str, inner); !m.ignores(path + "." + key.Str) {
				kept = append(kept, key.Raw+":"+pruned)
			}
		}
		return "{" + strings.Join(kept, ",") + "}"
	}
	return value.Raw
}

// notes names what matched nothing, which is most often a typing error.
func (m *mapping) notes() []string {
	var notes []string
	for _, path := range m.opts.Ignore {
		if !m.ignored[strings.ToLower(path)] {
			notes = append(notes, fmt.Sprintf("--ignore %q left nothing out, as no event has that field: name a nested one by its path, such as properties.email", path))
		}
	}
	for _, field := range slices.Sorted(maps.Keys(m.opts.Map)) {
		if !m.mapped[field] {
			notes = append(notes, fmt.Sprintf("--map %s=%s did nothing, as no event has %[2]q", field, m.opts.Map[field]))
		}
	}
	if m.skipped > 0 {
		notes = append(notes, fmt.Sprintf("records that are not about a player are left out: %d", m.skipped))
	}
	return notes
}
