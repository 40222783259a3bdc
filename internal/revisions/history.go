// Package revisions keeps the config as a log of revisions, which every service and command reads.
// A config file, the site, the API and the command line are all authors of it.
package revisions

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/pipeline"
)

const entryVersion = 1

// entry is what an author posts.
type entry struct {
	Version int `json:"version"`
	// After is the id of the latest entry that stood when the author looked. If another has come in between, this one is void.
	After   string        `json:"after,omitempty"`
	Author  string        `json:"author"`
	Reason  string        `json:"reason,omitempty"`
	Changes []config.Item `json:"changes,omitempty"`
	File    *fileVersion  `json:"file,omitempty"`
}

// fileVersion says what a config file held, so that later only what has changed in it is applied.
type fileVersion struct {
	// Source is the machine and the path.
	Source string `json:"source"`
	Digest string `json:"digest"`
	// Changes lead to it from the version Base, or from nothing. They are left out if they
	// are those of the entry, or if the version is known already.
	Base    string        `json:"base,omitempty"`
	Changes []config.Item `json:"changes,omitzero"`

	// applied is set if its entry changed the config.
	applied bool
}

// Revision is one change of the config.
type Revision struct {
	Number  int       `json:"revision"`
	Time    time.Time `json:"time"`
	Author  string    `json:"author"`
	Reason  string    `json:"reason"`
	Changes []Change  `json:"changes"`

	id       string
	fromFile bool
}

// Change is what a revision did to one item. Before or After is nil if the item was added or removed.
type Change struct {
	Item   config.Key      `json:"item"`
	Before json.RawMessage `json:"before,omitempty"`
	After  json.RawMessage `json:"after,omitempty"`
}

// History is the fold of the journal's revisions. One that has been published does not change.
type History struct {
	// Revisions are numbered from 1, and Document is what they add up to.
	Revisions []Revision
	Document  config.Document

	// read counts the journal's entries that have been folded, and standing has those that were not void.
	read     int
	standing []pipeline.JournalEntry
	// fileVersions has each time that a file was applied or found to be applied, in order.
	fileVersions []fileVersion
	// forgotten says whose ids are concealed, and listed has the others that any entry lists.
	forgotten pipeline.Forgotten
	listed    map[string]bool
}

// Number is that of the revision in force, or 0 if there is none.
func (h *History) Number() int { return len(h.Revisions) }

func (h *History) lastEntry() (last pipeline.JournalEntry) {
	if len(h.standing) > 0 {
		last = h.standing[len(h.standing)-1]
	}
	return last
}

// with returns the history after some more of the journal.
func (h *History) with(journal []pipeline.JournalEntry) (*History, error) {
	next := &History{forgotten: h.forgotten, listed: map[string]bool{}}
	switch {
	case h.listsForgotten(): // so it is folded from the start
	case len(journal) <= h.read:
		return h, nil
	default:
		next.Revisions, next.Document, next.read = slices.Clip(h.Revisions), h.Document.Clone(), h.read
		next.standing, next.fileVersions = slices.Clip(h.standing), slices.Clip(h.fileVersions)
		maps.Copy(next.listed, h.listed)
	}
	noting := pipeline.Forgotten(func(id string) bool {
		if h.forgotten(id) {
			return true
		}
		next.listed[strings.Clone(id)] = true
		return false
	})
	for _, posted := range journal[next.read:] {
		posted.Data = noting.InRevision(posted.Data)
		var e entry
		if json.Unmarshal(posted.Data, &e) != nil || e.Version != entryVersion {
			return h, fmt.Errorf("the config's revision of %s was made by a newer Questlog: upgrade this one", posted.At.Format(time.RFC3339))
		}
		if e.After == next.lastEntry().ID {
			next.add(posted, e)
		}
	}
	next.read = len(journal)
	return next, nil
}

// listsForgotten reports whether a player has been forgotten since an entry that lists them was folded.
func (h *History) listsForgotten() bool {
	for id := range h.listed {
		if h.forgotten(id) {
			return true
		}
	}
	return false
}

