package history

import (
	"cmp"
	"slices"

	"github.com/questlog/questlog/events"
)

const (
	// longestDelay bounds what is put down to a slow upload. Beyond it, the clock was changed.
	longestDelay = day
	// justAfter is how soon after an assignment with no sent_at an event must be dated, as sent,
	// for the two to be taken as read from one clock.
	justAfter = 5 * minute
)

func (e *Event) skew() int64 { return e.Time - e.Sent }

// repairClocks undoes the corrections that would reorder a session, or put an event before the
// assignment that it followed.
//
// A correction by sent_at is the clock's error plus the time that the upload took, so of two that
// disagree the smaller is nearer the truth. An event that would overtake the next therefore takes
// the next one's correction. Events with no sent_at may come from a server, whose clock is another.
func repairClocks(all []Event) {
	var sent []*Event
	for i := range all {
		if e := &all[i]; e.stamped || e.Type == events.Assignment {
			sent = append(sent, e)
		}
	}
	slices.SortStableFunc(sent, func(a, b *Event) int { return cmp.Or(cmp.Compare(a.Sent, b.Sent), cmp.Compare(b.Time, a.Time)) })

	var next *Event
	nextInSession := map[string]*Event{}
	for _, e := range slices.Backward(sent) {
		if e.Type == events.Assignment && next != nil && sharesClock(e, next) {
			e.stayBefore(next)
		}
		if !e.stamped {
			continue
		}
		if later := nextInSession[e.session]; later != nil {
			e.stayBefore(later)
		}
		next, nextInSession[e.session] = e, e
	}
}

func (e *Event) stayBefore(later *Event) {
	if e.Time > later.Time && e.skew()-later.skew() < longestDelay {
		e.Time = e.Sent + later.skew()
	}
}

// sharesClock reports whether an assignment and the next event, as sent, can be compared.
func sharesClock(assignment, next *Event) bool {
	if assignment.stamped {
		return true
	}
	// An assignment that arrived as it happened has a right clock, so only the noise of a correction is undone.
	if lag := assignment.Received - assignment.Time; max(lag, -lag) < 5000 {
		return assignment.Time-next.Time <= minute
	}
	return next.Sent-assignment.Sent <= justAfter
}
