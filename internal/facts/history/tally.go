package history

// Kind is what a Tally counts. The numbers are those of the column kind.
type Kind int8

// The kinds of tally, with what their names and values are.
const (
	KindSession    Kind = iota + 1 // the first play of a session
	KindPlay                       // from one play to the session's next: the milliseconds that count
	KindStretch                    // a Stretch, by each of its Types: the length of its session so far
	KindBoard                      // a board was seen
	KindShown                      // a quest was on it, by the quest's type
	KindAccepted                   // from the board to the accept, by type
	KindSubmitted                  // from the board to the ending, by type
	KindAbandoned                  // likewise
	KindExpired                    // likewise
	KindStray                      // an accept with no board
	KindMetric                     // a metric event's number, by its name
	KindFlag                       // a metric event's boolean, by its name
	KindEvent                      // any event, by its type: 1, or the number in a field
	KindAnswer                     // a survey answer, by its question
	KindTrait                      // a trait of a profile
	KindFeedback                   // a piece of feedback
	KindAssignment                 // an assignment, by its experiment
	KindLoose                      // play of one of the studio's own types that named no session, by its type
)

// Tally is one contribution to a metric. It counts in a window of time that holds all of it, from Since to Time.
// What counts things has the Value 1, or -1 to take back what an earlier page said.
type Tally struct {
	Kind        Kind
	Name, Field string
	Since, Time int64
	Session     uint64
	Value       float64
	// Quest is a hash of the quest that was shown, or 0.
	Quest uint64
}

// Total is some tallies added up. Its Value is the last of theirs.
type Total struct {
	Tally
	Count        uint64
	Sum, Highest float64
	Quests       []uint64
}

type subject struct {
	kind        Kind
	name, field string
}

// tallyAt adds a tally of one event.
func (f *Folder) tallyAt(e *Event, kind Kind, name, field string, value float64) {
	f.tally(Tally{Kind: kind, Name: name, Field: field, Since: e.Time, Time: e.Time, Session: sessionKey(e.session), Value: value})
}

func (f *Folder) tally(t Tally) {
	p := &f.page
	p.Details = append(p.Details, t)

	// One that reaches back before the page may leave a window that holds the page, so it stays apart.
	// So do those whose own times are asked for.
	at := len(p.Totals)
	if t.Since >= p.First && t.Kind != KindStretch && t.Kind != KindFeedback {
		if earlier, ok := f.totals[subject{t.Kind, t.Name, t.Field}]; ok {
			at = earlier
		} else {
			f.totals[subject{t.Kind, t.Name, t.Field}] = at
		}
	}
	if at == len(p.Totals) {
		p.Totals = append(p.Totals, Total{Tally: t, Highest: t.Value})
	}
	total := &p.Totals[at]
	total.Since, total.Time, total.Value = min(total.Since, t.Since), max(total.Time, t.Time), t.Value
	total.Count, total.Sum, total.Highest = total.Count+1, total.Sum+t.Value, max(total.Highest, t.Value)
	if t.Quest != 0 {
		total.Quests = append(total.Quests, t.Quest)
	}
}
