package model

import (
	"fmt"
	"maps"
	"slices"
)

// Quitting is the chance that a player leaves the story instead of taking an action.
// It does not apply before their first, since a player who takes none leaves no trace.
type Quitting struct {
	// Rate is for a place that has none of its own, such as a new passage: the median place's.
	Rate   float64            `json:"rate"`
	Places map[string]float64 `json:"places"`
}

// At returns the chance of quitting at one visit to a place. It is 0 if q is nil.
func (q *Quitting) At(place string) float64 {
	if q == nil {
		return 0
	}
	if rate, known := q.Places[place]; known {
		return rate
	}
	return q.Rate
}

func (q *Quitting) validate() error {
	if q == nil {
		return nil
	}
	for _, rate := range append(slices.Sorted(maps.Values(q.Places)), q.Rate) {
		if !(rate >= 0 && rate <= 1) {
			return fmt.Errorf("a chance of quitting is %g: it must be from 0 to 1", rate)
		}
	}
	return nil
}
