package mapping

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/dataio/rawjson"
	"github.com/questlog/questlog/internal/dataio/table"
)

// Kind says how a field's values are read.
type Kind int

// The kinds of field.
const (
	AnyText    Kind = iota // text, or JSON if it is a list or an object
	Identifier             // a name that people chose
	Label                  // a name, kept as written
	EventType
	NumericID // an id that tools take for a number
	FreeText
	Instant
	Number
	Boolean
	Measure // a number or a boolean; text is left for validation to judge
	List
)

var kinds = map[string]Kind{
	"id": NumericID, "player": NumericID, "session": NumericID, "proposal": NumericID, "trace": NumericID,
	"type": EventType, "experiment": Identifier, "variant": Identifier, "director": Identifier, "quest": Identifier,
	"story": Identifier, "version": Label, "verb": Identifier, "at": Identifier, "question": Identifier, "name": Identifier,
	"text": FreeText, "time": Instant, "sent_at": Instant, events.ReceivedAtField: Instant,
	"step": Number, "propensity": Number, "value": Measure,
	"quests": List, "args": List, "active": List,
}

// KindOf returns the kind of a field of the event contract. Any other field is not known.
func KindOf(field string) (kind Kind, known bool) {
	kind, known = kinds[field]
	return kind, known
}

// KnownFields lists the fields that have a kind, in order.
func KnownFields() []string { return slices.Sorted(maps.Keys(kinds)) }

// Required lists the fields without which a record is no event.
var Required = []string{"type", "time", "player"}

// envelope says which event this is, so a lifted member never fills one of its fields.
var envelope = []string{"id", "type", "time", "player", "session", "sent_at", events.ReceivedAtField}

var groupedField = regexp.MustCompile(`^(traits|weights|metrics|available)\.(.+)$`)

// Group parts a field such as traits.bold, which is how pandas names the columns of a nested object.
func Group(field string) (group, member string, ok bool) {
	if m := groupedField.FindStringSubmatch(field); m != nil {
		return m[1], m[2], true
	}
	return "", "", false
}

// FieldName is the field that a heading fills: [table.Name], except that the
// member in "weights.A" keeps its spelling, as it must match a variant's.
func FieldName(heading string) string {
	name := table.Name(heading)
	if group, _, ok := Group(name); ok {
		_, member, _ := strings.Cut(heading, ".")
		return group + "." + strings.TrimSpace(member)
	}
	return name
}

// KnownType respells a type such as "Quest Accept", which would be stored as one of
// its own and count for nothing.
func KnownType(name string) string {
	if strings.ContainsFunc(name, func(c rune) bool { return c != '_' && (c < 'a' || c > 'z') }) {
		if folded := table.Fold(name); slices.Contains(events.Types, events.Type(folded)) {
			return folded
		}
	}
	return name
}

// ContextPrefix starts the name of a field that is a member of the event's context.
const ContextPrefix = "context."

// constant is the JSON for a value given with Set.
func constant(field, value string) string {
	isText := slices.Contains([]Kind{Identifier, Label, EventType, NumericID, FreeText}, kinds[field])
	if isText || !gjson.Valid(value) || (strings.HasPrefix(field, ContextPrefix) && table.IsLabelColumn(field)) {
		return rawjson.String(value)
	}
	return value
}
