// Package history folds one person's events into facts. It does no I/O.
//
// A history is cut into pages of a few hundred events. Each page carries a checkpoint
// of what came before it, so new events cost the last page or two and not the whole.
package history

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/quest"
)

// Version changes when the same events would give other pages, which makes the reducer start again.
// Its hundreds change when the pages of the last version can no longer be read.
const Version = 500 + quest.Version

// Times and lengths of time are in milliseconds.
const (
	minute = 60_000
	hour   = 60 * minute
	day    = 24 * hour

	// never is before any event, and far enough from the end of an int64 to subtract.
	never = math.MinInt64 / 4
)

// PageSize is the number of events after which a page ends. A smaller page is
// cheaper to fold again, and a larger one leaves a report fewer rows to read.
const PageSize = 256

// ErrEarlier says that the events change pages before the one that the fold was to start at.
var ErrEarlier = errors.New("the events change an earlier page")

// Start is a stored page to fold again from. Its zero value is the start of a history.
type Start struct {
	Number     int
	First      int64
	Checkpoint []byte
}

// Folder folds histories, one after another.
type Folder struct {
	// Passive lists the studio's own types that are never play.
	Passive []string
	// SealedBefore, unless 0, is the time before which metrics read events from their SealedRow, so that pages need not have them.
	SealedBefore int64

	state
	page    Page
	weeks   weeks
	ahead   lookahead
	decoded events.Event
	// quests are the page's quest events.
	quests []quest.Event
	// drawn is when one of our directors last drew a board in this page.
	drawn int64
}

// Fold passes emit the pages from start on. It takes all of the person's events that were
// sent since the FirstSent of any of those pages, in any order and with any copies, and
// reorders them. A page is valid only during the call. After an error nothing has been emitted.
func (f *Folder) Fold(start Start, all []Event, emit func(*Page)) error {
	if start.Number > 0 && len(start.Checkpoint) == 0 { // it went when the page was sealed
		return ErrEarlier
	}
	if err := f.restore(start.Checkpoint); err != nil {
		return err
	}
	all = prepare(all)
	if start.Number > 0 {
		all = slices.DeleteFunc(all, func(e Event) bool { return e.Time < start.First })
	}
	putInOrder(all)
	named := slices.ContainsFunc(all, func(e Event) bool { return e.session != "" && !f.isPassive(&e) })
	if start.Number > 0 && (len(all) == 0 || all[0].Time < start.First || named && !f.namesSessions) {
		return ErrEarlier
	}
	f.namesSessions = f.namesSessions || named
	f.look(all)

	for number := start.Number; len(all) > 0; number++ {
		f.open(number, all[0].Time)
		opened := all
		for stored := int64(never); len(all) > 0; {
			instant := firstInstant(all)
			// Events are read back by their stored times, which must therefore fall on the same side.
			if f.page.Events > 0 && stored < instant[0].Time && f.endsBefore(instant) {
				break
			}
			for i := range instant {
				stored = max(stored, instant[i].stored)
			}
			f.fold(instant)
			all = all[len(instant):]
		}
		f.applyQuests()
		f.weeks.pack(&f.page, opened[:f.page.Events], cmp.Or(f.SealedBefore, never))
		emit(&f.page)
	}
	return nil
}

func firstInstant(all []Event) []Event {
	n := 1
	for n < len(all) && all[n].Time == all[0].Time {
		n++
	}
	return all[:n]
}

// endsBefore reports whether the page should end before an instant. An assignment starts
// a page, so that the usual report adds up whole pages.
func (f *Folder) endsBefore(instant []Event) bool {
	if instant[0].Time-f.drawn < minute && f.page.Events < 2*PageSize {
		// The game may yet replace the board, and a later page cannot take back its quests from variety_seen.
		return false
	}
	return f.page.Events >= PageSize || slices.ContainsFunc(instant, func(e Event) bool { return e.Type == events.Assignment })
}

// fold takes in the events of one instant.
func (f *Folder) fold(instant []Event) {
	for i := range instant {
		instant[i].rank = i
	}
	f.play(instant)
	exposed := len(f.page.Exposures)
	for i := range instant {
		f.page.note(&instant[i])
		f.read(&instant[i])
	}
	for i := exposed; i < len(f.page.Exposures); i++ {
		f.page.Exposures[i].Traits = slices.Clone(f.traits)
	}
}
