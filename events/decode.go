package events

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/person"
)

// Decode validates one JSON event that reached Questlog at receivedAt. If that is
// zero, the sender's clock is believed. The error, if any, is an *InvalidError.
func Decode(data []byte, receivedAt time.Time) (*Event, error) {
	e := new(Event)
	if err := e.Decode(data, receivedAt); err != nil {
		return nil, err
	}
	return e, nil
}

// Decode is like the function Decode, but reuses e and its slices. The result
// depends on the arguments alone, so every reader of a log sees the same events.
// After an error only e.Player has a meaning: it is set if it could be read.
func (e *Event) Decode(data []byte, receivedAt time.Time) error {
	*e = Event{Quests: e.Quests[:0], Numbers: e.Numbers[:0], Extra: e.Extra[:0], object: e.object}
	if size := unstampedSize(data); size > MaxSize {
		return &InvalidError{Cause: fmt.Sprintf("the event is %d bytes; the limit is %d", size, MaxSize)}
	}
	o := &e.object
	if o.parse(string(data)); o.err != nil {
		return o.err
	}
	e.readEnvelope(receivedAt)
	e.readFields()
	e.inferSender()
	if o.err != nil {
		return o.err
	}
	e.Extra = o.appendExtra(e.Extra)
	return nil
}

// ClaimedType returns the Type that data has if it is an event at all, without checking that. It is empty if that takes decoding to tell.
func ClaimedType(data []byte) Type { return canonical(gjson.GetBytes(data, "type").Str) }

func envelope(m *member) *member {
	if m != nil {
		m.envelope = true
	}
	return m
}

// DecodeExtra fills the fields of a stored event's Type from its Extra.
func (e *Event) DecodeExtra() error {
	*e = Event{
		ID: e.ID, Type: e.Type, Player: e.Player, Session: e.Session, SentTime: e.SentTime, Time: e.Time, ReceivedAt: e.ReceivedAt,
		Quests: e.Quests[:0], Numbers: e.Numbers[:0], Extra: e.Extra, object: e.object,
	}
	o := &e.object
	if o.parse(string(e.Extra)); o.err == nil {
		e.readFields()
	}
	if o.err != nil {
		return o.err
	}
	return nil
}

func (e *Event) readEnvelope(receivedAt time.Time) {
	o := &e.object
	e.ID = o.name(envelope(o.need("id")))
	e.Type = canonical(o.name(envelope(o.need("type"))))
	sent := envelope(o.need("time"))
	e.Player = o.player(envelope(o.need("player")))
	e.Session = o.optionalName(envelope(o.find("session")))
	e.readTimes(sent, receivedAt)
}

// player reads the id of a player.
func (o *object) player(m *member) string {
	id := o.name(m)
	if person.Placeholder(id) {
		o.fail(m.name, "is %q, %s", id, person.PlaceholderCause)
	}
	return id
}

// Known returns the type of a stored event. If that is a known one, it shares no memory with name.
func Known(name string) Type {
	if i := slices.Index(Types, Type(name)); i >= 0 {
		return Types[i]
	}
	return Type(name)
}

// canonical respells a known type given in another letter case.
func canonical(name string) Type {
	for _, t := range Types {
		if len(t) == len(name) && strings.EqualFold(string(t), name) {
			return t
		}
	}
	return Type(name)
}

