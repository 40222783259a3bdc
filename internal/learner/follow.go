package learner

import (
	"context"
	"errors"
	"iter"
	"sync"

	"go.uber.org/zap"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/pipeline"
)

const (
	// cachedBytes bounds the players that a learner holds in memory, over all its partitions.
	cachedBytes = 96 << 20
	// passingBytes bounds those of one partition in the bulk of a backlog, where each is needed only once.
	passingBytes = 1 << 20
	// The census learns from all of a partition's first taughtInFull records, and then from the first backlogLessons of each
	// backlog. Those are of a fixed sample of the players, which is enough until the next refit.
	taughtInFull   = 200_000
	backlogLessons = 20_000
)

// follower keeps one partition's state up to date for the length of a claim.
type follower struct {
	*Service
	claim     *pipeline.Claim
	partition int
	// state is nil until it is loaded. It may come from the claim before.
	state *state

	event     events.Event
	backlog   backlog
	readAhead readAhead
	// stopSaving is nil unless keepSaving is running, which a send on saveNow wakes.
	stopSaving func()
	saveNow    chan struct{}
}

// run folds until ctx ends. Each round lasts until the notices
// change, and starts by checking that the state is still of use under them.
func (f *follower) run(ctx context.Context) error {
	defer f.withdraw()
	for {
		notices := f.log.Notices()
		if want := lineageOf(notices); f.state == nil || f.state.lineage != want {
			if err := f.load(ctx, want); err != nil {
				return err
			}
		}
		round, end := context.WithCancel(ctx)
		failed := f.state.failed
		go func() {
			defer end()
			select {
			case <-notices.Changed:
			case <-failed:
			case <-round.Done():
			}
		}()
		f.startSaving(ctx)
		// Until this commit, the group's offset is the last owner's, and others would forward to them.
		f.claim.Commit(f.partition, min(f.state.Next, f.claim.Offsets[f.partition]))
		err := f.log.Events.Follow(round, f.partition, f.state.Next, func(batch *pipeline.Batch) error { return f.fold(ctx, batch) })
		end()
		f.readAhead.stop()
		f.backlog = backlog{} // the next round reads it again

		switch gap, isGap := errors.AsType[*pipeline.GapError](err); {
		case ctx.Err() != nil:
			return ctx.Err()
		case isGap:
			f.logger.Warn("the log no longer continues from the learner's state, which will be restored", zap.Error(gap))
			f.discard()
		case f.state.failure.Load() != nil:
			f.logger.Error("players' state on disk is damaged, and will be restored", zap.Error(*f.state.failure.Load()))
			f.discard()
		case !errors.Is(err, context.Canceled):
			f.discard() // it may hold part of a batch
			return err
		}
	}
}

func (f *follower) startSaving(ctx context.Context) {
	if f.stopSaving != nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	var saver sync.WaitGroup
	f.saveNow = make(chan struct{}, 1)
	saver.Go(func() { f.keepSaving(ctx) })
	f.stopSaving = func() {
		cancel()
		saver.Wait()
	}
}

// withdraw stops serving and saving the partition, and sends on the requests that wait for its fold.
func (f *follower) withdraw() {
	if s := f.serving[f.partition].Swap(nil); s != nil {
		s.mu.Lock()
		s.wake()
		s.mu.Unlock()
	}
	if f.stopSaving != nil {
		f.stopSaving()
		f.stopSaving = nil
	}
}

// discard deletes the partition's state from memory and from disk.
func (f *follower) discard() {
	f.withdraw()
	if f.state != nil {
		_ = f.state.close() // nothing of it is kept
		f.state = nil
	}
	if err := f.disk.remove(f.partition); err != nil {
		f.logger.Error("players' state that is no longer needed was not deleted", zap.Error(err))
	}
}

func (f *follower) fold(ctx context.Context, batch *pipeline.Batch) error {
	s := f.state
	// Under steady load the end keeps moving, so caught up means within one fetch
	// of it. Requests wait for the rest.
	caughtUp := batch.End-batch.Next <= int64(len(batch.Records))
	if !caughtUp && f.serving[f.partition].Load() == s {
		f.readAhead.start(ctx, f.log, s, batch)
	}
	records, lessons := batch.All(), len(batch.Records)
	if gathering := !caughtUp && s.outgrown; gathering || f.backlog.size() > 0 {
		for r := range records {
			if id := f.decode(r); id != "" {
				f.backlog.add(id, r)
			}
		}
		if gathering && f.backlog.size() < backlogBytes/len(f.claim.Offsets) {
			return nil
		}
		records, lessons = f.backlog.drain(), backlogLessons
	}
	if err := f.apply(records, lessons, batch); err != nil {
		return err
	}
	if caughtUp && f.serving[f.partition].Load() != s {
		s.require(batch.End)
		f.count(s) // first, so that no board is drawn from a model that lacks the partition
		f.serving[f.partition].Store(s)
	}
	if caughtUp {
		f.readAhead.stop()
	} else if f.serving[f.partition].Load() != s {
		f.count(s) // the next batch is learned against this one
	}
	if f.commit(); s.snapshotDue() {
		select {
		case f.saveNow <- struct{}{}:
		default:
		}
	}
	return nil
}

// decode reads a record into f.event, and returns the id whose state it is part of, or "".
func (f *follower) decode(r *pipeline.Record) string {
	if t := events.ClaimedType(r.Value); t != "" && !folds(t) {
		return ""
	}
	switch verdict, _ := f.log.Classify(&f.event, f.partition, r); {
	case verdict == pipeline.Placed && folds(f.event.Type):
		return f.event.Player
	case verdict == pipeline.Copied:
		return pipeline.CopiedFor(r, &f.event)
	}
	return ""
}

// apply folds the records up to the end of a batch. The census learns from at least the first lessons of them.
func (f *follower) apply(records iter.Seq[*pipeline.Record], lessons int, upTo *pipeline.Batch) error {
	s, cfg, notices, model := f.state, f.config.Current(), f.log.Notices(), f.population.model.Load()
	s.folding.Lock()
	defer s.folding.Unlock()
	if err := s.erase(notices); err != nil {
		return err
	}
	limit, last := cachedBytes/len(f.claim.Offsets), ""
	for r := range records {
		if lessons--; lessons < 0 && s.Next > taughtInFull {
			model, limit = nil, min(limit, passingBytes)
		}
		id := f.decode(r) // a record that was gathered may have been erased since
		if id == "" {
			continue
		}
		if id != last {
			if err := s.evict(limit); err != nil {
				return err
			}
		}
		if err := s.fold(id, &f.event, cfg, notices, model); err != nil {
			return err
		}
		last = id
	}
	s.advance(upTo)
	return s.evict(cachedBytes / len(f.claim.Offsets))
}

// commit says how far the fold has come. It holds back while a forgotten
// player may be in a file or a snapshot, so that whoever erased them waits.
func (f *follower) commit() {
	s := f.state
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.Purged == s.Purges {
		f.claim.Commit(f.partition, s.Next)
	}
}
