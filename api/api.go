// Package api has the bodies of a game's HTTP requests and their answers. schemas/openapi.yaml describes the routes.
package api

import (
	"encoding/json"
	"fmt"

	"github.com/questlog/questlog/events"
)

// Name is an id in a request. As in events, a JSON number stands for its digits.
type Name string

// ErrLongName is the error of decoding a Name that is past the limit.
var ErrLongName = fmt.Errorf("an id is longer than %d bytes", events.MaxNameLength)

// UnmarshalJSON takes text, a number or null.
func (n *Name) UnmarshalJSON(data []byte) error {
	var err error
	if data[0] == '-' || (data[0] >= '0' && data[0] <= '9') {
		*n = Name(data)
	} else {
		err = json.Unmarshal(data, (*string)(n))
	}
	if err == nil && len(*n) > events.MaxNameLength {
		return ErrLongName
	}
	return err
}

// Receipt is the answer to POST /v1/events.
type Receipt struct {
	Accepted int       `json:"accepted"`
	Rejected []Refusal `json:"rejected"`
}

// Refusal says why the event at an index of the request, from 0, was not accepted.
type Refusal struct {
	Index int    `json:"index"`
	Error string `json:"error"`
}
