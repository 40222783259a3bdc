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
	// Experiments, if nil, stands for all that enrol on request.
	Experiments []Name `json:"experiments,omitzero"`
}

// Assignments is the answer to POST /v1/assignments, by experiment.
type Assignments struct {
	Assignments map[string]Assignment `json:"assignments"`
}

// Assignment is what a player is served in one experiment. One who is not enrolled gets the control or the winner.
type Assignment struct {
	Variant  string                     `json:"variant"`
	Params   map[string]json.RawMessage `json:"params"`
	Enrolled bool                       `json:"enrolled"`
	Reason   string                     `json:"reason"`
}
