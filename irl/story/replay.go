package story

import (
	"cmp"
	"slices"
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
}

// Path is a logged trace as a story played it.
type Path struct {
	// States has one more entry than Actions: Actions[i] was taken in States[i].
	States  []State
	Actions []Action
	// Steps gives, for each action, the index of its step.
	Steps []int
	// Impossible counts the steps that the story could not follow.
	Impossible int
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
			path.Impossible++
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
	if s.Kind == Ink || s.Kind == Twine {
		step.Index, step.Offered = new(slices.Index(s.Actions(state), a)), s.Scene(state).Exits
	}
	if s.Kind == Twine {
		step.At = s.Place(state)
	}
	return step
}
