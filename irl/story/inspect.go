package story

// Inspector is what [Mechanics] add if they run code, and can say more of it than their moves show.
type Inspector interface {
	Inspect() Inspection
}

// Inspection goes through a story for one goroutine, with states that leave out
// what only features read, and remembers what it ran.
type Inspection interface {
	// Openings is as [Story.Openings], and reports whether there may be others.
	Openings() (openings []Opening, partial bool)
	// Moves is as [Mechanics.Moves], but goes to more trouble to list every outcome.
	Moves(s State, m *Moves)
	// MayEnd is false if no path from s leads to an ending, whatever its conditions.
	MayEnd(s State) bool
	// Possible says which passages and choices some path from the start leads to, whatever its conditions.
	Possible() (passages, choices []bool)
	// Unshown lists the text that no move so far has shown, but for that of choices which none has taken.
	Unshown() []Excerpt
}

// Excerpt is the beginning of some of a passage's text.
type Excerpt struct {
	Passage int
	Text    string
}
