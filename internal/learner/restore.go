package learner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"go.uber.org/zap"

	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/wire"
)

// load gives the follower a state of a lineage: from its own disk, or else from the
// highest snapshot, from the start of the log, or from ClickHouse, in that order.
func (f *follower) load(ctx context.Context, want lineage) error {
	if f.state == nil {
		state, err := openState(f.disk, f.partition)
		if err != nil {
			f.logger.Error("players' state on disk cannot be read, and will be restored", zap.Error(err))
		} else if f.state = state; state.lineage == want {
			return nil
		}
	}
	f.withdraw()
	stored, err := listSnapshots(ctx, f.log, f.partition)
	if err != nil {
		return err
	}
	var bounds pipeline.Bounds
	if err := pipeline.Retry(ctx, f.logger, "Kafka", func() (err error) {
		bounds, err = f.log.Events.PartitionBounds(ctx, f.partition)
		return err
	}); err != nil {
		return err
	}

	id, found := stored.best(want, bounds)
	if found {
		err = f.refill(want, func(s *state) error { return s.restore(ctx, f.log, id) })
		if err == nil {
			delete(stored, id)
		} else if ctx.Err() == nil {
			f.logger.Error("a snapshot cannot be read, so its partition will be folded again", zap.Error(err))
		}
	}
	switch {
	case found && err == nil:
	case want.Epoch == 0 && bounds.Start == 0: // after a rebuild, ClickHouse may know more than the log ever held
		err = f.refill(want, func(*state) error { return nil })
	default:
		err = pipeline.Retry(ctx, f.logger, "ClickHouse, to recover players' state", func() error {
			return f.refill(want, func(s *state) error { return f.recover(ctx, s) })
		})
	}
	if err == nil && len(stored.tombstones(want.Epoch)) > 0 {
		f.state.Purges++ // the snapshots that were passed over may hold a forgotten player
	}
	return err
}

// refill replaces the follower's state with an empty one, and has fill fill it. After an error there is none.
func (f *follower) refill(of lineage, fill func(*state) error) (err error) {
	if f.state != nil && f.state.Version == 0 && f.state.isEmpty() {
		f.state.lineage, f.state.SnapshotTime = of, time.Now()
	} else {
		f.discard()
		f.state, err = emptyState(f.disk, f.partition, of)
	}
	if err == nil {
		err = fill(f.state)
	}
	if err != nil {
		f.discard()
	}
	return err
}

func (s *state) isEmpty() bool {
	entries, err := s.db.NewIter(nil)
	if err != nil {
		return false
	}
	defer entries.Close()
	return !entries.First() && entries.Error() == nil
}

// restore copies a snapshot into an empty state, a chunk at a time. Its progress
// is stored last, so that a store which was only partly filled has no lineage.
func (s *state) restore(ctx context.Context, log *pipeline.Log, id snapshotID) error {
	var (
		rest, progress []byte
		next, done     = 0, false
		early          = map[int][]byte{} // a chunk that was sent twice may stand after later ones
	)
	err := log.Snapshots.Scan(ctx, s.partition, func(records *pipeline.Batch) error {
		for _, r := range records.Records {
			if of, chunk, ok := parseKey(r.Key); ok && of == id && chunk >= next && len(r.Value) > 0 {
				early[chunk] = bytes.Clone(r.Value)
			}
		}
		batch := s.db.NewBatch()
		defer batch.Close()
		for ; early[next] != nil; next++ {
			rest, done = append(rest, early[next][1:]...), early[next][0] == lastChunk
			delete(early, next)
		}
		for r := wire.NewReader(string(rest)); len(rest) > 0; rest = rest[len(rest)-len(r.Rest()):] {
			key, value := r.Text(), r.Text()
			if r.Failed() {
				break // the entry goes on in the next chunk
			}
			if key == string(progressKey) {
				progress = []byte(value)
			} else {
				_ = batch.Set([]byte(key), []byte(value), nil) // it fails only on an indexed batch
			}
		}
		return batch.Commit(pebble.NoSync)
	})
	if err == nil && (!done || len(rest) > 0 || progress == nil) {
		err = wire.ErrDamaged
	}
	want := s.lineage
	if err == nil {
		err = errors.Join(s.db.Set(progressKey, progress, pebble.NoSync), s.readProgress())
	}
	if err != nil {
		return fmt.Errorf("load snapshot %s: %w", id.key(0), err)
	}
	s.lineage, s.SnapshotNext, s.SnapshotTime, s.Purged = want, s.Next, time.Now(), s.Purges
	return nil
}

// recover fills an empty state from ClickHouse.
func (f *follower) recover(ctx context.Context, s *state) error {
	if err := f.store.Migrate(ctx); err != nil {
		return err
	}
	if _, err := foldStored(ctx, f.log, f.store, f.config.Current(), map[int]*state{f.partition: s}, f.population); err != nil {
		return fmt.Errorf("recover partition %d from ClickHouse: %w", f.partition, err)
	}
	s.Purges++ // which has a snapshot written at once, so that the next owner need not do this again
	return nil
}
