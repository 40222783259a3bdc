package config

import (
	"encoding/json"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/dataio/table"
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

// UnmarshalYAML takes a date, with or without a time, in any spelling that has one reading.
func (i *Instant) UnmarshalYAML(node *yaml.Node) error {
	t, err := new(table.Times).Parse(node.Value)
	if err == nil {
		t, err = events.ParseTime(t.Format(time.RFC3339Nano))
	}
	if tag := node.ShortTag(); err != nil || tag == "!!int" || tag == "!!float" {
		return errorAt(node, "%q is not a date: write 2027-01-08 or 2027-01-08T18:00:00Z", node.Value)
	}
	i.Time = t
	return nil
}

// MarshalJSON writes RFC 3339 in UTC.
func (i Instant) MarshalJSON() ([]byte, error) { return json.Marshal(i.UTC()) }
