package learner

import (
	"context"
	"fmt"
	"time"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/pipeline"
)

// Rebuilt counts what a rebuild went through.
type Rebuilt struct {
	Players int64 `json:"players"`
	Events  int64 `json:"events"`
}

// Rebuild folds every player again from ClickHouse and writes the result as the
// snapshots of a new epoch, which running learners then load. It holds one player
// at a time. If it is interrupted, the old state stays in force.
func Rebuild(ctx context.Context, log *pipeline.Log, store *pipeline.Store, rules bandit.Rules) (Rebuilt, error) {
	resume, err := storedUpTo(ctx, log)
	if err != nil {
		return Rebuilt{}, err
	}
	epoch := max(time.Now().UnixMilli(), log.Notices().Epoch+1)
	writers := make([]*snapshotWriter, log.Homes())
	for partition := range writers {
		writers[partition] = newSnapshotWriter(log, partition, epoch, resume[partition], rules)
	}
	done, err := foldStored(ctx, log, store, pipeline.Selection{}, rules, func(p *player) error {
		w := writers[log.Home(p.id)]
		w.pending = p.appendTo(w.pending)
		return w.flush(ctx)
	})
	if err != nil {
		return done, err
	}
	for _, w := range writers {
		if err := w.finish(ctx); err != nil {
			return done, err
		}
	}
	return done, log.PostEpoch(ctx, epoch)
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

// foldStored passes done each selected player, folded from ClickHouse.
func foldStored(ctx context.Context, log *pipeline.Log, store *pipeline.Store, of pipeline.Selection, rules bandit.Rules, done func(*player) error) (Rebuilt, error) {
	var (
		count Rebuilt
		p     *player
	)
	notices := log.Notices()
	err := store.ReplayQuests(ctx, of, func(e *events.Event, offset int64) error {
		if notices.Erased(e, offset) {
			return nil
		}
		if p == nil || p.id != e.Player {
			if p != nil {
				if err := done(p); err != nil {
					return err
				}
			}
			p = &player{id: e.Player, first: offset}
			count.Players++
		}
		p.fold(e, rules, nil)
		count.Events++
		return nil
	})
	if err == nil && p != nil {
		err = done(p)
	}
	return count, err
}

// recoverState folds one partition from ClickHouse, for a learner whose log no longer reaches back far enough.
func (s *Service) recoverState(ctx context.Context, partition int, epoch int64, rules bandit.Rules) (*state, error) {
	if err := s.store.Migrate(ctx); err != nil {
		return nil, err
	}
	var recovered *state
	err := pipeline.Retry(ctx, s.logger, "ClickHouse, to recover players' state", func() error {
		resume, err := storedUpTo(ctx, s.log)
		if err != nil {
			return err
		}
		recovered = newState(partition, epoch, rules)
		recovered.next = resume[partition]
		_, err = foldStored(ctx, s.log, s.store, pipeline.Selection{Partitions: []int{partition}}, rules, func(p *player) error {
			recovered.add(p)
			return nil
		})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("recover partition %d from ClickHouse: %w", partition, err)
	}
	return recovered, nil
}
