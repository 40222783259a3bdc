package facts

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/questlog/questlog/internal/facts/history"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// OlderSQL is a condition on event_log for the events that are dated before a time, and that may expire.
func OlderSQL(before time.Time) string {
	// The first part follows from the second, and is the one that an index answers.
	return fmt.Sprintf("least(time, received_at) < fromUnixTimestamp64Milli(toInt64(%[2]d)) AND toUnixTimestamp64Milli(%[1]s) < %[2]d AND type != 'alias' AND player != 'questlog'", datedSQL, before.UnixMilli())
}

// Old counts what is stored from before some time.
type Old struct {
	Before          time.Time
	Events, Rejects uint64
}

// CountOld says what would go if all before a time were to expire.
func CountOld(ctx context.Context, store *warehouse.Store, before time.Time) (Old, error) {
	old := Old{Before: SealedBound(before)}
	err := store.QueryRow(ctx, fmt.Sprintf(`SELECT assumeNotNull((SELECT count() FROM event_log FINAL WHERE %s)),
		assumeNotNull((SELECT count() FROM reject_log FINAL WHERE toUnixTimestamp64Milli(received_at) < %d))`,
		OlderSQL(old.Before), old.Before.UnixMilli())).Scan(&old.Events, &old.Rejects)
	return old, err
}

func (o Old) String() string {
	return fmt.Sprintf("%d events and %d rejects from before %s", o.Events, o.Rejects, o.Before.Format(time.DateOnly))
}

// SealedEvents returns what is left of the expired events of some ids, in order of time.
func SealedEvents(ctx context.Context, store *warehouse.Store, ids []string) (all []history.Event, err error) {
	err = querySealed(ctx, store, ids, "1", func(row sealedRow) (err error) {
		all, err = row.Unseal(all)
		return err
	})
	slices.SortStableFunc(all, func(a, b history.Event) int { return cmp.Compare(a.Time, b.Time) })
	return all, err
}

// SealedBefore returns the time before which events have expired, or zero.
func SealedBefore(ctx context.Context, store *warehouse.Store) (time.Time, error) {
	all, err := readProgress(ctx, store)
	if err != nil || all.sealedBefore == 0 {
		return time.Time{}, err
	}
	return time.UnixMilli(all.sealedBefore).UTC(), nil
}
