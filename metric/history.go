package metric

import "strings"

// Times and lengths of time are in milliseconds, and a time counts from the start of 1970 in UTC.

// Day is a length of time.
const Day = 24 * 60 * 60 * 1000

// History is the facts of one person that metrics are made of.
type History struct {
	// Blocks and Stretches are in order of Since.
	Blocks    []Block
	Stretches []Stretch
	// Events has the types that a Set needs.
	Events       map[string]*Events
	Playthroughs []Playthrough
}

// Counted is what a Tally counts.
type Counted uint8

// What is counted, with the names and values of its tallies. The numbers are stored.
const (
	Session    Counted = iota // the first play of a session
	Play                      // from one play to the session's next: the milliseconds that count
	Board                     // a board was seen
	Unmatched                 // an accept had no board
	Feedback                  // a piece of feedback
	Shown                     // a quest was on a board, by its type
	Accepted                  // from the board to the accept, by type
	Submitted                 // from the board to the ending, by type
	Abandoned                 // likewise
	Expired                   // likewise
	Number                    // a metric event's number, by its name
	Flag                      // a metric event's boolean, by its name
	Answer                    // a survey answer, by its question
	Trait                     // a trait of a profile, by its name
	Assignment                // an assignment, by its experiment
	Loose                     // play of one of the studio's own types that named no session, by its type

	// Kinds is how many there are.
	Kinds = iota
)

// A Tally is one or more contributions to a metric. What counts things has the value 1, or -1 to take one back.
type Tally struct {
	What Counted
	Name string
	Sum  float64
	// The rest is set for a Number, a Flag or an Answer. Order rises with the time of the Last, and within an instant with its id.
	Count         int
	Highest, Last float64
	Order         int64
}

// Add takes in the contributions of another tally.
func (t *Tally) Add(other *Tally) {
	if t.Count == 0 || other.Highest > t.Highest {
		t.Highest = other.Highest
	}
	if t.Count == 0 || other.Order >= t.Order {
		t.Last, t.Order = other.Last, other.Order
	}
	t.Count, t.Sum = t.Count+other.Count, t.Sum+other.Sum
}

// A Block is the tallies of one sitting of one session, added up. A contribution counts in a window that holds all of it:
// the gap between two events, say, or a quest from its board to its ending. So where a window cuts a block, it needs the Details.
type Block struct {
	Since, Time int64
	// Session is a hash of the session's name, or 0.
	Session uint32
	Tallies []Tally
	// Quests has a hash of each quest that was shown.
	Quests []uint32
	// Single is set if it is one contribution. If not, Details has each by itself, or is nil if they were not read.
	Single  bool
	Details []Block
}

// A Stretch is a part of a session with no pause, within one day in UTC.
type Stretch struct {
	Since, Time int64
	Session     uint32
	// Length is the playtime of its session up to its end.
	Length int64
	// Types lists its types of event if all are a studio's own, outside any session. They may come from a server.
	Types []string
}

// Events is a person's events of one type, in order.
type Events struct {
	Times    []int64
	Sessions []uint32
	// Fields has a value for each event, for the fields that were asked for. A nested one is named with dots.
	Fields map[string][]Field
	// Unread has the names of some others, which events of this person or of one who was read before them had.
	Unread map[string]bool
}

// EventsOf returns the events of a type, to be added to.
func (h *History) EventsOf(eventType string) *Events {
	events := h.Events[eventType]
	if events == nil {
		if h.Events == nil {
			h.Events = map[string]*Events{}
		}
		events = &Events{Fields: map[string][]Field{}, Unread: map[string]bool{}}
		h.Events[strings.Clone(eventType)] = events
	}
	return events
}

// NoteUnread adds a name to Unread, unless that is full or the field is Questlog's own.
func (e *Events) NoteUnread(name string) {
	const most = 50
	if !e.Unread[name] && len(e.Unread) < most && name != "" && name[0] > ' ' && name[0] != '_' {
		e.Unread[strings.Clone(name)] = true
	}
}

// FieldKind is the type of a Field.
type FieldKind uint8

// The kinds of Field.
const (
	Absent FieldKind = iota // or null
	Numeric
	Boolean
	Text
	// List has its JSON as its Text. The fields of an Object are stored beside it.
	List
	Object
)

// A Field is the value of one field of one event. A boolean's Number is 0 or 1.
// A whole number that a float64 cannot hold, such as a 64-bit id, has its digits as its Text.
type Field struct {
	Kind   FieldKind
	Number float64
	Text   string
}

// A Playthrough is a story that was played to an ending, or given up.
type Playthrough struct {
	Story string
	// Time is that of its last step.
	Time int64
	// Ending is empty if it was given up, and Place is then where.
	Ending, Place string
}
