package history

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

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
	role    role
	turn    uint8
}

// Key hashes the event's identity.
func (e *Event) Key() uint64 {
	var room [128]byte
	identity := binary.LittleEndian.AppendUint64(room[:0], uint64(e.Sent))
	return xxhash.Sum64(append(append(append(identity, e.Player...), 0), e.ID...))
}

// sessionKey is 0 for no session, and otherwise what xxHash64 gives in SQL.
func sessionKey(session string) uint64 {
	if session == "" {
		return 0
	}
	return xxhash.Sum64String(session)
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
	slices.SortFunc(all, func(a, b Event) int { return cmp.Or(compareIdentities(&a, &b), cmp.Compare(a.Offset, b.Offset)) })
	return slices.CompactFunc(all, func(a, b Event) bool { return compareIdentities(&a, &b) == 0 })
}

// putInOrder takes distinct events, and sorts them by when they happened.
func putInOrder(all []Event) {
	corrected := false
	for i := range all {
		e := &all[i]
		e.stored, e.session = e.Time, e.Session
		if e.session == "-1" || person.Placeholder(e.session) { // what a server sends for no session
			e.session = ""
		}
		e.stamped = e.Time != e.Sent || strings.Contains(e.Extra, `"sent_at"`)
		corrected = corrected || e.Time != e.Sent
	}
	if corrected {
		repairClocks(all)
		slices.SortFunc(all, func(a, b Event) int { return cmp.Or(cmp.Compare(a.Time, b.Time), compareIdentities(&a, &b)) })
	}
}
