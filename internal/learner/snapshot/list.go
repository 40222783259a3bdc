package snapshot

import (
	"context"
	"encoding/json"

	"github.com/questlog/questlog/internal/learner/store"
	"github.com/questlog/questlog/pipeline"
)

// Listing is what some of one partition of the snapshots topic holds.
type Listing struct {
	// live has the offset of each record that has not been deleted, and deleted the keys of those that have.
	live    map[string]int64
	deleted map[string]bool
	// manifests has all that were met, deleted or not, by their offsets.
	manifests map[int64]*Manifest
	// next is the offset that the listing reaches.
	next int64
}

// List reads all of a partition of the topic.
func List(ctx context.Context, topic *pipeline.Topic, partition int) (*Listing, error) {
	l := newListing(0)
	return l, l.extend(ctx, topic, partition)
}

func newListing(from int64) *Listing {
	return &Listing{live: map[string]int64{}, deleted: map[string]bool{}, manifests: map[int64]*Manifest{}, next: from}
}

// extend reads on to the end.
func (l *Listing) extend(ctx context.Context, topic *pipeline.Topic, partition int) error {
	return topic.ScanFrom(ctx, partition, l.next, func(batch *pipeline.Batch) error {
		for _, r := range batch.Records {
			name := string(r.Key)
			if len(r.Value) == 0 {
				delete(l.live, name)
				l.deleted[name] = true
				continue
			}
			l.live[name] = r.Offset
			if k, ok := parseKey(name); ok && k.chunk == manifestChunk {
				if m := new(Manifest); json.Unmarshal(r.Value, m) == nil {
					l.manifests[r.Offset] = m
				}
			}
		}
		l.next = batch.Next
		return nil
	})
}

// Best returns the highest whole snapshot of a lineage that the log continues from, or nil.
func (l *Listing) Best(of store.Lineage, log pipeline.Bounds) (best *Manifest) {
	for _, m := range l.manifests {
		next := m.Progress.Next
		if m.Progress.Lineage == of && next >= log.Start && next <= log.End && (best == nil || m.compare(best) > 0) && l.hasAll(m) {
			best = m
		}
	}
	return best
}

func (l *Listing) hasAll(m *Manifest) bool {
	for name := range m.keys() {
		if _, ok := l.live[name]; !ok {
			return false
		}
	}
	return true
}

// HoldsMore reports whether there are records up to an epoch besides those of a snapshot, which may be nil.
func (l *Listing) HoldsMore(than *Manifest, epoch int64) bool {
	return len(l.replaced(than.keys(), epoch, l.next)) > 0
}

// replaced lists the records before an offset that are not among those to keep. Those of a later epoch are of a rebuild in progress, and stay.
func (l *Listing) replaced(keep map[string]bool, epoch, before int64) (names []string) {
	for name, offset := range l.live {
		if k, ok := parseKey(name); !keep[name] && offset < before && (!ok || k.epoch <= epoch) {
			names = append(names, name)
		}
	}
	return names
}

// hasRival reports whether another writer has been at work since a snapshot, by writing one of the same epoch or by deleting from it.
// Two writers that each built on it, and deleted what they no longer needed, would leave neither a whole one.
func (l *Listing) hasRival(parent, own *Manifest) bool {
	since := l.live[parent.key().String()] // 0 if the listing starts after it
	for offset, m := range l.manifests {
		if offset >= since && m.Progress.Epoch == parent.Progress.Epoch && m.ID != parent.ID && m.ID != own.ID {
			return true
		}
	}
	for name := range parent.keys() {
		if l.deleted[name] {
			return true
		}
	}
	return parent.Checked == 0 && !l.hasAll(parent)
}
