package story

// Inspector is what [Mechanics] add if a check must go further than a model's moves do.
type Inspector interface {
	Inspect() Inspection
}

// Inspection goes through a story for one goroutine, with states that leave out what only features read.
type Inspection interface {
	// Openings is as [Story.Openings], and reports whether there may be others.
	Openings() (openings []Opening, partial bool)
	// Moves is as [Mechanics.Moves], but goes to more trouble to list every outcome. It
	// also lists the jumps that the game may make, and the links that lead on from an ending.
	Moves(s State, m *Moves)
	// MayStop reports whether play may rightly stop in s, although it is no ending.
	MayStop(s State) bool
}

// CodeInspection is the [Inspection] of a story whose code is run. It remembers what it and its probes ran.
type CodeInspection interface {
	Inspection
	// MayEnd is false if no path from s leads to an ending, whatever its conditions.
	MayEnd(s State) bool
	// Possible says which passages and choices some path from the start leads to, whatever its conditions.
	Possible() (passages, choices []bool)
	// Unshown lists the text that nothing so far has shown, but for that of choices which nothing has taken.
	Unshown() []Excerpt
	// Probe returns a new probe, which another goroutine may use.
	Probe() Probe
	// Dimensions says how its probes number things.
	Dimensions() Dimensions
	// OptionOf numbers a choice or a jump as its probes do, or returns -1.
	OptionOf(a Action) int32
	// Beyond lists some of the choices that may soon be offered if a condition has a result, and not if it has the other.
	Beyond(condition int32, held bool) []int32
}

// Excerpt is the beginning of some of a passage's text.
type Excerpt struct {
	Passage int
	Text    string
}

// Dimensions are the counts of the things that a [Probe] numbers from 0.
type Dimensions struct {
	// Options are first the story's choices, in order, and then its own beginning and the game's jumps.
	Options    int
	Conditions int
	Values     int // classes of the values that globals may have
	Changes    int // each thing that a condition may read has two: 2n for its falling, and 2n+1 for its rising
}

// Probe is one playthrough with real random numbers, which tells a search what each turn came near to.
type Probe interface {
	// Begin goes to before the story's beginning.
	Begin(seed int64)
	// Options lists what can be done now. It is valid until the probe moves.
	Options() []int32
	// Take runs the i-th option. The game's answers follow from luck. With a limit above 0,
	// a turn that takes more work than that is cut short. The result is valid until the next call.
	Take(i int, luck uint64, limit int) *Reading
	// Step describes what Take last did.
	Step() RouteStep
	// State is as an [Inspection] would have it. It is valid until the next call.
	State() State
	// Save returns where the probe is, for any probe of the inspection to go back to.
	Save() Snapshot
	Restore(Snapshot)
	// SnapshotBytes is about how large a snapshot would be.
	SnapshotBytes() int
}

// Careful sorts the numbers that seed a [Probe]'s turn, whose answers from the game follow from luck/Careful.
// At a multiple of it all the code runs. At any other, what only makes text is skipped.
const Careful = 16

// Snapshot is a saved [Probe].
type Snapshot any

// Reading is what a [Probe] saw of one turn.
type Reading struct {
	Work                 int
	Breadth              int  // how many of the places that the story counts have been visited
	Cut                  bool // at the limit of work, so that the probe cannot go on
	Asked                bool // the game was asked for something, so that luck mattered
	Passed               []int32
	Place                int32 // the passage that it stopped in
	Ending               string
	BetweenConversations bool
	Fault                string
	Runaway              bool // the fault is that the turn would not end
	Conditions           []Condition
	Values               []int32
	Changes              []int32
}

// Condition is one test that a turn made.
type Condition struct {
	ID   int32
	Held bool
	// Gap says how far it was from the other result, from 1, and Wants which changes would bring that nearer.
	Gap   uint32
	Wants []int32
}