// conceal returns a document as the history would have it, with no id of a forgotten player.
func (h *History) conceal(d config.Document) config.Document {
	var changes []config.Item
	for item := range d.All() {
		if value := h.forgotten.InItem(string(item.Key), item.Value); !bytes.Equal(value, item.Value) {
			changes = append(changes, config.Item{Key: item.Key, Value: value})
		}
	}
	return d.With(changes...)
}

func (h *History) add(posted pipeline.JournalEntry, e entry) {
	h.standing = append(h.standing, posted)
	if e.File != nil {
		if e.File.Changes == nil {
			e.File.Changes = e.Changes
		}
		e.File.applied = len(e.Changes) > 0
		h.fileVersions = append(h.fileVersions, *e.File)
	}
	if len(e.Changes) > 0 || len(h.Revisions) == 0 {
		changes := changesOf(h.Document, e.Changes)
		h.Revisions = append(h.Revisions, Revision{Number: h.Number() + 1, Time: posted.At, Author: e.Author, Reason: e.Reason, Changes: changes, id: posted.ID, fromFile: e.File != nil})
		h.Document.Apply(e.Changes...)
	}
}

func changesOf(before config.Document, items []config.Item) []Change {
	changes := make([]Change, len(items))
	for i, item := range items {
		changes[i] = Change{Item: item.Key, Before: before.Get(item.Key), After: item.Value}
	}
	return changes
}

// At returns the document as it was at a revision, from 0 to Number.
func (h *History) At(number int) config.Document {
	var d config.Document
	for _, r := range h.Revisions[:number] {
		for _, c := range r.Changes {
			d.Apply(config.Item{Key: c.Item, Value: c.After})
		}
	}
	return d
}

// LastChange returns the latest revision that changed an item, or nil.
func (h *History) LastChange(key config.Key) *Revision {
	for i, r := range slices.Backward(h.Revisions) {
		if slices.ContainsFunc(r.Changes, func(c Change) bool { return c.Item == key }) {
			return &h.Revisions[i]
		}
	}
	return nil
}

// file is a config file, as it is on one machine now.
type file struct {
	source string
	// document may list forgotten players. Its digest stays the same when they are concealed.
	document config.Document
}

func (f file) digest() string {
	data, _ := f.document.MarshalJSON() // it never fails
	return fmt.Sprintf("%.16x", sha256.Sum256(data))
}

// fileAt returns what a file held, or nothing for an empty digest.
func (h *History) fileAt(digest string) config.Document {
	i := slices.IndexFunc(h.fileVersions, func(v fileVersion) bool { return v.Digest == digest })
	if i < 0 {
		return config.Document{}
	}
	d := h.fileAt(h.fileVersions[i].Base)
	d.Apply(h.fileVersions[i].Changes...)
	return d
}

// baseOf returns the digest of the version that a file's changes are counted from. applied is true if they
// have all been applied already: the file is as it was when it was last read, or another machine has applied it since.
func (h *History) baseOf(f file) (base string, applied bool) {
	digest := f.digest()
	for _, seen := range slices.Backward(h.fileVersions) {
		if applied = applied || seen.Digest == digest; seen.Source == f.source {
			return seen.Digest, applied
		}
	}
	// It is new to this machine, so its changes are counted from the newest version of all.
	known := map[string]bool{}
	for _, seen := range h.fileVersions {
		if !known[seen.Digest] || seen.applied {
			base = seen.Digest
		}
		known[seen.Digest] = true
	}
	return base, applied
}

// versionOf describes a file for an entry that makes some changes.
func (h *History) versionOf(f file, changes []config.Item) *fileVersion {
	v := &fileVersion{Source: f.source, Digest: f.digest()}
	if slices.ContainsFunc(h.fileVersions, func(seen fileVersion) bool { return seen.Digest == v.Digest }) {
		return v
	}
	v.Base, _ = h.baseOf(f)
	own := append([]config.Item{}, h.fileAt(v.Base).ChangesTo(h.conceal(f.document))...)
	if !reflect.DeepEqual(own, changes) {
		v.Changes = own
	}
	return v
}
