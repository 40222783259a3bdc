package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/internal/display"
)

const (
	day = 24 * time.Hour
	// maxPhases is how many of the latest phases a report lists.
	maxPhases = 100
)

// describePhases fills in the experiment's state, and the phases that led to it.
func (b *builder) describePhases() {
	b.Days, b.Phases = b.people.days(), []Phase{}
	if b.Defined {
		w := b.definition.window()
		b.Start, b.End, b.Winner = optionalTime(w.From), optionalTime(w.Until), b.definition.latest().Winner
		b.State, b.Traffic = stateAt(b.ComputedAt, b.Start, b.End, b.Winner), &b.definition.revisions.Latest().Traffic
		b.Phases = configuredPhases(b.definition.revisions, w)
	}
	if own := b.loggedPhases(); len(b.Phases) < 2 && len(own) > 1 {
		b.Phases = own
	}
	b.Phases = b.Phases[max(len(b.Phases)-maxPhases, 0):]
	if b.isHoldout() {
		for _, e := range b.definition.Experiments {
			if e.Winner != "" {
				b.Shipped = append(b.Shipped, e.ID+": "+e.Winner)
			}
		}
	}
}

// isHoldout reports whether the report compares everyone else with the players who were held out.
func (r *Report) isHoldout() bool {
	return r.Experiment == experiment.HoldoutID && r.Control == experiment.HeldOut
}

// stateAt returns the state of an experiment whose events count from start to end, either of which may be nil.
func stateAt(now time.Time, start, end *time.Time, winner string) experiment.State {
	d := experiment.Definition{Winner: winner}
	if end != nil {
		d.End = *end
	}
	if start != nil && (end == nil || end.After(now)) { // one that was dropped before its start has ended
		d.Start = *start
	}
	return d.StateAt(now)
}

// days counts the whole days that the reading has had players.
func (r *reading) days() int {
	first := firstJoined(r.units)
	if first.IsZero() {
		return 0
	}
	return int(r.window.Length(first, r.horizon) / day)
}

// configuredPhases lists the phases of an experiment's history that lie in its window.
func configuredPhases(history experiment.Revisions, w experiment.Window) (phases []Phase) {
	all := slices.DeleteFunc(history.Phases(), func(p experiment.Phase) bool { return !w.Until.IsZero() && !p.From.Before(w.Until) })
	if len(all) == 0 { // it was over before it was logged
		all = []experiment.Phase{{State: experiment.Running, Definition: history.Latest()}}
	}
	all[0].From, all[len(all)-1].Until = w.From, w.Until
	for i, p := range all {
		d := p.Definition
		phase := Phase{
			From: optionalTime(p.From), Until: optionalTime(p.Until), Paused: p.State != experiment.Running,
			Traffic: &d.Traffic, Weights: map[string]float64{}, Summary: "Started.",
		}
		weights := d.Weights()
		for j, v := range d.Variants {
			if weights[j] > 0 {
				phase.Weights[v.Name] = weights[j] / floats.Sum(weights)
			}
		}
		switch {
		case phase.Paused:
			phase.Summary = "Paused: no events count."
		case i > 0 && phases[i-1].Paused:
			phase.Summary = strings.Join(append([]string{"Resumed."}, changes(all[i-1].Definition, d)...), " ")
		case i > 0:
			phase.Summary = strings.Join(changes(all[i-1].Definition, d), " ")
		}
		phases = append(phases, phase)
	}
	return phases
}

// changes says in sentences how one definition differs from the one before.
func changes(before, after *experiment.Definition) (sentences []string) {
	say := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	if before.Traffic != after.Traffic {
		say("Traffic went from %s to %s.", display.ShortPercent(before.Traffic), display.ShortPercent(after.Traffic))
	}
	reweighed := false
	for _, v := range after.Variants {
		was := before.Variant(v.Name)
		switch {
		case was == nil:
			say("%s was added.", v.Name)
			continue
		case v.Stopped && !was.Stopped:
			say("%s was stopped.", v.Name)
		case was.Stopped && !v.Stopped:
			say("%s was restored.", v.Name)
		}
		if !v.ServesSame(was) {
			say("What %s serves was changed.", v.Name)
		}
		reweighed = reweighed || v.Weight != was.Weight
	}
	for _, v := range before.Variants {
		if after.Variant(v.Name) == nil {
			say("%s was removed.", v.Name)
		}
	}
	if reweighed {
		say(weightsChanged)
	}
	return sentences
}

const weightsChanged = "The weights changed."

// loggedPhases lists the weights that more than a few players were assigned under, from when each was first used.
func (b *builder) loggedPhases() (phases []Phase) {
	for _, s := range b.people.splits {
		if s.players == 0 || few(s.players, len(b.people.units)) {
			continue
		}
		phase := Phase{From: optionalTime(s.first), Weights: map[string]float64{}, Summary: "Started."}
		for i, name := range b.Variants {
			phase.Weights[name] = s.shares[i]
		}
		if last := len(phases) - 1; last >= 0 {
			phases[last].Until, phase.Summary = phase.From, weightsChanged
		}
		phases = append(phases, phase)
	}
	return phases
}

// cutShort returns when a variant's comparison ended, if that was before the experiment's own events did.
func (b *builder) cutShort(variant string) *time.Time {
	if until := b.readings[variant].window.Until; !until.Equal(b.definition.window().Before(b.options.To).Until) {
		return optionalTime(until)
	}
	return nil
}
