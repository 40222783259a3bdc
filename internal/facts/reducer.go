package facts

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/questlog/questlog/internal/facts/history"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
)

const (
	// pollEvery is how often the reducer asks Kafka what ingest has stored, and recheckEvery how
	// often it looks for a Reset while nothing has been.
	pollEvery    = 100 * time.Millisecond
	recheckEvery = 2 * time.Second
	// A person costs the same for one new event as for many, so passes that are further apart are cheaper.
	// While events keep coming, a pass is followed by a rest of restFactor times what it would take for everyone, up to longestRest.
	// So reducers that share the people each do less, where they would otherwise just pass more often.
	restFactor  = 3
	longestRest = time.Minute
	// The rest ends early once ingest has had nothing to store for quietFor, and late while it is ingestBehind records behind.
	quietFor     = 200 * time.Millisecond
	ingestBehind = 50_000
)

// Reducer keeps the facts up to date. Any number can run on the same log.
type Reducer struct {
	// Passive, unless nil, stands in for the passive_events of the logged config.
	Passive *[]string

	log    *pipeline.Log
	store  *warehouse.Store
	logger *zap.Logger
	// turn is full while passes are postponed, which also keeps CatchUp and Run from doing the same work at once.
	turn chan struct{}
}

// New returns a reducer that has not started.
func New(log *pipeline.Log, store *warehouse.Store, logger *zap.Logger) *Reducer {
	return &Reducer{log: log, store: store, logger: logger, turn: make(chan struct{}, 1)}
}

// Run reduces a share of the people until ctx ends. The member that is dealt a partition takes the
// shard of the same number. It commits how far that partition is in the facts of every shard.
func (r *Reducer) Run(ctx context.Context) error {
	return r.log.Events.Consume(ctx, pipeline.FactsGroup, func(ctx context.Context, claim *pipeline.Claim) error {
		if err := r.store.Migrate(ctx); err != nil {
			return err
		}
		f := follower{Reducer: r, claim: claim, committed: map[int]int64{}, backgroundFolder: backgroundFolder{ctx: ctx}}
		defer f.backgroundFolder.stop()
		for {
			err := pipeline.Retry(ctx, r.logger, "the reducer's next pass", func() error { return f.step(ctx) })
			if err = cmp.Or(err, pipeline.Sleep(ctx, pollEvery)); err != nil {
				return err
			}
		}
	})
}

// follower is a Reducer with a claim.
type follower struct {
	*Reducer
	claim            *pipeline.Claim
	committed        map[int]int64
	backgroundFolder backgroundFolder
	// polled is what ingest had stored at the last poll, and has been since moved.
	polled []int64
	moved  time.Time
	// reached is what it had stored at the last pass, which took some time and ended at passed.
	reached []int64
	took    time.Duration
	passed  time.Time
}

// step makes a pass if one is due.
func (f *follower) step(ctx context.Context) error {
	resume, err := f.Postpone(ctx)
	if err != nil {
		return err
	}
	defer resume()
	stored, err := f.stored(ctx)
	if err != nil || len(f.claim.Offsets) == 0 {
		return err
	}
	if !slices.Equal(stored, f.polled) {
		f.polled, f.moved = stored, time.Now()
	}
	if due, err := f.due(ctx); !due || err != nil {
		return err
	}
	started := time.Now()
	all, err := f.advance(ctx, stored, f.claim.Partitions(), &f.backgroundFolder)
	if err != nil {
		return err
	}
	for partition := range f.claim.Offsets {
		if last, ok := f.committed[partition]; !ok || last != all.reduced(partition) {
			f.committed[partition] = all.reduced(partition)
			f.claim.Commit(partition, f.committed[partition])
		}
	}
	f.reached, f.took, f.passed = stored, time.Since(started), time.Now()
	return nil
}

func (f *follower) due(ctx context.Context) (bool, error) {
	rested := time.Since(f.passed)
	if slices.Equal(f.polled, f.reached) { // its commits may yet wait for the other members' shards
		waiting := slices.ContainsFunc(f.claim.Partitions(), func(p int) bool { return f.committed[p] < offsetOf(f.polled, p) })
		return waiting || rested >= recheckEvery || f.backgroundFolder.finished(), nil
	}
	if rested >= longestRest {
		return true, nil
	}
	lag, err := f.log.Lag(ctx, pipeline.IngestGroup)
	rest := restFactor * f.took * time.Duration(f.log.Homes()) / time.Duration(len(f.claim.Offsets))
	return lag.Total == 0 && time.Since(f.moved) >= quietFor || lag.Total <= ingestBehind && rested >= rest, err
}

// CatchUp brings every shard up to date with what ingest has stored, whether or not reducers are running.
func (r *Reducer) CatchUp(ctx context.Context) error {
	resume, err := r.Postpone(ctx)
	if err != nil {
		return err
	}
	defer resume()
	stored, err := r.stored(ctx)
	if err == nil {
		_, err = r.advance(ctx, stored, nil, nil)
	}
	return err
}

