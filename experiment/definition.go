// Package experiment decides what each player is served: which experiments they
// are in, under which variant, and why. It does no I/O and reads no clock.
package experiment

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/questlog/questlog/condition"
)

// Enrol says at which call a player joins an experiment.
type Enrol string

const (
	// OnRequest enrols a player when the game asks for their assignments.
	OnRequest Enrol = "request"
	// AtBoard enrols a player at their first board.
	AtBoard Enrol = "board"
)

// Definition is one experiment.
type Definition struct {
	ID string
	// It runs from Start up to, not including, End. Either may be zero.
	Start, End time.Time
	// When says who qualifies, and is nil for everyone. Traffic is the share of them, from 0 to 1, who are enrolled.
	When    *condition.Condition
	Traffic float64
	// Layer, unless empty, names a group of experiments that share no player while they run.
	Layer string
	Enrol Enrol
	// Board, unless empty, is the only board that enrols players and whose director the variants set.
	Board string
	// Variants has the control first.
	Variants []Variant
	// Winner, unless empty, is the variant that has been shipped.
	Winner string
	// HeldBack is the share of players who do not get the winner yet. Lowering it moves nobody out.
	HeldBack float64
	// Overrides names the variant of some players, by id, whatever else is set. They are never enrolled or counted.
	Overrides map[string]string
	// Unit, unless empty, is a field of the context. All who share its value get one variant.
	Unit string
	// PlannedPlayers, unless 0, is the size at which its verdict is meant to come. Serving does not read it.
	PlannedPlayers int
}

// FieldError is a mistake in one field of an experiment or a flag, such as variants.1.weight.
type FieldError struct {
	Field string
	Err   error
}

func (e *FieldError) Error() string { return e.Err.Error() }
func (e *FieldError) Unwrap() error { return e.Err }

// InField returns a *FieldError.
func InField(field string, err error) error { return &FieldError{field, err} }

// Params are a variant's values for the game, as JSON.
type Params map[string]json.RawMessage

// Variant is one arm of an experiment.
type Variant struct {
	Name string
	// Weight is relative to the others. Zero assigns no new players, and keeps those that it has.
	Weight float64
	Params Params
	// Director is empty in an experiment that leaves the choice of director alone.
	Director string
	// Stopped sends the variant's players to the control.
	Stopped bool
}

// open reports whether a variant, which may be nil, takes new players.
func (v *Variant) open() bool { return v != nil && v.Weight > 0 && !v.Stopped }

// The holdout is an experiment between those who are kept out of all others and everyone else.
const (
	HoldoutID    = "holdout"
	HeldOut      = "held_out"
	EveryoneElse = "everyone_else"
)

// Holdout returns the definition of a holdout of some share of players.
func Holdout(share float64) Definition {
	return Definition{ID: HoldoutID, Traffic: 1, Enrol: OnRequest, Variants: []Variant{{Name: HeldOut, Weight: share}, {Name: EveryoneElse, Weight: 1 - share}}}
}

// Variant returns the variant with a name, or nil.
func (d *Definition) Variant(name string) *Variant {
	for i := range d.Variants {
		if d.Variants[i].Name == name {
			return &d.Variants[i]
		}
	}
	return nil
}

// Weights returns the weights by which new players are split, in the order of Variants.
func (d *Definition) Weights() []float64 {
	weights := make([]float64, len(d.Variants))
	for i, v := range d.Variants {
		if !v.Stopped {
			weights[i] = v.Weight
		}
	}
	return weights
}

// State is where an experiment stands at some time.
type State string

// The states of an experiment.
const (
	Scheduled State = "scheduled"
	Running   State = "running"
	Ended     State = "ended"
	Shipped   State = "shipped"
)

// StateAt returns the experiment's state. A winner is served from the start on, past the end too.
func (d *Definition) StateAt(t time.Time) State {
	switch {
	case t.Before(d.Start):
		return Scheduled
	case d.Winner != "":
		return Shipped
	case d.endsBy(t):
		return Ended
	}
	return Running
}

func (d *Definition) endsBy(t time.Time) bool { return !d.End.IsZero() && !d.End.After(t) }

