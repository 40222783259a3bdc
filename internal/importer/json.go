package importer

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/internal/jsonrecord"
)

func importJSON(in *input, opts Options, out *sender) error {
	return jsonrecord.Each(in.pass(sending), func(r jsonrecord.Record) error {
		if r.Fault != nil {
			return out.reject(r.Line, r.Text, r.Fault)
		}
		return out.send(r.Line, opts.reshape(r.Text))
	})
}

// reshape applies Map, Set and Ignore to a JSON event.
func (o Options) reshape(data []byte) []byte {
	if len(o.Map)+len(o.Set)+len(o.Ignore) == 0 || data[0] != '{' || !json.Valid(data) {
		return data
	}
	root := gjson.ParseBytes(data)
	fields, dropped := object{}, slices.Clone(o.Ignore)
	for field, path := range o.Map {
		value := root.Get(gjson.Escape(path))
		if !value.Exists() {
			value = root.Get(path)
		}
		if value.Exists() {
			fields[field], dropped = value.Raw, append(dropped, field, path)
		}
	}
	root.ForEach(func(key, value gjson.Result) bool {
		if !slices.ContainsFunc(dropped, func(name string) bool { return strings.EqualFold(name, key.Str) }) {
			fields[key.Str] = value.Raw
		}
		return true
	})
	for field, value := range o.Set {
		fields.setDefault(field, constant(field, value))
	}
	return fields.encode()
}

// constant is the JSON for a value given with Set.
func constant(field, value string) string {
	if slices.Contains([]kind{identifier, eventType, floatProne, freeText}, fieldKinds[field]) || !json.Valid([]byte(value)) {
		return jsonString(value)
	}
	return value
}

// object is a JSON object whose values are already encoded.
type object map[string]string

func (o object) setDefault(field, value string) {
	if old, ok := o[field]; !ok || old == "null" {
		o[field] = value
	}
}

// encode writes the fields in order of name, so that equal objects are equal bytes.
func (o object) encode() []byte {
	data := append(make([]byte, 0, 256), '{')
	for i, field := range slices.Sorted(maps.Keys(o)) {
		if i > 0 {
			data = append(data, ',')
		}
		data = append(append(gjson.AppendJSONString(data, field), ':'), o[field]...)
	}
	return append(data, '}')
}

func jsonString(text string) string { return string(gjson.AppendJSONString(nil, text)) }
