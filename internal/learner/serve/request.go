package serve

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/person"
)

// Limits on one request to the learner.
const (
	MaxBody = 1 << 20
	// MaxActive keeps the list of held quests, which is logged with the board, inside one event.
	MaxActive = 100
	MaxGoals  = 32
)

func badRequest(format string, args ...any) error {
	return httpapi.Errorf(http.StatusBadRequest, format, args...)
}

// DecodeRequest refuses an unknown field: a misspelt "exclude" would otherwise show the quests that it rules out.
func DecodeRequest[Request any](body []byte) (*Request, error) {
	request, decoder := new(Request), json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(request)
	mistyped, isMistyped := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case !utf8.Valid(body):
		return nil, badRequest("the body is not valid UTF-8")
	case errors.Is(err, api.ErrLongName) || errors.As(err, new(*person.ContextError)):
		return nil, badRequest("%v", err)
	case isMistyped && mistyped.Field != "":
		return nil, badRequest("%q cannot be a JSON %s: it must be %s", mistyped.Field, mistyped.Value, shapeOf(mistyped.Type))
	case err == nil && decoder.More():
		err = errors.New("there is more after it")
	case err == nil:
		return request, nil
	}
	var fields []string
	for field := range reflect.TypeFor[Request]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		fields = append(fields, strconv.Quote(name))
	}
	return nil, badRequest("the body must be one JSON object with %s and optionally %s (%.100s)",
		fields[0], strings.Join(fields[1:], ", "), strings.TrimPrefix(err.Error(), "json: "))
}

func shapeOf(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Slice:
		return "a list of ids"
	case reflect.Bool:
		return "true or false"
	}
	return "an id, which is text or a number"
}

// CheckPlayer checks whom a request is about. field is what the request calls the id.
func CheckPlayer(field string, id api.Name, context person.Context) error {
	switch {
	case strings.TrimSpace(string(id)) == "":
		return badRequest(`%q is missing: send {%[1]q:"p1"}`, field)
	case person.Placeholder(string(id)):
		return badRequest("%q is %q, %s", field, id, person.PlaceholderCause)
	}
	if err := context.Check(); err != nil {
		return badRequest("%v", err)
	}
	return nil
}

// ParseBoardRequest reads the body of POST /v1/proposals.
func ParseBoardRequest(body []byte) (*api.BoardRequest, error) {
	request, err := DecodeRequest[api.BoardRequest](body)
	switch {
	case err != nil:
		return nil, err
	case request.ID != "" && strings.TrimSpace(string(request.ID)) == "":
		return nil, badRequest(`"id" is blank: leave it out, or give each board its own`)
	case len(request.Active) > MaxActive:
		return nil, badRequest(`"active" lists more than %d quests`, MaxActive)
	case len(request.Goals) > MaxGoals:
		return nil, badRequest(`"goals" lists more than %d items`, MaxGoals)
	}
	return request, CheckPlayer("player", request.Player, request.Context)
}
