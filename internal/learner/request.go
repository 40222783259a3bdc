package learner

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app/httpapi"
)

// Limits on one request to POST /v1/proposals.
const (
	MaxBody = 1 << 20
	// MaxActive keeps the list of held quests, which is logged with the board, inside one event.
	MaxActive = 100
)

// BoardRequest is the body of POST /v1/proposals.
type BoardRequest struct {
	Player  Name `json:"player"`
	Session Name `json:"session,omitempty"`
	// ID makes a retry get the same board, logged once. It becomes the board's proposal id.
	ID Name `json:"id,omitempty"`
	// Eligible, unless nil, lists the only quests that may be shown.
	Eligible []Name `json:"eligible,omitzero"`
	Exclude  []Name `json:"exclude,omitempty"`
	// Active, unless nil, is the game's own word on what the player holds.
	Active []Name `json:"active,omitzero"`
}

// Name is an id in a request. As in events, a JSON number stands for its digits.
type Name string

// UnmarshalJSON takes text, a number or null.
func (n *Name) UnmarshalJSON(data []byte) error {
	var err error
	if data[0] == '-' || (data[0] >= '0' && data[0] <= '9') {
		*n = Name(data)
	} else {
		err = json.Unmarshal(data, (*string)(n))
	}
	if err == nil && len(*n) > events.MaxNameLength {
		return errLongName
	}
	return err
}

var errLongName = errors.New("long name")

func parseRequest(body []byte) (*BoardRequest, error) {
	bad := func(format string, args ...any) (*BoardRequest, error) {
		return nil, httpapi.Errorf(http.StatusBadRequest, format, args...)
	}
	var request BoardRequest
	decoder := json.NewDecoder(bytes.NewReader(body))
	// A misspelt "exclude" would otherwise show the quests that it rules out.
	decoder.DisallowUnknownFields()
	var mistyped *json.UnmarshalTypeError
	switch err := decoder.Decode(&request); {
	case !utf8.Valid(body):
		return bad("the body is not valid UTF-8")
	case errors.Is(err, errLongName):
		return bad("an id is longer than %d bytes", events.MaxNameLength)
	case errors.As(err, &mistyped) && mistyped.Field != "":
		return bad(`%q cannot be a JSON %s: ids are text or numbers, and "eligible", "exclude" and "active" are lists of them`, mistyped.Field, mistyped.Value)
	case err != nil || decoder.More():
		cause := "there is more after it"
		if err != nil {
			cause = strings.TrimPrefix(err.Error(), "json: ")
		}
		return bad(`the body must be one JSON object with "player" and optionally "session", "id", "eligible", "exclude" and "active" (%.100s)`, cause)
	case strings.TrimSpace(string(request.Player)) == "":
		return bad(`"player" is missing: send {"player":"p1"}`)
	case request.ID != "" && strings.TrimSpace(string(request.ID)) == "":
		return bad(`"id" is blank: leave it out, or give each board its own`)
	case len(request.Active) > MaxActive:
		return bad(`"active" lists more than %d quests`, MaxActive)
	}
	return &request, nil
}
