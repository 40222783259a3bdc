package history

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/events"
)

const (
	// MaxValue is the limit on a metric's value. Beyond it, the cubes that a skewness takes would overflow.
	MaxValue = 1e100
	// maxTraits is how many of a person's traits are kept: the first that they were given.
	maxTraits = 256
	// maxFields is how many of an event's numbers a metric can be made of: the first.
	maxFields = 100
)

// read takes in what an event says, apart from its being play.
func (f *Folder) read(e *Event) {
	f.tallyAt(e, KindEvent, string(e.Type), "", 1)
	switch e.Type {
	case events.QuestAccept, events.QuestSubmit, events.QuestAbandon, events.QuestExpire:
		f.readFields(e, "", gjson.Parse(e.Extra), maxFields)
	case events.Assignment, events.PlayerRow, events.QuestProposal, events.BoardView, events.Metric, events.SurveyResponse, events.Feedback, events.PlayerProfile:
	default:
		f.readFields(e, "", gjson.Parse(e.Extra), maxFields)
		return
	}

	d := &f.decoded
	d.Type, d.Extra = e.Type, append(d.Extra[:0], e.Extra...)
	d.Proposal, d.Quest, d.Board, d.Prefetched, d.Director, d.Propensity, d.Active = "", "", "", false, "", 0, nil // of the last event
	if d.DecodeExtra() != nil {                                                                                    // it was stored when its type was a studio's own
		return
	}
	switch e.Type {
	case events.Assignment, events.PlayerRow:
		f.expose(e, d)
	case events.Metric:
		kind := KindMetric
		if d.Numbers[0].Boolean {
			kind = KindFlag
		}
		f.tallyAt(e, kind, d.Numbers[0].Name, "", d.Numbers[0].Value)
	case events.SurveyResponse:
		f.tallyAt(e, KindAnswer, d.Numbers[0].Name, "", d.Numbers[0].Value)
		f.page.Remarks = append(f.page.Remarks, Remark{Event: e, Question: d.Numbers[0].Name, Answer: d.Numbers[0].Value})
	case events.Feedback:
		f.tallyAt(e, KindFeedback, "", "", 1)
		f.page.Remarks = append(f.page.Remarks, Remark{Event: e, Text: gjson.Get(e.Extra, "text").Str})
	case events.PlayerProfile:
		for _, trait := range d.Numbers {
			f.tallyAt(e, KindTrait, trait.Name, "", trait.Value)
			f.learn(trait)
		}
	default:
		f.queue(e, d)
	}
}

// readFields tallies the numbers in an event, so that a metric can be defined after its events
// came. A nested field is named with dots, and a number that was sent as text counts.
// It returns how many more there is room for.
func (f *Folder) readFields(e *Event, prefix string, object gjson.Result, room int) int {
	object.ForEach(func(key, v gjson.Result) bool {
		value := math.NaN()
		switch {
		case prefix == "" && (key.Str == "" || key.Str == "sent_at" || key.Str == "quest" || key.Str == "proposal"): // no amounts
		case len(prefix)+len(key.Str) > events.MaxNameLength:
		case v.IsObject():
			room = f.readFields(e, prefix+key.Str+".", v, room)
		case v.Type == gjson.Number || v.IsBool():
			value = v.Float()
		case v.Type == gjson.String && looksNumeric(v.Str):
			if n, err := strconv.ParseFloat(v.Str, 64); err == nil {
				value = n
			}
		}
		if math.Abs(value) <= MaxValue {
			f.tallyAt(e, KindEvent, string(e.Type), prefix+key.Str, value)
			room--
		}
		return room > 0
	})
	return room
}

func looksNumeric(text string) bool {
	return text != "" && len(text) <= 32 && strings.Trim(text, "0123456789.-") == ""
}

func (f *Folder) expose(e *Event, d *events.Event) {
	exposure := Exposure{
		Event: e, Experiment: d.Experiment, Variant: d.Variant, SessionKey: sessionKey(e.session), Numbers: slices.Clone(d.Numbers),
		SeenBefore: f.page.Number > 0 || e.Time > f.page.First,
	}
	if e.Type == events.Assignment {
		exposure.Context = d.Context()
		f.tallyAt(e, KindAssignment, d.Experiment, "", 1)
	}
	f.page.Exposures = append(f.page.Exposures, exposure)
}

func (f *Folder) learn(trait events.Number) {
	i, known := slices.BinarySearchFunc(f.traits, trait.Name, func(t events.Number, name string) int { return strings.Compare(t.Name, name) })
	if known {
		f.traits[i] = trait
	} else if len(f.traits) < maxTraits {
		f.traits = slices.Insert(f.traits, i, trait)
	}
}
