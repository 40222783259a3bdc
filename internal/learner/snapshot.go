package learner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/wire"
)

// A snapshot is a partition's store at one offset, copied to Kafka in chunks. No two snapshots share a key, so
// that a replaced learner's late write cannot overwrite anything, as it could in a changelog keyed by player.

// chunkSize is the bytes of entries in one record of a snapshot.
const chunkSize = 512 << 10

// A chunk's first byte says whether another follows. The rest of all the chunks, joined, is the keys and values.
const moreChunks, lastChunk = 0, 1

// snapshotID names one snapshot. It is the start of each record's key, and the number of the chunk is the end.
type snapshotID struct {
	version, partition int
	epoch, offset      int64
	format             uint64
	// writer keeps apart the chunks of two owners who write at the same offset.
	writer uint32
}

const keyLayout = "v%d/%d/%d/%d/%x/%x/%d"

func (id snapshotID) key(chunk int) []byte {
	return fmt.Appendf(nil, keyLayout, id.version, id.partition, id.epoch, id.offset, id.format, id.writer, chunk)
}

func parseKey(key []byte) (id snapshotID, chunk int, ok bool) {
	_, err := fmt.Sscanf(string(key), keyLayout, &id.version, &id.partition, &id.epoch, &id.offset, &id.format, &id.writer, &chunk)
	return id, chunk, err == nil
}

// snapshot writes one and deletes those before it. The fold may go on meanwhile.
func (s *state) snapshot(ctx context.Context, log *pipeline.Log) error {
	s.mu.Lock()
	s.refitted = false
	s.mu.Unlock()
	older, err := listSnapshots(ctx, log, s.partition)
	if err != nil {
		return err
	}
	written, start, err := s.writeSnapshot(ctx, log)
	if err != nil {
		return err
	}
	if _, err := log.Snapshots.Produce(ctx, s.partition, older.tombstones(written.Epoch)...); err != nil {
		return fmt.Errorf("delete the old snapshots of partition %d: %w", s.partition, err)
	}
	if written.Purged != written.Purges {
		// Deleted values stay in Pebble's files until those are rewritten.
		if err := s.db.Compact(ctx, []byte{0}, slices.Repeat([]byte{0xff}, playerKeySize+1), false); err != nil {
			return fmt.Errorf("rewrite the store of partition %d: %w", s.partition, err)
		}
	}
	s.folding.Lock()
	s.mu.Lock()
	s.SnapshotNext, s.SnapshotTime, s.Purged = written.Next, time.Now(), written.Purges
	s.mu.Unlock()
	s.folding.Unlock()
	return errors.Join(
		log.Events.Mark(ctx, pipeline.SnapshotGroup, s.partition, written.Next),
		log.Snapshots.Mark(ctx, pipeline.SnapshotGroup, s.partition, start))
}

// writeSnapshot returns the progress that the snapshot has, and the offset of its first chunk.
func (s *state) writeSnapshot(ctx context.Context, log *pipeline.Log) (written progress, start int64, err error) {
	entries, written, err := s.freeze()
	if err != nil {
		return written, 0, err
	}
	defer entries.Close()
	id := snapshotID{stateVersion, s.partition, written.Epoch, written.Next, written.Format, rand.Uint32()}
	var pending wire.Writer
	for chunk, more := 0, entries.First(); ; chunk++ {
		for ; more && len(pending.Data) <= chunkSize; more = entries.Next() {
			pending.Bytes(entries.Key())
			pending.Bytes(entries.Value())
		}
		if err := entries.Error(); err != nil {
			return written, 0, s.fail(err)
		}
		flag, size := byte(moreChunks), min(len(pending.Data), chunkSize)
		if size == len(pending.Data) {
			flag = lastChunk
		}
		next, err := log.Snapshots.Produce(ctx, s.partition, pipeline.Record{Key: id.key(chunk), Value: slices.Concat([]byte{flag}, pending.Data[:size])})
		if err != nil {
			return written, 0, fmt.Errorf("write a snapshot of partition %d: %w", s.partition, err)
		}
		if chunk == 0 {
			start = next - 1
		}
		if flag == lastChunk {
			return written, start, nil
		}
		pending.Data = slices.Delete(pending.Data, 0, size)
	}
}

// freeze returns the store's entries as they are between two batches.
func (s *state) freeze() (*pebble.Iterator, progress, error) {
	s.folding.Lock()
	defer s.folding.Unlock()
	err := s.save()
	if err == nil {
		_, err = s.db.AsyncFlush() // so that the disk is never far behind the snapshot, which lets the log be trimmed
	}
	if err != nil {
		return nil, s.progress, err
	}
	entries, err := s.db.NewIter(nil)
	return entries, s.progress, err
}

// rollSnapshots appends a record that means nothing. Kafka starts a new segment only on an append, and
// never compacts the one that it is writing, so a deleted snapshot would otherwise stay on a quiet partition.
func rollSnapshots(ctx context.Context, log *pipeline.Log, partition int) error {
	_, err := log.Snapshots.Produce(ctx, partition, pipeline.Record{Key: []byte("roll")})
	return err
}

// snapshotList has, for each chunk that a partition of the snapshots topic holds, whether it is the last of its snapshot.
type snapshotList map[snapshotID]map[int]bool

func listSnapshots(ctx context.Context, log *pipeline.Log, partition int) (snapshotList, error) {
	list := snapshotList{}
	err := log.Snapshots.Scan(ctx, partition, func(batch *pipeline.Batch) error {
		for _, r := range batch.Records {
			switch id, chunk, ok := parseKey(r.Key); {
			case !ok:
			case len(r.Value) == 0:
				if delete(list[id], chunk); len(list[id]) == 0 {
					delete(list, id)
				}
			case list[id] == nil:
				list[id] = map[int]bool{chunk: r.Value[0] == lastChunk}
			default:
				list[id][chunk] = r.Value[0] == lastChunk
			}
		}
		return nil
	})
	return list, err
}

func (list snapshotList) complete(id snapshotID) bool {
	chunks := list[id]
	for chunk := range len(chunks) {
		if _, present := chunks[chunk]; !present {
			return false
		}
	}
	return chunks[len(chunks)-1]
}

// best returns the highest complete snapshot of a lineage that the log continues from.
func (list snapshotList) best(of lineage, log pipeline.Bounds) (best snapshotID, found bool) {
	for id := range list {
		usable := id.version == of.Version && id.epoch == of.Epoch && id.format == of.Format && id.offset >= log.Start && id.offset <= log.End
		if usable && list.complete(id) && (!found || cmp.Or(cmp.Compare(id.offset, best.offset), cmp.Compare(id.writer, best.writer)) > 0) {
			best, found = id, true
		}
	}
	return best, found
}

// tombstones delete the chunks up to an epoch. Later ones are of a rebuild in progress.
func (list snapshotList) tombstones(epoch int64) (records []pipeline.Record) {
	for id, chunks := range list {
		for chunk := range chunks {
			if id.epoch <= epoch {
				records = append(records, pipeline.Record{Key: id.key(chunk)})
			}
		}
	}
	return records
}
