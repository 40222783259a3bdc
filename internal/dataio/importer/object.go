package importer

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// object is a JSON object whose values are already encoded.
type object map[string]string

func (o object) has(field string) bool { return o[field] != "" && o[field] != "null" }

func (o object) setDefault(field, value string) {
	if !o.has(field) {
		o[field] = value
	}
}

// encode writes the fields in order of name, so that equal objects are equal bytes.
func (o object) encode() []byte {
	size := len("{}")
	for field, value := range o {
		size += len(field) + len(value) + len(`"":,`)
	}
	fields := slices.AppendSeq(make([]string, 0, len(o)), maps.Keys(o))
	slices.Sort(fields)
	data := append(make([]byte, 0, size), '{')
	for i, field := range fields {
		if i > 0 {
			data = append(data, ',')
		}
		data = append(append(gjson.AppendJSONString(data, field), ':'), o[field]...)
	}
	return append(data, '}')
}

func jsonString(text string) string {
	var buffer [64]byte
	return string(gjson.AppendJSONString(buffer[:0], text))
}

// constant is the JSON for a value given with Set.
func constant(field, value string) string {
	if slices.Contains([]kind{identifier, label, eventType, floatProne, freeText}, fieldKinds[field]) || !gjson.Valid(value) {
		return jsonString(value)
	}
	return value
}

// canonicalJSON spells a value in one way, whatever its spacing, escapes and order of members.
func canonicalJSON(value gjson.Result, levels int) string {
	switch {
	case levels == 0: // too deep for an event
	case value.IsObject():
		members := object{}
		for key, member := range value.ForEach {
			if member.Type != gjson.Null {
				members[key.Str] = canonicalJSON(member, levels-1)
			}
		}
		return string(members.encode())
	case value.IsArray():
		var items []string
		for _, item := range value.ForEach {
			items = append(items, canonicalJSON(item, levels-1))
		}
		return "[" + strings.Join(items, ",") + "]"
	case value.Type == gjson.String:
		return jsonString(value.Str)
	case value.Type == gjson.Number && strings.ContainsAny(value.Raw, ".eE"):
		return jsonNumber(value.Num)
	}
	return value.Raw
}
