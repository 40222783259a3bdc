package trace

import (
	"fmt"
	"maps"
	"slices"

	"github.com/questlog/questlog/irl/story"
)

// MaxNamed bounds how many left-out traces a result names.
const MaxNamed = 50

// Intake accounts for the traces that training was given.
type Intake struct {
	Traces int `json:"traces"` // used
	Steps  int `json:"steps"`  // in those
	Faults     // in all traces of this version of the story
	// OtherVersions counts the traces left out for being recorded on another version, by version.
	OtherVersions map[string]int `json:"other_versions,omitempty"`
	// Carried counts the traces of other versions that were used, as far as they replay.
	Carried int `json:"carried,omitempty"`
	// Broken counts the traces left out for being more than half impossible.
	Broken int `json:"broken"`
	// Excess counts what was left out so that no player outweighs the rest.
	Excess Excess `json:"excess,omitzero"`
	// LeftOut names the first of the broken traces.
	LeftOut []LeftOut `json:"left_out,omitempty"`
}

// Excess is what some players sent beyond their allowance.
type Excess struct {
	Players int `json:"players"`
	Traces  int `json:"traces"` // whole
	Steps   int `json:"steps"`
}

// LeftOut is a trace that training did not use.
type LeftOut struct {
	Player string `json:"player"`
	Trace  string `json:"trace"`
	Reason string `json:"reason"`
}

// Usable returns the traces that can be learned from, and accounts for the rest.
// A trace of another version is cut at its first step that no longer replays.
func Usable(s *story.Story, traces []Trace) ([]*Trace, Intake) {
	traces = slices.Clone(traces)
	carried := CarryOver(s, traces)
	usable, in := Sound(traces)
	usable, in.Excess = limitPlayers(usable)
	in.Traces, in.Steps, in.Carried = len(usable), 0, carried
	for _, t := range usable {
		in.Steps += t.Counted() + len(t.Undone)
	}
	return usable, in
}

// Sound returns the traces of this version that are at least half possible.
func Sound(traces []Trace) ([]*Trace, Intake) {
	var usable []*Trace
	in := Intake{OtherVersions: map[string]int{}}
	for i := range traces {
		t := &traces[i]
		if t.OtherVersion != "" {
			in.OtherVersions[t.OtherVersion]++
			continue
		}
		in.Add(t.Faults)
		if t.Impossible > len(t.Actions)+len(t.Handovers) {
			if in.Broken++; in.Broken <= MaxNamed {
				in.LeftOut = append(in.LeftOut, LeftOut{t.Player, t.ID,
					fmt.Sprintf("%d of its %d steps are impossible in the story", t.Impossible, t.Impossible+len(t.Actions)+len(t.Handovers))})
			}
			continue
		}
		usable = append(usable, t)
		in.Traces++
		in.Steps += len(t.Actions)
	}
	return usable, in
}

// A player's allowance is medianMultiple times what the median player sent, or a
// hundredth of what all would send if they were the median, or the least below.
const (
	medianMultiple = 5
	leastSteps     = 20
)

// limitPlayers counts only each player's first traces and steps. Cutting by position
// leaves the choices before the cut a fair sample, which weighing long traces down would not.
func limitPlayers(traces []*Trace) ([]*Trace, Excess) {
	played, steps := map[string]int{}, map[string]int{}
	for _, t := range traces {
		played[t.Player]++
		steps[t.Player] += len(t.Actions) + len(t.Undone)
	}
	allowance := func(sent map[string]int) int {
		if len(sent) == 0 {
			return 0
		}
		return slices.Sorted(maps.Values(sent))[(len(sent)-1)/2] * max(medianMultiple, len(sent)/100)
	}
	mostTraces, mostSteps := allowance(played), max(leastSteps, allowance(steps))
	var excess Excess
	for player := range played {
		if played[player] > mostTraces || steps[player] > mostSteps {
			excess.Players++
		}
		played[player], steps[player] = 0, 0
	}
	return slices.DeleteFunc(traces, func(t *Trace) bool {
		room := mostSteps - steps[t.Player]
		if played[t.Player]++; played[t.Player] > mostTraces || room == 0 {
			excess.Traces, excess.Steps = excess.Traces+1, excess.Steps+len(t.Actions)
			return true
		}
		t.Ignored = max(0, len(t.Actions)-room)
		t.Undone = t.Undone[:min(len(t.Undone), room-t.Counted())]
		steps[t.Player] += t.Counted() + len(t.Undone)
		excess.Steps += t.Ignored
		return false
	}), excess
}
