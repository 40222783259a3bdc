package learner

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/questlog/questlog/internal/learner/snapshot"
	"github.com/questlog/questlog/internal/learner/store"
	"github.com/questlog/questlog/pipeline"
)

// load gives the follower a partition of a lineage: from its own disk, or else from the
// highest snapshot, from the start of the log, or from ClickHouse, in that order.
func (f *follower) load(ctx context.Context, want store.Lineage) error {
	if f.state != nil {
		f.discard()
	}
	players, err := f.disk.Open(f.partition)
	switch {
	case err != nil:
		f.logger.Error("players' state on disk cannot be read, and will be restored", zap.Error(err))
	case players.Progress().Lineage == want:
		f.take(players, false)
		return nil
	case !players.IsEmpty():
		_ = players.Close() // nothing of it is kept
		players = nil
	}
	r := restorer{follower: f, players: players}
	hasOtherSnapshots, err := r.restore(ctx, want)
	if err != nil {
		r.abandon()
		return err
	}
	f.take(r.players, hasOtherSnapshots)
	return nil
}

// take has the follower go on from a store that is whole.
func (f *follower) take(players *store.Partition, hasOtherSnapshots bool) {
	progress := players.Progress()
	f.state = &partition{
		Partition: players, lineage: progress.Lineage, census: f.population.Hold(players), next: progress.Next, advanced: make(chan struct{}),
		saved: snapshot.Last(players), savedAt: time.Now(), hasOtherSnapshots: hasOtherSnapshots,
	}
	if f.state.saved != nil {
		f.state.savedAt = f.state.saved.Time
	}
}

// restorer fills a new store.
type restorer struct {
	*follower
	// players is empty, or nil.
	players *store.Partition
}

// restore reports whether a snapshot should be written at once.
func (r *restorer) restore(ctx context.Context, want store.Lineage) (hasOtherSnapshots bool, err error) {
	stored, err := snapshot.List(ctx, r.log.Snapshots, r.partition)
	if err != nil {
		return false, err
	}
	var bounds pipeline.Bounds
	if err := pipeline.Retry(ctx, r.logger, "Kafka", func() (err error) {
		bounds, err = r.log.Events.PartitionBounds(ctx, r.partition)
		return err
	}); err != nil {
		return false, err
	}
	if best := stored.Best(want, bounds); best != nil {
		err := r.fill(func() error { return snapshot.Restore(ctx, r.log.Snapshots, best, r.players) })
		if err == nil || ctx.Err() != nil {
			return stored.HoldsMore(best, want.Epoch), err
		}
		r.logger.Error("a snapshot cannot be read, so its partition will be folded again", zap.Error(err))
	}
	// After a rebuild, ClickHouse may know more than the log ever held, and after an expiry more than it still does.
	if want.Epoch == 0 && bounds.Start == 0 && !r.log.Notices().Expired {
		return stored.HoldsMore(nil, want.Epoch), r.fill(func() error {
			r.players.Begin(want, 0, 0)
			return nil
		})
	}
	// The snapshot that follows spares the next owner this.
	return true, pipeline.Retry(ctx, r.logger, "ClickHouse, to recover players' state", func() error {
		return r.fill(func() error { return r.recover(ctx, want) })
	})
}

// fill has fill fill an empty store. After an error there is none.
func (r *restorer) fill(fill func() error) (err error) {
	if r.players == nil {
		r.players, err = r.disk.Create(r.partition)
	}
	if err == nil {
		err = fill()
	}
	if err != nil {
		r.abandon()
	}
	return err
}

func (r *restorer) abandon() {
	if r.players != nil {
		_ = r.players.Close() // nothing of it is kept
		r.players = nil
	}
	r.discard()
}

func (r *restorer) recover(ctx context.Context, of store.Lineage) error {
	if err := r.store.Migrate(ctx); err != nil {
		return err
	}
	if _, err := foldStored(ctx, r.log, r.store, r.config.Current(), map[int]*store.Partition{r.partition: r.players}, of, (*filler).foldRanges); err != nil {
		return fmt.Errorf("recover partition %d from ClickHouse: %w", r.partition, err)
	}
	return nil
}
