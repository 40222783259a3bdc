package story

import (
	"cmp"
	"slices"
	"strings"
)

// Step is what a story_action event says of one action. All but the command is
// optional. A last step with no verb only says what the player is looking at.
type Step struct {
	Command
	At        string         // the passage that the action was taken in
	Index     *int           // of the choice among those offered, from 0
	Offered   []string       // the choices that were shown
	Variables map[string]any // as encoding/json decodes them, at the time of the choice
	Seed      *int64         // of the story's random numbers, on the first step
	Flow      string         // of an ink story, or "" for its default flow
}

// Text returns the text of the choice that was taken, if the step gives it.
func (s *Step) Text() (text string, known bool) {
	switch {
	case len(s.Args) > 0:
		return s.Args[0], true
	case s.Index != nil && *s.Index >= 0 && *s.Index < len(s.Offered):
		return s.Offered[*s.Index], true
	}
	return "", false
}

// shortestCut is the least that a game cuts a long text to, in bytes.
const shortestCut = 200

// SameText reports whether a choice's text was logged as the given one, which
// may differ in white space, be cut short, or have … for no text at all.
func SameText(logged, text string) bool {
	if logged == text {
		return true
	}
	logged, text = strings.Join(strings.Fields(logged), " "), strings.Join(strings.Fields(text), " ")
	return logged == text || text == "" && logged == "…" || len(logged) >= shortestCut && strings.HasPrefix(text, strings.TrimSuffix(logged, "…"))
}

// Path is a logged trace as a story played it.
type Path struct {
	// States has one more entry than Actions: Actions[i] was taken in States[i].
	States  []State
	Actions []Action
	// Steps gives, for each action, the index of its step.
	Steps []int
	// Handovers are the game's jumps. A state is where the last of those before it led.
	Handovers []Handover
	// Impossible lists the steps that the story could not follow.
	Impossible []int
	// Astray says that the log has the last step lead somewhere that the story does not have.
	Astray bool
	// Adjusted counts the steps that were followed although they offered other choices than the story does.
	Adjusted int
}

// ReplayCommands is Replay for a story with no chance. It starts at the first
// passage that a step names, and skips the steps that are not possible.
func ReplayCommands(m Mechanics, steps []Step) Path {
	at := ""
	for _, step := range steps {
		at = cmp.Or(at, step.At)
	}
	state, known := m.Start(at)
	path := Path{States: []State{state}}
	for i, step := range steps {
		if step.Verb == "" && i == len(steps)-1 {
			break
		}
		action, possible := m.Find(state, step.Command)
		if !known || !possible {
			path.Impossible = append(path.Impossible, i)
			continue
		}
		state = m.Apply(state, action)
		path.States, path.Actions, path.Steps = append(path.States, state), append(path.Actions, action), append(path.Steps, i)
	}
	return path
}

// StepOf returns the step that a game would log for an action.
func (s *Story) StepOf(state State, a Action) Step {
	step := Step{Command: s.Command(a)}
	if (s.Kind == Ink || s.Kind == Twine) && !a.IsJump() {
		step.Index, step.Offered = new(slices.Index(s.Actions(state), a)), s.Scene(state).Exits
	}
	if s.Kind == Twine {
		step.At = s.Place(state)
	}
	return step
}
