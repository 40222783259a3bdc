// Package trace turns logged steps into playthroughs of a story, and counts where those went.
package trace

import (
	"cmp"
	"slices"
	"time"

	"github.com/questlog/questlog/irl/story"
)

// Record is one story_action event.
type Record struct {
	Player string
	Trace  string
	// Branch names a stretch of the trace whose steps are numbered by themselves, as after a saved game is loaded.
	Branch   string
	Step     int
	Command  story.Command
	At       string    // the passage that it was taken in, or ""
	Version  string    // of the story, or ""
	Time     time.Time // or zero
	Received time.Time // by Questlog, or zero

	// What an ink or Twine story adds, as in [story.Step].
	Index     *int
	Offered   []string
	Variables map[string]any
	Seed      *int64
	Flow      string
}

// Trace is one playthrough, replayed on a story.
type Trace struct {
	Player, ID string
	// States has one more entry than Actions: Actions[i] was taken in States[i].
	States  []story.State
	Actions []story.Action
	// Undone are the choices that the player made and later went back on, but for slips. They count in a likelihood:
	// without them, players who load a saved game after each death would seem to avoid danger.
	Undone []Choice
	// Handovers are the game's jumps, which are no actions of the player's.
	Handovers []story.Handover
	Seed      *int64 // of an ink story's random numbers, if it was logged
	// Began and Latest are the times of its first and last steps.
	Began, Latest time.Time
	// OtherVersion is the version that the trace was recorded on, if not the story's.
	OtherVersion string
	// Played is how it stopped on that version, if that is at hand. [Usable] keeps it only where this version differs.
	Played *Stop
	// Diverted is its last action, if that leads elsewhere now than it did, and so is not among Actions.
	Diverted *story.Action
	// Open says that the player may have gone on from the last state, so that stopping there is not quitting.
	Open bool
	Faults
	Ignored int // actions at the end that do not count in a likelihood

	faultless    int // actions before the first impossible step
	longestPause time.Duration
	// Another version that it was played on, and the places that it came to there.
	playedOn string
	visited  map[string]bool
}

// Choice is an action, and the state that it was taken in.
type Choice struct {
	State  story.State
	Action story.Action
}

// Choices lists those that count in a likelihood: the first Counted actions, and then what was undone.
func (t *Trace) Choices() []Choice {
	choices := make([]Choice, t.Counted(), t.Counted()+len(t.Undone))
	for i := range choices {
		choices[i] = Choice{t.States[i], t.Actions[i]}
	}
	return append(choices, t.Undone...)
}

// Stop is where a trace got to.
type Stop struct {
	Version, Place string
	Ending         string // or ""
	Open           bool   // as in a [Trace]

	mayGoOn bool
}

// Quit reports whether the player stopped for good, short of an ending.
func (s Stop) Quit() bool { return s.Ending == "" && !s.Open }

// Stop says where a trace that was replayed on s got to, on the version that was played.
func (t *Trace) Stop(s *story.Story) Stop {
	if t.Played != nil {
		return *t.Played
	}
	last := t.Last()
	return Stop{
		Version: cmp.Or(t.OtherVersion, s.Version), Place: s.Place(last), Ending: s.Ending(last), Open: t.Open,
		mayGoOn: len(s.Actions(last)) > 0 || s.BetweenConversations(last),
	}
}

// Logged reports whether the trace would have been logged had the player left in its first state.
// That is so if the game jumped there. Otherwise a player who takes no action leaves no trace.
func (t *Trace) Logged() bool { return len(t.Handovers) > 0 && t.Handovers[0].Before == 0 }

// Faults counts what was wrong with recorded steps.
type Faults struct {
	Impossible int `json:"impossible"`   // skipped, leaving the state as it was
	Repeated   int `json:"repeated"`     // a step number seen again; the first copy counts
	Missing    int `json:"missing"`      // step numbers that never came
	OutOfOrder int `json:"out_of_order"` // came after a later step, and was put in order
}

// Add counts in the faults of other steps.
func (f *Faults) Add(other Faults) {
	f.Impossible += other.Impossible
	f.Repeated += other.Repeated
	f.Missing += other.Missing
	f.OutOfOrder += other.OutOfOrder
}

// Last is the state that the trace got to.
func (t *Trace) Last() story.State { return t.States[len(t.States)-1] }

// Counted is how many of its first actions count in a likelihood.
func (t *Trace) Counted() int { return len(t.Actions) - t.Ignored }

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
		if t.Latest.After(now) {
			now = t.Latest
		}
	}
	if slices.Sort(pauses); len(pauses) == 0 || pauses[len(pauses)*19/20] < humanPause {
		return
	}
	longest = 2 * min(longest/2, pauses[len(pauses)*19/20])
	for i := range traces {
		t := &traces[i]
		if stop := t.Stop(s); now.Sub(t.Latest) < longest && stop.mayGoOn && stop.Ending == "" {
			if t.Open = true; t.Played != nil {
				t.Played.Open = true
			}
		}
	}
}
