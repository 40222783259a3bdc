package learner

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/questlog/questlog/pipeline"
)

const (
	// A snapshot is due after snapshotRecords, or after recordsPerPlayer for each
	// player if that is more, so that writing them stays a small share of the work.
	snapshotRecords  = 50_000
	recordsPerPlayer = 10
	// snapshotEvery keeps a quiet partition's snapshot within Kafka's retention.
	snapshotEvery = 24 * time.Hour
	// persistEvery bounds what is folded again after a crash.
	persistEvery = 30 * time.Second
	// rollEvery is how often the snapshots topic is written to, whatever happens.
	rollEvery = time.Hour
)

// snapshotDue reports whether to write a snapshot now.
func (s *state) snapshotDue() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	due, since := max(snapshotRecords, recordsPerPlayer*s.Players), s.Next-s.SnapshotNext
	if s.horizon.end-s.Next > snapshotRecords {
		due *= 10 // a replay is quicker than the snapshots that would shorten the next
	}
	return s.Purged != s.Purges || s.refitted || since >= due || (since > 0 && time.Since(s.SnapshotTime) > snapshotEvery)
}

// keepSaving writes the partition to disk and to snapshots, beside the fold, until ctx ends.
func (f *follower) keepSaving(ctx context.Context) {
	persisting, rolling := time.NewTicker(persistEvery), time.NewTicker(rollEvery)
	defer persisting.Stop()
	defer rolling.Stop()
	for s, persisted := f.state, int64(-1); ctx.Err() == nil; {
		var err error
		if s.snapshotDue() {
			if err = s.snapshot(ctx, f.log); err == nil {
				f.commit()
				continue
			}
			_ = pipeline.Sleep(ctx, time.Second)
		} else {
			select {
			case <-ctx.Done():
			case <-f.saveNow:
			case <-rolling.C:
				err = rollSnapshots(ctx, f.log, f.partition)
			case <-persisting.C:
				if next := s.next(); next != persisted {
					persisted, err = next, s.persist()
				}
			}
		}
		if err != nil && ctx.Err() == nil {
			f.logger.Warn("players' state was not saved, and will be tried again", zap.Error(err))
		}
	}
}

func (s *state) next() int64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.Next
}

// partingTimeout is how long a learner that is stopping spends on a last snapshot.
const partingTimeout = 10 * time.Second

// leaveSnapshot writes one for the next owner, if that is less work than the replay that it saves. The follower is not running.
func (f *follower) leaveSnapshot(ctx context.Context) {
	s := f.state
	if s == nil {
		return
	}
	s.settle()
	s.folding.Lock()
	err := s.erase(f.log.Notices())
	s.folding.Unlock()
	if err == nil && (s.Purged != s.Purges || s.Next-s.SnapshotNext > s.Players/2) {
		err = s.snapshot(ctx, f.log)
	}
	if err != nil {
		f.logger.Warn("a last snapshot was not written", zap.Error(err))
	}
}

// close puts the state on disk, if the disk will outlast the process. The follower is not running.
func (f *follower) close() {
	if f.state == nil {
		return
	}
	if f.disk.lock != nil && f.state.failure.Load() == nil {
		if err := f.state.persist(); err != nil {
			f.logger.Warn("players' state was not saved, so the next start will take longer", zap.Error(err))
		}
	}
	_ = f.state.close() // it holds nothing more
}
