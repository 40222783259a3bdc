package pipeline

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/questlog/questlog/events"
)

// The journal is what the studio has told Questlog, such as the config's revisions. It is part of the notices, so every
// service reads all of it, in one order, with no ClickHouse. Entries are also logged as events, for backups to carry.

// JournalEntry is one entry. Its Kind says whose it is, and so what its Data means.
type JournalEntry struct {
	Kind events.Type
	ID   string
	At   time.Time
	Data json.RawMessage
}

// NewJournalEntry returns an entry with an id of its own.
func NewJournalEntry[Data any](kind events.Type, at time.Time, data Data) (JournalEntry, error) {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(data)
	return JournalEntry{Kind: kind, ID: rand.Text(), At: at.UTC().Truncate(time.Millisecond), Data: json.RawMessage(encoded.String())}, err
}

// journalPart is a piece of an entry that fits in a notice and in an event.
type journalPart struct {
	Kind  events.Type `json:"kind"`
	Entry string      `json:"entry"`
	At    time.Time   `json:"at"`
	Part  int         `json:"part"`
	Parts int         `json:"parts"`
	Text  string      `json:"text"`
}

// partSize is small enough for an event even if every character is escaped.
const partSize = 10_000

func (e JournalEntry) parts() (parts []journalPart) {
	for rest := string(e.Data); rest != ""; {
		end := min(len(rest), partSize)
		for end < len(rest) && !utf8.RuneStart(rest[end]) {
			end--
		}
		parts, rest = append(parts, journalPart{Kind: e.Kind, Entry: e.ID, At: e.At, Part: len(parts), Text: rest[:end]}), rest[end:]
	}
	for i := range parts {
		parts[i].Parts = len(parts)
	}
	return parts
}

// assembler puts entries together from parts that may come more than once.
type assembler struct {
	// pending has the texts so far of each entry, and nil for one that is whole.
	pending map[string][]string
}

// add returns the entry that a part completes.
func (a *assembler) add(p journalPart) (JournalEntry, bool) {
	if a.pending == nil {
		a.pending = map[string][]string{}
	}
	texts, begun := a.pending[p.Entry]
	if begun && texts == nil || p.Part != len(texts) {
		return JournalEntry{}, false
	}
	if a.pending[p.Entry] = append(texts, p.Text); p.Part+1 < p.Parts {
		return JournalEntry{}, false
	}
	entry := JournalEntry{Kind: p.Kind, ID: p.Entry, At: p.At, Data: json.RawMessage(strings.Join(a.pending[p.Entry], ""))}
	a.pending[p.Entry] = nil
	return entry, true
}

// PostJournal appends entries, and returns once Notices has them.
func (l *Log) PostJournal(ctx context.Context, entries ...JournalEntry) error {
	var notices []notice
	for _, entry := range entries {
		for _, part := range entry.parts() {
			notices = append(notices, notice{Journal: &part})
		}
	}
	return l.post(ctx, notices...)
}

// LogJournal appends entries as events. Doing so again changes nothing.
func (l *Log) LogJournal(ctx context.Context, entries ...JournalEntry) error {
	var logged []Entry
	for _, entry := range entries {
		for _, part := range entry.parts() {
			data, err := json.Marshal(struct {
				events.Draft
				Version int         `json:"version"`
				Journal journalPart `json:"journal"`
			}{events.Draft{ID: fmt.Sprintf("%s-%06d", entry.ID, part.Part), Type: entry.Kind, Time: entry.At, Player: events.SystemPlayer}, 1, part})
			if err != nil {
				return err
			}
			logged = append(logged, Valid(events.SystemPlayer, data))
		}
	}
	return l.Deliver(ctx, logged...)
}

// AssembleJournal returns the whole entries among some parts, each of which is the field journal of an event that LogJournal logged.
func AssembleJournal(parts []string) (entries []JournalEntry) {
	var whole assembler
	for _, data := range parts {
		var part journalPart
		if json.Unmarshal([]byte(data), &part) != nil {
			continue
		}
		if entry, ok := whole.add(part); ok {
			entries = append(entries, entry)
		}
	}
	return entries
}

// JournalOf returns the entries of one kind, in the order that they were posted.
func (n *Notices) JournalOf(kind events.Type) []JournalEntry { return slices.Clip(n.journal[kind]) }
