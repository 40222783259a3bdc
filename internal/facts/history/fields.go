package history

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/metric"
)

// purpose is what an event's fields are kept for.
type purpose bool

const (
	forMetrics purpose = false
	// forSealing keeps, besides, all that a fold reads.
	forSealing purpose = true
)

// bulky lists the fields of Questlog's own types that are large, and that no metric is made of.
var bulky = map[events.Type][]string{
	events.QuestProposal: {"proposal", "propensity", "quests", "active", "available", "goals"},
	events.BoardView:     {"proposal"},
	events.QuestAccept:   {"proposal"},
	events.Assignment:    {"weights", "context"},
}

// folded lists those of them that a fold reads.
var folded = []string{"proposal", "propensity", "quests", "active", "weights", "context"}

// A fieldReader lists events' fields, so that a metric can be defined after its events came. A nested field is named with dots.
type fieldReader struct {
	// joined has the names of the nested fields that were met lately.
	joined map[[2]string]string
}

func (r *fieldReader) read(e *Event, purpose purpose, set func(name string, f metric.Field)) {
	if len(e.Extra) <= len("{}") {
		return
	}
	left := bulky[e.Type]
	gjson.Parse(e.Extra).ForEach(func(key, v gjson.Result) bool {
		if e.Type == events.StoryAction && key.Str == "variables" {
			set(key.Str, metric.Field{Kind: metric.List, Text: v.Raw}) // whole, as a replay needs them
		} else if key.Str != "sent_at" && (!slices.Contains(left, key.Str) || purpose == forSealing && slices.Contains(folded, key.Str)) {
			r.readValue(key.Str, v, set)
		}
		return true
	})
}

func (r *fieldReader) readValue(name string, v gjson.Result, set func(name string, f metric.Field)) {
	switch {
	case name == "" || len(name) > 2*events.MaxNameLength+1:
	case v.Type == gjson.Number && math.Abs(v.Num) >= 1<<53:
		set(name, metric.Field{Kind: metric.Numeric, Number: v.Num, Text: v.Raw})
	case v.Type == gjson.Number:
		set(name, metric.Field{Kind: metric.Numeric, Number: v.Num})
	case v.Type == gjson.String:
		set(name, metric.Field{Kind: metric.Text, Text: v.Str})
	case v.IsBool():
		set(name, metric.Field{Kind: metric.Boolean, Number: v.Float()})
	case v.IsArray():
		set(name, metric.Field{Kind: metric.List, Text: v.Raw})
	case v.IsObject():
		set(name, metric.Field{Kind: metric.Object})
		v.ForEach(func(key, inner gjson.Result) bool {
			r.readValue(r.join(name, key.Str), inner, set)
			return true
		})
	}
}

func (r *fieldReader) join(outer, inner string) string {
	const most = 1024
	name, known := r.joined[[2]string{outer, inner}]
	if !known {
		if r.joined == nil || len(r.joined) == most {
			r.joined = map[[2]string]string{}
		}
		name = outer + "." + inner
		r.joined[[2]string{name[:len(outer)], name[len(outer)+1:]}] = name
	}
	return name
}

// Extras returns the fields of each of some events as JSON, in order of name. What was nested twice over is named with dots.
func Extras(of *metric.Events) []string {
	names, extras := slices.SortedFunc(maps.Keys(of.Fields), compareNested), make([]string, len(of.Times))
	var data []byte
	for i := range extras {
		data = append(data[:0], '{')
		inside := ""
		for _, name := range names {
			column := of.Fields[name]
			if i >= len(column) || column[i].Kind == metric.Absent || strings.HasPrefix(name, reserved) {
				continue
			}
			if inside != "" && !strings.HasPrefix(name, inside) {
				data, inside = append(data, '}'), ""
			}
			if data[len(data)-1] != '{' {
				data = append(data, ',')
			}
			data = append(gjson.AppendJSONString(data, name[len(inside):]), ':')
			if data = appendField(data, &column[i]); column[i].Kind == metric.Object && inside == "" {
				data, inside = data[:len(data)-1], name+"."
			}
		}
		if inside != "" {
			data = append(data, '}')
		}
		extras[i] = string(data) + "}"
	}
	return extras
}

// compareNested puts an object's fields right after it.
func compareNested(a, b string) int {
	return slices.Compare(strings.Split(a, "."), strings.Split(b, "."))
}

func appendField(data []byte, f *metric.Field) []byte {
	switch {
	case f.Kind == metric.Text:
		return gjson.AppendJSONString(data, f.Text)
	case f.Kind == metric.Object:
		return append(data, "{}"...)
	case f.Kind == metric.Boolean:
		return strconv.AppendBool(data, f.Number != 0)
	case f.Text != "":
		return append(data, f.Text...)
	}
	return strconv.AppendFloat(data, f.Number, 'f', -1, 64)
}
