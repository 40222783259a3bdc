// Package story reads interactive stories and plays them as deterministic
// Markov decision processes.
//
// A world story has rooms, objects, characters, topics and plot points. A choice
// story is a graph of passages. Both are written in YAML or JSON, and both
// become a [Story], which is immutable and safe for concurrent use.
package story

import (
	"encoding/binary"
	"slices"
	"strings"
)

// State is everything that rules and features read, packed into a few words.
// All states of one story have the same length.
type State []uint64

// Key returns the state as a map key.
func (s State) Key() string { return string(s.AppendKey(nil)) }

// AppendKey appends the bytes of Key to dst.
func (s State) AppendKey(dst []byte) []byte {
	for _, word := range s {
		dst = binary.LittleEndian.AppendUint64(dst, word)
	}
	return dst
}

// Action is something a player can do. Only the story that made it can read it.
type Action struct {
	verb verb
	a, b int32
}

// Command is an action in the words of a story_action event.
type Command struct {
	Verb string   `json:"verb"`
	Args []string `json:"args"`
}

func (c Command) String() string { return strings.Join(append([]string{c.Verb}, c.Args...), " ") }

// Feature is one dimension of the vector φ(s) that a reward function weighs.
type Feature struct {
	Name  string // the key in a model's weights
	Words string // completes "these players seek ..."
}

// Term is one non-zero entry of a feature vector.
type Term struct {
	Feature int
	Value   float64
}

// Moves holds what can be done in one state. It is a buffer: reuse it.
type Moves struct {
	Actions []Action // those that change the state
	Idle    int      // how many more are possible and change nothing
	width   int
	next    []uint64
}

// Next returns the state that Actions[i] leads to. It is valid until m is filled again.
func (m *Moves) Next(i int) State { return m.next[i*m.width : (i+1)*m.width] }

func (m *Moves) reset(width int) {
	m.Actions, m.next, m.Idle, m.width = m.Actions[:0], m.next[:0], 0, width
}

// Scene is a state as a player sees it.
type Scene struct {
	Place      string
	Text       string
	Objects    []string
	Inventory  []string
	Characters []string
	Topics     []string
	Wares      []string
	Exits      []string // rooms, or the choices of a passage
}

// Mechanics are the rules of a story.
type Mechanics interface {
	// Start returns the first state. A choice story may start at another passage;
	// "" is the story's own start. It reports false for an unknown passage.
	Start(at string) (State, bool)
	// Actions lists everything possible in s. An ending has no actions.
	Actions(s State) []Action
	// Moves fills m with the same actions as Actions, only counting the idle ones.
	Moves(s State, m *Moves)
	// Apply returns the state after an action that is possible in s.
	Apply(s State, a Action) State
	// Find returns the action that c names, if it is possible in s.
	Find(s State, c Command) (Action, bool)
	// Command is the inverse of Find.
	Command(a Action) Command
	// Change appends φ(to) − φ(from) to dst. With a nil from it appends φ(to).
	// A feature may appear in several terms, which add up.
	Change(dst []Term, from, to State) []Term
	// IdleChange is the change in features that an action with no effect counts as.
	IdleChange() []Term
	// Reached appends the indexes of the plot points that s shows to be reached.
	// A choice story shows only the current passage's.
	Reached(dst []int, s State) []int
	// Ending names the ending that s is, or returns "".
	Ending(s State) string
	// Place names the room or passage of s.
	Place(s State) string
	// Scene describes s for a player.
	Scene(s State) Scene

	// goal prepares a search for a plot point or an ending.
	goal(name string) (goal, bool)
}

// PlotPoint is an event that matters to the story.
type PlotPoint struct {
	Name string
	Text string
}

// Kind tells the two forms of story apart.
type Kind string

// The kinds of story.
const (
	World  Kind = "world"
	Choice Kind = "choice"
)

// Story is a parsed and checked story.
type Story struct {
	Mechanics

	ID    string
	Title string
	Kind  Kind
	// Digest identifies the content. Comments, layout, order of keys and prose do not change it.
	Digest string
	// Version is the version that the file declares, or else Digest.
	Version string
	// Source is the file that the story was parsed from.
	Source []byte

	Features   []Feature
	PlotPoints []PlotPoint
	Endings    []string
	// Warnings are faults that do not stop the story from being played.
	Warnings []Problem
}

// Accepts reports whether a trace recorded on the given version belongs to this
// story. A trace that names no version is taken to.
func (s *Story) Accepts(version string) bool {
	return slices.Contains([]string{"", s.Version, s.Digest}, version)
}
