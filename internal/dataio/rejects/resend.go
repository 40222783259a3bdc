package rejects

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/dataio/eventfile"
	"github.com/questlog/questlog/internal/dataio/importer"
	"github.com/questlog/questlog/internal/dataio/jsonrecord"
	"github.com/questlog/questlog/internal/dataio/table"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// Corrections holds, by a reject's id, the text to send in its place.
type Corrections map[string]string

// ReadCorrections reads an edited copy of what WriteJSON wrote.
func ReadCorrections(src io.Reader) (Corrections, error) {
	corrections := Corrections{}
	text, err := table.Text(src, "")
	if err != nil {
		return nil, err
	}
	err = jsonrecord.Each(text, func(r jsonrecord.Record) error {
		var e entry
		err := r.Fault
		if err == nil && !utf8.Valid(r.Text) {
			err = errors.New("the text is not UTF-8")
		}
		if err == nil {
			err = json.Unmarshal(r.Text, &e)
		}
		switch _, repeated := corrections[e.ID]; {
		case err != nil:
			return fmt.Errorf("line %d: %w", r.Line, err)
		case e.ID == "" || (e.Event == nil && e.Raw == nil):
			return fmt.Errorf(`line %d: an entry needs its "id", and an "event" or "raw", as the JSON list gives them`, r.Line)
		case repeated:
			return fmt.Errorf("line %d: reject %q is listed twice", r.Line, e.ID)
		case e.Event != nil:
			corrections[e.ID] = string(e.Event)
		default:
			corrections[e.ID] = *e.Raw
		}
		return nil
	})
	return corrections, err
}

// Outcome counts what became of the rejects that were sent again.
type Outcome struct {
	Accepted, Refused int
	// Unlisted has the ids of corrections that match no reject, such as one accepted before.
	Unlisted []string
}

// batchBytes is how much is appended at once.
const batchBytes = 4 << 20

// Resend sends the filter's rejects again or, if corrections is not nil, the
// corrections of those that have one. An accepted reject leaves the list once
// its event is stored, so a crash loses nothing. One that is refused again
// stays as it was, and onRefusal is told why.
func Resend(ctx context.Context, log *pipeline.Log, store *warehouse.Store, filter Filter, corrections Corrections, onRefusal func(*Reject, error)) (Outcome, error) {
	var outcome Outcome
	var accepted []string
	var batch []pipeline.Entry
	size, unmet := 0, maps.Clone(corrections)
	err := Each(ctx, store, filter, 0, func(r *Reject) error {
		text, corrected := corrections[r.ID]
		if corrections != nil && !corrected {
			return nil
		}
		delete(unmet, r.ID)
		// The list shows invalid UTF-8 as U+FFFD, which is no correction.
		if !corrected || text == string([]rune(r.Raw)) {
			text = r.Raw
		}
		entries, fault := r.entries([]byte(text))
		if fault != nil {
			outcome.Refused++
			onRefusal(r, fault)
			return nil
		}
		accepted, batch = append(accepted, r.ID), append(batch, entries...)
		if size += len(text); size < batchBytes {
			return nil
		}
		full := batch
		batch, size = nil, 0
		return log.Deliver(ctx, full...)
	})
	if err != nil {
		return outcome, err
	}
	if err := log.Deliver(ctx, batch...); err != nil {
		return outcome, err
	}
	if err := log.Settle(ctx); err != nil {
		return outcome, err
	}
	outcome.Accepted, outcome.Unlisted = len(accepted), slices.Sorted(maps.Keys(unmet))
	return outcome, dismissAll(ctx, store, accepted)
}

// entries returns the events in text, which is one or, for a request that was
// refused whole, an array. All must be valid.
func (r *Reject) entries(text []byte) ([]pipeline.Entry, error) {
	var items []json.RawMessage
	if json.Unmarshal(text, &items) != nil || len(items) == 0 {
		items = []json.RawMessage{text}
	}
	entries := make([]pipeline.Entry, len(items))
	for i, item := range items {
		if bytes.Contains(item, []byte(`"`+eventfile.UnreadableKey+`":`)) {
			return nil, fmt.Errorf("%s; put the value in place of the object that holds %q", r.Reason, eventfile.UnreadableKey)
		}
		e, err := events.Decode(item, r.ReceivedAt)
		if err != nil {
			return nil, err
		}
		// Or a game's key could have one refused, and wait for an admin to send it.
		if e.Type.Administrative() {
			return nil, fmt.Errorf("events of type %s are never sent from rejects: if you trust this one, import it", e.Type)
		}
		if importer.IsSource(r.Source) {
			item = importer.StampAsSent(e, item)
		} else if e.Type == events.Alias || e.Type == events.Assignment { // it may have come with a game key
			item = events.MarkFromGame(item, false)
			if err := e.Decode(item, r.ReceivedAt); err != nil || e.ReceivedAt.UnixMilli() != r.ReceivedAt.UnixMilli() {
				return nil, fmt.Errorf("an %s with Questlog's own fields is never sent from rejects: if you trust this one, import it", e.Type)
			}
		}
		// A clock's skew is measured from the first receipt, not from now.
		entries[i] = pipeline.Valid(e.Player, events.Stamp(item, r.ReceivedAt))
	}
	return entries, nil
}
