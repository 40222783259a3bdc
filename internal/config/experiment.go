package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/events"
)

// DefaultPlannedPlayers is an experiment's size if the config does not give one.
const DefaultPlannedPlayers = 500

// Experiment is an A/B test of directors. It runs from Start up to, not including, End; either may be zero.
type Experiment struct {
	ID             string  `yaml:"id" json:"id"`
	Start          Instant `yaml:"start" json:"start,omitzero"`
	End            Instant `yaml:"end" json:"end,omitzero"`
	PlannedPlayers int     `yaml:"planned_players" json:"planned_players"`
	// Variants has the control first.
	Variants []Variant `yaml:"variants" json:"variants"`
	Goals    `yaml:",inline"`
}

// Variant is one arm of an experiment.
type Variant struct {
	Name     string `yaml:"name" json:"name"`
	Director string `yaml:"director" json:"director"`
	// Weight is never nil in a loaded config. Zero assigns no new players.
	Weight *float64 `yaml:"weight" json:"weight"`
}

// Weights returns the variants' weights, in order.
func (e *Experiment) Weights() []float64 {
	weights := make([]float64, len(e.Variants))
	for i, v := range e.Variants {
		weights[i] = *v.Weight
	}
	return weights
}

// Variant returns the variant with a name, or nil.
func (e *Experiment) Variant(name string) *Variant {
	if i := slices.IndexFunc(e.Variants, func(v Variant) bool { return v.Name == name }); i >= 0 {
		return &e.Variants[i]
	}
	return nil
}

// Running returns the experiment that runs at t, or nil.
func (c *Config) Running(t time.Time) *Experiment {
	for i := range c.Experiments {
		if e := &c.Experiments[i]; !t.Before(e.Start.Time) && (e.End.IsZero() || t.Before(e.End.Time)) {
			return e
		}
	}
	return nil
}

func (c *Config) completeExperiments() error {
	for i := range c.Experiments {
		e := &c.Experiments[i]
		if !validName(e.ID) {
			return fmt.Errorf("experiment %d needs an id of at most %d bytes", i+1, events.MaxNameLength)
		}
		if err := e.complete(c.Director); err != nil {
			return fmt.Errorf("experiment %q: %w", e.ID, err)
		}
		for _, earlier := range c.Experiments[:i] {
			if earlier.ID == e.ID {
				return fmt.Errorf("two experiments have the id %q: rename one", e.ID)
			}
			if !earlier.endsBy(e.Start) && !e.endsBy(earlier.Start) {
				return fmt.Errorf("experiments %q and %q overlap, and one runs at a time: give one an end and the other a start no earlier", earlier.ID, e.ID)
			}
		}
	}
	return nil
}

func validName(name string) bool {
	return strings.TrimSpace(name) != "" && len(name) <= events.MaxNameLength
}

func (e *Experiment) endsBy(t Instant) bool { return !e.End.IsZero() && !e.End.After(t.Time) }

func (e *Experiment) complete(director string) error {
	e.PlannedPlayers = cmp.Or(e.PlannedPlayers, DefaultPlannedPlayers)
	switch {
	case e.endsBy(e.Start):
		return errors.New("its end must be after its start")
	case e.PlannedPlayers < 1:
		return errors.New("planned_players must be at least 1")
	case len(e.Variants) < 2:
		return errors.New("it needs at least two variants; the first is the control")
	}
	var total float64
	for i := range e.Variants {
		v := &e.Variants[i]
		if v.Director == "" && slices.Contains(bandit.Names(), strings.ToLower(v.Name)) {
			v.Director = v.Name
		}
		v.Director = strings.ToLower(cmp.Or(v.Director, director))
		if v.Weight == nil {
			v.Weight = new(1.0)
		}
		switch {
		case !validName(v.Name):
			return fmt.Errorf("variant %d needs a name of at most %d bytes", i+1, events.MaxNameLength)
		case e.Variant(v.Name) != v:
			return fmt.Errorf("two variants are named %q: rename one", v.Name)
		case !(*v.Weight >= 0) || math.IsInf(*v.Weight, 0):
			return fmt.Errorf("the weight of variant %q must be a number of 0 or more", v.Name)
		}
		total += *v.Weight
	}
	if total == 0 {
		return errors.New("every variant weighs 0: give one a weight")
	}
	return nil
}
