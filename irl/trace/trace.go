// Package trace turns logged steps into playthroughs of a story, and counts where those went.
package trace

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/questlog/questlog/irl/story"
)

// Record is one story_action event.
type Record struct {
	Player  string
	Trace   string
	Step    int
	Command story.Command
	At      string    // the passage that it was taken in, or ""
	Version string    // of the story, or ""
	Time    time.Time // or zero

	// What an ink or Twine story adds, as in [story.Step].
	Index     *int
	Offered   []string
	Variables map[string]any
	Seed      *int64
}

// Trace is one playthrough, replayed on a story.
type Trace struct {
	Player, ID string
	// States has one more entry than Actions: Actions[i] was taken in States[i].
	States  []story.State
	Actions []story.Action
	// OtherVersion is the version that the trace was recorded on, if not the story's.
	OtherVersion string
	// Open says that the player may have gone on from the last state, so that stopping there is not quitting.
	Open bool
	Faults

	faultless    int // actions before the first impossible step
	Ignored      int // actions at the end that do not count in a likelihood
	latest       time.Time
	longestPause time.Duration
}

// Faults counts what was wrong with recorded steps.
type Faults struct {
	Impossible int `json:"impossible"`   // skipped, leaving the state as it was
	Repeated   int `json:"repeated"`     // a step number seen again; the first copy counts
	Missing    int `json:"missing"`      // step numbers that never came
	OutOfOrder int `json:"out_of_order"` // came after a later step, and was put in order
}

func (f *Faults) Add(other Faults) {
	f.Impossible += other.Impossible
	f.Repeated += other.Repeated
	f.Missing += other.Missing
	f.OutOfOrder += other.OutOfOrder
}

func (t *Trace) Last() story.State { return t.States[len(t.States)-1] }

func (t *Trace) Counted() int { return len(t.Actions) - t.Ignored }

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

	logged := make([]story.Step, len(steps))
	for i, r := range steps {
		logged[i] = story.Step{Command: r.Command, At: r.At, Index: r.Index, Offered: r.Offered, Variables: r.Variables, Seed: r.Seed}
		if !s.Accepts(r.Version) {
			t.OtherVersion = r.Version
		}
		if i > 0 {
			t.longestPause = max(t.longestPause, r.Time.Sub(t.latest))
		}
		if r.Time.After(t.latest) {
			t.latest = r.Time
		}
	}
	path := s.Replay(logged)
	t.States, t.Actions, t.Impossible = path.States, path.Actions, path.Impossible
	for t.faultless < len(path.Steps) && path.Steps[t.faultless] == t.faultless {
		t.faultless++
	}
	// In a world players try what cannot be done. Elsewhere an impossible last step means that we lost them.
	t.Open = s.Kind != story.World && s.Ending(t.Last()) == "" && !slices.Contains(path.Steps, len(steps)-1)
	return t
}

// humanPause is a pause that people make. Traces without one are simulated, or are stamped when they are over.
const humanPause = 10 * time.Second

// MarkInPlay opens the traces that may still be going on at a time: those that have been silent for
// less than twice the longest pause of 19 traces in 20, and for less than longest.
func MarkInPlay(s *story.Story, traces []Trace, now time.Time, longest time.Duration) {
	var pauses []time.Duration
	for _, t := range traces {
		if len(t.Actions) > 1 {
			pauses = append(pauses, t.longestPause)
		}
		if t.latest.After(now) {
			now = t.latest
		}
	}
	if slices.Sort(pauses); len(pauses) == 0 || pauses[len(pauses)*19/20] < humanPause {
		return
	}
	longest = 2 * min(longest/2, pauses[len(pauses)*19/20])
	for i := range traces {
		t := &traces[i]
		t.Open = t.Open || now.Sub(t.latest) < longest && len(s.Actions(t.Last())) > 0
	}
}
