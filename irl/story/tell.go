package story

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
	Text    string
	Choices []string
	Place   string
	Ending  string // if the story ends here
	Fault   string // if it stops here with a runtime error
}
