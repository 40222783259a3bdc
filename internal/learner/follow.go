package learner

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/pipeline"
)

const (
	// A snapshot is due after snapshotRecords, or after recordsPerPlayer for each
	// player if that is more, so that writing them stays a small share of the work.
	snapshotRecords  = 50_000
	recordsPerPlayer = 10
	// snapshotEvery keeps a quiet partition's snapshot within Kafka's retention.
	snapshotEvery = time.Hour
	// partingTimeout is how long a learner that is stopping spends on a last snapshot.
	partingTimeout = 10 * time.Second
)

// follower keeps one partition's state up to date for the length of a claim.
type follower struct {
	*Service
	claim     *pipeline.Claim
	partition int
	// state is nil until it is loaded. It may come from the claim before.
	state *state

	event       events.Event
	scout       scout
	writing     chan struct{}
	lastAttempt struct {
		offset int64
		at     time.Time
	}
}

// run folds until ctx ends. Each round lasts until the config or the notices
// change, and starts by checking that the state is still of use under them.
func (f *follower) run(ctx context.Context) error {
	defer f.withdraw()
	for {
		config, reconfigured := f.config.Watch()
		notices := f.log.Notices()
		if err := f.prepare(ctx, notices, config.Rules()); err != nil {
			return err
		}
		round, end := context.WithCancel(ctx)
		go func() {
			defer end()
			select {
			case <-reconfigured:
			case <-notices.Changed:
			case <-round.Done():
			}
		}()
		err := f.log.Events.Follow(round, f.partition, f.state.next, func(batch *pipeline.Batch) error {
			f.fold(ctx, batch)
			return nil
		})
		end()
		f.scout.stop()
		f.awaitSnapshot()

		var gap *pipeline.GapError
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.As(err, &gap):
			f.logger.Warn("the log no longer continues from the learner's state, which will be recovered from ClickHouse", zap.Error(gap))
			f.withdraw()
			old := f.state
			if f.state, err = f.recoverState(ctx, f.partition, old.epoch, old.rules); err != nil {
				return err
			}
			f.state.snapshots.keys = old.snapshots.keys
			f.snapshot(ctx)
		case !errors.Is(err, context.Canceled):
			return err
		}
	}
}

// withdraw stops serving the partition, and sends on the requests that wait for its fold.
func (f *follower) withdraw() {
	if s := f.serving[f.partition].Swap(nil); s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.wake()
	}
}

func (f *follower) prepare(ctx context.Context, notices *pipeline.Notices, rules bandit.Rules) (err error) {
	if s := f.state; s == nil || s.epoch < notices.Epoch || s.rules.Fingerprint() != rules.Fingerprint() {
		f.withdraw()
		f.awaitSnapshot()
		if f.state, err = f.load(ctx, notices.Epoch, rules); err != nil {
			return err
		}
		f.lastAttempt.offset, f.lastAttempt.at = f.state.snapshots.offset, time.Now()
	}
	if f.erase(notices) {
		f.snapshot(ctx)
	}
	// Until this commit, the group's offset is the last owner's, and others would forward to them.
	f.claim.Commit(f.partition, f.state.next)
	return nil
}

// erase drops forgotten players, and reports whether a snapshot may still hold one.
func (f *follower) erase(notices *pipeline.Notices) bool {
	if notices.Erasures(f.partition) == f.state.erasures {
		return false
	}
	f.awaitSnapshot()
	erased := f.state.erase(notices)
	f.state.snapshots.tainted = f.state.snapshots.tainted || erased
	return erased
}

// load returns the highest snapshot of use, or else the state from which the log can be replayed.
func (f *follower) load(ctx context.Context, epoch int64, rules bandit.Rules) (*state, error) {
	stored, err := readSnapshots(ctx, f.log, f.partition, epoch)
	if err != nil {
		return nil, err
	}
	var s *state
	if id, found := stored.best(rules); found {
		if s, err = stored.load(id, rules); err != nil {
			f.logger.Error("a snapshot is damaged, so its partition will be folded again", zap.Error(err))
		}
	}
	switch {
	case s != nil:
	case epoch > 0:
		// After a rebuild, ClickHouse may know more than the log ever held.
		if s, err = f.recoverState(ctx, f.partition, epoch, rules); err != nil {
			return nil, err
		}
	default:
		s = newState(f.partition, epoch, rules)
	}
	s.snapshots.keys = stored.keys(s.epoch)
	return s, nil
}

func (f *follower) fold(ctx context.Context, batch *pipeline.Batch) {
	s := f.state
	for i := range batch.Records {
		r := &batch.Records[i]
		if verdict, _ := f.log.Classify(&f.event, f.partition, r); verdict == pipeline.Placed && folds(f.event.Type) {
			s.fold(&f.event, r.Offset)
		}
	}
	s.advance(batch)
	f.changed.Store(true)
	// Under steady load the end keeps moving, so caught up means within one fetch
	// of it. Requests wait for the rest.
	caughtUp := batch.End-batch.Next <= int64(len(batch.Records))
	if caughtUp && f.serving[f.partition].Load() != s {
		s.require(batch.End)
		f.serving[f.partition].Store(s)
		f.countPopulation()
	}
	if caughtUp {
		f.scout.stop()
	} else if f.serving[f.partition].Load() == s {
		f.scout.start(ctx, f.log, s)
	}
	f.claim.Commit(f.partition, batch.Next)

	due := max(snapshotRecords, recordsPerPlayer*int64(len(s.order)))
	if !caughtUp {
		due *= 10 // a replay is quicker than the snapshots that would shorten the next
	}
	if since := batch.Next - f.lastAttempt.offset; since >= due || (since > 0 && time.Since(f.lastAttempt.at) > snapshotEvery) {
		f.snapshot(ctx)
	}
}

// snapshot starts writing one, unless one is being written. A failure costs only a longer replay.
func (f *follower) snapshot(ctx context.Context) {
	if f.writing != nil {
		select {
		case <-f.writing:
		default:
			return
		}
	}
	f.lastAttempt.offset, f.lastAttempt.at = f.state.next, time.Now()
	write, done := f.state.freeze(f.log), make(chan struct{})
	f.writing = done
	go func() {
		defer close(done)
		if err := write(ctx); err != nil && ctx.Err() == nil {
			f.logger.Warn("a snapshot was not written", zap.Error(err))
		}
	}()
}

func (f *follower) awaitSnapshot() {
	if f.writing != nil {
		<-f.writing
	}
}

// part writes a last snapshot, if that is less work than the replay that it saves.
func (f *follower) part(ctx context.Context) {
	f.awaitSnapshot()
	s := f.state
	if s == nil {
		return
	}
	if f.erase(f.log.Notices()); s.snapshots.tainted || s.next-s.snapshots.offset > int64(len(s.order))/2 {
		f.snapshot(ctx)
		f.awaitSnapshot()
	}
}
