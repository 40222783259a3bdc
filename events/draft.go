package events

import (
	"bytes"
	"encoding/json"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/wire"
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

// JSON encodes the draft as encoding/json does, in a third of the time. It fails
// only on a number that is not finite, a Value that is not JSON or a year past 9999.
func (d Draft) JSON() ([]byte, error) {
	j := &wire.JSON{Data: make([]byte, 0, 256+320*len(d.Quests))}
	j.Open('{')
	j.Key("id").Text(d.ID)
	j.Key("type").Text(string(d.Type))
	j.Key("time").Time(d.Time)
	j.Key("player").Text(d.Player)
	j.OptionalText("session", d.Session)
	if !d.SentAt.IsZero() {
		j.Key("sent_at").Time(d.SentAt)
	}
	j.OptionalText("previous", d.Previous)
	optionalObject(j, "context", d.Context, writeValue)
	j.OptionalText("experiment", d.Experiment)
	j.OptionalText("variant", d.Variant)
	optionalObject(j, "weights", d.Weights, (*wire.JSON).Number)
	d.writeBoard(j)
	j.OptionalText("quest", d.Quest)
	d.writeStoryAction(j)
	optionalObject(j, "traits", d.Traits, (*wire.JSON).Number)
	j.OptionalText("question", d.Question)
	j.OptionalText("text", d.Text)
	j.OptionalText("name", d.Name)
	if len(d.Value) > 0 {
		j.Key("value").Any(d.Value)
	}
	if j.Close('}'); j.Err != nil {
		return nil, j.Err
	}
	return j.Data, nil
}

func (d *Draft) writeBoard(j *wire.JSON) {
	j.OptionalText("proposal", d.Proposal)
	j.OptionalText("board", d.Board)
	if d.Prefetched {
		j.Key("prefetched").Raw([]byte("true"))
	}
	if d.Quests != nil {
		wire.List(j.Key("quests"), d.Quests, writeOffer)
	}
	j.OptionalText("director", d.Director)
	j.OptionalNumber("propensity", d.Propensity)
	optionalObject(j, "available", d.Available, (*wire.JSON).Int)
	textsIf(j, d.Active != nil, "active", d.Active)
	textsIf(j, len(d.Goals) > 0, "goals", d.Goals)
	textsIf(j, d.Eligible != nil, "eligible", d.Eligible)
	textsIf(j, len(d.Exclude) > 0, "exclude", d.Exclude)
	if d.MaxActive != 0 {
		j.Key("max_active").Int(d.MaxActive)
	}
	if d.Fingerprint != 0 {
		j.Key("request_hash").Text(strconv.FormatUint(d.Fingerprint, 10))
	}
}

func writeOffer(j *wire.JSON, o Offer) {
	j.Open('{')
	j.Key("id").Text(o.ID)
	j.Key("type").Text(o.Type)
	j.OptionalNumber("propensity", o.Propensity)
	optionalObject(j, "tags", o.Tags, (*wire.JSON).Text)
	textsIf(j, len(o.Rewards) > 0, "rewards", o.Rewards)
	switch {
	case len(o.Reason) == 0:
	case gjson.ValidBytes(o.Reason) && bytes.IndexByte(o.Reason, '\n') < 0:
		j.Key("reason").Raw(o.Reason)
	default: // to be put on one line, or refused
		j.Key("reason").Any(o.Reason)
	}
	j.Close('}')
}

func (d *Draft) writeStoryAction(j *wire.JSON) {
	j.OptionalText("story", d.Story)
	j.OptionalText("version", d.Version)
	j.OptionalText("trace", d.Trace)
	if d.Step != nil {
		j.Key("step").Int(*d.Step)
	}
	j.OptionalText("verb", d.Verb)
	textsIf(j, d.Args != nil, "args", d.Args)
	j.OptionalText("at", d.At)
	if d.Index != nil {
		j.Key("index").Int(*d.Index)
	}
	textsIf(j, d.Offered != nil, "offered", d.Offered)
	if len(d.Variables) > 0 {
		j.Key("variables").Any(d.Variables)
	}
	if d.Seed != nil {
		j.Key("seed").Any(*d.Seed)
	}
	j.OptionalText("flow", d.Flow)
	j.OptionalText("branch", d.Branch)
}

func writeValue(j *wire.JSON, v person.Value) {
	switch {
	case v.Kind == person.Text:
		j.Text(v.Text)
	case v.Kind == person.Number && v.Text == "":
		j.Number(v.Number)
	default:
		j.Any(v)
	}
}

func optionalObject[T any](j *wire.JSON, name string, members map[string]T, write func(*wire.JSON, T)) {
	if len(members) > 0 {
		wire.Object(j.Key(name), members, write)
	}
}

func textsIf(j *wire.JSON, wanted bool, name string, texts []string) {
	if wanted {
		wire.List(j.Key(name), texts, (*wire.JSON).Text)
	}
}
