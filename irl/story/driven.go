package story

// The verbs of steps that are not a player's choice.
const (
	// Jump is the game's sending the story to the path that is its first argument.
	Jump = "jump"
	// Undo takes play back to just before the step that is its first argument.
	Undo = "undo"
)

// byGame is the verb of an action that stands for a jump.
const byGame = 255

// JumpTo returns the action that stands for the game's jumping to a path. Only a [Story], and not its [Mechanics], can name it.
func JumpTo(path string) Action { return Action{Verb: byGame, Text: path} }

// IsJump reports whether the action is from [JumpTo].
func (a Action) IsJump() bool { return a.Verb == byGame }

// Command puts an action, or a jump, into the words of an event.
func (s *Story) Command(a Action) Command {
	if a.IsJump() {
		return Command{Verb: Jump, Args: []string{a.Text}}
	}
	return s.Mechanics.Command(a)
}

// Handover is a jump that a trace logged.
type Handover struct {
	Before int // the index of the next action
	// From is the place where the last conversation was over. It is "" if the jump came first, or cut one short.
	From string
	To   string
}

// Driver is what [Mechanics] add if a game may start conversations in them.
type Driver interface {
	// Rests reports whether a conversation is over in s, and the game may start another.
	Rests(s State) bool
	// Jump lists what may come of starting a path in s, the likeliest first, or nothing if there is no such path.
	Jump(s State, path string) []Opening
}

// Rests reports whether a conversation is over in a state, and the game may start another.
func (s *Story) Rests(state State) bool {
	driver, ok := s.Mechanics.(Driver)
	return ok && driver.Rests(state)
}