// Postpone waits for any pass that is under way, and holds off others until resume is called.
// A load whose end is in sight is then reduced once.
func (r *Reducer) Postpone(ctx context.Context) (resume func(), err error) {
	select {
	case r.turn <- struct{}{}:
		return sync.OnceFunc(func() { <-r.turn }), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// stored returns, for each partition, the offset before which ingest has stored everything.
func (r *Reducer) stored(ctx context.Context) ([]int64, error) {
	positions, err := r.log.Events.Positions(ctx, pipeline.IngestGroup)
	offsets := make([]int64, len(positions))
	for partition, p := range positions {
		offsets[partition] = max(p.Offset, 0)
	}
	return offsets, err
}

// advance brings some shards, or with nil all of them, up to some offsets. Without a backgroundFolder it defers nobody.
func (r *Reducer) advance(ctx context.Context, stored []int64, shards []int, d *backgroundFolder) (*generation, error) {
	ctx = r.store.Consistent(ctx, append([]string{"event_log", SealedTable}, Tables...)...)
	all, err := r.prepare(ctx, stored)
	if err != nil {
		return nil, err
	}
	var due []int
	for shard := range int(all.start.Shards) {
		if shards == nil || slices.Contains(shards, shard) {
			due = append(due, shard)
		}
	}
	for passed := map[int]bool{}; ; {
		due = slices.DeleteFunc(due, func(shard int) bool {
			p := all.of(shard)
			idle := len(p.Deferred) == 0 || passed[shard] || d != nil && d.running != nil && !d.finished()
			return p.After == 0 && len(p.Done) > 0 && slices.Equal(furthest(p.Done, stored), p.Done) && idle
		})
		if len(due) == 0 {
			if d.finished() && len(passed) == 0 { // someone else has folded them meanwhile
				d.stop()
			}
			return all, nil
		}
		p := &pass{Reducer: r, all: all, progress: all.of(due[0]), backgroundFolder: d}
		p.shards = slices.DeleteFunc(slices.Clone(due), func(shard int) bool { return !all.of(shard).samePass(p.progress) })
		if err := p.run(ctx, stored); err != nil {
			return nil, err
		}
		for _, shard := range p.shards {
			passed[shard] = true
		}
	}
}

// prepare reads the progress, and starts a new generation if the last one cannot go on.
func (r *Reducer) prepare(ctx context.Context, stored []int64) (*generation, error) {
	all, err := readProgress(ctx, r.store)
	if err != nil {
		return nil, err
	}
	if all.start.Format > history.Version {
		return nil, fmt.Errorf("the facts have version %d, and this release writes version %d: upgrade it, or run questlog rebuild", all.start.Format, history.Version)
	}
	wanted := settings{format: history.Version, shards: max(all.start.Shards, 1), passive: all.start.Passive}
	if r.log != nil {
		wanted.shards = uint32(r.log.Homes())
	}
	ahead, behind := false, false
	for partition, offset := range stored {
		ahead, behind = ahead || all.reduced(partition) > offset, behind || all.reduced(partition) < offset
	}
	if r.Passive != nil {
		wanted.passive = *r.Passive
	} else if behind || !all.isFor(wanted) {
		const logged = "SELECT any(JSONExtract(settings, 'passive_events', 'Array(String)')) FROM configs WHERE replaced_at IS NULL"
		wanted.passive = nil
		if err := r.store.QueryRow(ctx, logged).Scan(&wanted.passive); err != nil {
			return nil, fmt.Errorf("read the logged config: %w", err)
		}
	}
	wanted.passive = slices.Compact(slices.Sorted(slices.Values(wanted.passive)))
	replaced := false
	if ahead && r.log != nil {
		if replaced, err = r.topicWasReplaced(ctx, all); err != nil {
			return nil, err
		}
	}
	if !replaced && all.isFor(wanted) {
		return all, nil
	}
	inherited, err := r.inherited(ctx)
	if err == nil {
		err = all.restart(ctx, r.store, wanted, inherited)
	}
	return all, err
}

// topicWasReplaced reports whether the facts have come further than the log goes, so that offsets will be used again.
func (r *Reducer) topicWasReplaced(ctx context.Context, all *generation) (bool, error) {
	bounds, err := r.log.Events.Bounds(ctx)
	for partition, b := range bounds {
		if all.reduced(partition) > b.End {
			return true, nil
		}
	}
	return false, err
}

// inherited returns the ends of the stored events if any lie past the end of the log, as those of a topic that has been replaced may.
func (r *Reducer) inherited(ctx context.Context) ([]int64, error) {
	if r.log == nil {
		return nil, nil
	}
	ends, err := storedEnds(ctx, r.store)
	if err != nil {
		return nil, err
	}
	bounds, err := r.log.Events.Bounds(ctx)
	for partition, end := range ends {
		if partition >= len(bounds) || end > bounds[partition].End {
			return ends, err
		}
	}
	return nil, err
}
