package learner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/pipeline"
)

// chunkSize is the bytes of players in one record of a snapshot.
const chunkSize = 512 << 10

// snapshotID names one snapshot: a partition's players at one offset. It is the
// start of each record's key, and the number of the chunk is the end.
type snapshotID struct {
	partition     int
	epoch, offset int64
	// rules is the fingerprint of the settings that the players were folded under.
	rules uint64
	// writer keeps apart the chunks of two owners who write at the same offset.
	writer uint32
}

const keyLayout = "v%d/%d/%d/%d/%x/%x/%d"

func (id snapshotID) key(chunk int) []byte {
	return fmt.Appendf(nil, keyLayout, snapshotVersion, id.partition, id.epoch, id.offset, id.rules, id.writer, chunk)
}

func parseKey(key []byte) (id snapshotID, chunk int, ok bool) {
	var version int
	_, err := fmt.Sscanf(string(key), keyLayout, &version, &id.partition, &id.epoch, &id.offset, &id.rules, &id.writer, &chunk)
	return id, chunk, err == nil && version == snapshotVersion
}

func (id snapshotID) compare(other snapshotID) int {
	return cmp.Or(cmp.Compare(id.epoch, other.epoch), cmp.Compare(id.offset, other.offset))
}

// snapshotIndex is what a partition's owner knows of its snapshots.
type snapshotIndex struct {
	// offset is that of the snapshot last loaded or written.
	offset int64
	// keys are the records that the next snapshot replaces.
	keys [][]byte
	// tainted is true if they may hold a player who has been forgotten.
	tainted bool
}

// A chunk's first byte says whether another follows. The rest of all the chunks, joined, is the players.
const moreChunks, lastChunk = 0, 1

// snapshotWriter streams players into a snapshot, which counts only once finish has written its last chunk.
type snapshotWriter struct {
	log     *pipeline.Log
	id      snapshotID
	pending []byte
	keys    [][]byte
	// start is the offset of the first chunk.
	start int64
}

func newSnapshotWriter(log *pipeline.Log, partition int, epoch, offset int64, rules bandit.Rules) *snapshotWriter {
	return &snapshotWriter{log: log, id: snapshotID{partition, epoch, offset, rules.Fingerprint(), rand.Uint32()}}
}

// flush writes the whole chunks of what has been appended to pending.
func (w *snapshotWriter) flush(ctx context.Context) error {
	for len(w.pending) >= chunkSize {
		if err := w.write(ctx, moreChunks, w.pending[:chunkSize]); err != nil {
			return err
		}
		w.pending = w.pending[:copy(w.pending, w.pending[chunkSize:])]
	}
	return nil
}

func (w *snapshotWriter) finish(ctx context.Context) error {
	if err := w.flush(ctx); err != nil {
		return err
	}
	return w.write(ctx, lastChunk, w.pending)
}

func (w *snapshotWriter) write(ctx context.Context, flag byte, data []byte) error {
	key := w.id.key(len(w.keys))
	w.keys = append(w.keys, key)
	next, err := w.log.Snapshots.Produce(ctx, w.id.partition, pipeline.Record{Key: key, Value: slices.Concat([]byte{flag}, data)})
	if err != nil {
		return fmt.Errorf("write a snapshot of partition %d: %w", w.id.partition, err)
	}
	if len(w.keys) == 1 {
		w.start = next - 1
	}
	return nil
}

// frozen lets the fold go on while a snapshot is written. Before the fold
// changes a player whom the writer has yet to reach, it keeps their stored form.
type frozen struct {
	players []*player
	written int
	kept    map[*player][]byte
}

func (f *frozen) keep(p *player) {
	if p.index >= f.written && p.index < len(f.players) && f.kept[p] == nil {
		f.kept[p] = p.appendTo(nil)
	}
}

// freeze fixes what the next snapshot holds, and returns the function that
// writes it and deletes those before it. That may run beside the fold, but
// s.snapshots belongs to it until it returns.
func (s *state) freeze(log *pipeline.Log) func(context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.frozen = &frozen{players: s.order, kept: map[*player][]byte{}}
	w := newSnapshotWriter(log, s.partition, s.epoch, s.next, s.rules)
	return func(ctx context.Context) error {
		if err := s.writeFrozen(ctx, w); err != nil {
			s.snapshots.keys = append(s.snapshots.keys, w.keys...)
			return err
		}
		tombstones := make([]pipeline.Record, len(s.snapshots.keys))
		for i, key := range s.snapshots.keys {
			tombstones[i].Key = key
		}
		s.snapshots = snapshotIndex{offset: w.id.offset, keys: w.keys}
		if _, err := log.Snapshots.Produce(ctx, s.partition, tombstones...); err != nil {
			return fmt.Errorf("delete the old snapshots of partition %d: %w", s.partition, err)
		}
		return errors.Join(
			log.Events.Mark(ctx, pipeline.SnapshotGroup, s.partition, w.id.offset),
			log.Snapshots.Mark(ctx, pipeline.SnapshotGroup, s.partition, w.start))
	}
}

func (s *state) writeFrozen(ctx context.Context, w *snapshotWriter) error {
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.frozen = nil
	}()
	for s.appendFrozen(w) {
		if err := w.flush(ctx); err != nil {
			return err
		}
	}
	return w.finish(ctx)
}

// appendFrozen appends a few players, so that the lock is never held for long, and reports whether there are more.
func (s *state) appendFrozen(w *snapshotWriter) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.frozen
	for stop := min(f.written+64, len(f.players)); f.written < stop; f.written++ {
		p := f.players[f.written]
		if kept := f.kept[p]; kept != nil {
			w.pending = append(w.pending, kept...)
			delete(f.kept, p)
		} else {
			w.pending = p.appendTo(w.pending)
		}
	}
	return f.written < len(f.players)
}
