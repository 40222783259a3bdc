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
	s, unmet := resender{log: log, store: store, onRefusal: onRefusal}, maps.Clone(corrections)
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
		return s.add(ctx, r, []byte(text))
	})
	if err == nil {
		err = s.flush(ctx)
	}
	if err == nil {
		err = log.Settle(ctx)
	}
	if err != nil {
		return Outcome{Refused: s.refused}, err
	}
	return Outcome{len(s.accepted), s.refused, slices.Sorted(maps.Keys(unmet))}, dismissAll(ctx, store, s.accepted)
}

// resender sends rejects in batches.
type resender struct {
	log       *pipeline.Log
	store     *warehouse.Store
	onRefusal func(*Reject, error)

	// waiting has the valid ones that are yet to be sent, and texts what is to be sent for each.
	waiting  []validReject
	texts    [][]byte
	size     int
	accepted []string
	refused  int
}

type validReject struct {
	*Reject
	entries []pipeline.Entry
}

// errStoredAlready is no reason to drop a row, since a table may have two that are alike.
var errStoredAlready = errors.New("its row had no id, and one like it is stored already, as after importing the corrected table: " +
	"dismiss this reject, or if it is a second event give it an id of your own")

func (s *resender) add(ctx context.Context, r *Reject, text []byte) error {
	entries, fault := r.entries(text)
	if fault != nil {
		s.refuse(r, fault)
		return nil
	}
	s.waiting, s.texts = append(s.waiting, validReject{r, entries}), append(s.texts, text)
	if s.size += len(text); s.size < batchBytes {
		return nil
	}
	return s.flush(ctx)
}

func (s *resender) refuse(r *Reject, fault error) {
	s.refused++
	s.onRefusal(r, fault)
}

func (s *resender) flush(ctx context.Context) error {
	stored, err := importer.StoredAlready(ctx, s.store, s.texts)
	if err != nil {
		return err
	}
	var batch []pipeline.Entry
	for i, r := range s.waiting {
		if stored[i] {
			s.refuse(r.Reject, errStoredAlready)
		} else {
			s.accepted, batch = append(s.accepted, r.ID), append(batch, r.entries...)
		}
	}
	s.waiting, s.texts, s.size = nil, nil, 0
	return s.log.Deliver(ctx, batch...)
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
