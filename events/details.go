package events

import (
	"encoding/json"
	"iter"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/person"
)

// Storing an event does not need the fields below, so they are read from Extra when asked for. One
// of another shape is a studio's own field of the same name: it is kept, and means nothing here.

// Context returns what the game said about the player with the start of a session, an assignment or a board, as far as it is within the limits.
func (e *Event) Context() person.Context {
	var context person.Context
	for name, value := range ContextFields(gjson.GetBytes(e.Extra, "context")) {
		if context == nil {
			context = person.Context{}
		}
		context[name] = value
	}
	return context
}

// ContextFields yields the fields of a logged context that are within the limits.
func ContextFields(context gjson.Result) iter.Seq2[string, person.Value] {
	return func(yield func(string, person.Value) bool) {
		if !context.IsObject() {
			return
		}
		count := 0
		context.ForEach(func(name, v gjson.Result) bool {
			value, ok := person.ValueOf(v)
			if !ok || name.Str == "" || len(name.Str) > person.MaxFieldName || len(value.Text) > person.MaxFieldText {
				return true
			}
			count++
			return yield(name.Str, value) && count < person.MaxFields
		})
	}
}

// Field returns a top-level field of an event that has just been decoded, without parsing it again.
func (e *Event) Field(name string) gjson.Result {
	for i := range e.object.members {
		if m := &e.object.members[i]; m.name == name {
			return m.value
		}
	}
	return gjson.Result{}
}

func eachMember(object gjson.Result, visit func(name string, v gjson.Result)) {
	if object.IsObject() {
		object.ForEach(func(key, v gjson.Result) bool {
			visit(key.Str, v)
			return true
		})
	}
}

// texts reads the items of a list as text.
func texts(list gjson.Result) (items []string) {
	if list.IsArray() {
		items = []string{}
		for _, item := range list.Array() {
			items = append(items, item.String())
		}
	}
	return items
}

// Offers returns a board's Quests with their tags, rewards and reasons.
func (e *Event) Offers() []Offer {
	offers := append([]Offer(nil), e.Quests...)
	for i, quest := range gjson.GetBytes(e.Extra, "quests").Array() {
		if i == len(offers) {
			break
		}
		offer := &offers[i]
		eachMember(quest.Get("tags"), func(name string, v gjson.Result) {
			if value, ok := person.ValueOf(v); ok {
				if offer.Tags == nil {
					offer.Tags = map[string]string{}
				}
				offer.Tags[name] = value.String()
			}
		})
		offer.Rewards = texts(quest.Get("rewards"))
		if reason := quest.Get("reason"); reason.Exists() {
			offer.Reason = json.RawMessage(reason.Raw)
		}
	}
	return offers
}

// Choice is what a story_action says about a choice among several. What it leaves out is nil.
type Choice struct {
	// Index is the place in Offered, from 0, of the choice taken.
	Index   *int     `json:"index,omitempty"`
	Offered []string `json:"offered,omitzero"`
	// Variables are the story's at the moment of choosing.
	Variables map[string]json.RawMessage `json:"variables,omitempty"`
	// Seed is that of the story's random numbers, on the first step.
	Seed *int64 `json:"seed,omitempty"`
	// Flow is that of an ink story, if not its default flow.
	Flow string `json:"flow,omitempty"`
	// Branch names a stretch of the trace whose steps are numbered by themselves, as after a saved game is loaded.
	Branch string `json:"branch,omitempty"`
}

// Choice returns the details of a story_action.
func (e *Event) Choice() Choice {
	fields := gjson.GetManyBytes(e.Extra, "index", "offered", "variables", "seed", "flow", "branch")
	c := Choice{Offered: texts(fields[1]), Flow: fields[4].Str, Branch: fields[5].Str}
	if index := fields[0]; index.Type == gjson.Number && step.hold(index.Num) {
		c.Index = new(int(index.Num))
	}
	eachMember(fields[2], func(name string, v gjson.Result) {
		if c.Variables == nil {
			c.Variables = map[string]json.RawMessage{}
		}
		c.Variables[name] = json.RawMessage(v.Raw)
	})
	if seed := fields[3]; seed.Type == gjson.Number {
		c.Seed = new(seed.Int())
	}
	return c
}

// Alias returns what an event of the type Alias claims.
func (e *Event) Alias() person.Alias {
	return person.Alias{Account: e.Player, Guest: e.Previous, Received: e.ReceivedAt.UnixMilli(), Time: e.Time.UnixMilli()}
}
