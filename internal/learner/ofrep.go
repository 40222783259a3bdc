package learner

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/learner/serve"
	"github.com/questlog/questlog/person"
)

// The OpenFeature Remote Evaluation Protocol (https://github.com/open-feature/protocol). The flag
// EXPERIMENT is a variant's params, and EXPERIMENT.NAME is one of them. The targeting key is the player.

// A browser's provider fetches every flag at once, and tells nobody which are read. So that call has to enrol,
// unless the game puts enrolField in its context. It then asks for each flag as it is read, with the variant as shownField.
const (
	enrolField = "questlog_enrol"
	shownField = "questlog_shown"
)

type flagValue struct {
	Key      string          `json:"key"`
	Value    json.RawMessage `json:"value"`
	Reason   string          `json:"reason"`
	Variant  string          `json:"variant"`
	Metadata flagMetadata    `json:"metadata"`
}

type flagMetadata struct {
	Enrolled bool              `json:"enrolled"`
	Reason   experiment.Reason `json:"reason"`
}

// flagError is a refusal in the protocol's own form.
type flagError struct {
	status  int
	Key     string `json:"key,omitempty"`
	Code    string `json:"errorCode"`
	Details string `json:"errorDetails"`
}

func (e *flagError) Error() string { return e.Details }

// EvaluateFlag serves POST /ofrep/v1/evaluate/flags/{key}.
func (s *Service) EvaluateFlag(w http.ResponseWriter, r *http.Request) error {
	key, offered := r.PathValue("key"), s.offered()
	about, known := offered.ofFlag(key)
	if !known {
		return refuseFlag(w, key, &flagError{status: http.StatusNotFound, Code: "FLAG_NOT_FOUND",
			Details: fmt.Sprintf("%.60q is not a flag, an experiment or one of its params: %s", key, offered.known(s.mayKnow(r)))})
	}
	return refuseFlag(w, key, s.evaluateFlags(w, r, offered.Set, about, func(flags []flagValue) error {
		if i := slices.IndexFunc(flags, func(f flagValue) bool { return f.Key == key }); i >= 0 {
			return httpapi.JSON(w, flags[i])
		}
		return &flagError{status: http.StatusNotFound, Code: "FLAG_NOT_FOUND", Details: fmt.Sprintf("the variant %q has no such param", flags[0].Variant)}
	}))
}

// EvaluateFlags serves POST /ofrep/v1/evaluate/flags, for all the flags, and the experiments that enrol on request.
func (s *Service) EvaluateFlags(w http.ResponseWriter, r *http.Request) error {
	offered := s.offered()
	return refuseFlag(w, "", s.evaluateFlags(w, r, offered.Set, asked{experiments: offered.unnamed(s.mayKnow(r)), flags: offered.Flags()}, func(flags []flagValue) error {
		answer, err := json.Marshal(map[string][]flagValue{"flags": flags})
		if err != nil {
			return err
		}
		tag := fmt.Sprintf(`"%.12x"`, sha256.Sum256(answer))
		if w.Header().Set("ETag", tag); strings.Contains(r.Header.Get("If-None-Match"), tag) {
			w.WriteHeader(http.StatusNotModified)
			return nil
		}
		return httpapi.JSON(w, json.RawMessage(answer))
	}))
}

// refuseFlag answers with err if it is a *flagError, and otherwise returns it.
func refuseFlag(w http.ResponseWriter, key string, err error) error {
	refusal, ok := errors.AsType[*flagError](err)
	if !ok {
		return err
	}
	refusal.Key = key
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(refusal.status)
	_ = json.NewEncoder(w).Encode(refusal) // the caller has gone
	return nil
}

func (s *Service) evaluateFlags(w http.ResponseWriter, r *http.Request, set *experiment.Set, about asked, answer func([]flagValue) error) error {
	body, err := httpapi.ReadBody(r, serve.MaxBody)
	if err != nil {
		return err
	}
	request, err := parseFlagRequest(body, set)
	if err != nil {
		return err
	}
	if r.PathValue("key") == "" {
		about.prefetch = request.enrolsOnRead
	} else {
		about.shown = request.shown
	}
	return s.atOwner(w, r, string(request.Player), body, func(p *partition) error {
		var outcome experiment.Outcome
		if err := s.assign(r.Context(), p, set, &request.AssignmentRequest, about, &outcome); err != nil {
			return err
		}
		flags := []flagValue{}
		for _, d := range outcome.Decisions {
			flags = appendFlags(flags, d)
		}
		for _, f := range outcome.Flags {
			flags = append(flags, valueOf(f))
		}
		return answer(flags)
	})
}