// Directs reports whether the variants choose a director.
func (d *Definition) Directs() bool { return d.Variants[0].Director != "" }

// AppliesTo reports whether the experiment bears on a board.
func (d *Definition) AppliesTo(board string) bool { return d.Board == "" || d.Board == board }

// competesWith reports whether both could choose one board's director for one player.
func (d *Definition) competesWith(other *Definition) bool {
	return d.Directs() && other.Directs() && d.Winner == "" && other.Winner == "" &&
		(d.Board == "" || other.AppliesTo(d.Board)) && (d.Layer == "" || d.Layer != other.Layer) &&
		!d.endsBy(other.Start) && !other.endsBy(d.Start)
}

func (d *Definition) check() error {
	switch {
	case d.endsBy(d.Start):
		return InField("end", errors.New("its end must be after its start"))
	case !(d.Traffic >= 0 && d.Traffic <= 1):
		return InField("traffic", errors.New("traffic must be from 0% to 100%"))
	case d.Enrol != OnRequest && d.Enrol != AtBoard:
		return InField("enrol", fmt.Errorf("enrol must be %s or %s, not %.40q", OnRequest, AtBoard, d.Enrol))
	case len(d.Variants) < 2:
		return InField("variants", errors.New("it needs at least two variants; the first is the control"))
	case d.Variants[0].Stopped:
		return InField("variants.0.stopped", fmt.Errorf("the control, %q, cannot be stopped, as a stopped variant's players get it: name a winner instead", d.Variants[0].Name))
	case d.Winner == "" && d.HeldBack > 0:
		return InField("rollout", errors.New("rollout is the share of players who get the winner: name one, or set traffic to ramp the experiment"))
	case d.Winner != "" && d.Variant(d.Winner) == nil:
		return InField("winner", fmt.Errorf("its winner, %.60q, is not one of its variants", d.Winner))
	case d.Winner != "" && d.Variant(d.Winner).Stopped:
		return InField("winner", fmt.Errorf("its winner, %q, is stopped: remove one or the other", d.Winner))
	}
	for i := range d.Variants {
		switch v := &d.Variants[i]; {
		case d.Variant(v.Name) != v:
			return InField(fmt.Sprintf("variants.%d.name", i), fmt.Errorf("two variants are named %q: rename one", v.Name))
		case !(v.Weight >= 0) || math.IsInf(v.Weight, 0):
			return InField(fmt.Sprintf("variants.%d.weight", i), fmt.Errorf("the weight of variant %q must be a number of 0 or more", v.Name))
		case (v.Director != "") != d.Directs():
			return InField("variants", errors.New("every variant must name a director, or none"))
		}
	}
	for _, id := range slices.Sorted(maps.Keys(d.Overrides)) {
		if d.Variant(d.Overrides[id]) == nil {
			return InField("overrides", fmt.Errorf("the override of %.60q is %.60q, which is not one of its variants", id, d.Overrides[id]))
		}
	}
	if slices.Max(d.Weights()) == 0 {
		return InField("variants", errors.New("every variant weighs 0 or is stopped: give one a weight, or set traffic to 0%"))
	}
	return nil
}

// CanBecome returns why an edit would move whole units of a running experiment to another variant, if it would. Nothing remembers a unit's variant.
func (d *Definition) CanBecome(next *Definition, now time.Time) error {
	serves := slices.ContainsFunc(d.Variants, func(v Variant) bool { return len(v.Params) > 0 || v.Director != "" })
	if d.Unit+next.Unit == "" || !serves || d.StateAt(now) != Running || next.StateAt(now) != Running || !next.Start.Equal(d.Start) {
		return nil
	}
	const instead = "to ramp it, change traffic, and to run it again, set a later start"
	switch {
	case d.Unit != next.Unit:
		return InField("unit", errors.New("its unit cannot change while it runs: to run it again, set a later start"))
	case !slices.EqualFunc(d.Variants, next.Variants, func(a, b Variant) bool { return a.Name == b.Name && a.Weight == b.Weight }):
		return InField("variants", fmt.Errorf("its variants and their weights cannot change while it runs, as each %s would be dealt again: %s", d.Unit, instead))
	}
	return nil
}
