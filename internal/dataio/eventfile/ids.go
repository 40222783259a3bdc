package eventfile

import (
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/dataio/mapping"
	"github.com/questlog/questlog/internal/dataio/rawjson"
	"github.com/questlog/questlog/internal/dataio/repeats"
)

// numberer gives an id to each event that has none, from its content and from how
// many equal events came before it. To count those without holding every event in
// memory, it sets the file aside from the first such event on, and sends it in finish.
type numberer struct {
	Sink
	held    backlog // each item is a content, zero for an event that has an id, and the event
	equal   repeats.Finder
	refused map[content]int
}

// content stands for an event's values, however its file spells them. Ids are made from
// it, so how it is found must never change: an old file would then be counted twice.
type content = repeats.Key

func contentOf(values rawjson.Object) content {
	return repeats.KeyOf(append([]byte("v1"), values.Encode()...))
}

// identify returns the content of an event that needs an id, or else zero.
func identify(fields rawjson.Object, values func() rawjson.Object) content {
	if hasID(fields) {
		return content{}
	}
	delete(fields, "id")
	return contentOf(values())
}

func hasID(fields rawjson.Object) bool { return fields.Has("id") && fields["id"] != `""` }

// recordValues spells the fields of a JSON record as [eventTable.values] does those of a row.
func recordValues(fields rawjson.Object) rawjson.Object {
	values := make(rawjson.Object, len(fields))
	for field, raw := range fields {
		value := gjson.Parse(raw)
		kind, _ := mapping.KindOf(field)
		switch {
		case rawjson.IsEmpty(value):
		case kind == mapping.EventType:
			values[field] = strings.ToLower(rawjson.String(value.String()))
		case (kind == mapping.NumericID || kind == mapping.Identifier) && value.Type == gjson.Number:
			values[field] = rawjson.String(value.Raw)
		default:
			values[field] = rawjson.Canonical(value, events.MaxDepth)
		}
		if kind == mapping.Instant {
			if at, err := events.ParseTime(value.String()); err == nil {
				values[field] = rawjson.Time(at)
			}
		}
	}
	return values
}

// NumberedPrefix starts each id that is made from an event's content. Such an id is the event's first field.
const NumberedPrefix = "row-"

func contentID(of content, occurrence int) string {
	return `"` + NumberedPrefix + hex.EncodeToString(of[:10]) + "-" + strconv.Itoa(occurrence) + `"`
}

// send takes an event that has an id.
func (n *numberer) send(line int, data []byte) error {
	if n.held.holding() {
		return n.held.add(line, make([]byte, len(content{})), data)
	}
	return n.sendNow(line, data)
}

func (n *numberer) sendNow(line int, data []byte) error {
	fault, err := n.Offer(line, data)
	if fault != nil {
		return n.Reject(line, data, fault)
	}
	return err
}

// sendFields takes an event with its content, which is zero if it has an id, and rejects it if it has a fault.
func (n *numberer) sendFields(line int, fields rawjson.Object, of content, fault error) error {
	needsID := of != content{} && !hasID(fields)
	switch {
	case fault == nil && needsID:
		n.equal.Add(of)
		return n.held.add(line, of[:], fields.Encode())
	case fault == nil:
		return n.send(line, fields.Encode())
	case needsID:
		if n.refused == nil {
			n.refused = map[content]int{}
		}
		n.refused[of]++
		fields["id"] = contentID(of, n.refused[of])
	}
	return n.Reject(line, fields.Encode(), fault)
}

// finish sends the events that were set aside.
func (n *numberer) finish() error {
	return n.held.drain(func(line int, item []byte) error {
		of, data := content(item), item[len(content{}):]
		if of != (content{}) {
			separator := ","
			if len(data) == len("{}") {
				separator = ""
			}
			data = slices.Concat([]byte(`{"id":`+contentID(of, n.equal.Occurrence(of))+separator), data[1:])
		}
		return n.sendNow(line, data)
	})
}
