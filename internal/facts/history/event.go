package history

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/person"
)

// Event is a row of event_log.
type Event struct {
	Player, ID, Session, Extra string
	Type                       events.Type
	Sent, Time, Received       int64
	Offset                     int64

	// stored is Time as it was before repairClocks.
	stored int64
	// session is the one that the event names or, once it has been folded, falls in.
	session string
	// stamped is set if the event had a sent_at, by which its time was corrected.
	stamped bool
	// sealed is set if it was read back from sealed facts.
	sealed bool
	role   role
	turn   uint8
	// rank is its place among the events of its instant.
	rank int
}

// Key hashes the event's identity.
func (e *Event) Key() uint64 {
	var room [128]byte
	identity := binary.LittleEndian.AppendUint64(room[:0], uint64(e.Sent))
	return xxhash.Sum64(append(append(append(identity, e.Player...), 0), e.ID...))
}

// SessionKey is 0 for no session, and otherwise the low half of what xxHash64 gives in SQL.
func SessionKey(session string) uint32 {
	if session == "" {
		return 0
	}
	return uint32(xxhash.Sum64String(session))
}

// says reports whether a field of the event is true.
func (e *Event) says(field string) bool {
	return strings.Contains(e.Extra, field) && gjson.Get(e.Extra, field).Type == gjson.True
}

// compareIdentities puts the shorter of two ids first, so that 10 follows 9.
func compareIdentities(a, b *Event) int {
	if a.Sent != b.Sent {
		return cmp.Compare(a.Sent, b.Sent)
	}
	return cmp.Or(len(a.ID)-len(b.ID), strings.Compare(a.ID, b.ID), strings.Compare(a.Player, b.Player))
}

// distinct keeps the first copy of each event.
func distinct(all []Event) []Event {
	sortEvents(all, func(a, b *Event) int { return cmp.Or(compareIdentities(a, b), cmp.Compare(a.Offset, b.Offset)) })
	return slices.CompactFunc(all, func(a, b Event) bool { return compareIdentities(&a, &b) == 0 })
}

// sortEvents sorts their places and then moves each event once, as they are large.
func sortEvents(all []Event, compare func(a, b *Event) int) {
	from := make([]int, len(all))
	for i := range from {
		from[i] = i
	}
	slices.SortFunc(from, func(a, b int) int { return compare(&all[a], &all[b]) })
	for start := range from {
		if from[start] == start {
			continue
		}
		first, to := all[start], start
		for from[to] != start {
			next := from[to]
			all[to], from[to], to = all[next], to, next
		}
		all[to], from[to] = first, to
	}
}

// sessionOf returns the session that an event names, which is none for what a server sends in place of one.
func sessionOf(e *Event) string {
	if e.Session == "-1" || person.Placeholder(e.Session) {
		return ""
	}
	return e.Session
}

// putInOrder takes distinct events, and sorts them by when they happened.
func putInOrder(all []Event) {
	corrected := false
	for i := range all {
		e := &all[i]
		e.stored, e.session = e.Time, sessionOf(e)
		e.stamped = e.stamped || e.Time != e.Sent || strings.Contains(e.Extra, `"sent_at"`)
		corrected = corrected || e.Time != e.Sent
	}
	if corrected {
		repairClocks(all)
		sortEvents(all, func(a, b *Event) int { return cmp.Or(cmp.Compare(a.Time, b.Time), compareIdentities(a, b)) })
	}
}