type flagRequest struct {
	api.AssignmentRequest
	enrolsOnRead bool
	shown        string
}

// parseFlagRequest passes over lists, objects and what is past the limits of a context, which a client may share with other providers.
// If there are too many fields, it keeps first those that a condition reads.
func parseFlagRequest(body []byte, set *experiment.Set) (*flagRequest, error) {
	const targetingKey = "targetingKey"
	refuse := func(code string, err error) (*flagRequest, error) {
		return nil, &flagError{status: http.StatusBadRequest, Code: code, Details: err.Error()}
	}
	var sent struct {
		Context map[string]json.RawMessage `json:"context"`
	}
	if json.Unmarshal(body, &sent) != nil {
		return refuse("PARSE_ERROR", errors.New(`the body must be JSON, such as {"context":{"targetingKey":"p1"}}`))
	}
	request := &flagRequest{AssignmentRequest: api.AssignmentRequest{Context: person.Context{}}, shown: gjson.ParseBytes(sent.Context[shownField]).String()}
	enrol := gjson.ParseBytes(sent.Context[enrolField]).String()
	if request.enrolsOnRead = enrol == string(experiment.OnRead); enrol != "" && !request.enrolsOnRead {
		return refuse("INVALID_CONTEXT", fmt.Errorf("%q is %.40q: write %q, or leave it out", enrolField, enrol, experiment.OnRead))
	}
	delete(sent.Context, enrolField)
	delete(sent.Context, shownField)
	names := slices.Sorted(maps.Keys(sent.Context))
	if len(names) > person.MaxFields {
		unread := func(name string) bool { return !set.Reads(name) }
		names = slices.Concat(slices.DeleteFunc(slices.Clone(names), unread), slices.DeleteFunc(names, set.Reads))
	}
	for _, name := range names {
		var value person.Value
		data := sent.Context[name]
		if name == targetingKey {
			if err := request.Player.UnmarshalJSON(data); err != nil {
				return refuse("INVALID_CONTEXT", fmt.Errorf("%q must be an id (%w)", targetingKey, err))
			}
		} else if value.UnmarshalJSON(data) == nil {
			request.Context.Add(name, value)
		}
	}
	if err := serve.CheckPlayer(targetingKey, request.Player, nil); err != nil {
		return refuse("TARGETING_KEY_MISSING", err)
	}
	return request, nil
}

// ofFlag returns the flag or the experiment that a key stands for. Ids and params may have dots of their own.
func (o *offered) ofFlag(key string) (asked, bool) {
	if f := o.Flag(key); f != nil {
		return asked{flags: []*experiment.Flag{f}}, true
	}
	for end := len(key); end >= 0; end = strings.LastIndexByte(key[:end], '.') {
		hasParam := func(v experiment.Variant) bool { return end == len(key) || v.Params[key[end+1:]] != nil }
		if d := o.Find(key[:end]); d != nil && slices.ContainsFunc(d.Variants, hasParam) {
			return asked{experiments: []*experiment.Definition{d}}, true
		}
	}
	return asked{}, false
}

func valueOf(f experiment.FlagValue) flagValue {
	flag := flagValue{Key: f.Flag.Name, Value: f.Value, Reason: "TARGETING_MATCH", Variant: string(f.Reason), Metadata: flagMetadata{Reason: f.Reason}}
	switch {
	case f.Reason == experiment.ByRule:
		flag.Variant += "-" + strconv.Itoa(f.Rule)
	case f.Reason == experiment.ByDefault && len(f.Flag.Rules) > 0:
		flag.Reason = "DEFAULT"
	case f.Reason == experiment.ByDefault:
		flag.Reason = "STATIC"
	}
	return flag
}

func appendFlags(flags []flagValue, d experiment.Decision) []flagValue {
	flag := flagValue{Key: d.Experiment.ID, Value: mustMarshal(paramsOf(d.Variant)), Variant: d.Variant.Name, Metadata: flagMetadata{d.Enrolled(), d.Reason}}
	// DISABLED would make a provider return the caller's default in place of the control's value.
	switch flag.Reason = "DEFAULT"; d.Reason {
	case experiment.Split, experiment.OnRead:
		flag.Reason = "SPLIT"
	case experiment.Winner:
		flag.Reason = "STATIC"
	case experiment.Override:
		flag.Reason = "TARGETING_MATCH"
	}
	flags = append(flags, flag)
	for _, name := range slices.Sorted(maps.Keys(d.Variant.Params)) {
		flag.Key, flag.Value = d.Experiment.ID+"."+name, d.Variant.Params[name]
		flags = append(flags, flag)
	}
	return flags
}
