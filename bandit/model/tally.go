package model

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/questlog/questlog/bandit/feature"
	"github.com/questlog/questlog/wire"
)

// Version is that of a stored Tally.
const Version = 4

// Bounds on a Tally, which keep its size from following the players, or names that never repeat.
const (
	maxCells     = 1 << 15
	maxSightings = 1024
	maxSegments  = 1024
	// maxGroupSegments is the most values of one context field that are told apart.
	maxGroupSegments = 250
	// playersToKnow is how many players must send a context value before it is learned about, or its text is kept.
	playersToKnow = 3
)

// Tally is the evidence that some players have given about the population. It names none
// of them. One that a Census has handed out never changes. The zero value is empty.
type Tally struct {
	cells    []cell
	segments map[feature.Feature]segment
	// sightings counts the players who have sent each context value that is not yet a segment.
	sightings map[feature.Feature]int
	records   map[feature.Feature]record
	// boards, offers and endings are the weight of those that were learned from.
	boards, offers, endings float64
	// drawn is the share of the latest boards that one of our directors drew.
	drawn float64
}

// cell is the evidence on one weight.
type cell struct {
	audience, attribute feature.Feature
	evidence            [stages]evidence
}

// cellKey stands for a pair of features in a map.
type cellKey uint64

func keyOf(audience, attribute feature.Feature) cellKey {
	return cellKey(audience*0x9e3779b97f4a7c15 + attribute)
}

// segment is an audience that enough players are in.
type segment struct {
	// Label is empty until a player is met whose latest context has the value.
	feature.Label
	boards float64
}

func (t *Tally) clone() Tally {
	c := *t
	c.cells, c.segments, c.sightings = slices.Clone(t.cells), cloneMap(t.segments), cloneMap(t.sightings)
	c.records = cloneMap(t.records)
	return c
}

// cloneMap never returns nil.
func cloneMap[K comparable, V any](m map[K]V) map[K]V {
	if m == nil {
		return map[K]V{}
	}
	return maps.Clone(m)
}

// MarshalBinary returns the tally with its version. It never fails.
func (t *Tally) MarshalBinary() ([]byte, error) {
	var w wire.Writer
	w.Count(Version)
	w.Float(t.boards)
	w.Float(t.offers)
	w.Float(t.endings)
	w.Float(t.drawn)
	w.Count(len(t.cells))
	for _, c := range t.cells {
		writeFeature(&w, c.audience)
		writeFeature(&w, c.attribute)
		for _, e := range c.evidence {
			w.Float(e.precision)
			w.Float(e.shift)
		}
	}
	w.Count(len(t.segments))
	for _, f := range slices.Sorted(maps.Keys(t.segments)) {
		writeFeature(&w, f)
		w.Name(t.segments[f].Field)
		w.Name(t.segments[f].Value)
		w.Float(t.segments[f].boards)
	}
	w.Count(len(t.sightings))
	for _, f := range slices.Sorted(maps.Keys(t.sightings)) {
		writeFeature(&w, f)
		w.Count(t.sightings[f])
	}
	w.Count(len(t.records))
	for _, f := range slices.Sorted(maps.Keys(t.records)) {
		writeFeature(&w, f)
		for _, c := range t.records[f] {
			for _, amount := range [...]float64{c.tries, c.hits, c.predicted, c.typical} {
				w.Float(amount)
			}
		}
	}
	return w.Data, nil
}

// UnmarshalBinary replaces t with what MarshalBinary returned.
func (t *Tally) UnmarshalBinary(data []byte) error {
	r := wire.NewReader(string(data))
	if version := r.Count(math.MaxInt32); version != Version {
		return fmt.Errorf("read a tally of the population: it has version %d, and this release reads version %d", version, Version)
	}
	read := Tally{boards: readAmount(r), offers: readAmount(r), endings: readAmount(r), drawn: readAmount(r), segments: map[feature.Feature]segment{}, sightings: map[feature.Feature]int{}}
	read.cells = make([]cell, r.Len())
	for i := range read.cells {
		read.cells[i] = cell{readFeature(r), readFeature(r), [stages]evidence{{readAmount(r), r.Float()}, {readAmount(r), r.Float()}}}
	}
	for range r.Len() {
		f := readFeature(r)
		read.segments[f] = segment{feature.Label{Field: r.Name(), Value: r.Name()}, readAmount(r)}
	}
	for range r.Len() {
		f := readFeature(r)
		read.sightings[f] = r.Count(math.MaxInt32)
	}
	read.records = map[feature.Feature]record{}
	for range r.Len() {
		f, counted := readFeature(r), record{}
		for s := range counted {
			counted[s] = outcomes{readAmount(r), readAmount(r), readAmount(r), readAmount(r)}
		}
		read.records[f] = counted
	}
	if err := r.Close(); err != nil {
		return fmt.Errorf("read a tally of the population: %w", err)
	}
	*t = read
	return nil
}

func writeFeature(w *wire.Writer, f feature.Feature) { w.Count(int(f)) }
func readFeature(r *wire.Reader) feature.Feature     { return feature.Feature(r.Count(feature.Highest)) }

// readAmount reads a number that is not negative.
func readAmount(r *wire.Reader) float64 {
	amount := r.Float()
	if amount < 0 {
		r.Fail()
	}
	return amount
}
