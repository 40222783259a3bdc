package snapshot

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/questlog/questlog/internal/learner/store"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/wire"
)

const (
	// chunkSize is the most bytes of entries in one record. An entry may go on in the next.
	chunkSize = 512 << 10
	// A range gets a new base once its changes are as large as the last, or are this many.
	mostRuns = 100
	// A snapshot shares nothing if it is under smallSize, or if garbageFactor times its size has been written since the last
	// that did not. The embedded broker deletes only from the start of a partition.
	smallSize     = 256 << 10
	garbageFactor = 4
)

// Replace writes a snapshot of a partition, and deletes what only earlier ones had. last is the one that was returned before, or nil.
// Players in the partition's Purge are then in no snapshot, nor in its files. The fold may go on meanwhile.
func Replace(ctx context.Context, topic *pipeline.Topic, p *store.Partition, last *Manifest) (*Manifest, error) {
	frozen, err := p.Freeze()
	if err != nil {
		return nil, err
	}
	m, err := replace(ctx, topic, p.Number, frozen, last)
	frozen.Close()
	if err == nil && len(frozen.Purge) > 0 {
		err = p.Purge(ctx, frozen.Purge)
	}
	if err == nil {
		err = m.markAsLast(p)
	}
	if err != nil {
		p.ForgetChanges()
		return nil, fmt.Errorf("write a snapshot of partition %d: %w", p.Number, err)
	}
	return m, nil
}

func replace(ctx context.Context, topic *pipeline.Topic, partition int, frozen *store.Frozen, last *Manifest) (*Manifest, error) {
	seen, parent := newListing(0), last
	if last != nil {
		seen.next = last.Checked
		if total := last.Size(); !frozen.KnowsChanges() || total < smallSize || last.Written > garbageFactor*total {
			parent = nil
		}
	}
	for {
		if err := seen.extend(ctx, topic, partition); err != nil {
			return nil, err
		}
		before := seen.next
		w := writer{topic: topic, partition: partition, end: before}
		m, err := w.write(ctx, frozen, parent)
		// If its own records came one after another, it need not read them to know that nobody else wrote.
		if err == nil && parent != nil && w.interrupted {
			err = seen.extend(ctx, topic, partition)
		}
		if err != nil {
			return nil, err
		}
		if parent != nil && seen.hasRival(parent, m) {
			parent = nil
			continue
		}

		keep := m.keys()
		gone := seen.replaced(keep, m.Progress.Epoch, before)
		for name := range last.keys() {
			if !keep[name] {
				gone = append(gone, name)
			}
		}
		slices.Sort(gone)
		for _, name := range slices.Compact(gone) {
			w.pending = append(w.pending, pipeline.Record{Key: []byte(name)})
		}
		if err := w.send(ctx); err != nil {
			return nil, err
		}
		if m.Checked = w.end; w.interrupted {
			m.Checked = before
		}
		return m, nil
	}
}

// Add writes a snapshot that shares nothing, and deletes none.
func Add(ctx context.Context, topic *pipeline.Topic, p *store.Partition) error {
	frozen, err := p.Freeze()
	if err != nil {
		return err
	}
	defer frozen.Close()
	w := writer{topic: topic, partition: p.Number}
	if _, err := w.write(ctx, frozen, nil); err != nil {
		return fmt.Errorf("write a snapshot of partition %d: %w", p.Number, err)
	}
	return nil
}

// Roll appends a record that means nothing. Kafka starts a new segment only on an append, and
// never compacts the one that it is writing, so a deleted snapshot would otherwise stay on a quiet partition.
func Roll(ctx context.Context, topic *pipeline.Topic, partition int) error {
	_, err := topic.Produce(ctx, partition, pipeline.Record{Key: []byte("roll")})
	return err
}

// writer writes one snapshot.
type writer struct {
	topic     *pipeline.Topic
	partition int
	manifest  Manifest
	chunks    int64

	// entries have yet to be cut into chunks, and pending to be sent.
	entries     wire.Writer
	pending     []pipeline.Record
	pendingSize int
	// end is the offset after its last record. interrupted is set if they were not one after another from where it started.
	end         int64
	interrupted bool
}

// write shares what it can with parent, unless that is nil.
func (w *writer) write(ctx context.Context, frozen *store.Frozen, parent *Manifest) (*Manifest, error) {
	m := &w.manifest
	*m = Manifest{ID: rand.Uint32(), Progress: frozen.Progress, Time: time.Now(), Start: w.end}
	m.Progress.Purge = nil
	if parent != nil {
		m.Start, m.Written = parent.Start, parent.Written
	}
	for r := range store.Ranges {
		each := func(visit func(store.Entry) error) error { return frozen.Range(r, visit) }
		if parent != nil && canShare(parent.Ranges[r]) && !slices.ContainsFunc(frozen.Purge, func(k store.Key) bool { return k.Range() == r }) {
			m.Ranges[r] = slices.Clone(parent.Ranges[r])
			each = func(visit func(store.Entry) error) error { return frozen.Changes(r, parent.Progress.Next, visit) }
		}
		if err := w.writeRun(ctx, r, each); err != nil {
			return nil, err
		}
	}
	err := w.writeRun(ctx, censusRange, func(visit func(store.Entry) error) error { return visit(store.Entry{Value: frozen.Census}) })
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	w.pending = append(w.pending, pipeline.Record{Key: []byte(m.key().String()), Value: data})
	return m, w.send(ctx)
}

func canShare(runs []Run) bool {
	return len(runs) > 0 && len(runs) < mostRuns && size(runs[1:]) < runs[0].size()
}

// writeRun adds the entries that each visits to a range.
func (w *writer) writeRun(ctx context.Context, r int, each func(visit func(store.Entry) error) error) error {
	m, first, before := &w.manifest, w.chunks, w.manifest.Written
	cut := func(size int) error {
		name := key{m.Progress.Epoch, m.ID, w.chunks}.String()
		w.pending = append(w.pending, pipeline.Record{Key: []byte(name), Value: slices.Clone(w.entries.Data[:size])})
		w.entries.Data, w.chunks = slices.Delete(w.entries.Data, 0, size), w.chunks+1
		if m.Written, w.pendingSize = m.Written+int64(size), w.pendingSize+size; w.pendingSize < 4*chunkSize {
			return nil
		}
		return w.send(ctx)
	}
	err := each(func(e store.Entry) (err error) {
		w.entries.Bool(e.Appends)
		w.entries.Bytes(e.Key)
		w.entries.Bytes(e.Value)
		for len(w.entries.Data) >= chunkSize && err == nil {
			err = cut(chunkSize)
		}
		return err
	})
	if err == nil && len(w.entries.Data) > 0 {
		err = cut(len(w.entries.Data))
	}
	if w.chunks > first {
		m.Ranges[r] = append(m.Ranges[r], Run{int64(m.ID), first, w.chunks - first, m.Written - before})
	}
	return err
}

func (w *writer) send(ctx context.Context) error {
	if len(w.pending) == 0 {
		return nil
	}
	next, err := w.topic.Produce(ctx, w.partition, w.pending...)
	w.interrupted = w.interrupted || next != w.end+int64(len(w.pending))
	w.end, w.pending, w.pendingSize = next, nil, 0
	return err
}
