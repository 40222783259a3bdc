package events

import (
	"math"

	"github.com/tidwall/gjson"
)

// BoardRequest is what a quest_proposal says of the request that it answered, besides its context.
type BoardRequest struct {
	// Goals are the reward items that the player was after.
	Goals []string `json:"goals,omitempty"`
	// Eligible and Exclude are the request's, unless they are too long to log.
	Eligible []string `json:"eligible,omitzero"`
	Exclude  []string `json:"exclude,omitempty"`
	// MaxActive is how many quests could be held from the board, or 0 if that is unknown.
	MaxActive int `json:"max_active,omitempty"`
	// Fingerprint is a hash of the request, which tells a retry from another use of its id. It is 0 if there is none.
	Fingerprint uint64 `json:"request_hash,omitempty,string"`
}

// BoardRequest returns the details of a quest_proposal.
func (e *Event) BoardRequest() BoardRequest {
	var r BoardRequest
	eachMember(gjson.ParseBytes(e.Extra), func(name string, v gjson.Result) {
		switch name {
		case "goals":
			r.Goals = texts(v)
		case "eligible":
			r.Eligible = texts(v)
		case "exclude":
			r.Exclude = texts(v)
		case "max_active":
			r.MaxActive = int(min(max(v.Num, 0), math.MaxInt32))
		case "request_hash":
			r.Fingerprint = v.Uint()
		}
	})
	return r
}

// Available returns how many quests of each type a board was chosen from, or nil if it does not say.
func (e *Event) Available() map[string]int {
	var available map[string]int
	eachMember(gjson.GetBytes(e.Extra, "available"), func(questType string, count gjson.Result) {
		if available == nil {
			available = map[string]int{}
		}
		available[questType] = int(count.Int())
	})
	return available
}
