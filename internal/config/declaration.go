package config

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/condition"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/person"
)

// Declaration is the part of a config that reports depend on. It is logged, so that an experiment can be
// reported as it ran after the file has moved on. One that a later Declaration lacks is not running.
// The view configs gives each one back whole, as JSON.
type Declaration struct {
	// Experiments includes the holdout.
	Experiments []Experiment `json:"experiments,omitempty"`
	Staff       []ID         `json:"staff,omitempty"`
	Analysis
}

// declarationVersion 1 was a single event, which could not hold many experiments. Version 2 is an event
// for each experiment and one for the rest, and counts only once they have all been stored.
const declarationVersion = 2

// Declared returns what is logged of the config.
func (c *Config) Declared() Declaration {
	d := Declaration{Experiments: slices.Clone(c.Experiments), Staff: c.Staff, Analysis: c.Analysis}
	if c.Holdout > 0 {
		holdout := Experiment{ID: experiment.HoldoutID, Enrol: experiment.OnRequest}
		for _, v := range experiment.Holdout(float64(c.Holdout)).Variants {
			holdout.Variants = append(holdout.Variants, Variant{Name: v.Name, Weight: &v.Weight})
		}
		d.Experiments = append(d.Experiments, holdout)
	}
	return d
}

// ParseDeclaration reads the settings of the view configs.
func ParseDeclaration(settings string) (d Declaration, err error) {
	err = json.Unmarshal([]byte(settings), &d)
	return d, err
}

// Design returns all that the declaration says of an experiment that it does not define.
func (d Declaration) Design() (analysis.Design, error) {
	design := analysis.Design{Goals: d.ForAnalysis(), Caps: map[string]analysis.Cap{}, Questions: map[string]analysis.Question{}}
	design.LeftOut = person.NewLeftOut(d.Staff, d.Excluded)
	for name, m := range d.Metrics {
		if m.Cap != nil {
			design.Caps[name] = analysis.Cap(*m.Cap)
		}
	}
	for name, question := range d.Surveys {
		design.Questions[name] = analysis.Question(question)
	}
	var err error
	design.Metrics, err = d.MetricSet()
	return design, err
}

// Find returns the experiment with an id, or nil.
func (d Declaration) Find(id string) *Experiment {
	if i := slices.IndexFunc(d.Experiments, func(e Experiment) bool { return e.ID == id }); i >= 0 {
		return &d.Experiments[i]
	}
	return nil
}

// Matches reports whether some settings from the view configs say the same.
func (d Declaration) Matches(settings string) bool {
	decoded := func(d Declaration) (value any) {
		data, _ := json.Marshal(d) // loading the config has encoded it once
		_ = json.Unmarshal(data, &value)
		return value
	}
	var logged Declaration
	return json.Unmarshal([]byte(settings), &logged) == nil && reflect.DeepEqual(decoded(logged), decoded(d))
}

// configEvent is what all the events of one Declaration share, but for their ids.
type configEvent struct {
	ID      string      `json:"id"`
	Type    events.Type `json:"type"`
	Time    time.Time   `json:"time"`
	Player  string      `json:"player"`
	Version int         `json:"version"`
	Group   string      `json:"declaration"`
}

// Declaration returns the events that say this config came into force at a time.
func (c *Config) Declaration(at time.Time) ([][]byte, error) {
	d, id := c.Declared(), cmp.Or(c.Revision.ID, rand.Text())
	shared := configEvent{ID: id, Type: events.Config, Time: at.UTC(), Player: events.SystemPlayer, Version: declarationVersion, Group: id}
	var lines [][]byte
	for i, e := range d.Experiments {
		part := struct {
			configEvent
			Position   int        `json:"position"`
			Definition Experiment `json:"definition"`
		}{shared, i + 1, e}
		part.ID = fmt.Sprint(id, "-", part.Position)
		line, err := encodeEvent(part)
		if err != nil {
			return nil, fmt.Errorf("experiment %q cannot be logged (%w): make its params smaller", e.ID, err)
		}
		lines = append(lines, line)
	}
	d.Experiments = nil
	line, err := encodeEvent(struct {
		configEvent
		Parts int `json:"parts"`
		Declaration
	}{shared, len(lines), d})
	if err != nil {
		return nil, fmt.Errorf("its staff, excluded players, metrics and surveys cannot be logged (%w): list fewer", err)
	}
	return append(lines, line), nil
}

// encodeEvent fails if ingest would refuse the event.
func encodeEvent[Event any](event Event) ([]byte, error) {
	line, err := json.Marshal(event)
	if err == nil {
		_, err = events.Decode(line, time.Now())
	}
	return line, err
}

// Logged returns what the analysis needs of an experiment from a Declaration.
func (e *Experiment) Logged() *experiment.Definition {
	d := new(e.definition())
	d.When, _ = condition.Compile(e.When) // it was checked before it was logged
	if e.Planned || e.PlannedPlayers != abtest.DefaultPlannedPlayers {
		d.PlannedPlayers = e.PlannedPlayers
	}
	for _, v := range e.Variants {
		logged := experiment.Variant{Name: v.Name, Weight: 1, Params: experiment.Params(v.Params), Director: v.Director, Stopped: v.Stopped}
		if v.Weight != nil {
			logged.Weight = *v.Weight
		}
		d.Variants = append(d.Variants, logged)
	}
	return d
}
