// Package snapshot copies a partition's store to Kafka, and back.
//
// A snapshot is a manifest, which lists for each range of players a base and the changes since, as runs of chunks. The next
// snapshot writes only what has changed, and shares the rest. No key is ever written twice, so that a replaced learner's
// late write cannot overwrite anything, as it could in a changelog keyed by player.
package snapshot

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"time"

	"github.com/questlog/questlog/internal/learner/state"
	"github.com/questlog/questlog/internal/learner/store"
)

// Manifest is one snapshot.
type Manifest struct {
	// ID is random, and names the chunks that this snapshot wrote.
	ID       uint32         `json:"id"`
	Progress store.Progress `json:"progress"`
	Time     time.Time      `json:"time"`
	// Ranges has, for each, its base and then its changes in order. The census comes after the last range.
	Ranges [store.Ranges + 1][]Run `json:"ranges"`
	// Start is the offset, in the snapshots topic, of the last snapshot that shared nothing. Written counts the bytes from there on.
	Start   int64 `json:"start"`
	Written int64 `json:"written"`

	// Checked is the offset up to which the topic is known to hold nothing but this snapshot. It is 0 in the topic's own copy.
	Checked int64 `json:"checked,omitempty"`
}

const censusRange = store.Ranges

// Run is some chunks that one snapshot wrote one after another. It is a list in JSON, as a manifest has thousands.
type Run [4]int64

func (r Run) snapshot() uint32 { return uint32(r[0]) }
func (r Run) first() int64     { return r[1] }
func (r Run) chunks() int64    { return r[2] }
func (r Run) size() int64      { return r[3] }

// key names a record of the topic: a chunk, or as manifestChunk the manifest.
type key struct {
	epoch    int64
	snapshot uint32
	chunk    int64
}

const (
	manifestChunk = -1
	keyLayout     = "v%d/%d/%x/%d"
)

func (k key) String() string {
	return fmt.Sprintf(keyLayout, state.Version, k.epoch, k.snapshot, k.chunk)
}

// parseKey reports false for the key of another version.
func parseKey(text string) (k key, ok bool) {
	var version int
	_, err := fmt.Sscanf(text, keyLayout, &version, &k.epoch, &k.snapshot, &k.chunk)
	return k, err == nil && version == state.Version
}

func (m *Manifest) key() key { return key{m.Progress.Epoch, m.ID, manifestChunk} }

// chunksOf yields those of one range, in order.
func (m *Manifest) chunksOf(r int) iter.Seq[key] {
	return func(yield func(key) bool) {
		for _, run := range m.Ranges[r] {
			for chunk := range run.chunks() {
				if !yield(key{m.Progress.Epoch, run.snapshot(), run.first() + chunk}) {
					return
				}
			}
		}
	}
}

// keys returns those of all the snapshot's records. m may be nil.
func (m *Manifest) keys() map[string]bool {
	keys := map[string]bool{}
	if m == nil {
		return keys
	}
	keys[m.key().String()] = true
	for r := range m.Ranges {
		for chunk := range m.chunksOf(r) {
			keys[chunk.String()] = true
		}
	}
	return keys
}

// size returns the bytes of some runs.
func size(runs []Run) (total int64) {
	for _, run := range runs {
		total += run.size()
	}
	return total
}

// Size returns the bytes that it takes to restore the snapshot.
func (m *Manifest) Size() (total int64) {
	for _, runs := range m.Ranges {
		total += size(runs)
	}
	return total
}

func (m *Manifest) compare(other *Manifest) int {
	return cmp.Or(cmp.Compare(m.Progress.Next, other.Progress.Next), m.Time.Compare(other.Time), cmp.Compare(m.ID, other.ID))
}

// Last returns the snapshot that a partition's store says was its last, or nil. If the store has
// not moved on from there, its changes are tracked from now on.
func Last(p *store.Partition) *Manifest {
	stored, err := p.LastSnapshot()
	m := new(Manifest)
	if err != nil || json.Unmarshal([]byte(stored), m) != nil || m.Progress.Lineage != p.Progress().Lineage {
		return nil
	}
	if m.Progress.Next == p.Progress().Next {
		p.TrackChanges()
	}
	return m
}

func (m *Manifest) markAsLast(p *store.Partition) error {
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return p.SetLastSnapshot(data)
}