func (e *Event) readFields() {
	o := &e.object
	switch e.Type {
	case SessionStart:
		o.respell("context")
	case Alias:
		e.Previous = o.player(o.need("previous"))
		e.readSender()
		o.respell("proof")
	case BoardView:
		e.Proposal = o.name(o.need("proposal"))
	case Assignment:
		e.Experiment, e.Variant = o.name(o.need("experiment")), o.name(o.need("variant"))
		e.readNumbers(o.find("weights"), weight)
		e.readSender()
		o.respell("context")
	case QuestProposal:
		e.readProposal()
	case QuestAccept:
		e.Quest, e.Proposal = o.name(o.need("quest")), o.optionalName(o.find("proposal"))
	case QuestSubmit, QuestAbandon, QuestExpire:
		e.Quest = o.name(o.need("quest"))
	case StoryAction:
		e.readStoryAction()
	case PlayerProfile:
		e.readNumbers(o.need("traits"), share)
	case SurveyResponse:
		question := o.name(o.need("question"))
		if m := unquoted(o.need("value")); m != nil {
			e.Numbers = append(e.Numbers, Number{Name: question, Value: o.number(m.name, m.value, likert)})
		}
	case Feedback:
		o.text(o.need("text"))
	case Metric:
		name := o.name(o.need("name"))
		if m := unquoted(o.need("value")); m != nil {
			e.Numbers = append(e.Numbers, o.measure(m.name, name, m.value))
		}
	case PlayerRow:
		e.readPlayerRow()
	}
}

func (e *Event) readNumbers(m *member, b bounds) {
	e.object.entries(m, func(field, name string, v gjson.Result) {
		e.Numbers = append(e.Numbers, Number{Name: name, Value: e.object.number(field, v, b)})
	})
}

func (e *Event) readProposal() {
	o := &e.object
	e.Proposal = o.name(o.need("proposal"))
	if quests := o.need("quests"); quests != nil && o.isList(quests) {
		quests.value.ForEach(func(_, quest gjson.Result) bool {
			e.readOffer(quest)
			return o.err == nil
		})
	}
	e.Experiment, e.Variant = o.optionalName(o.find("experiment")), o.optionalName(o.find("variant"))
	e.Director = o.optionalName(o.find("director"))
	if m := o.find("propensity"); m != nil {
		e.Propensity = o.number(m.name, m.value, share)
	}
	e.Active = o.list(o.find("active"), MaxNameLength)
	if m := o.find("board"); m != nil && len(m.value.Str) <= MaxNameLength {
		e.Board = m.value.Str
	}
	if m := o.find("prefetched"); m != nil {
		e.Prefetched = m.value.Type == gjson.True
	}
	o.respell("context")
}

func (e *Event) readOffer(quest gjson.Result) {
	o := &e.object
	var offer Offer
	quest.ForEach(func(key, v gjson.Result) bool {
		switch {
		case strings.EqualFold(key.Str, "id"):
			offer.ID = o.identifier("quests.id", v)
		case strings.EqualFold(key.Str, "type"):
			offer.Type = o.identifier("quests.type", v)
		case strings.EqualFold(key.Str, "propensity") && share.hold(v.Num):
			offer.Propensity = v.Num
		}
		return true
	})
	switch {
	case offer.ID == "" || offer.Type == "":
		o.fail("quests", `must list objects with an "id" and a "type", and the one at index %d is not`, len(e.Quests))
	case len(e.Quests) == MaxBoardSize:
		o.fail("quests", "lists more than %d quests", MaxBoardSize)
	}
	e.Quests = append(e.Quests, offer)
}

func (e *Event) readStoryAction() {
	o := &e.object
	e.Story, e.Trace, e.Verb = o.name(o.need("story")), o.name(o.need("trace")), o.name(o.need("verb"))
	if m := unquoted(o.need("step")); m != nil {
		e.Step = int(o.number(m.name, m.value, step))
		if strings.ContainsAny(m.value.Raw, ".eE") {
			m.value.Raw = fmt.Sprint(e.Step)
		}
	}
	e.Args = o.list(o.find("args"), MaxChoiceLength)
	o.respell("index", "offered", "variables", "seed", "flow", "branch")
	e.StoryVersion, e.At = o.optionalName(o.find("version")), o.optionalName(o.find("at"))
}

func (e *Event) readPlayerRow() {
	o := &e.object
	e.Experiment, e.Variant = o.name(o.need("experiment")), o.name(o.need("variant"))
	o.entries(o.find("metrics"), func(field, name string, v gjson.Result) {
		if v.Type == gjson.Null {
			e.Numbers = append(e.Numbers, Number{Name: name, Value: math.NaN()})
			return
		}
		e.Numbers = append(e.Numbers, o.measure(field, name, v))
	})
}
