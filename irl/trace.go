package irl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/questlog/questlog/irl/story"
)

// Record is one story_action event.
type Record struct {
	Player  string
	Trace   string
	Step    int
	Command story.Command
	At      string // a choice story's starting passage, or ""
	Version string // of the story, or ""
}

// Trace is one playthrough, replayed on a story.
type Trace struct {
	Player, ID string
	// States has one more entry than Actions: Actions[i] leads from States[i] to States[i+1].
	States  []story.State
	Actions []story.Action
	// OtherVersion is the version that the trace was recorded on, if not the story's.
	OtherVersion string
	Faults
}

// Faults counts what was wrong with recorded steps.
type Faults struct {
	Impossible int `json:"impossible"`   // skipped, leaving the state as it was
	Repeated   int `json:"repeated"`     // a step number seen again; the first copy counts
	Missing    int `json:"missing"`      // step numbers that never came
	OutOfOrder int `json:"out_of_order"` // came after a later step, and was put in order
}

func (f *Faults) add(other Faults) {
	f.Impossible += other.Impossible
	f.Repeated += other.Repeated
	f.Missing += other.Missing
	f.OutOfOrder += other.OutOfOrder
}

func (t *Trace) last() story.State { return t.States[len(t.States)-1] }

// Replay sorts records, given in the order they arrived, into traces and plays
// each on s. It leaves out none, and returns them by player and id.
func Replay(s *story.Story, records []Record) []Trace {
	type key struct{ player, trace string }
	byTrace := map[key][]Record{}
	for _, r := range records {
		byTrace[key{r.Player, r.Trace}] = append(byTrace[key{r.Player, r.Trace}], r)
	}
	traces := make([]Trace, 0, len(byTrace))
	for _, steps := range byTrace {
		traces = append(traces, replay(s, steps))
	}
	slices.SortFunc(traces, func(a, b Trace) int {
		return cmp.Or(strings.Compare(a.Player, b.Player), strings.Compare(a.ID, b.ID))
	})
	return traces
}

func replay(s *story.Story, steps []Record) Trace {
	t := Trace{Player: steps[0].Player, ID: steps[0].Trace}
	seen, latest := make(map[int]bool, len(steps)), -1
	steps = slices.DeleteFunc(steps, func(r Record) bool {
		if seen[r.Step] {
			t.Repeated++
			return true
		}
		if r.Step < latest {
			t.OutOfOrder++
		}
		seen[r.Step], latest = true, max(latest, r.Step)
		return false
	})
	slices.SortFunc(steps, func(a, b Record) int { return cmp.Compare(a.Step, b.Step) })
	t.Missing = max(0, latest+1-len(steps))

	at := ""
	for _, r := range steps {
		at = cmp.Or(at, r.At)
		if !s.Accepts(r.Version) {
			t.OtherVersion = r.Version
		}
	}
	state, known := s.Start(at)
	t.States = []story.State{state}
	if !known {
		t.Impossible = len(steps)
		return t
	}
	for _, r := range steps {
		action, possible := s.Find(state, r.Command)
		if !possible {
			t.Impossible++
			continue
		}
		state = s.Apply(state, action)
		t.States, t.Actions = append(t.States, state), append(t.Actions, action)
	}
	return t
}

// maxNamed bounds how many left-out traces a result names.
const maxNamed = 50

// Intake accounts for the traces that training was given.
type Intake struct {
	Traces int `json:"traces"` // used
	Steps  int `json:"steps"`  // in those
	Faults     // in all traces of this version of the story
	// OtherVersions counts the traces left out for being recorded on another version, by version.
	OtherVersions map[string]int `json:"other_versions,omitempty"`
	// Broken counts the traces left out for being more than half impossible.
	Broken int `json:"broken"`
	// LeftOut names the first of the broken traces.
	LeftOut []LeftOut `json:"left_out,omitempty"`
}

// LeftOut is a trace that training did not use.
type LeftOut struct {
	Player string `json:"player"`
	Trace  string `json:"trace"`
	Reason string `json:"reason"`
}

// Usable returns the traces that can be learned from, and accounts for the rest.
func Usable(traces []Trace) ([]*Trace, Intake) {
	var usable []*Trace
	in := Intake{OtherVersions: map[string]int{}}
	for i := range traces {
		t := &traces[i]
		if t.OtherVersion != "" {
			in.OtherVersions[t.OtherVersion]++
			continue
		}
		in.add(t.Faults)
		if t.Impossible > len(t.Actions) {
			if in.Broken++; in.Broken <= maxNamed {
				in.LeftOut = append(in.LeftOut, LeftOut{t.Player, t.ID,
					fmt.Sprintf("%d of its %d steps are impossible in the story", t.Impossible, t.Impossible+len(t.Actions))})
			}
			continue
		}
		usable = append(usable, t)
		in.Traces++
		in.Steps += len(t.Actions)
	}
	return usable, in
}
