package snapshot

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/questlog/questlog/internal/learner/store"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/wire"
)

// Restore copies a snapshot into an empty partition, a chunk at a time.
func Restore(ctx context.Context, topic *pipeline.Topic, m *Manifest, p *store.Partition) error {
	var (
		ranges  [len(m.Ranges)]rangeReader
		rangeOf = map[key]int{}
		census  []byte
	)
	for r := range ranges {
		ranges[r] = rangeReader{wanted: slices.Collect(m.chunksOf(r)), early: map[key][]byte{}}
		for _, chunk := range ranges[r].wanted {
			rangeOf[chunk] = r
		}
	}
	err := topic.ScanFrom(ctx, p.Number, m.Start, func(batch *pipeline.Batch) error {
		var entries []store.Entry
		for _, record := range batch.Records {
			chunk, _ := parseKey(string(record.Key))
			r, ok := rangeOf[chunk]
			if !ok || len(record.Value) == 0 {
				continue
			}
			delete(rangeOf, chunk)
			if read := ranges[r].take(chunk, record.Value); r != censusRange {
				entries = append(entries, read...)
			} else if len(read) > 0 {
				census = read[0].Value
			}
		}
		return p.Load(entries)
	})
	if err == nil && slices.ContainsFunc(ranges[:], func(r rangeReader) bool { return len(r.wanted)+len(r.rest) > 0 }) {
		err = wire.ErrDamaged
	}
	if err == nil {
		err = p.Loaded(m.Progress, census)
	}
	if err == nil {
		err = m.markAsLast(p)
	}
	if err != nil {
		return fmt.Errorf("load snapshot %s: %w", m.key(), err)
	}
	return nil
}

// rangeReader joins one range's chunks into entries.
type rangeReader struct {
	wanted []key
	// early has the chunks that came before their turn, as one that was sent twice may stand after later ones.
	early map[key][]byte
	// rest is the start of an entry that goes on in the next chunk.
	rest []byte
}

// take returns the entries that a chunk completes.
func (r *rangeReader) take(chunk key, data []byte) (entries []store.Entry) {
	r.early[chunk] = bytes.Clone(data)
	for ; len(r.wanted) > 0 && r.early[r.wanted[0]] != nil; r.wanted = r.wanted[1:] {
		r.rest = append(r.rest, r.early[r.wanted[0]]...)
		delete(r.early, r.wanted[0])
	}
	for in := wire.NewReader(string(r.rest)); len(r.rest) > 0; r.rest = r.rest[len(r.rest)-len(in.Rest()):] {
		entry := store.Entry{Appends: in.Bool(), Key: []byte(in.Text()), Value: []byte(in.Text())}
		if in.Failed() {
			break
		}
		entries = append(entries, entry)
	}
	r.rest = slices.Clone(r.rest) // without what has been read
	return entries
}
