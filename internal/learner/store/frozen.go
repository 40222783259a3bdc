package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/questlog/questlog/internal/learner/state"
)

// Entry is one write to a store, as a snapshot holds it.
type Entry struct {
	Key, Value []byte
	// Appends is set if the value goes after the one that the key has.
	Appends bool
}

// Frozen is a partition as it was between two batches. It must be closed before the partition is.
type Frozen struct {
	Progress
	Census []byte

	partition *Partition
	entries   *pebble.Snapshot
	// changed is sorted, and is nil unless tracked is set.
	changed []Key
	tracked bool
}

// Freeze saves the partition and returns it as it then is. The fold may go on meanwhile.
func (p *Partition) Freeze() (*Frozen, error) {
	p.saving.Lock()
	defer p.saving.Unlock()
	if err := p.save(true); err != nil {
		return nil, err
	}
	progress, err := p.get(progressKey)
	census, censusErr := p.Census()
	f := &Frozen{partition: p, Census: []byte(census), tracked: p.changed != nil}
	if err := errors.Join(err, censusErr, json.Unmarshal([]byte(progress), &f.Progress)); err != nil {
		return nil, err
	}
	f.changed = slices.SortedFunc(maps.Keys(p.changed), func(a, b Key) int { return bytes.Compare(a[:], b[:]) })
	p.changed = map[Key]struct{}{}
	return f, p.with(func(db *pebble.DB) error {
		f.entries = db.NewSnapshot()
		_, err := db.AsyncFlush() // so that the disk is never far behind a snapshot, which lets the log be trimmed
		return err
	})
}

// TrackChanges says that a snapshot has the partition just as it is saved, so that the next Freeze can tell what has changed since.
func (p *Partition) TrackChanges() {
	p.saving.Lock()
	defer p.saving.Unlock()
	p.changed = map[Key]struct{}{}
}

// ForgetChanges says that the last Freeze is in no snapshot after all.
func (p *Partition) ForgetChanges() {
	p.saving.Lock()
	defer p.saving.Unlock()
	p.changed = nil
}

// KnowsChanges reports whether the next Freeze could tell what has changed.
func (p *Partition) KnowsChanges() bool {
	p.saving.Lock()
	defer p.saving.Unlock()
	return p.changed != nil
}

// Close lets go of the old values.
func (f *Frozen) Close() { _ = f.entries.Close() } // it fails only on a second call

// KnowsChanges reports whether Changes can be used.
func (f *Frozen) KnowsChanges() bool { return f.tracked }

// Range passes visit all the entries of one. Each is valid during the call.
func (f *Frozen) Range(r int, visit func(Entry) error) error {
	entries, err := f.entries.NewIter(&pebble.IterOptions{LowerBound: []byte{byte(r)}, UpperBound: []byte{byte(r + 1)}})
	if err != nil {
		return err
	}
	for entries.First(); entries.Valid() && err == nil; entries.Next() {
		err = visit(Entry{Key: entries.Key(), Value: entries.Value()})
	}
	if failure := entries.Close(); failure != nil {
		return f.partition.Fail(failure)
	}
	return err
}

// Changes passes visit the entries that take a range to this state from that of the last Freeze, which was at an offset.
func (f *Frozen) Changes(r int, since int64, visit func(Entry) error) error {
	first, _ := slices.BinarySearchFunc(f.changed, r, func(k Key, r int) int { return k.Range() - r })
	for _, key := range f.changed[first:] {
		if key.Range() != r {
			break
		}
		for _, part := range []byte{identityPart, questsPart} {
			value, closer, err := f.entries.Get(key.of(part))
			if errors.Is(err, pebble.ErrNotFound) {
				continue
			} else if err != nil {
				return f.partition.Fail(err)
			}
			entry := Entry{Key: key.of(part), Value: value}
			if part == questsPart {
				if _, later, exact := state.Quests(value).Cut(since); exact {
					entry.Value, entry.Appends = value[len(value)-len(later):], true
				}
			}
			if len(entry.Value) > 0 {
				err = visit(entry)
			}
			if err := errors.Join(err, closer.Close()); err != nil {
				return err
			}
		}
	}
	return nil
}

// Load writes entries of a snapshot to a partition that is being filled from it.
func (p *Partition) Load(entries []Entry) error {
	var batch pebble.Batch
	for _, e := range entries {
		if e.Appends {
			_ = batch.Merge(e.Key, e.Value, nil) // it fails only on an indexed batch
		} else {
			_ = batch.Set(e.Key, e.Value, nil)
		}
	}
	return p.apply(&batch)
}

// Loaded ends that. The progress is stored last, so that a store which was only partly filled has no lineage.
func (p *Partition) Loaded(progress Progress, census []byte) error {
	var batch pebble.Batch
	_ = batch.Set(censusKey, census, nil)
	p.mu.Lock()
	p.progress = progress
	p.mu.Unlock()
	p.TrackChanges()
	return p.commit(&batch, progress)
}

// commit stores a batch with the progress that it brings the partition to.
func (p *Partition) commit(batch *pebble.Batch, progress Progress) error {
	data, err := json.Marshal(progress)
	if err != nil {
		return err
	}
	_ = batch.Set(progressKey, data, nil)
	return p.apply(batch)
}

// LastSnapshot returns what SetLastSnapshot last stored, which may be empty.
func (p *Partition) LastSnapshot() (string, error) { return p.get(lastSnapshotKey) }

// SetLastSnapshot stores the owner's record of the last snapshot.
func (p *Partition) SetLastSnapshot(manifest []byte) error {
	return p.with(func(db *pebble.DB) error { return db.Set(lastSnapshotKey, manifest, pebble.NoSync) })
}
