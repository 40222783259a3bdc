package importer

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/dataio/jsonrecord"
)

func importJSON(in *input, opts Options, out sink) error {
	shape := newReshaper(opts)
	defer func() { out.note(shape.notes()...) }()
	return jsonrecord.Each(in.pass(sending), func(r jsonrecord.Record) error {
		switch {
		case r.Fault == nil && len(opts.Map)+len(opts.Set)+len(opts.Ignore) == 0:
			return out.send(r.Line, r.Text)
		case r.Fault == nil && json.Valid(r.Text) && r.Text[0] == '{':
			return out.send(r.Line, shape.apply(r.Text))
		case r.Fault == nil:
			if _, r.Fault = events.Decode(r.Text, time.Time{}); r.Fault == nil {
				r.Fault = errors.New("the event is not valid JSON")
			}
		}
		if len(opts.Ignore) > 0 { // there is no telling where in a broken record its fields are
			r.Text = []byte(unreadable(""))
		}
		return out.reject(r.Line, r.Text, r.Fault)
	})
}

// constant is the JSON for a value given with Set.
func constant(field, value string) string {
	if slices.Contains([]kind{identifier, label, eventType, floatProne, freeText}, fieldKinds[field]) || !json.Valid([]byte(value)) {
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
