package wording

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/internal/display"
)

// maxPhases is how many of the latest phases a report lists.
const maxPhases = 100

// describePhases fills in the phases that led to the experiment's state.
func (r *Report) describePhases(d *analysis.Design) {
	if r.Phases = []Phase{}; r.Defined {
		r.Phases = configuredPhases(d.Revisions, d.Window())
	}
	if own := r.loggedPhases(); len(r.Phases) < 2 && len(own) > 1 {
		r.Phases = own
	}
	r.Phases = r.Phases[max(len(r.Phases)-maxPhases, 0):]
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
			From: analysis.OptionalTime(p.From), Until: analysis.OptionalTime(p.Until), Paused: p.State != experiment.Running,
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
	if when := after.When.String(); when != before.When.String() {
		say("Who qualifies went from %s to %s.", cmp.Or(before.When.String(), "everyone"), cmp.Or(when, "everyone"))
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
func (r *Report) loggedPhases() (phases []Phase) {
	for _, s := range r.Splits {
		phase := Phase{From: analysis.OptionalTime(s.From), Weights: s.Shares, Summary: "Started."}
		if last := len(phases) - 1; last >= 0 {
			phases[last].Until, phase.Summary = phase.From, weightsChanged
		}
		phases = append(phases, phase)
	}
	return phases
}
