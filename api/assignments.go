package api

import (
	"encoding/json"

	"github.com/questlog/questlog/person"
)

// AssignmentRequest is the body of POST /v1/assignments.
type AssignmentRequest struct {
	Player  Name           `json:"player"`
	Session Name           `json:"session,omitempty"`
	Context person.Context `json:"context,omitempty"`
	// With neither Experiments nor Flags, the request is for all experiments that enrol on request. With no Flags, it is for all of those.
	Experiments []Name `json:"experiments,omitzero"`
	Flags       []Name `json:"flags,omitzero"`
}

// Assignments is the answer to POST /v1/assignments.
type Assignments struct {
	Assignments map[string]Assignment `json:"assignments"`
	// Flags has the value of each flag that was asked for, and that the config has.
	Flags map[string]json.RawMessage `json:"flags,omitempty"`
}

// Assignment is what a player is served in one experiment. One who is not enrolled gets the control or the winner.
type Assignment struct {
	Variant  string                     `json:"variant"`
	Params   map[string]json.RawMessage `json:"params"`
	Enrolled bool                       `json:"enrolled"`
	Reason   string                     `json:"reason"`
}
