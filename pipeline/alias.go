package pipeline

import (
	"bytes"
	"math"
	"time"

	"github.com/segmentio/kafka-go"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/person"
)

// An alias lies on the partition of its account. A copy goes to that of its guest,
// so that each of the two ids can be folded from its own partition alone.

// copyHeader says which of an alias's two ids a copy is for.
const copyHeader, forGuest, forAccount = "questlog-copy", "guest", "account"

// GuestCopy is the entry for that copy of an alias, which was decoded from data.
func GuestCopy(e *events.Event, data []byte) Entry {
	return aliasCopy(e.Previous, forGuest, bytes.Clone(events.Stamp(data, e.ReceivedAt)))
}

// AliasCopy is the entry that has the learner fold an alias into the state of one of its ids again.
func AliasCopy(id string, a person.Alias) Entry {
	data, _ := events.Draft{ID: "copy", Type: events.Alias, Time: time.UnixMilli(a.Time).UTC(), Player: a.Account, Previous: a.Guest}.JSON() // it has no number
	side := forAccount
	if id == a.Guest {
		side = forGuest
	}
	return aliasCopy(id, side, events.Stamp(data, time.UnixMilli(a.Received)))
}

func aliasCopy(id, side string, data []byte) Entry {
	return Entry{record: Record{Key: []byte(id), Value: data, Headers: []kafka.Header{{Key: copyHeader, Value: []byte(side)}}}}
}

// CopiedFor returns the id whose state a record is part of, if its kind is Copied.
func CopiedFor(r *Record, e *events.Event) string {
	if string(r.Header(copyHeader)) == forAccount {
		return e.Player
	}
	return e.Previous
}

// AliasErased reports whether an event is an alias from before either of its ids was forgotten.
func (n *Notices) AliasErased(e *events.Event) bool {
	if e.Type != events.Alias {
		return false
	}
	ofGuest := *e
	ofGuest.Player = e.Previous
	return n.Erased(e, math.MaxInt64) || n.Erased(&ofGuest, math.MaxInt64)
}

// TieErased is AliasErased for an alias that has been folded.
func (n *Notices) TieErased(a person.Alias) bool {
	account, _ := n.Erasure(a.Account)
	guest, _ := n.Erasure(a.Guest)
	return a.Received <= max(account.At.UnixMilli(), guest.At.UnixMilli())
}
