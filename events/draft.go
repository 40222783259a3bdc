package events

import (
	"encoding/json"
	"time"

	"github.com/questlog/questlog/person"
)

// Draft is an event to be sent: marshal it with encoding/json, or call JSON.
// Leave out the fields that its Type does not have.
type Draft struct {
	ID      string    `json:"id"`
	Type    Type      `json:"type"`
	Time    time.Time `json:"time"`
	Player  string    `json:"player"`
	Session string    `json:"session,omitempty"`
	SentAt  time.Time `json:"sent_at,omitzero"`

	Previous string         `json:"previous,omitempty"`
	Context  person.Context `json:"context,omitempty"`

	Experiment string             `json:"experiment,omitempty"`
	Variant    string             `json:"variant,omitempty"`
	Weights    map[string]float64 `json:"weights,omitempty"`

	Proposal   string  `json:"proposal,omitempty"`
	Board      string  `json:"board,omitempty"`
	Prefetched bool    `json:"prefetched,omitempty"`
	Quests     []Offer `json:"quests,omitzero"`
	Director   string  `json:"director,omitempty"`
	Propensity float64 `json:"propensity,omitempty"`
	// Available counts the quests of each type that the director could have shown.
	Available map[string]int `json:"available,omitempty"`
	Active    []string       `json:"active,omitzero"`
	BoardRequest
	Quest string `json:"quest,omitempty"`

	Story   string   `json:"story,omitempty"`
	Version string   `json:"version,omitempty"`
	Trace   string   `json:"trace,omitempty"`
	Step    *int     `json:"step,omitempty"`
	Verb    string   `json:"verb,omitempty"`
	Args    []string `json:"args,omitzero"`
	At      string   `json:"at,omitempty"`
	Choice

	Traits   map[string]float64 `json:"traits,omitempty"`
	Question string             `json:"question,omitempty"`
	Text     string             `json:"text,omitempty"`
	Name     string             `json:"name,omitempty"`
	// Value is a number, or for a metric also a boolean.
	Value json.RawMessage `json:"value,omitempty"`
}

// JSON encodes the draft. It fails only on a number that is not finite, a
// Value that is not JSON or a year past 9999.
func (d Draft) JSON() ([]byte, error) { return json.Marshal(d) }
