package learner

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/replay"
	"github.com/questlog/questlog/pipeline"
)

// Rebuilt counts what a rebuild went through.
type Rebuilt struct {
	Players int64 `json:"players"`
	Events  int64 `json:"events"`
}

// Rebuild folds every player again from ClickHouse, in a temporary folder, and writes the result as the
// snapshots of a new epoch, which running learners then load. If it is interrupted, the old state stays in force.
func Rebuild(ctx context.Context, log *pipeline.Log, store *pipeline.Store, cfg *config.Config) (done Rebuilt, err error) {
	d, err := openDisk("", zap.NewNop())
	if err != nil {
		return done, err
	}
	states := map[int]*state{}
	defer func() {
		close(d.closing)
		for _, s := range states {
			_ = s.close() // nothing of it is kept
		}
		err = errors.Join(err, d.close())
	}()
	of := lineageOf(log.Notices())
	of.Epoch = max(time.Now().UnixMilli(), of.Epoch+1)
	for partition := range log.Homes() {
		s, err := emptyState(d, partition, of)
		if err != nil {
			return done, err
		}
		states[partition] = s
	}
	if done, err = foldStored(ctx, log, store, cfg, states, newPopulation(log.Homes())); err != nil {
		return done, err
	}
	for _, s := range states {
		if _, _, err := s.writeSnapshot(ctx, log); err != nil {
			return done, err
		}
	}
	return done, log.PostEpoch(ctx, of.Epoch)
}

// storedUpTo returns, for each partition, the offset from which to go on after
// reading ClickHouse. Call it before the reading: what is stored in between is
// then folded twice, which changes nothing, and never missed.
func storedUpTo(ctx context.Context, log *pipeline.Log) ([]int64, error) {
	positions, err := log.Events.Positions(ctx, pipeline.IngestGroup)
	if err != nil {
		return nil, err
	}
	bounds, err := log.Events.Bounds(ctx)
	if err != nil {
		return nil, err
	}
	offsets := make([]int64, log.Homes())
	for p := range offsets {
		if offsets[p] = max(positions[p].Offset, bounds[p].Start); offsets[p] > bounds[p].End {
			offsets[p] = bounds[p].Start // the log was replaced, and ingest too will start over
		}
	}
	return offsets, nil
}

// foldStored fills the empty states of some partitions, which nobody else uses yet, from ClickHouse.
// Their censuses learn against model, which takes them in.
func foldStored(ctx context.Context, log *pipeline.Log, store *pipeline.Store, cfg *config.Config, states map[int]*state, model *population) (count Rebuilt, err error) {
	resume, err := storedUpTo(ctx, log)
	if err != nil {
		return count, err
	}
	notices := log.Notices()
	for _, s := range states {
		s.Version = 0 // until it is whole, in case it is found on disk after a crash
	}
	var censuses map[int]*bandit.Census
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		count.Events, err = foldPlayers(ctx, log, store, cfg, notices, states)
		return err
	})
	group.Go(func() (err error) {
		censuses, err = model.refit(ctx, log, replay.Source{Store: store, Config: cfg, Notices: notices}, slices.Sorted(maps.Keys(states)))
		return err
	})
	if err := group.Wait(); err != nil {
		return count, err
	}
	for partition, s := range states {
		s.census = censuses[partition]
		s.Version, s.Next, s.Erasures = stateVersion, resume[partition], notices.Erasures(partition)
		count.Players += s.Players
	}
	return count, nil
}

// foldPlayers folds the stored events into states, and returns how many there were, aliases aside. It teaches no census.
func foldPlayers(ctx context.Context, log *pipeline.Log, store *pipeline.Store, cfg *config.Config, notices *pipeline.Notices, states map[int]*state) (count int64, err error) {
	fold := func(id string, e *events.Event) error {
		s := states[log.Home(id)]
		if s == nil {
			return nil
		}
		return errors.Join(s.fold(id, e, cfg, notices, nil), s.evict(cachedBytes/len(states)))
	}
	var of pipeline.Selection
	if len(states) < log.Homes() {
		of.Partitions = slices.Collect(maps.Keys(states))
	}
	err = store.ReplayQuests(ctx, of, func(e *events.Event, offset int64) error {
		if !folds(e.Type) || notices.Erased(e, offset) {
			return nil
		}
		count++
		return fold(e.Player, e)
	})
	if err != nil {
		return count, err
	}
	return count, store.ReplayAliases(ctx, func(e *events.Event) error {
		if notices.AliasErased(e) {
			return nil
		}
		return errors.Join(fold(e.Player, e), fold(e.Previous, e))
	})
}
