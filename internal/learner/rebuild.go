package learner

import (
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/internal/facts/history"
	"github.com/questlog/questlog/internal/learner/population"
	"github.com/questlog/questlog/internal/learner/snapshot"
	"github.com/questlog/questlog/internal/learner/state"
	"github.com/questlog/questlog/internal/learner/store"
	"github.com/questlog/questlog/internal/replay"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// Rebuilt counts what a rebuild went through.
type Rebuilt struct {
	Players int64 `json:"players"`
	Events  int64 `json:"events"`
}

// Rebuild folds every player again from ClickHouse, in a temporary folder, and writes the result as the
// snapshots of a new epoch, which running learners then load. If it is interrupted, the old state stays in force.
// The reducer makes the facts afresh from the same scan.
func Rebuild(ctx context.Context, log *pipeline.Log, stored *warehouse.Store, cfg *config.Config, reducer *facts.Reducer) (done Rebuilt, err error) {
	disk, err := store.OpenDisk("", zap.NewNop())
	if err != nil {
		return done, err
	}
	partitions := map[int]*store.Partition{}
	defer func() {
		disk.StopWaiting()
		for _, p := range partitions {
			_ = p.Close() // nothing of it is kept
		}
		err = errors.Join(err, disk.Close())
	}()
	for number := range log.Homes() {
		p, err := disk.Create(number)
		if err != nil {
			return done, err
		}
		partitions[number] = p
	}
	of := lineageOf(log.Notices())
	of.Epoch = max(time.Now().UnixMilli(), of.Epoch+1)
	fill := func(f *filler, ctx context.Context) error { return f.foldWithFacts(ctx, reducer) }
	if done, err = foldStored(ctx, log, stored, cfg, partitions, of, fill); err != nil {
		return done, err
	}
	model := population.New(log.Homes(), config.NewLive(cfg), zap.NewNop())
	for _, p := range partitions {
		model.Hold(p)
	}
	if err := model.Refit(ctx); err != nil {
		return done, err
	}
	var writers errgroup.Group
	writers.SetLimit(runtime.GOMAXPROCS(0))
	for _, p := range partitions {
		writers.Go(func() error { return snapshot.Add(ctx, log.Snapshots, p) })
	}
	if err := writers.Wait(); err != nil {
		return done, err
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

// filler fills empty partitions, which nobody else uses yet.
type filler struct {
	refolder
	log        *pipeline.Log
	partitions map[int]*store.Partition
	// events counts those folded, aliases aside.
	events atomic.Int64
}

// fillPlayers gives a filler every id's state, but for its aliases.
type fillPlayers func(*filler, context.Context) error

// foldStored fills partitions from ClickHouse, and gives them a lineage once they are whole.
func foldStored(ctx context.Context, log *pipeline.Log, stored *warehouse.Store, cfg *config.Config, partitions map[int]*store.Partition, of store.Lineage, fill fillPlayers) (count Rebuilt, err error) {
	resume, err := storedUpTo(ctx, log)
	if err != nil {
		return count, err
	}
	f := &filler{refolder: refolder{stored, cfg, log.Notices()}, log: log, partitions: partitions}
	if err := fill(f, ctx); err != nil {
		return count, err
	}
	if err := f.foldAliases(ctx); err != nil {
		return count, err
	}
	for number, p := range partitions {
		p.Begin(of, resume[number], f.notices.Erasures(number))
		if err := p.Save(); err != nil {
			return count, err
		}
		count.Players += p.Progress().Players
	}
	count.Events = f.events.Load()
	return count, nil
}

// foldRanges scans ranges of players side by side.
func (f *filler) foldRanges(ctx context.Context) error {
	ranges, err := replay.Ranges(ctx, f.store, runtime.GOMAXPROCS(0))
	if err != nil {
		return err
	}
	scans, ctx := errgroup.WithContext(ctx)
	for _, players := range ranges {
		scan := replay.Scan{Range: players}
		if len(f.partitions) < f.log.Homes() {
			scan.Partitions = slices.Collect(maps.Keys(f.partitions))
		}
		scans.Go(func() error {
			folded, err := f.inRange(ctx, scan, nil, f.put)
			f.events.Add(folded)
			return err
		})
	}
	return scans.Wait()
}

// foldWithFacts takes every player from the scan that a reducer rebuilds from.
func (f *filler) foldWithFacts(ctx context.Context, reducer *facts.Reducer) error {
	if err := reducer.Rebuild(ctx, f.foldScanned); err != nil {
		return err
	}
	// Some may have had no event left to scan.
	for player, err := range f.sealed(ctx, "true") {
		if err == nil {
			err = f.put(player)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *filler) foldScanned(ctx context.Context, ids []string, stored [][]history.Event) error {
	folded, err := f.ofScanned(ctx, ids, stored, f.put)
	f.events.Add(folded)
	return err
}

// put stores a player, unless they are of another partition or have been stored already.
func (f *filler) put(player *sealedPlayer) error {
	p := f.partitions[f.log.Home(player.Identity.ID)]
	if p == nil {
		return nil
	}
	if known, err := p.IdentityOf(store.KeyOf(player.Identity.ID)); known != nil || err != nil {
		return err
	}
	return p.Put(player.Whole)
}

// foldAliases folds each into both of its ids, which may lie in any two ranges.
func (f *filler) foldAliases(ctx context.Context) error {
	return replay.Scan{Types: []events.Type{events.Alias}}.Each(ctx, f.store, func(e *events.Event, _ int64) error {
		for _, id := range []string{e.Player, e.Previous} {
			p := f.partitions[f.log.Home(id)]
			if p == nil || f.notices.AliasErased(e) {
				continue
			}
			err := p.Fold(0, erasures{f.notices}, nil, func(b *store.Batch) error { return b.Apply(id, e, state.NoOffset) })
			if err == nil && p.Buffered() > bufferedBytes/len(f.partitions) {
				err = p.Save()
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
