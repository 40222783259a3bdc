// Package mapping finds the fields of an event in a record of another shape, as the
// user's flags or the format of another tool's export say.
//
// It works in two steps. [Mapping.Fields] gives the fields from which an event with
// no id gets one, so what it returns for a record must never change: an old file would
// be counted twice. All else happens in [Mapping.Refine].
package mapping

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/dataio/rawjson"
)

// Options say where the fields are. With the zero value, each is under its own name.
type Options struct {
	// Format, if set, reads the export of another tool. Map overrules it.
	Format *Format
	// Map gives, for a field of an event, the column or JSON path that holds it.
	Map map[string]string
	// Set gives fields that every event gets, unless it has a value of its own.
	Set map[string]string
	// Ignore lists columns, fields and paths to leave out.
	Ignore []string
	// Include lists values, such as development, whose records are kept though the Format skips them.
	Include []string
}

// Reshapes reports whether a JSON record is to be stored otherwise than it is written.
func (o Options) Reshapes() bool { return o.Format != nil || len(o.Map)+len(o.Set)+len(o.Ignore) > 0 }

// Mapping applies Options to records, and keeps track of what has matched.
type Mapping struct {
	opts   Options
	format Format // with the paths of opts.Map
	pruner *Pruner

	mapped  map[string]bool
	skipped map[skip]int
	// renamed has the first fault of each known type that the tool's own events were not.
	renamed     map[string]error
	experiments map[namedBy]string
	event       events.Event
}

// New returns a Mapping for one import.
func New(opts Options) *Mapping {
	m := &Mapping{opts: opts, mapped: map[string]bool{}, skipped: map[skip]int{}, renamed: map[string]error{}, experiments: map[namedBy]string{}}
	paths := map[string][]string{}
	if opts.Format != nil {
		m.format = *opts.Format
		maps.Copy(paths, m.format.Fields)
	}
	for field, path := range opts.Map {
		paths[field] = []string{path}
	}
	if m.format.Fields = paths; opts.Map["player"] != "" {
		m.format.Guest = ""
	}
	m.pruner = NewPruner(slices.Concat(opts.Ignore, m.format.Ignore, m.format.Lift))
	return m
}

// LeavesOut reports whether any part of a record is not to be stored.
func (m *Mapping) LeavesOut() bool {
	return len(m.opts.Ignore)+len(m.format.Ignore)+len(m.format.Private) > 0
}

// Path returns where a field is first looked for.
func (m *Mapping) Path(field string) string {
	if paths := m.format.Fields[field]; len(paths) > 0 {
		return paths[0]
	}
	return field
}

// Gives reports whether a record has a value for a field.
func (m *Mapping) Gives(r *Record, field string) bool {
	paths := m.format.Fields[field]
	if paths == nil {
		paths = []string{field}
	}
	return m.opts.Set[field] != "" || r.first(paths...).Exists()
}

// Fields returns a record's fields. One whose name is taken is kept as original_NAME.
func (m *Mapping) Fields(r *Record) rawjson.Object {
	fields := make(rawjson.Object, len(r.members)+1)
	for field, paths := range m.format.Fields {
		m.take(r, field, paths, fields)
	}
	for _, path := range m.format.Lift {
		m.lift(r, path, fields)
	}
	for _, member := range r.members {
		value := m.pruner.Prune(member.name, member.value)
		if m.pruner.drops(member.name) || member.moved {
			continue
		}
		name := member.name
		if lower := strings.ToLower(name); lower != name && slices.Contains(envelope, lower) && r.top(lower).name == name {
			name = lower
		}
		m.keep(fields, name, value, m.opts.Format != nil && slices.Contains(envelope, name))
	}
	m.SetDefaults(fields)
	return fields
}

// take fills a field from the first of its paths that has a value.
func (m *Mapping) take(r *Record, field string, paths []string, fields rawjson.Object) {
	for _, path := range paths {
		value, top := r.find(path)
		none := rawjson.IsEmpty(value) || (field == "session" && slices.Contains(m.format.None, value.String()))
		if top != nil && (none || fields[field] == "") {
			top.moved = true
		}
		if value.Exists() {
			m.mapped[field] = true
		}
		if !none && fields[field] == "" {
			fields[field] = m.pruner.Prune(path, value)
		}
	}
}

// lift makes fields of the members of the object at a path.
func (m *Mapping) lift(r *Record, path string, fields rawjson.Object) {
	value, top := r.find(path)
	value = nested(value)
	if !value.IsObject() || slices.ContainsFunc(m.opts.Ignore, func(name string) bool { return strings.EqualFold(name, path) }) {
		return
	}
	if top != nil {
		top.moved = true
	}
	for key, inner := range gjson.Parse(m.pruner.Prune(path, value)).ForEach {
		m.keep(fields, key.Str, inner.Raw, slices.Contains(envelope, strings.ToLower(key.Str)))
	}
}

// keep adds a member under its name, unless that is reserved or taken. The name of a mapped
// field is taken even in a record that lacks its path, as the member means something else.
func (m *Mapping) keep(fields rawjson.Object, name, value string, reserved bool) {
	lower := strings.ToLower(name)
	taken := reserved || fields[name] != "" || (m.format.Fields[lower] != nil && fields[lower] == "")
	if taken && (value == "null" || value == fields[lower]) {
		return
	}
	for taken {
		name = "original_" + name
		taken = fields[name] != ""
	}
	fields[name] = value
}

// SetDefaults gives an event the fields of Options.Set that it lacks.
func (m *Mapping) SetDefaults(fields rawjson.Object) {
	for field, value := range m.opts.Set {
		fields.SetDefault(field, constant(field, value))
	}
}

// Lacks returns the fault of an event whose record had nothing where a required field is mapped to.
func (m *Mapping) Lacks(fields rawjson.Object) error {
	for _, field := range Required {
		if paths := m.format.Fields[field]; paths != nil && !fields.Has(field) {
			return &events.InvalidError{Field: field, Cause: fmt.Sprintf(`is missing, as the record has no "%s"`, strings.Join(paths, `" or "`))}
		}
	}
	return nil
}

// TypeName returns what a type is to be stored as. An event that has its time of
// receipt was exported, and keeps the type that it was stored under.
func (m *Mapping) TypeName(given string, exported bool) string {
	if name, ok := m.format.Types[given]; ok {
		return name
	}
	if exported {
		return given
	}
	return KnownType(given)
}

// Notes tells what was left out or renamed, and names what matched nothing, which is most often a typing error.
func (m *Mapping) Notes() []string {
	var notes []string
	for _, path := range m.opts.Ignore {
		if !m.pruner.Matched(path) {
			notes = append(notes, fmt.Sprintf("--ignore %q left nothing out, as no event has that field: name a nested one by its path, such as properties.email", path))
		}
	}
	for _, field := range slices.Sorted(maps.Keys(m.opts.Map)) {
		if !m.mapped[field] {
			notes = append(notes, fmt.Sprintf("--map %s=%s did nothing, as no event has %[2]q", field, m.opts.Map[field]))
		}
	}
	return append(notes, m.formatNotes()...)
}
