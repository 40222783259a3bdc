package learner

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/learner/state"
	"github.com/questlog/questlog/internal/learner/store"
	"github.com/questlog/questlog/pipeline"
)

// follower keeps one partition's state up to date for the length of a claim.
type follower struct {
	*Service
	claim     *pipeline.Claim
	partition int
	// state is nil until it is loaded. It may come from the claim before.
	state *partition

	event     events.Event
	readAhead readAhead
	// stopSaving is nil unless keepSaving is running, which a send on saveNow wakes.
	stopSaving func()
	saveNow    chan struct{}
}

// run folds until ctx ends. Each round lasts until the notices
// change, and starts by checking that the state is still of use under them.
func (f *follower) run(ctx context.Context) error {
	defer f.withdraw()
	for first := true; ; first = false {
		notices := f.log.Notices()
		want := lineageOf(notices)
		outdated := f.state == nil || f.state.lineage != want
		if outdated {
			if err := f.load(ctx, want); err != nil {
				return err
			}
		}
		if first || outdated { // until this commit, the group's offset is the last owner's, and others would forward to them
			f.claim.Commit(f.partition, min(f.state.Progress().Next, f.claim.Offsets[f.partition]))
		}
		round, end := context.WithCancel(ctx)
		failed := f.state.Failed()
		go func() {
			defer end()
			select {
			case <-notices.Changed:
			case <-failed:
			case <-round.Done():
			}
		}()
		f.startSaving(ctx)
		err := f.log.Events.FollowAsWriter(round, f.partition, f.state.Progress().Next, func(batch *pipeline.Batch) error { return f.fold(ctx, batch) })
		end()
		f.readAhead.stop()

		switch gap, isGap := errors.AsType[*pipeline.GapError](err); {
		case ctx.Err() != nil:
			return ctx.Err()
		case isGap:
			f.logger.Warn("the log no longer continues from the learner's state, which will be restored", zap.Error(gap))
			f.discard()
		case f.state.Failure() != nil:
			f.logger.Error("players' state on disk is damaged, and will be restored", zap.Error(f.state.Failure()))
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
	saver.Go(func() { f.keepSaving(ctx, f.bufferLimit()) })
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
		f.population.Release(f.partition)
		_ = f.state.Close() // nothing of it is kept
		f.state = nil
	}
	if err := f.disk.Remove(f.partition); err != nil {
		f.logger.Error("players' state that is no longer needed was not deleted", zap.Error(err))
	}
}

func (f *follower) fold(ctx context.Context, batch *pipeline.Batch) error {
	p := f.state
	// Under steady load the end keeps moving, so caught up means within one fetch
	// of it. Requests wait for the rest.
	caughtUp := batch.End-batch.Next <= int64(len(batch.Records))
	if !caughtUp && f.serving[f.partition].Load() == p {
		f.readAhead.start(ctx, f.log, p, batch)
	}
	if err := f.apply(batch, caughtUp); err != nil {
		return err
	}
	if caughtUp && f.serving[f.partition].Load() != p {
		p.require(batch.End)
		f.serving[f.partition].Store(p)
	}
	if caughtUp {
		f.readAhead.stop()
	}
	f.commit()
	switch buffered := p.Buffered(); {
	case buffered > 2*f.bufferLimit(): // the saver is writing a snapshot, or cannot keep up
		return p.Save()
	case buffered > f.bufferLimit() || p.snapshotDue():
		select {
		case f.saveNow <- struct{}{}:
		default:
		}
	}
	return nil
}

func (f *follower) bufferLimit() int { return bufferedBytes / len(f.claim.Offsets) }

// decode reads a record into f.event, and returns the id whose state it is part of, or "".
func (f *follower) decode(r *pipeline.Record) string {
	if t := events.ClaimedType(r.Value); t != "" && !state.Folds(t) {
		return ""
	}
	switch kind, _ := f.log.Classify(&f.event, f.partition, r); {
	case kind == pipeline.Placed && state.Folds(f.event.Type):
		return f.event.Player
	case kind == pipeline.Copied:
		return pipeline.CopiedFor(r, &f.event)
	}
	return ""
}

// Events that are over historyAge old, in a batch of more than historyBatch, are taken to be part of an import.
const historyAge, historyBatch = 24 * time.Hour, 1000

// apply folds a batch. The population is told of its players if teach is set, unless they are being imported, and otherwise is fitted again later.
func (f *follower) apply(batch *pipeline.Batch, teach bool) error {
	p, notices := f.state, f.log.Notices()
	if err := p.erase(notices); err != nil {
		return err
	}
	skipped := false
	err := p.Fold(batch.Next, erasures{notices}, f.config.Current().MaxActive, func(b *store.Batch) error {
		for r := range batch.All() {
			id := f.decode(r)
			if id == "" {
				continue
			}
			if err := b.Apply(id, &f.event, r.Offset); err != nil {
				return err
			}
			switch {
			case state.InIdentity(f.event.Type):
			case teach && (len(batch.Records) <= historyBatch || f.event.ReceivedAt.Sub(f.event.Time) <= historyAge):
				p.census.Enqueue(id, r.Offset)
			case !skipped: // before the batch can be saved
				p.census.Skip()
				skipped = true
			}
		}
		return nil
	})
	if err == nil {
		p.advance(batch)
	}
	return err
}

// commit says how far the fold has come. It holds back while a forgotten
// player may be in a file or a snapshot, so that whoever erased them waits.
func (f *follower) commit() {
	if next := f.state.Progress().Next; !f.state.mayHoldErased() {
		f.claim.Commit(f.partition, next)
	}
}
