// Package enrol says who counts in an experiment, under which variant and from when, by the rules that players are served by. It does no I/O.
package enrol

import (
	"cmp"
	"slices"

	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/person"
)

// A Person is all that is logged of someone's place in experiments.
type Person struct {
	// IDs has their account's first.
	IDs []string
	// Exposures is in order of experiment. It is empty for someone who is gone, or whose id has become another's.
	Exposures []Exposure
	// Arms are the variants that they count under, in any experiments that ran beside the one that is studied. They are in order of experiment.
	Arms []*Arm
}

// ExposureKind says what an Exposure is.
type ExposureKind uint8

// The kinds of Exposure. The game's word may name no experiment, and is then about all.
const (
	Assigned ExposureKind = iota
	// Missed is the game's word that it had to do without the answer to a request for assignments, and Received that it next had one.
	Missed
	Received
	// TableRow is a row of an imported table of players.
	TableRow
)

// An Exposure is one event that bears on whether a person is in an experiment.
type Exposure struct {
	experiment.Assignment
	Kind ExposureKind
	// FromGame is set if it came with a game's key, and SeenBefore if the person has an earlier event.
	FromGame, SeenBefore bool
	Session              uint32
	// ID is the one that it was sent under.
	ID string
	Logged
	Cells []Number
}

// Logged is what was known at an assignment. Players share what they have alike.
type Logged struct {
	// Weights and Context may be nil.
	Weights *Weights
	Context *Context
	Traits  []Number
}

// Weights are those of the variants, in order of name.
type Weights []Number

// A Number is a named value. A boolean is 0 or 1, and a table's null is NaN.
type Number struct {
	Name    string
	Value   float64
	Boolean bool
}

// Context is that of a request, as JSON and by field.
type Context struct {
	JSON   string
	Fields []Field
}

// A Field is one of a Context's.
type Field struct {
	Name string
	person.Value
}

// Get returns a field of a context, which may be nil.
func (c *Context) Get(name string) (person.Value, bool) {
	if c != nil {
		for i := range c.Fields {
			if c.Fields[i].Name == name {
				return c.Fields[i].Value, true
			}
		}
	}
	return person.Value{}, false
}

// exposuresIn returns a person's in one experiment.
func (p *Person) exposuresIn(id string) []Exposure {
	first, _ := slices.BinarySearchFunc(p.Exposures, id, func(e Exposure, id string) int { return cmp.Compare(e.Experiment, id) })
	end := first
	for end < len(p.Exposures) && p.Exposures[end].Experiment == id {
		end++
	}
	return p.Exposures[first:end]
}

// UnitOf returns a player's value of a context field when they were assigned, or nothing.
func UnitOf(l Logged, field string) string {
	if v, has := l.Context.Get(field); has {
		return v.String()
	}
	return ""
}
