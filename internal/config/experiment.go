package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/experiment"
)

// Experiment is an experiment as the config writes it and as it is logged. experiment.Definition explains its fields.
type Experiment struct {
	ID    string  `yaml:"id" json:"id"`
	Start Instant `yaml:"start" json:"start,omitzero"`
	End   Instant `yaml:"end" json:"end,omitzero"`
	When  string  `yaml:"when" json:"when,omitempty"`
	// Traffic is nil for everyone.
	Traffic *Percent         `yaml:"traffic" json:"traffic,omitempty"`
	Layer   string           `yaml:"layer" json:"layer,omitempty"`
	Enrol   experiment.Enrol `yaml:"enrol" json:"enrol,omitempty"`
	Board   string           `yaml:"board" json:"board,omitempty"`
	Winner  string           `yaml:"winner" json:"winner,omitempty"`
	// Rollout is nil for everyone.
	Rollout   *Percent      `yaml:"rollout" json:"rollout,omitempty"`
	Overrides map[ID]string `yaml:"overrides" json:"overrides,omitempty"`
	// OnHarm is StopOnHarm, or empty to leave a harmful variant running.
	OnHarm     string `yaml:"on_harm" json:"on_harm,omitempty"`
	Owner      string `yaml:"owner" json:"owner,omitempty"`
	Hypothesis string `yaml:"hypothesis" json:"hypothesis,omitempty"`
	Unit       string `yaml:"unit" json:"unit,omitempty"`
	// PlannedPlayers is 0 if it was not given. Earlier releases logged 500 then, and so Planned is logged with one that was.
	PlannedPlayers int  `yaml:"planned_players" json:"planned_players,omitempty"`
	Planned        bool `yaml:"-" json:"planned,omitempty"`
	// Variants has the control first.
	Variants []Variant `yaml:"variants" json:"variants"`
	Goals    `yaml:",inline"`
}

// StopOnHarm has a variant stopped once it is shown to be worse.
const StopOnHarm = "stop"

// Variant is one arm of an experiment.
type Variant struct {
	Name string `yaml:"name" json:"name"`
	// Director is filled in for an experiment that enrols at a board, or in which any variant names one.
	Director string `yaml:"director" json:"director"`
	// Weight is never nil in a loaded config. Zero assigns no new players.
	Weight  *float64 `yaml:"weight" json:"weight"`
	Params  Params   `yaml:"params" json:"params,omitempty"`
	Stopped bool     `yaml:"stopped" json:"stopped,omitempty"`
}

func (c *Config) completeExperiments() (err error) {
	definitions, known := make([]experiment.Definition, len(c.Experiments)), conditions{}
	for i := range c.Experiments {
		e := &c.Experiments[i]
		if !validName(e.ID) {
			return experiment.InField("id", fmt.Errorf("experiment %d needs an id of at most %d bytes", i+1, events.MaxNameLength))
		}
		if definitions[i], err = e.complete(c.Director, known); err != nil {
			return fmt.Errorf("experiment %q: %w", e.ID, err)
		}
	}
	flags, err := c.servedFlags(known)
	if err == nil {
		c.Serving, err = experiment.NewSet(definitions, float64(c.Holdout), flags...)
	}
	return err
}

func validName(name string) bool {
	return strings.TrimSpace(name) != "" && len(name) <= events.MaxNameLength
}

// complete fills in the defaults, and returns the experiment as it is served.
func (e *Experiment) complete(usualDirector string, known conditions) (d experiment.Definition, err error) {
	if e.Planned = e.PlannedPlayers > 0; e.PlannedPlayers < 0 {
		return d, experiment.InField("planned_players", errors.New("planned_players must be at least 1"))
	}
	if e.Unit = strings.TrimPrefix(strings.TrimSpace(e.Unit), "context."); e.Unit == "player" {
		e.Unit = ""
	}
	if err := e.unifyParams(); err != nil {
		return d, experiment.InField("variants", err)
	}
	if e.OnHarm = strings.ToLower(e.OnHarm); e.OnHarm != "" && e.OnHarm != StopOnHarm {
		return d, experiment.InField("on_harm", fmt.Errorf("on_harm is %.40q: write %s, or leave it out", e.OnHarm, StopOnHarm))
	}
	directs, enrol := false, experiment.AtBoard
	for i := range e.Variants {
		v := &e.Variants[i]
		if !validName(v.Name) {
			return d, experiment.InField(fmt.Sprintf("variants.%d.name", i), fmt.Errorf("variant %d needs a name of at most %d bytes", i+1, events.MaxNameLength))
		}
		if v.Weight == nil {
			v.Weight = new(1.0)
		}
		if len(v.Params) > 1 || (len(v.Params) == 1 && v.Params.director() == "") {
			enrol = experiment.OnRequest
		}
	}
	e.Enrol = cmp.Or(experiment.Enrol(strings.ToLower(string(e.Enrol))), enrol)
	for i := range e.Variants {
		v := &e.Variants[i]
		if v.Director = strings.ToLower(cmp.Or(v.Director, v.Params.director())); v.Director == "" && enrol == experiment.AtBoard {
			v.Director = knownDirector(v.Name)
		}
		directs = directs || v.Director != ""
	}

	d = e.definition()
	if d.When, err = known.compile(e.When); err != nil {
		return d, experiment.InField("when", fmt.Errorf("when: %w", err))
	}
	for i := range e.Variants {
		v := &e.Variants[i]
		if directs || e.Enrol == experiment.AtBoard {
			v.Director = cmp.Or(v.Director, usualDirector)
		}
		served := experiment.Variant{Name: v.Name, Weight: *v.Weight, Params: experiment.Params(v.Params), Stopped: v.Stopped}
		if directs {
			served.Director = v.Director
		}
		d.Variants = append(d.Variants, served)
	}
	return d, nil
}

// definition returns the experiment as it is served, less its condition and its variants.
func (e *Experiment) definition() experiment.Definition {
	d := experiment.Definition{
		ID: e.ID, Start: e.Start.Time, End: e.End.Time, Traffic: e.Traffic.orAll(), Layer: e.Layer, Unit: e.Unit, Enrol: e.Enrol, Board: e.Board,
		Winner: e.Winner, HeldBack: 1 - e.Rollout.orAll(), Overrides: map[string]string{},
	}
	for id, variant := range e.Overrides {
		d.Overrides[string(id)] = variant
	}
	return d
}

// director returns the parameter of that name if it names one of Questlog's directors.
func (p Params) director() string {
	var name string
	_ = json.Unmarshal(p["director"], &name) // anything else is the game's own
	return knownDirector(name)
}

func knownDirector(name string) string {
	if name = strings.ToLower(name); slices.Contains(bandit.Names(), name) {
		return name
	}
	return ""
}
