package experiment

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"time"
)

// A Revision is what a config said of an experiment, from the time that it came into force.
type Revision struct {
	At time.Time
	// Definition is nil if the config did not have the experiment.
	Definition *Definition
}

// Revisions is an experiment's logged history, oldest first. The first has a definition.
type Revisions []Revision

// Latest returns the last definition. The revisions must not be empty.
func (r Revisions) Latest() *Definition {
	for _, revision := range slices.Backward(r) {
		if revision.Definition != nil {
			return revision.Definition
		}
	}
	return nil
}

// InForce returns the index of the last revision with a definition at a time, or -1 if the time is before them all.
func (r Revisions) InForce(t time.Time) int {
	i, _ := slices.BinarySearchFunc(r, t.Add(time.Nanosecond), func(r Revision, t time.Time) int { return r.At.Compare(t) })
	for i--; i >= 0 && r[i].Definition == nil; {
		i--
	}
	return i
}

// A Span runs from From up to, not including, Until. A zero time is no limit.
type Span struct{ From, Until time.Time }

// A Phase is a span in which an experiment had one state, and one split of the same players among the same variants.
type Phase struct {
	Span
	// State is Ended while the config does not have the experiment.
	State      State
	Definition *Definition
}

// Phases returns the experiment's phases in order, with no time between them. They begin with the first
// revision, or at the latest definition's start if that is later. The last has no end.
func (r Revisions) Phases() []Phase {
	var phases []Phase
	var d *Definition
	start := r.Latest().Start
	for i, revision := range r {
		moments := []time.Time{later(revision.At, start)}
		if revision.Definition != nil {
			d = revision.Definition
			moments = append(moments, d.Start, d.End)
		}
		for _, at := range moments {
			if at.Before(moments[0]) || i+1 < len(r) && !at.Before(r[i+1].At) {
				continue
			}
			phase := Phase{Span{From: at}, d.StateAt(at), d}
			if revision.Definition == nil && phase.State != Shipped {
				phase.State = Ended
			}
			if len(phases) > 0 {
				last := &phases[len(phases)-1]
				if last.continuesAs(phase) {
					continue
				}
				last.Until = at
			}
			phases = append(phases, phase)
		}
	}
	return phases
}

func (p Phase) continuesAs(next Phase) bool {
	a, b := p.Definition, next.Definition
	if p.State != Running || next.State != Running {
		return p.State == next.State && a.Winner == b.Winner
	}
	return a.Traffic == b.Traffic && a.When.String() == b.When.String() && slices.EqualFunc(a.Variants, b.Variants, func(x, y Variant) bool {
		return x.Name == y.Name && x.Weight == y.Weight && x.Stopped == y.Stopped && x.ServesSame(&y)
	})
}

// A Window is when events count: within its span, and in none of its gaps.
type Window struct {
	Span
	Gaps []Span
}

// Window returns when the experiment's events count. Time before the first revision does, for
// the sake of imported events, and the latest definition's start and end apply to it.
func (r Revisions) Window() Window {
	return r.window(func(Phase) bool { return true })
}

// Compared returns when events count in the comparison of two variants whose first players joined at a time.
// It leaves out the times when either was stopped or removed, and ends for good once what sets them apart has changed.
func (r Revisions) Compared(variant, control string, since time.Time) Window {
	var first *Definition
	changed := false
	return r.window(func(p Phase) bool {
		if !p.Until.IsZero() && !p.Until.After(since) {
			return true
		}
		x, y := p.Definition.Variant(variant), p.Definition.Variant(control)
		if x == nil || y == nil || x.Stopped || y.Stopped {
			return false
		}
		if first == nil {
			first = p.Definition
		}
		changed = changed || !sameContrast(first.Variant(variant), first.Variant(control), x, y)
		return !changed
	})
}

// window leaves out the phases that are not running, and those of the rest that do not count, which it asks in order.
func (r Revisions) window(counts func(Phase) bool) Window {
	latest := r.Latest()
	w := Window{Span: Span{From: latest.Start}}
	for _, phase := range r.Phases() {
		switch last := len(w.Gaps) - 1; {
		case phase.State == Running && counts(phase):
		case last >= 0 && w.Gaps[last].Until.Equal(phase.From):
			w.Gaps[last].Until = phase.Until
		default:
			w.Gaps = append(w.Gaps, phase.Span)
		}
	}
	if last := len(w.Gaps) - 1; last >= 0 && w.Gaps[last].Until.IsZero() {
		w.Until, w.Gaps = w.Gaps[last].From, w.Gaps[:last]
	}
	return w.Before(latest.End)
}

// Before returns the part of the window that is before a time, or all of it for the zero time.
func (w Window) Before(t time.Time) Window {
	if t.IsZero() || !w.Until.IsZero() && !t.Before(w.Until) {
		return w
	}
	cut := Window{Span: Span{w.From, t}}
	for _, gap := range w.Gaps {
		switch {
		case gap.Until.Before(t):
			cut.Gaps = append(cut.Gaps, gap)
		case gap.From.Before(t):
			cut.Until = gap.From
		}
	}
	return cut
}

// Equal reports whether two windows hold the same times.
func (w Window) Equal(other Window) bool {
	same := func(a, b Span) bool { return a.From.Equal(b.From) && a.Until.Equal(b.Until) }
	return same(w.Span, other.Span) && slices.EqualFunc(w.Gaps, other.Gaps, same)
}

// Length returns how much of the time from one moment to another is in the window.
func (w Window) Length(from, until time.Time) time.Duration {
	within := func(s Span) time.Duration {
		end := until
		if !s.Until.IsZero() && s.Until.Before(until) {
			end = s.Until
		}
		return max(end.Sub(later(s.From, from)), 0)
	}
	length := within(w.Span)
	for _, gap := range w.Gaps {
		length -= within(gap)
	}
	return length
}

func later(a, b time.Time) time.Time {
	if a.Before(b) {
		return b
	}
	return a
}

// ServesSame reports whether two variants give a player the same director and params.
func (v *Variant) ServesSame(other *Variant) bool {
	return reflect.DeepEqual(v.serving(), other.serving())
}

// serving returns the variant's values, decoded so that their spelling in JSON does not matter. The director's name is empty.
func (v *Variant) serving() map[string]any {
	values := map[string]any{"": v.Director}
	for name, raw := range v.Params {
		var value any
		_ = json.Unmarshal(raw, &value) // params are valid JSON
		values[name] = value
	}
	return values
}

// sameContrast reports whether x2 differs from y2 just as x1 does from y1. A value that
// is changed on both sides alike is like any other change to the game, and spoils nothing.
func sameContrast(x1, y1, x2, y2 *Variant) bool {
	differences := func(x, y map[string]any) map[string][2]any {
		found := map[string][2]any{}
		for _, name := range slices.Concat(slices.Collect(maps.Keys(x)), slices.Collect(maps.Keys(y))) {
			if !reflect.DeepEqual(x[name], y[name]) {
				found[name] = [2]any{x[name], y[name]}
			}
		}
		return found
	}
	return reflect.DeepEqual(differences(x1.serving(), y1.serving()), differences(x2.serving(), y2.serving()))
}
