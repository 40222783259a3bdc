package pipeline

import (
	"context"
	"fmt"
	"math"

	"github.com/segmentio/kafka-go"

	"github.com/questlog/questlog/events"
)

// An alias lies on the partition of its account. A copy goes to that of its guest,
// so that each of the two ids can be folded from its own partition alone.

const copyHeader = "questlog-copy"

// GuestCopy is the entry for that copy of an alias, which was decoded from data.
func GuestCopy(e *events.Event, data []byte) Entry {
	value := append([]byte(nil), events.Stamp(data, e.ReceivedAt)...)
	return Entry{record: Record{Key: []byte(e.Previous), Value: value, Headers: []kafka.Header{{Key: copyHeader, Value: []byte("guest")}}}}
}

// AliasErased reports whether an alias is from before either of its ids was forgotten.
func (n *Notices) AliasErased(e *events.Event) bool {
	ofGuest := *e
	ofGuest.Player = e.Previous
	return n.Erased(e, math.MaxInt64) || n.Erased(&ofGuest, math.MaxInt64)
}

// ReplayAliases passes visit each stored alias. It streams, and reuses the event.
func (s *Store) ReplayAliases(ctx context.Context, visit func(*events.Event) error) error {
	err := s.replay(ctx, Selection{}, []events.Type{events.Alias}, func(e *events.Event, _ int64) error { return visit(e) })
	if err != nil {
		return fmt.Errorf("replay aliases: %w", err)
	}
	return nil
}
