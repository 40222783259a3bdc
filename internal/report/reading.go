package report

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/questlog/questlog/experiment"
)

// A reading is the experiment's players, measured over one window. A variant that was stopped or
// changed has a reading of its own, in which the control is cut short too.
type reading struct {
	*population
	window experiment.Window
	scope  scope
	// splits are the different weights that players were assigned under, in order of first use. splitOf finds a row's.
	splits  []*split
	splitOf []int
	// strays are the units that were taken out for being in no variant of the experiment.
	strays []*unit
}

// A split is one set of weights, and the players who were assigned under it.
type split struct {
	// shares follows Report.Variants, and sums to 1.
	shares []float64
	// assumed marks equal shares that stand in for weights that nobody gave.
	assumed bool
	first   time.Time
	players int
}

func (b *builder) read(ctx context.Context, w experiment.Window) (*reading, error) {
	r := &reading{window: w, scope: scope{
		Experiment: b.Experiment, Start: w.From, From: b.options.From, Until: w.Until, Paired: b.Paired,
		Staff: b.definition.Staff, Analysis: b.definition.Analysis,
	}}
	for _, pause := range w.Gaps {
		r.scope.Gaps = append(r.scope.Gaps, gap{From: pause.From, Until: pause.Until})
	}
	var err error
	if r.population, err = loadPlayers(ctx, b.store, r.scope); err != nil {
		return nil, err
	}
	r.scope.failed = r.failed
	return r, nil
}

// readVariants gives each variant the reading that its comparison with the control uses.
// If they all share one, it becomes the report's own.
func (b *builder) readVariants(ctx context.Context) error {
	b.sortPlayers(b.people)
	b.readings = map[string]*reading{}
	made := []*reading{b.people}
	for _, variant := range b.treatments() {
		w := b.windowOf(variant)
		i := slices.IndexFunc(made, func(r *reading) bool { return r.window.Equal(w) })
		if i < 0 {
			r, err := b.read(ctx, w)
			if err != nil {
				return err
			}
			b.sortPlayers(r)
			i, made = len(made), append(made, r)
		}
		b.readings[variant] = made[i]
	}
	if len(made) == 2 && !slices.Contains(slices.Collect(maps.Values(b.readings)), b.people) {
		b.people = made[1]
	}
	b.readings[b.Control] = b.people
	return nil
}

// windowOf returns when events count in a variant's comparison.
func (b *builder) windowOf(variant string) experiment.Window {
	own := slices.DeleteFunc(slices.Clone(b.people.units), func(u *unit) bool { return u.variant != variant })
	since := firstJoined(own)
	if !b.Defined || since.IsZero() {
		return b.people.window
	}
	w := b.definition.revisions.Compared(variant, b.Control, since).Before(b.options.To)
	// A change after the last event, as to an imported experiment, cuts nothing short.
	if pastData := b.people.horizon.Add(time.Millisecond); w.Before(pastData).Equal(b.people.window.Before(pastData)) {
		return b.people.window
	}
	return w
}

// firstJoined returns when players began to join, passing over a few early ones, as from a wrong clock.
// It is zero if all came from a table.
func firstJoined(units []*unit) time.Time {
	timed := slices.IndexFunc(units, func(u *unit) bool { return !u.tableOnly })
	if timed < 0 {
		return time.Time{}
	}
	units = units[timed:]
	early := 0
	for few(early+1, len(units)) {
		early++
	}
	return units[early].assignedAt
}

// sortPlayers takes the strays out of a reading, and groups the rest by the weights that they were assigned under.
// A player in a variant that had no weight is a stray too if strays are few. If they are many, the weights are wrong.
func (b *builder) sortPlayers(r *reading) {
	r.splitOf = make([]int, r.rows)
	places := map[string]int{}
	var previous *unit
	undefined := func(u *unit) bool { return !slices.Contains(b.Variants, u.variant) }
	for _, u := range r.units {
		if previous != nil && maps.Equal(u.weights, previous.weights) &&
			b.definition.revisions.InForce(u.assignedAt) == b.definition.revisions.InForce(previous.assignedAt) {
			r.splitOf[u.row] = r.splitOf[previous.row]
			continue
		}
		s := b.splitFor(u)
		key := fmt.Sprintf("%.5g", s.shares)
		if _, known := places[key]; !known {
			places[key], r.splits = len(r.splits), append(r.splits, s)
		}
		r.splitOf[u.row], previous = places[key], u
		r.splits[places[key]].assumed = r.splits[places[key]].assumed && s.assumed
	}

	stray := func(u *unit) bool {
		return undefined(u) || r.splits[r.splitOf[u.row]].shares[slices.Index(b.Variants, u.variant)] == 0
	}
	if r.strays = those(r.units, stray); len(r.strays) > 1 && !few(len(r.strays), len(r.units)) {
		stray = undefined
		r.strays = those(r.units, stray)
	}
	r.units = slices.DeleteFunc(r.units, stray)
	for _, u := range r.units {
		r.splits[r.splitOf[u.row]].players++
	}
}

// splitFor returns the weights logged with a player's assignment, or else those that the config then had, or else equal ones.
func (b *builder) splitFor(u *unit) *split {
	s := &split{shares: make([]float64, len(b.Variants)), first: u.assignedAt}
	for _, weights := range []map[string]float64{u.weights, b.definition.weightsAt(u.assignedAt)} {
		var total float64
		for _, name := range b.Variants {
			total += weights[name]
		}
		if total > 0 {
			for i, name := range b.Variants {
				s.shares[i] = weights[name] / total
			}
			return s
		}
	}
	for i := range s.shares {
		s.shares[i] = 1 / float64(len(s.shares))
	}
	s.assumed = true
	return s
}

// those returns the units of which something holds.
func those(units []*unit, holds func(*unit) bool) (found []*unit) {
	for _, u := range units {
		if holds(u) {
			found = append(found, u)
		}
	}
	return found
}
