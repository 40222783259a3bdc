package experiment_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/questlog/questlog/experiment"
)

func june(day int) time.Time { return time.Date(2026, 6, day, 0, 0, 0, 0, time.UTC) }

// revised returns a revision of an experiment with three variants, after some edits.
func revised(day int, edits ...func(*experiment.Definition)) experiment.Revision {
	d := &experiment.Definition{Traffic: 1}
	for i, name := range []string{"a", "b", "c"} {
		d.Variants = append(d.Variants, experiment.Variant{Name: name, Weight: 1, Params: experiment.Params{"steps": json.RawMessage(fmt.Sprint(i))}})
	}
	for _, edit := range edits {
		edit(d)
	}
	return experiment.Revision{At: june(day), Definition: d}
}

// daysOf writes a window's start, gaps and end as days of June.
func daysOf(w experiment.Window) string {
	day := func(t time.Time) string {
		if t.IsZero() {
			return ""
		}
		return fmt.Sprint(t.Day())
	}
	text := day(w.From) + ".."
	for _, gap := range w.Gaps {
		text += day(gap.From) + " " + day(gap.Until) + ".."
	}
	return text + day(w.Until)
}

func TestWindowsFollowWhatTheStudioDid(t *testing.T) {
	type edit = func(*experiment.Definition)
	var (
		dropped = func(day int) experiment.Revision { return experiment.Revision{At: june(day)} }
		starts  = func(day int) edit { return func(d *experiment.Definition) { d.Start = june(day) } }
		ends    = func(day int) edit { return func(d *experiment.Definition) { d.End = june(day) } }
		serves  = func(variant, param, value string) edit {
			return func(d *experiment.Definition) { d.Variant(variant).Params[param] = json.RawMessage(value) }
		}
		stopB   = func(d *experiment.Definition) { d.Variant("b").Stopped = true }
		removeB = func(d *experiment.Definition) { d.Variants = append(d.Variants[:1], d.Variants[2]) }
		ramp    = func(d *experiment.Definition) { d.Traffic, d.Variants[1].Weight = 0.5, 9 }
		ship    = func(d *experiment.Definition) { d.Winner = "b" }
	)
	// The first players join on the 6th. The windows are the experiment's, b's against a, and c's against a.
	for name, c := range map[string]struct {
		later []experiment.Revision
		want  string
	}{
		"a restart of the service":  {[]experiment.Revision{revised(9)}, ".., .., .."},
		"a ramp":                    {[]experiment.Revision{revised(9, ramp)}, ".., .., .."},
		"a stopped variant":         {[]experiment.Revision{revised(9, stopB)}, ".., ..9, .."},
		"a removed variant":         {[]experiment.Revision{revised(9, removeB), dropped(12)}, "..12, ..9, ..12"},
		"stopped, then restored":    {[]experiment.Revision{revised(9, stopB), revised(11)}, ".., ..9 11.., .."},
		"changed, and changed back": {[]experiment.Revision{revised(9, serves("b", "steps", "7")), revised(11)}, ".., ..9, .."},
		"a changed control":         {[]experiment.Revision{revised(9, serves("a", "steps", "7"))}, ".., ..9, ..9"},
		"changed before any player": {[]experiment.Revision{revised(6, serves("b", "steps", "7"))}, ".., .., .."},
		"the same value, respelt":   {[]experiment.Revision{revised(9, serves("b", "steps", "1.0"))}, ".., .., .."},
		"a param for both sides":    {[]experiment.Revision{revised(9, serves("a", "hint", "1"), serves("b", "hint", "1"))}, ".., .., ..9"},
		"a pause":                   {[]experiment.Revision{dropped(9), dropped(10), revised(12)}, "..9 12.., ..9 12.., ..9 12.."},
		"an end that is put back":   {[]experiment.Revision{revised(7, ends(9)), revised(12, ends(20))}, "..9 12..20, ..9 12..20, ..9 12..20"},
		"an end in the past":        {[]experiment.Revision{dropped(9), revised(12, ends(8))}, "..8, ..8, ..8"},
		"a later start":             {[]experiment.Revision{dropped(7), revised(9, starts(15), serves("b", "steps", "7"))}, "15.., 15.., 15.."},
		"a winner":                  {[]experiment.Revision{revised(9, ship), dropped(12)}, "..9, ..9, ..9"},
	} {
		r := append(experiment.Revisions{revised(5)}, c.later...)
		got := fmt.Sprint(daysOf(r.Window()), ", ", daysOf(r.Compared("b", "a", june(6))), ", ", daysOf(r.Compared("c", "a", june(6))))
		if got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}

func TestPhasesBeginOnlyWhereSomethingChanged(t *testing.T) {
	half := func(d *experiment.Definition) { d.Traffic, d.End = 0.5, june(20) }
	r := experiment.Revisions{revised(1), revised(2), revised(3, half), {At: june(5)}, revised(8, half)}
	var got string
	for _, p := range r.Phases() {
		got += fmt.Sprintf("%d %s %v, ", p.From.Day(), p.State, p.Definition.Traffic)
	}
	if want := "1 running 1, 3 running 0.5, 5 ended 0.5, 8 running 0.5, 20 ended 0.5, "; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
	if days := r.Window().Length(june(2), june(25)).Hours() / 24; days != 15 {
		t.Errorf("it ran for %v days", days)
	}
}
