package enrol

// The reasons, besides those of a person.LeftOut, that a player does not count.
const (
	// Switched players were logged under more than one variant, and Stray ones under one that the experiment did not have.
	Switched = "switched"
	Stray    = "stray"
	// InLayer players count in another experiment of the layer, which they joined first under another id.
	InLayer = "layer"
	// Unanswered players' games never had the answer that enrolled them.
	Unanswered = "unanswered"
	// Overridden players have at some time had their variant chosen for them in the config.
	Overridden = "override"
	// TooLate players joined after their variant's comparison had been cut short.
	TooLate = "late"
	// Outside players were assigned only before the start or after the end. They say only how far the data reach.
	Outside = "outside"
)

// A Member is a person in an experiment. In a crossover there is one for each variant that they played.
type Member struct {
	// IDs has their account's first.
	IDs     []string
	Variant string
	// Start is when their events start to count. For one who is known only from a table, it is when that was imported.
	Start int64
	Logged
	FromTable bool

	// Left is why they are left out whatever the window, if they are, and SwitchedAt is when they first met another variant.
	Left       string
	SwitchedAt int64
	// Live is set if their first assignment arrived as it happened, Restarted if they were also assigned before
	// the experiment's start, and SeenBefore if they have an event before their own.
	Live, Restarted, SeenBefore bool
	// FirstAt is the time of their very first assignment.
	FirstAt int64
	// Cells are their values in a table of players, and Arms those of their Person.
	Cells []Number
	Arms  []*Arm
	// Turns is nil outside a crossover.
	Turns *Turns
}

// ID returns that of the player's account.
func (m *Member) ID() string { return m.IDs[0] }

// ExcludedBefore returns why a player is left out of a window that ends at some time, or nothing. It knows nothing of strays.
func (m *Member) ExcludedBefore(until int64) string {
	switch {
	case m.Left == Outside || !m.FromTable && m.Start >= until:
		return Outside
	case m.Left == "" && m.SwitchedAt < until:
		return Switched
	}
	return m.Left
}
