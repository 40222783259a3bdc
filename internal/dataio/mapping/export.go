package mapping

import (
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/dataio/rawjson"
)

// skip is a value at a path, for which a record is left out.
type skip struct{ path, value string }

func isAmong(values []string, value string) bool {
	return slices.ContainsFunc(values, func(v string) bool { return strings.EqualFold(v, value) })
}

// Skips reports, and counts, a record that the format leaves out.
func (m *Mapping) Skips(r *Record) bool {
	for _, path := range m.format.skipPaths {
		if value := r.first(path).String(); isAmong(m.format.Skip[path], value) && !isAmong(m.opts.Include, value) {
			m.skipped[skip{path, value}]++
			return true
		}
	}
	return false
}

// Refine does to the fields of a record, which have their id by now, what else the format asks for.
func (m *Mapping) Refine(r *Record, fields rawjson.Object) {
	if m.opts.Format == nil {
		return
	}
	for _, rule := range m.format.Rules {
		m.follow(rule, r, fields)
	}
	m.dropPrivate(fields)
	m.keepApart(fields)
	if slices.Contains(m.format.Passive, fields.Text("type")) {
		fields[events.PassiveField] = "true"
		if fields.Has("session") { // it is only the last one that the device had
			fields.SetDefault("original_session", fields["session"])
			delete(fields, "session")
		}
	} else if fields[events.PassiveField] != "" {
		fields.SetDefault("original_"+events.PassiveField, fields[events.PassiveField])
		delete(fields, events.PassiveField)
	}
}

func (m *Mapping) follow(rule Rule, r *Record, fields rawjson.Object) {
	applies := false
	for path, values := range rule.When {
		applies = applies || isAmong(values, r.first(path).String())
	}
	if !applies {
		return
	}
	for field, paths := range rule.Fields {
		value := r.first(paths...)
		if !value.Exists() || m.opts.Map[field] != "" {
			continue
		}
		taken := value.Raw
		if field == "type" {
			taken = rawjson.String(m.TypeName(value.String(), false))
		}
		if fields.Has(field) && fields[field] != taken {
			fields.SetDefault("original_"+field, fields[field])
		}
		fields[field] = taken
	}
}

// keepApart renames a tool's event that only shares its name with a known type, as a "Feedback" with
// no text does. It gets another id too, so that importing it again with its fields mapped stores it.
func (m *Mapping) keepApart(fields rawjson.Object) {
	kind := events.Type(fields.Text("type"))
	if kind == events.SessionStart || kind == events.SessionEnd || !slices.Contains(events.Types, kind) {
		return
	}
	var fault error = &events.InvalidError{Field: "type", Cause: "is one that only Questlog logs"}
	if !kind.Administrative() {
		probe := maps.Clone(fields)
		maps.Copy(probe, rawjson.Object{"id": "1", "time": "0", "player": "1"}) // faults of these are reported later
		if fault = m.event.Decode(probe.Encode(), time.Time{}); fault == nil {
			return
		}
	}
	if m.renamed[string(kind)] == nil {
		m.renamed[string(kind)] = fault
	}
	if fields["type"] = rawjson.String("original_" + string(kind)); fields.Has("id") {
		fields["id"] = rawjson.String("original-" + fields.Text("id"))
	}
}

// Guest returns the id that the record's player has before logging in, or "".
func (m *Mapping) Guest(r *Record) string {
	if m.format.Guest == "" || m.isIgnored(m.format.Guest) {
		return ""
	}
	return rawjson.Text(r.first(m.format.Guest))
}

// MapsSessions reports whether the format or the user has said where a record names its session.
func (m *Mapping) MapsSessions() bool { return m.format.Fields["session"] != nil }

// AddsSessionStarts reports whether a session that has no session_start should get one, to carry its context.
func (m *Mapping) AddsSessionStarts() bool {
	for _, given := range []map[string]string{m.opts.Map, m.opts.Set} {
		for field := range given {
			if field == "context" || strings.HasPrefix(field, ContextPrefix) {
				return true
			}
		}
	}
	return m.format.AddSessionStarts
}

// Context returns what the format finds in a record about the player's device and whereabouts.
func (m *Mapping) Context(r *Record) rawjson.Object {
	context := rawjson.Object{}
	for field, paths := range m.format.Context {
		paths = slices.DeleteFunc(slices.Clone(paths), m.isIgnored)
		switch value := r.first(paths...); {
		case !value.Exists() || value.Type == gjson.JSON:
		case field == "platform":
			context[field] = rawjson.String(platformName(value.String()))
		case field == "version":
			context[field] = rawjson.String(rawjson.Text(value))
		default:
			context[field] = value.Raw
		}
	}
	return context
}

// isIgnored reports a path that the user has asked to leave out, or one inside it.
func (m *Mapping) isIgnored(path string) bool {
	return slices.ContainsFunc(m.opts.Ignore, func(ignored string) bool {
		return strings.EqualFold(path, ignored) || strings.HasPrefix(strings.ToLower(path), strings.ToLower(ignored)+".")
	})
}

// platforms gives the names that the SDKs use, by how the tools' names start.
var platforms = [][2]string{
	{"android", "android"}, {"ios", "ios"}, {"iphone", "ios"}, {"ipad", "ios"},
	{"windows", "windows"}, {"mac", "macos"}, {"osx", "macos"}, {"linux", "linux"}, {"webgl", "web"},
}

func platformName(given string) string {
	name := strings.ToLower(strings.TrimSpace(given))
	for _, platform := range platforms {
		if strings.HasPrefix(name, platform[0]) {
			return platform[1]
		}
	}
	return name
}

// Variants yields each experiment that a record says its player is in, with the variant.
func (m *Mapping) Variants(r *Record) iter.Seq2[string, string] {
	return func(yield func(experiment, variant string) bool) {
		for _, e := range m.format.Experiments {
			if e.In == "" {
				experiment, variant := r.first(e.Experiment).String(), r.first(e.Variant).String()
				if experiment != "" && variant != "" && !m.isIgnored(e.Experiment) && !yield(experiment, variant) {
					return
				}
				continue
			}
			for key, value := range nested(r.first(e.In)).ForEach {
				if experiment := m.experimentNamed(e, key.Str); experiment != "" && !rawjson.IsEmpty(value) && !yield(experiment, value.String()) {
					return
				}
			}
		}
	}
}

// experimentNamed returns the experiment that a member stands for, or "". Most records have the same few members.
func (m *Mapping) experimentNamed(e Experiments, name string) string {
	experiment, known := m.experiments[namedBy{e.Named, name}]
	if known {
		return experiment
	}
	if match := e.Named.FindStringSubmatch(name); match != nil && !m.isIgnored(e.In+"."+name) {
		experiment = strings.Clone(match[len(match)-1])
	}
	if len(m.experiments) < 1000 {
		m.experiments[namedBy{e.Named, strings.Clone(name)}] = experiment
	}
	return experiment
}

type namedBy struct {
	pattern *regexp.Regexp
	name    string
}

func (m *Mapping) formatNotes() (notes []string) {
	for why, count := range m.skipped {
		notes = append(notes, fmt.Sprintf("records whose %s is %.40q are left out, unless --include names that value: %d", why.path, why.value, count))
	}
	for kind, fault := range m.renamed {
		notes = append(notes, fmt.Sprintf("events named %s are kept as original_%[1]s where they do not fit Questlog's type of that name: %v", kind, fault))
	}
	slices.Sort(notes)
	return notes
}
