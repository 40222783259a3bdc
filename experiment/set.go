package experiment

import (
	"fmt"
	"slices"
	"strings"

	"github.com/questlog/questlog/condition"
)

// Set is the experiments and the flags in force. It does not change, and is safe for concurrent use.
type Set struct {
	all    []*Definition
	byID   map[string]*Definition
	layers map[string][]*Definition
	// holdout is nil if there is none.
	holdout     *Definition
	flags       []*Flag
	flagsByName map[string]*Flag
	conditions  *condition.Group
	// conceals is set if any override is of an id in its concealed form.
	conceals bool
}

// NewSet checks that the experiments can run together. holdout is the share of players who are kept out of all.
func NewSet(definitions []Definition, holdout float64, flags ...Flag) (*Set, error) {
	s := &Set{byID: map[string]*Definition{}, layers: map[string][]*Definition{}, flagsByName: map[string]*Flag{}}
	if !(holdout >= 0 && holdout < 1) {
		return nil, fmt.Errorf("holdout must be under 100%%")
	}
	if holdout > 0 {
		s.holdout = new(Holdout(holdout))
	}
	for _, d := range definitions {
		if err := d.check(); err != nil {
			return nil, fmt.Errorf("experiment %q: %w", d.ID, err)
		}
		if s.byID[d.ID] != nil {
			return nil, fmt.Errorf("two experiments have the id %q: rename one", d.ID)
		}
		if d.ID == HoldoutID && s.holdout != nil {
			return nil, fmt.Errorf("the holdout is reported as the experiment %q: give yours another id", HoldoutID)
		}
		if i := slices.IndexFunc(s.all, d.competesWith); i >= 0 {
			return nil, fmt.Errorf("experiments %q and %q overlap, and both would choose a player's director: put them in one layer, "+
				"give each its own board, or give one an end and the other a start no earlier", s.all[i].ID, d.ID)
		}
		s.conceals = s.conceals || Conceals(d.Overrides)
		s.all, s.byID[d.ID] = append(s.all, &d), &d
		if d.Layer != "" {
			s.layers[d.Layer] = append(s.layers[d.Layer], &d)
		}
	}
	for _, f := range flags {
		for end := len(f.Name); end > 0; end = strings.LastIndexByte(f.Name[:end], '.') {
			if name := f.Name[:end]; s.byID[name] != nil {
				return nil, fmt.Errorf("the flag %q and the experiment %q would share a name in OpenFeature: rename one", f.Name, name)
			}
		}
		f.rivals, s.conceals = rivalsOf(f.Rules), s.conceals || Conceals(f.Overrides)
		s.flags, s.flagsByName[f.Name] = append(s.flags, &f), &f
	}
	s.conditions = condition.NewGroup(s.allConditions())
	return s, nil
}

func (s *Set) allConditions() (conditions []*condition.Condition) {
	for _, d := range s.all {
		conditions = append(conditions, d.When)
	}
	for _, f := range s.flags {
		for _, rule := range f.Rules {
			conditions = append(conditions, rule.When)
		}
	}
	return conditions
}

// All lists the experiments in the order given, without the holdout. The caller must not change them.
func (s *Set) All() []*Definition { return s.all }

// Find returns the experiment with an id, or nil.
func (s *Set) Find(id string) *Definition { return s.byID[id] }

// Flags lists the flags in the order given. The caller must not change them.
func (s *Set) Flags() []*Flag { return s.flags }

// Flag returns the flag with a name, or nil.
func (s *Set) Flag(name string) *Flag { return s.flagsByName[name] }

// Reads reports whether any unit or condition names a field of the context.
func (s *Set) Reads(field string) bool {
	return slices.ContainsFunc(s.all, func(d *Definition) bool { return d.Unit == field }) ||
		slices.ContainsFunc(s.allConditions(), func(c *condition.Condition) bool { return strings.Contains(c.String(), field) })
}
