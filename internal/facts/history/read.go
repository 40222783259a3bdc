package history

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/internal/facts/packed"
	"github.com/questlog/questlog/metric"
)

// maxTraits is how many of a person's traits are kept: the first that they were given.
const maxTraits = 256

// A game sends these when it had to do without the answer to a request for assignments, and when it next has one.
const (
	AssignmentMissed   events.Type = "assignment_missed"
	AssignmentReceived events.Type = "assignment_received"
)

// read takes in what an event says, apart from its being play.
func (f *Folder) read(e *Event) {
	if e.Type != events.PlayerRow { // which is dated by its import
		f.count(e, packed.Seen, "", 0)
	}
	switch e.Type {
	case events.QuestProposal, events.BoardView, events.QuestAccept, events.QuestSubmit, events.QuestAbandon, events.QuestExpire:
	case events.Assignment, events.PlayerRow, events.Metric, events.SurveyResponse, events.Feedback, events.PlayerProfile:
	case AssignmentMissed, AssignmentReceived:
		f.page.Exposures = append(f.page.Exposures, Exposure{Event: e, Experiment: gjson.Get(e.Extra, "experiment").String()})
		return
	default:
		return
	}

	d := &f.decoded
	d.Type, d.Extra = e.Type, append(d.Extra[:0], e.Extra...)
	if d.DecodeExtra() != nil { // it was stored when its type was a studio's own
		return
	}
	switch e.Type {
	case events.Assignment, events.PlayerRow:
		f.expose(e, d)
	case events.Metric:
		what := metric.Number
		if d.Numbers[0].Boolean {
			what = metric.Flag
		}
		f.count(e, what, d.Numbers[0].Name, d.Numbers[0].Value)
	case events.SurveyResponse:
		f.count(e, metric.Answer, d.Numbers[0].Name, d.Numbers[0].Value)
		f.page.Remarks = append(f.page.Remarks, Remark{Event: e, Question: d.Numbers[0].Name, Answer: d.Numbers[0].Value})
	case events.Feedback:
		f.count(e, metric.Feedback, "", 1)
		f.page.Remarks = append(f.page.Remarks, Remark{Event: e, Text: gjson.Get(e.Extra, "text").Str})
	case events.PlayerProfile:
		for _, trait := range d.Numbers {
			f.count(e, metric.Trait, trait.Name, 1)
			f.learn(trait)
		}
	default:
		f.queue(e, d)
	}
}

func (f *Folder) expose(e *Event, d *events.Event) {
	exposure := Exposure{
		Event: e, Experiment: d.Experiment, Variant: d.Variant, SessionKey: SessionKey(e.session), Numbers: slices.Clone(d.Numbers),
		SeenBefore: f.page.Number > 0 || e.Time > f.page.First,
	}
	if e.Type == events.Assignment {
		exposure.Context, exposure.Source, exposure.FromGame = d.Context(), experiment.AssignmentOf(d).Source, d.Sender == events.FromGame
		f.count(e, metric.Assignment, d.Experiment, 1)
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
