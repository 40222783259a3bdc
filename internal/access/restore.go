package access

import (
	"context"
	"maps"
	"slices"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// A copy of the keys cannot say which have been removed since it was made. So those that come from one are
// suspended, and not removed: a shipped game's key cannot be made again, and with no keys a service on loopback is open.

// Restore gives a log that has never had a key those among the stored events, suspended, as after the loss of Kafka.
// Otherwise it stores the changes that ClickHouse lacks.
func (k *Keys) Restore(ctx context.Context, store *warehouse.Store) error {
	if journal := k.log.Notices().JournalOf(events.Access); len(journal) > 0 {
		return warehouse.KeepJournalStored(ctx, k.log, store, events.Access, journal)
	}
	stored, err := store.Journal(ctx, events.Access)
	if err != nil {
		return err
	}
	return k.adopt(ctx, stored, nil)
}

// CatchUp gives a log that came from a backup the changes that some later notices have. It suspends
// every key that does not work in current, which are those of the log in use, or nil if that is lost.
func (k *Keys) CatchUp(ctx context.Context, later []*pipeline.Notices, current *pipeline.Notices) error {
	var entries []pipeline.JournalEntry
	for _, notices := range later {
		entries = append(entries, notices.JournalOf(events.Access)...)
	}
	slices.SortStableFunc(entries, func(a, b pipeline.JournalEntry) int { return a.At.Compare(b.At) })
	if current == nil {
		return k.adopt(ctx, entries, nil)
	}
	return k.adopt(ctx, entries, keysIn(current.JournalOf(events.Access)))
}

// adopt posts those of some entries that the log lacks, and with them suspends each key that is not known to work.
func (k *Keys) adopt(ctx context.Context, entries []pipeline.JournalEntry, current map[string]Key) error {
	journal := k.log.Notices().JournalOf(events.Access)
	posted := len(journal)
	for _, entry := range entries {
		if !slices.ContainsFunc(journal, func(e pipeline.JournalEntry) bool { return e.ID == entry.ID }) {
			journal = append(journal, entry)
		}
	}
	keys := keysIn(journal)
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		if works := current[name].hash == keys[name].hash && !current[name].Suspended; works || keys[name].Suspended {
			continue
		}
		entry, err := change{Name: name, By: "restore", Suspended: new(true)}.after(journal)
		if err != nil {
			return err
		}
		journal = append(journal, entry)
	}
	return k.append(ctx, journal[posted:]...)
}
