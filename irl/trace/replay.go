package trace

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/questlog/questlog/irl/story"
)

// Replay sorts records, given in the order they arrived, into traces and plays each on s. It leaves
// out none, and returns them by player and id. Those of the other versions are played on them too.
func Replay(s *story.Story, records []Record, others ...Version) []Trace {
	type key struct{ player, trace string }
	byTrace := map[key][]Record{}
	for _, r := range records {
		byTrace[key{r.Player, r.Trace}] = append(byTrace[key{r.Player, r.Trace}], r)
	}
	traces := make([]Trace, 0, len(byTrace))
	for _, steps := range byTrace {
		traces = append(traces, replay(s, steps, others))
	}
	slices.SortFunc(traces, func(a, b Trace) int {
		return cmp.Or(strings.Compare(a.Player, b.Player), strings.Compare(a.ID, b.ID))
	})
	return traces
}

// abandonedLines is how many of a trace's abandoned lines of play are replayed: the latest.
const abandonedLines = 32

// line is the steps from a trace's beginning to one of its points, replayed.
type line struct {
	Trace
	points []int // of its steps
	steps  []int // by action: the index of its step
}

func replay(s *story.Story, records []Record, others []Version) Trace {
	t := Trace{Player: records[0].Player, ID: records[0].Trace}
	records = t.order(records)
	t.time(records)
	tree := newTree(records)
	var lines []line
	for _, tip := range append([]int{tree.last}, tree.latestAbandoned(abandonedLines)...) {
		l := line{points: tree.upTo(tip)}
		l.Trace, l.steps = t.follow(s, tree.recordsAt(l.points))
		lines = append(lines, l)
	}
	// A player who reaches an ending, goes back to try another way and leaves has not quit.
	kept := lines[max(0, slices.IndexFunc(lines, func(l line) bool { return s.Ending(l.Last()) != "" && !s.BetweenConversations(l.Last()) }))]
	kept.Undone = undoneChoices(s, kept, lines)
	kept.findVersion(s, tree.recordsAt(kept.points), others)
	return kept.Trace
}

// undoneChoices lists each choice that is on some line and not on the kept one. A single step
// that was taken back before anything came of it is a slip.
func undoneChoices(s *story.Story, kept line, lines []line) (undone []Choice) {
	if len(lines) == 1 {
		return nil
	}
	listed := map[int]bool{}
	for _, point := range kept.points {
		listed[point] = true
	}
	for _, l := range lines {
		n := len(l.points)
		if isOver := len(s.Actions(l.Last())) == 0 && !s.BetweenConversations(l.Last()); n == 0 || !isOver && (n == 1 || listed[l.points[n-2]]) {
			continue
		}
		for i, step := range l.steps {
			if !listed[l.points[step]] {
				undone = append(undone, Choice{l.States[i], l.Actions[i]})
			}
		}
		for _, point := range l.points {
			listed[point] = true
		}
	}
	return undone
}

// order drops the second copies of steps, and puts the rest in order: branch by branch, as those began.
func (t *Trace) order(records []Record) []Record {
	type branch struct {
		began         time.Time
		arrived       int
		steps, latest int
	}
	branches, seen := map[string]*branch{}, make(map[stepID]bool, len(records))
	records = slices.DeleteFunc(records, func(r Record) bool {
		if seen[r.id()] {
			t.Repeated++
			return true
		}
		b := branches[r.Branch]
		if b == nil {
			b = &branch{began: r.Time, arrived: len(branches)}
			branches[r.Branch] = b
		}
		if r.Step < b.latest {
			t.OutOfOrder++
		}
		seen[r.id()], b.steps, b.latest = true, b.steps+1, max(b.latest, r.Step)
		return false
	})
	for _, b := range branches {
		t.Missing += b.latest + 1 - b.steps
	}
	slices.SortFunc(records, func(a, b Record) int {
		if a.Branch == b.Branch {
			return cmp.Compare(a.Step, b.Step)
		}
		x, y := branches[a.Branch], branches[b.Branch]
		// The unnamed branch is the first, whatever a device's clock says.
		return cmp.Or(min(len(a.Branch), 1)-min(len(b.Branch), 1), x.began.Compare(y.began), x.arrived-y.arrived)
	})
	return records
}

func (t *Trace) time(records []Record) {
	t.Began, t.Latest = records[0].Time, records[0].Time
	for _, r := range records {
		t.longestPause = max(t.longestPause, r.Time.Sub(t.Latest))
		if r.Time.After(t.Latest) {
			t.Latest = r.Time
		}
		t.Seed = cmp.Or(t.Seed, r.Seed)
	}
}

// follow returns a copy of the trace that has played some records on s, and the index of each action's record.
func (t *Trace) follow(s *story.Story, records []Record) (Trace, []int) {
	steps := make([]story.Step, len(records))
	for i, r := range records {
		steps[i] = story.Step{Command: r.Command, At: r.At, Index: r.Index, Offered: r.Offered, Variables: r.Variables, Flow: r.Flow}
	}
	if len(steps) > 0 {
		steps[0].Seed = t.Seed
	}
	path, played := s.Replay(steps), *t
	played.States, played.Actions, played.Handovers = path.States, path.Actions, path.Handovers
	played.Impossible, played.faultless = len(path.Impossible), len(path.Actions)
	if len(path.Impossible) > 0 {
		played.faultless, _ = slices.BinarySearch(path.Steps, path.Impossible[0])
	}
	// In a world players try what cannot be done. Elsewhere an impossible last step means that we lost them.
	lost := path.Astray || len(steps) == 0 || s.Kind != story.World && slices.Contains(path.Impossible, len(steps)-1)
	played.Open = lost && s.Ending(played.Last()) == ""
	return played, path.Steps
}

// Jumps lists the paths that some records jump to, each once.
func Jumps(records []Record) []string {
	paths := map[string]bool{}
	for _, r := range records {
		if strings.EqualFold(r.Command.Verb, story.Jump) && len(r.Command.Args) > 0 {
			paths[r.Command.Args[0]] = true
		}
	}
	return slices.Sorted(maps.Keys(paths))
}
