package importer

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// reshaper applies Map, Set and Ignore to one file's JSON events, and keeps
// track of the names that have matched.
type reshaper struct {
	opts            Options
	ignore          []string // in lower case
	ignored, mapped map[string]bool
}

func newReshaper(opts Options) *reshaper {
	r := &reshaper{opts: opts, ignored: map[string]bool{}, mapped: map[string]bool{}}
	for _, path := range opts.Ignore {
		r.ignore = append(r.ignore, strings.ToLower(path))
	}
	return r
}

// apply takes a valid JSON object.
func (r *reshaper) apply(data []byte) []byte {
	root := gjson.ParseBytes(data)
	fields := object{}
	var moved []string
	for field, path := range r.opts.Map {
		value := root.Get(gjson.Escape(path))
		if !value.Exists() {
			value = root.Get(path)
		}
		if value.Exists() {
			fields[field], moved, r.mapped[field] = r.prune(path, value), append(moved, field, path), true
		}
	}
	root.ForEach(func(key, value gjson.Result) bool {
		kept := r.prune(key.Str, value)
		if !r.ignores(key.Str) && !slices.ContainsFunc(moved, func(name string) bool { return strings.EqualFold(name, key.Str) }) {
			fields[key.Str] = kept
		}
		return true
	})
	for field, value := range r.opts.Set {
		fields.setDefault(field, constant(field, value))
	}
	return fields.encode()
}

func (r *reshaper) ignores(path string) bool {
	path = strings.ToLower(path)
	if !slices.Contains(r.ignore, path) {
		return false
	}
	r.ignored[path] = true
	return true
}

// prune returns the value at path without its ignored members. A path leads
// through a list to each object in it.
func (r *reshaper) prune(path string, value gjson.Result) string {
	if value.Type != gjson.JSON {
		return value.Raw
	}
	inside := strings.ToLower(path) + "."
	if !slices.ContainsFunc(r.ignore, func(ignored string) bool { return strings.HasPrefix(ignored, inside) }) {
		return value.Raw
	}
	var kept []string
	if value.IsArray() {
		for _, item := range value.Array() {
			if item.IsObject() {
				item.Raw = r.prune(path, item)
			}
			kept = append(kept, item.Raw)
		}
		return "[" + strings.Join(kept, ",") + "]"
	}
	value.ForEach(func(key, member gjson.Result) bool {
		if pruned := r.prune(inside+key.Str, member); !r.ignores(inside + key.Str) {
			kept = append(kept, key.Raw+":"+pruned)
		}
		return true
	})
	return "{" + strings.Join(kept, ",") + "}"
}

// notes names what matched nothing, which is most often a typing error.
func (r *reshaper) notes() []string {
	var notes []string
	for i, path := range r.ignore {
		if !r.ignored[path] {
			notes = append(notes, fmt.Sprintf("--ignore %q left nothing out, as no event has that field: name a nested one by its path, such as properties.email", r.opts.Ignore[i]))
		}
	}
	for _, field := range slices.Sorted(maps.Keys(r.opts.Map)) {
		if !r.mapped[field] {
			notes = append(notes, fmt.Sprintf("--map %s=%s did nothing, as no event has %[2]q", field, r.opts.Map[field]))
		}
	}
	return notes
}
