package story

import "math/rand/v2"

// Teller is what [Mechanics] add if the text depends on the whole playthrough, and not on the state alone.
type Teller interface {
	// Tell begins a playthrough whose random numbers follow from seed.
	Tell(seed int64) Telling
}

// Telling is one playthrough of a story that is played by choices.
type Telling interface {
	// Turn gives what the player sees now.
	Turn() Turn
	// Choose takes one of the turn's choices.
	Choose(i int)
}

// Turn is what a story shows between two choices.
type Turn struct {
	Text     string
	Choices  []string
	Commands []Command // one for each choice
	Place    string
	Ending   string // if the story ends here
	Fault    string // if it stops here with a runtime error
}

// Tell begins a playthrough at a passage, or with "" at the start. It reports false for an unknown passage.
func (s *Story) Tell(at string, seed int64) (Telling, bool) {
	if teller, ok := s.Mechanics.(Teller); ok {
		return teller.Tell(seed), at == ""
	}
	state, known := s.Start(at)
	return &walk{story: s, state: state, rng: rand.New(rand.NewPCG(uint64(seed), 0))}, known
}

// walk tells a story whose states have all its text.
type walk struct {
	story *Story
	state State
	rng   *rand.Rand
}

func (w *walk) Turn() Turn {
	s, scene := w.story, w.story.Scene(w.state)
	turn := Turn{Text: scene.Text, Choices: []string{}, Place: scene.Place, Ending: s.Ending(w.state), Fault: s.Fault(w.state)}
	if turn.Text != "" {
		turn.Text += "\n"
	}
	for _, a := range s.Actions(w.state) {
		turn.Choices, turn.Commands = append(turn.Choices, s.Words(a)), append(turn.Commands, s.Command(a))
	}
	return turn
}

func (w *walk) Choose(i int) {
	if !w.story.Random {
		w.state = w.story.Apply(w.state, w.story.Actions(w.state)[i])
		return
	}
	var moves Moves
	w.story.Moves(w.state, &moves)
	w.state = moves.Draw(i, w.rng.Float64())
}
