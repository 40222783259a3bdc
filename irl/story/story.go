// Package story describes interactive stories as Markov decision processes.
//
// Each kind of story has a package below this one that implements [Mechanics],
// and package load reads any of them. A [Story] is immutable and safe for
// concurrent use.
package story

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

// MaxBytes limits a story file.
const MaxBytes = 16 << 20

// State is everything that rules and features read, packed into a few words.
// Their number varies from state to state in ink and Twine stories.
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
	Verb uint8
	A, B int32
	Text string
}

// Choose is the one verb of every kind of story but a world.
const Choose = "choose"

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
	// OfPlace marks a feature that the author did not name: a passage has it for being that passage.
	OfPlace bool
	// Habit says that it is of the interface and not of the story. Models allow for it, and state no preference for it.
	Habit bool
}

// Term is one non-zero entry of a feature vector.
type Term struct {
	Feature int
	Value   float64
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
	// Start returns the likeliest first state. A choice or Twine story may start at another passage;
	// "" is the story's own start. It reports false for an unknown passage.
	Start(at string) (State, bool)
	// Actions lists everything possible in s. An ending has no actions.
	Actions(s State) []Action
	// Moves fills m with the same actions as Actions, only counting the idle ones.
	Moves(s State, m *Moves)
	// Apply returns the likeliest state after an action that is possible in s.
	Apply(s State, a Action) State
	// Find returns the action that c names, if it is possible in s.
	Find(s State, c Command) (Action, bool)
	// Command is the inverse of Find.
	Command(a Action) Command
	// Key names an action in a way that outlasts edits to other parts of the story.
	// It tells apart choices that share a text.
	Key(a Action) string
	// Replay plays the steps of one logged trace, given in order.
	Replay(steps []Step) Path
	// Future returns the part of s that later moves depend on, which is a state
	// too. The rest records the step that led to s, for Change, Reached and Passed.
	Future(s State) State
	// Change appends φ(to) − φ(from) to dst, where a move leads from one to the other.
	// With a nil from it appends φ(to), which is empty if the story has only changes.
	// A feature may appear in several terms, which add up.
	Change(dst []Term, from, to State) []Term
	// IdleChange is the change in features that an action with no effect counts as.
	IdleChange() []Term
	// Reached appends the indexes of the plot points that s shows to be reached.
	// Only a world shows more than those of the last step.
	Reached(dst []int, s State) []int
	// Passed appends the indexes of the passages that the last step went through, in order.
	Passed(dst []int, s State) []int
	// Fault gives the runtime error that the story stopped with in s, or "".
	Fault(s State) string
	// Ending names the ending that s is, or returns "".
	Ending(s State) string
	// Place names the room or passage of s.
	Place(s State) string
	// Scene describes s for a player.
	Scene(s State) Scene
}

// PlotPoint is an event that matters to the story.
type PlotPoint struct {
	Name string
	Text string
}

// Passage is a passage, a room, or a knot or stitch of ink.
type Passage struct {
	Name string
	Position
	// Indirect says that it is shown inside others, or reached from a menu, where moves do not lead.
	Indirect bool
	// Guarded says that every way to it has a condition which is not run.
	Guarded bool
	// Epilogue says that it is only reached after an ending, where traces are no longer followed.
	Epilogue bool
}

// Option is a choice as the author wrote it.
type Option struct {
	Key     string // as Mechanics.Key gives it
	Text    string
	Passage int // its index
}

// Position is a line of a story's source. Compiled ink and published HTML have none.
type Position struct {
	File string `json:"file,omitempty"` // within the story's folder, if it is one
	Line int    `json:"line,omitempty"`
}

func (p Position) String() string {
	switch {
	case p.Line == 0:
		return ""
	case p.File == "":
		return fmt.Sprintf("line %d", p.Line)
	}
	return fmt.Sprintf("%s, line %d", p.File, p.Line)
}

// Problem is a fault in a story's source.
type Problem struct {
	Position
	Message string `json:"message"`
}

// ProblemAt returns a fault at a line, or at none if that is 0.
func ProblemAt(line int, format string, args ...any) Problem {
	return Problem{Position{Line: line}, fmt.Sprintf(format, args...)}
}

func (p Problem) Error() string {
	if p.Line == 0 {
		return p.Message
	}
	return fmt.Sprintf("%s: %s", p.Position, p.Message)
}

// Kind tells the forms of story apart.
type Kind string

// The kinds of story.
const (
	World  Kind = "world"
	Choice Kind = "choice"
	Ink    Kind = "ink"
	Twine  Kind = "twine"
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
	// Fingerprint is the version that the loggers work out by themselves, for an ink or Twine story.
	Fingerprint string
	// Others are the other versions of the story that the config says are being played.
	Others []*Story
	// Source is all that it takes, with the ID, to parse the story again.
	Source []byte
	// Game is what the config says of the game that runs an ink story.
	Game Game
	// Entries are the paths that the game may start, as the config has them or as they were guessed.
	Entries []string
	// Assumptions are sentences that say what was guessed about the game, or not understood in the story.
	Assumptions []string
	// Random says that an action may have several outcomes.
	Random bool
	// ComputesNames says that code which is not run may lead to any passage.
	ComputesNames bool
	// SkipsConditions says that some links have conditions which are not run, and are taken to hold.
	SkipsConditions bool

	Features   []Feature
	PlotPoints []PlotPoint
	Endings    []string
	// GuessedEndings are the ink knots that may stop at -> DONE, in a story that also has -> END.
	GuessedEndings []string
	Passages       []Passage
	Choices        []Option // none in a world
	// Warnings are faults that do not stop the story from being played.
	Warnings []Problem
}

// Words gives an action as a player would name it: a choice's text, or a world's command.
func (s *Story) Words(a Action) string { return strings.TrimPrefix(s.Command(a).String(), Choose+" ") }

// Accepts reports whether a trace recorded on the given version belongs to this
// story. A trace that names no version is taken to.
func (s *Story) Accepts(version string) bool {
	return slices.Contains([]string{"", s.Version, s.Digest, s.Fingerprint}, version)
}
