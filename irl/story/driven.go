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
	// From is the place where the last conversation was over. It is "" if the jump cut one short, or followed an impossible step.
	From string
	To   string
}

// Driver is what [Mechanics] add if a game may start conversations in them.
type Driver interface {
	// BetweenConversations reports whether a conversation is over in s, and the game may start another.
	BetweenConversations(s State) bool
	// Has reports whether the story has a path.
	Has(path string) bool
	// Jump lists what may come of starting a path in s, or with nil before anything has run: the likeliest first, or nothing if there is no such path.
	Jump(s State, path string) []Opening
}

// BetweenConversations reports whether a conversation is over in a state, and the game may start another.
func (s *Story) BetweenConversations(state State) bool {
	driver, ok := s.Mechanics.(Driver)
	return ok && driver.BetweenConversations(state)
}

// Game says how a game drives an ink story. A value is a number, true or false, text, or nil for none.
// Where a list of values stands for one, any of them may come.
type Game struct {
	// Entries are the paths that the game may start at first, and whenever a conversation is over. If it is nil, they may be guessed.
	Entries []string `json:"entries,omitzero"`
	// Interrupts are the paths that it may start at any choice: a stitch within its own knot, and a knot anywhere.
	Interrupts []string `json:"interrupts,omitempty"`
	// Endings are the knots and stitches where stopping ends the whole story.
	Endings []string `json:"endings,omitempty"`
	// Externals are what external functions return. An empty list stands for the fallback in ink.
	Externals map[string]any `json:"externals,omitempty"`
	// Variables are what the game may set globals to before it starts the story or an entry.
	Variables map[string]any `json:"variables,omitempty"`

	// Jumps are further entries, which traces show. They do not change the story's digest.
	Jumps []string `json:"jumps,omitempty"`
	// Borrowed says that all this was written for another version, so that a name which this one lacks is passed over.
	Borrowed bool `json:"borrowed,omitempty"`
}

// IsZero reports whether nothing is said of the game.
func (g Game) IsZero() bool {
	return g.Entries == nil && len(g.Interrupts)+len(g.Endings)+len(g.Externals)+len(g.Variables)+len(g.Jumps) == 0
}
