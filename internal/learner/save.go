package learner

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/questlog/questlog/internal/learner/snapshot"
	"github.com/questlog/questlog/pipeline"
)

const (
	// A snapshot is due after snapshotRecords, or after one for every playersPerRecord if that is more, since each
	// adds to the ranges that changed, and a range that has been added to often is written again whole.
	snapshotRecords  = 50_000
	playersPerRecord = 4
	// snapshotEvery keeps a quiet partition's snapshot within Kafka's retention.
	snapshotEvery = 24 * time.Hour
	// persistEvery bounds what is folded again after a crash.
	persistEvery = 30 * time.Second
	// rollEvery is how often the snapshots topic is written to, whatever happens.
	rollEvery = time.Hour
	// bufferedBytes is how much a learner folds, over all its partitions, before it hands that to their stores.
	// The more it is, the more of a player's events go in one write.
	bufferedBytes = 24 << 20
)

// snapshotDue reports whether to write a snapshot now.
func (p *partition) snapshotDue() bool {
	due := max(snapshotRecords, p.Progress().Players/playersPerRecord)
	since, behind, age := p.unsaved()
	if behind > snapshotRecords {
		due *= 10 // a replay is quicker than the snapshots that would shorten the next
	}
	return p.mayHoldErased() || since >= due || since > 0 && age > snapshotEvery
}

// unsaved returns the records since the last snapshot, those that are yet to be folded, and that snapshot's age.
func (p *partition) unsaved() (since, behind int64, age time.Duration) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if since = p.next; p.saved != nil {
		since -= p.saved.Progress.Next
	}
	return since, p.knownWrites.end - p.next, time.Since(p.savedAt)
}

// snapshot writes one, and lets the embedded broker delete what it replaces. Only one is written at a time.
func (p *partition) snapshot(ctx context.Context, log *pipeline.Log) error {
	saved, err := snapshot.Replace(ctx, log.Snapshots, p.Partition, p.saved)
	if err != nil {
		return err
	}
	err = errors.Join(
		log.Events.Mark(ctx, pipeline.SnapshotGroup, p.Number, saved.Progress.Next),
		log.Snapshots.Mark(ctx, pipeline.SnapshotGroup, p.Number, saved.Start))
	p.mu.Lock()
	defer p.mu.Unlock()
	p.saved, p.savedAt, p.hasOtherSnapshots = saved, saved.Time, false
	return err
}

// keepSaving writes the partition to disk and to snapshots, beside the fold, until ctx ends.
func (f *follower) keepSaving(ctx context.Context, bufferLimit int) {
	persisting, rolling := time.NewTicker(persistEvery), time.NewTicker(rollEvery)
	defer persisting.Stop()
	defer rolling.Stop()
	for p, persisted := f.state, int64(-1); ctx.Err() == nil; {
		var err error
		switch {
		case p.snapshotDue():
			if err = f.snapshotInTurn(ctx, p); err == nil {
				f.commit()
			}
		case p.Buffered() > bufferLimit:
			err = p.Save()
		default:
			select {
			case <-ctx.Done():
			case <-f.saveNow:
			case <-rolling.C:
				err = snapshot.Roll(ctx, f.log.Snapshots, f.partition)
			case <-persisting.C:
				if next := p.Progress().Next; next != persisted {
					persisted, err = next, p.Persist()
				}
			}
		}
		if err != nil && ctx.Err() == nil {
			f.logger.Warn("players' state was not saved, and will be tried again", zap.Error(err))
			_ = pipeline.Sleep(ctx, time.Second)
		}
	}
}

// snapshotInTurn leaves half the cores to requests. All partitions fill at the same pace, so their snapshots fall due together.
func (f *follower) snapshotInTurn(ctx context.Context, p *partition) error {
	if err := f.snapshotting.Acquire(ctx, 1); err != nil {
		return err
	}
	defer f.snapshotting.Release(1)
	return p.snapshot(ctx, f.log)
}

// shutdownTimeout is how long a learner that is stopping spends on last snapshots.
const shutdownTimeout = 10 * time.Second

// writeLastSnapshot writes one for the next owner, if it adds to the last or is less work than the replay that it saves. The follower is not running.
func (f *follower) writeLastSnapshot(ctx context.Context) {
	p := f.state
	if p == nil || p.Failure() != nil {
		return
	}
	err := p.erase(f.log.Notices())
	since, _, _ := p.unsaved()
	if err == nil && (p.mayHoldErased() || since > 0 && p.KnowsChanges() || since > p.Progress().Players/2) {
		err = p.snapshot(ctx, f.log)
	}
	if err != nil {
		f.logger.Warn("a last snapshot was not written", zap.Error(err))
	}
}

// close puts the partition on disk, if the disk will outlast the process. The follower is not running.
func (f *follower) close() {
	if f.state == nil {
		return
	}
	if f.disk.Lasts() && f.state.Failure() == nil {
		if err := f.state.Persist(); err != nil {
			f.logger.Warn("players' state was not saved, so the next start will take longer", zap.Error(err))
		}
	}
	_ = f.state.Close() // it holds nothing more
}
