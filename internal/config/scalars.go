package config

import (
	"encoding/json"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/questlog/questlog/events"
)

// ID is a player's id exactly as it was typed. YAML would read 007 as the number 7.
type ID string

// UnmarshalYAML takes the text of any scalar.
func (id *ID) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.ScalarNode {
		return errorAt(node, "a player id must be text or a number")
	}
	*id = ID(node.Value)
	return nil
}

// Instant is a moment in the config. A date alone is the start of that day in UTC.
type Instant struct{ time.Time }

// UnmarshalYAML takes YYYY-MM-DD, or a date and time as events give them.
func (i *Instant) UnmarshalYAML(node *yaml.Node) error {
	text := node.Value
	if len(text) == len(time.DateOnly) {
		text += " 00:00:00"
	}
	t, err := events.ParseTime(text)
	if tag := node.ShortTag(); err != nil || tag == "!!int" || tag == "!!float" {
		return errorAt(node, "%q is not a date: write 2027-01-08 or 2027-01-08T18:00:00Z", node.Value)
	}
	i.Time = t
	return nil
}

// MarshalJSON writes RFC 3339 in UTC.
func (i Instant) MarshalJSON() ([]byte, error) { return json.Marshal(i.UTC()) }
