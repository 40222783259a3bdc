package mapping

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/dataio/rawjson"
)

// Pruner leaves out the values at some paths, which match in any letter case.
type Pruner struct {
	paths   []string
	matched []bool
}

// NewPruner returns a Pruner of the paths.
func NewPruner(paths []string) *Pruner {
	return &Pruner{paths: paths, matched: make([]bool, len(paths))}
}

// Matched reports whether anything has been left out at a path.
func (p *Pruner) Matched(path string) bool {
	i := p.index(path)
	return i >= 0 && p.matched[i]
}

func (p *Pruner) index(path string) int {
	return slices.IndexFunc(p.paths, func(dropped string) bool { return sameKey(dropped, path) })
}

func (p *Pruner) drops(path string) bool {
	i := p.index(path)
	if i >= 0 {
		p.matched[i] = true
	}
	return i >= 0
}

// LeadsInto reports whether something inside the value at a path is to be left out.
func (p *Pruner) LeadsInto(path string) bool {
	return slices.ContainsFunc(p.paths, func(dropped string) bool {
		return len(dropped) > len(path) && dropped[len(path)] == '.' && strings.EqualFold(dropped[:len(path)], path)
	})
}

// Prune returns the value at path without the members to leave out. A path leads
// through a list to each object in it.
func (p *Pruner) Prune(path string, value gjson.Result) string {
	if !p.LeadsInto(path) {
		return value.Raw
	}
	if inner, ok := rawjson.InPythonText(value.Str); ok {
		value = gjson.Parse(inner)
	}
	var kept []string
	switch {
	case value.IsArray():
		for _, item := range value.ForEach {
			if item.IsObject() {
				item.Raw = p.Prune(path, item)
			}
			kept = append(kept, item.Raw)
		}
		return "[" + strings.Join(kept, ",") + "]"
	case value.IsObject():
		for key, inner := range value.ForEach {
			if pruned := p.Prune(path+"."+key.Str, inner); !p.drops(path + "." + key.Str) {
				kept = append(kept, key.Raw+":"+pruned)
			}
		}
		return "{" + strings.Join(kept, ",") + "}"
	}
	return value.Raw
}

func (m *Mapping) isPrivate(name string) bool {
	return slices.ContainsFunc(m.format.Private, func(private string) bool {
		if ending, anyStart := strings.CutPrefix(private, "*"); anyStart {
			return strings.EqualFold(name[max(len(name)-len(ending), 0):], ending)
		}
		return len(name) == len(private) && strings.EqualFold(name, private)
	})
}

// dropPrivate leaves out the format's private members, at any depth.
func (m *Mapping) dropPrivate(fields rawjson.Object) {
	if len(m.format.Private) == 0 {
		return
	}
	for name, raw := range fields {
		if m.isPrivate(strings.TrimPrefix(name, "original_")) {
			delete(fields, name)
		} else if kept, changed := m.withoutPrivate(gjson.Parse(raw), events.MaxDepth); changed {
			fields[name] = kept
		}
	}
}

func (m *Mapping) withoutPrivate(value gjson.Result, levels int) (kept string, changed bool) {
	inner := nested(value)
	if inner.Type != gjson.JSON {
		return value.Raw, false
	}
	if levels == 0 { // too deep for an event, but not for a reject
		return "null", true
	}
	var parts []string
	for key, item := range inner.ForEach {
		if inner.IsObject() && m.isPrivate(key.Str) {
			changed = true
			continue
		}
		part, partChanged := m.withoutPrivate(item, levels-1)
		if changed = changed || partChanged; inner.IsObject() {
			part = key.Raw + ":" + part
		}
		parts = append(parts, part)
	}
	switch {
	case !changed:
		return value.Raw, false
	case inner.IsObject():
		return "{" + strings.Join(parts, ",") + "}", true
	}
	return "[" + strings.Join(parts, ",") + "]", true
}
