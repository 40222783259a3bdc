package experiment

import (
	"fmt"
	"slices"
	"strings"
)

// Set is the experiments in force. It does not change, and is safe for concurrent use.
type Set struct {
	all    []*Definition
	byID   map[string]*Definition
	layers map[string][]*Definition
	// holdout is nil if there is none.
	holdout *Definition
}

// NewSet checks that the experiments can run together. holdout is the share of players who are kept out of all.
func NewSet(definitions []Definition, holdout float64) (*Set, error) {
	s := &Set{byID: map[string]*Definition{}, layers: map[string][]*Definition{}}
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
		s.all, s.byID[d.ID] = append(s.all, &d), &d
		if d.Layer != "" {
			s.layers[d.Layer] = append(s.layers[d.Layer], &d)
		}
	}
	return s, nil
}

// All lists the experiments in the order given, without the holdout. The caller must not change them.
func (s *Set) All() []*Definition { return s.all }

// Find returns the experiment with an id, or nil.
func (s *Set) Find(id string) *Definition { return s.byID[id] }

// Reads reports whether any condition names a field of the context.
func (s *Set) Reads(field string) bool {
	return slices.ContainsFunc(s.all, func(d *Definition) bool { return strings.Contains(d.When.String(), field) })
}
