package importer

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/cespare/xxhash/v2"
	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/pipeline"
)

// batchBytes is how much is appended at once. Each batch costs a write to disk
// on every partition, so it is large.
const batchBytes = 8 << 20

// sender validates one file's records and appends them in order, one batch
// being written while the next is read.
type sender struct {
	Summary

	ctx    context.Context
	im     *Importer
	name   string
	event  events.Event
	copies copies

	batch         []pipeline.Entry
	bytes, events int
	writer        errgroup.Group
	listed        map[uint64]bool // this file's earlier rejects; nil until one is met
}

func newSender(ctx context.Context, im *Importer, name string) *sender {
	return &sender{ctx: ctx, im: im, name: name}
}

// startFile names the file of an archive that the next records come from.
func (s *sender) startFile(name string) {
	s.name, s.listed = name, nil
	s.copies.files++
}

// Offer implements [eventfile.Sink].
func (s *sender) Offer(line int, data []byte) (fault, err error) {
	if fault := s.event.Decode(data, time.Now()); fault != nil {
		return fault, nil
	}
	stamped := StampAsSent(&s.event, data)
	if len(stamped) != len(data) {
		// The first asks whether its time can be believed, as the stamp will have it.
		if fault := cmp.Or(s.event.Decode(data, time.Time{}), s.event.Decode(stamped, time.Now())); fault != nil {
			return fault, nil
		}
	}
	if s.im.Log.Notices().ErasedInFile(&s.event) {
		s.Forgotten++
		return nil, nil
	}
	if s.passesOver(s.event.Type) {
		return nil, nil
	}
	if s.event.Type == events.Config { // an old export may list players who have been forgotten since
		if concealed, lists := pipeline.Forgotten(s.im.Log.Forgotten).InRecords([]string{string(stamped)})[0]; lists {
			stamped = []byte(concealed)
		}
	}
	s.events++
	s.copies.add(line, &s.event)
	return nil, s.add(pipeline.Valid(s.event.Player, stamped), len(stamped))
}

// passesOver notes the records that would be taken for this deployment's own when it is next rebuilt, restored or exported.
func (s *sender) passesOver(t events.Type) bool {
	switch {
	case t == events.Access:
		s.Note("its records of keys were left out: make keys with questlog keys add")
	case t == events.Revision && len(s.im.Log.Notices().JournalOf(t)) > 0:
		s.Note("its revisions of the config were left out, and the config here stays as it is")
	default:
		return false
	}
	return true
}

// maxNotes keeps a folder of many files from filling the screen.
const maxNotes = 50

// Note keeps each note once, as the files of a folder tend to have the same.
func (s *sender) Note(notes ...string) {
	for _, note := range notes {
		if len(s.Notes) < maxNotes && !slices.Contains(s.Notes, note) {
			s.Notes = append(s.Notes, note)
		}
	}
}

// StampAsSent marks an event that has sent_at as received at that time, so that
// the age of a file is not taken for a slow clock. An exported event has its
// real time of receipt, and keeps it. Aliases count in order of receipt, so one
// is marked with its own time, and the order of a file does not matter.
func StampAsSent(e *events.Event, data []byte) []byte {
	data = e.KeepSender(data)
	if bytes.Contains(e.Extra, []byte(`"sent_at"`)) {
		if sentAt, err := events.ParseTime(gjson.GetBytes(e.Extra, "sent_at").String()); err == nil && !sentAt.Before(e.SentTime.AddDate(0, 0, -1)) { // an earlier one is not believed
			return events.Stamp(data, sentAt)
		}
	}
	if e.Type == events.Alias {
		return events.Stamp(data, e.SentTime)
	}
	return data
}

var fileSource = regexp.MustCompile(`:\d+$`)

// IsSource reports whether a reject's source is a file and line.
func IsSource(source string) bool { return fileSource.MatchString(source) }

// Reject sends a record to rejects, unless an earlier import of this file has.
func (s *sender) Reject(line int, data []byte, fault error) error {
	notices := s.im.Log.Notices()
	if _, erased := notices.Erasure(gjson.GetBytes(data, "player").String()); erased || notices.ErasedReject(data) {
		s.Forgotten++
		return nil
	}
	source, reason := fmt.Sprintf("%s:%d", s.name, line), s.im.withAdvice(fault).Error()
	if s.Rejected++; s.im.OnReject != nil {
		s.im.OnReject(source, reason)
	}
	if s.listed == nil {
		if err := s.loadListed(); err != nil {
			return err
		}
	}
	if s.listed[xxhash.Sum64String(source+reason+string(data[:min(len(data), events.MaxSize)]))] {
		return nil
	}
	return s.add(pipeline.Refused(data, source, reason), len(data)+len(source)+len(reason))
}

func (s *sender) loadListed() error {
	if err := s.im.Log.Settle(s.ctx, pipeline.IngestGroup); err != nil {
		return err
	}
	var found []struct {
		Hash uint64 `ch:"hash"`
	}
	err := s.im.Store.Select(s.ctx, &found,
		`SELECT xxHash64(concat(source, reason, raw)) AS hash FROM rejects WHERE startsWith(source, {file:String})`,
		clickhouse.Named("file", s.name+":"))
	if err != nil {
		return fmt.Errorf("read rejects: %w", err)
	}
	s.listed = make(map[uint64]bool, len(found))
	for _, row := range found {
		s.listed[row.Hash] = true
	}
	return nil
}

func (s *sender) add(entry pipeline.Entry, size int) error {
	s.batch = append(s.batch, entry)
	if s.bytes += size; s.bytes < batchBytes {
		return nil
	}
	return s.flush()
}

func (s *sender) flush() error {
	if err := s.writer.Wait(); err != nil {
		return err
	}
	batch, count := s.batch, s.events
	s.batch, s.bytes, s.events = make([]pipeline.Entry, 0, len(batch)+len(batch)/8), 0, 0
	s.writer.Go(func() error {
		err := s.im.Log.Deliver(s.ctx, batch...)
		if err == nil {
			s.Sent += count // read only after Wait
		}
		return err
	})
	return nil
}

// close returns once all is acknowledged.
func (s *sender) close() error {
	s.Note(s.copies.notes()...)
	if err := s.flush(); err != nil {
		return err
	}
	return s.writer.Wait()
}
