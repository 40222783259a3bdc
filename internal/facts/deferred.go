package facts

import (
	"context"
	"fmt"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/cespare/xxhash/v2"
	"go.uber.org/zap"
)

// A late event or an alias can make a very long history be folded again. So that nobody else waits for that, a running reducer's
// pass defers the person, and goes on. They are folded beside the passes, which leave them alone meanwhile.

// longHistory is how many old events a pass will fold again for one person.
const longHistory = 50_000

// backgroundFolder folds the people who were deferred, one at a time.
type backgroundFolder struct {
	// ctx lasts as long as the reducer's claim.
	ctx context.Context
	// running is nil while nobody is being folded.
	running *backgroundFold
}

// A backgroundFold is one person's whole history, folded up to the target of the pass that began it.
type backgroundFold struct {
	*job
	pass   progress
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

// stop ends any fold, and waits for it.
func (d *backgroundFolder) stop() {
	if d.running != nil {
		d.running.cancel()
		<-d.running.done
		d.running = nil
	}
}

// finished reports whether a fold has ended, and waits for a pass to take it up.
func (d *backgroundFolder) finished() bool {
	if d == nil || d.running == nil {
		return false
	}
	select {
	case <-d.running.done:
		return true
	default:
		return false
	}
}

// putOff reports whether a job is left for later, and records that.
func (p *pass) putOff(j *job) bool {
	hash := xxhash.Sum64String(j.player)
	if slices.Contains(p.Deferred, hash) {
		return true
	}
	if p.backgroundFolder == nil || j.refolded <= longHistory {
		return false
	}
	if len(p.Deferred) == 0 {
		p.DeferredSince = p.Version
	}
	p.Deferred = append(slices.Clip(p.Deferred), hash)
	return true
}

// foldDeferred ends a pass. Without a backgroundFolder it folds all who were deferred. With one it brings a person
// who has been folded up to date, and starts on the next.
func (p *pass) foldDeferred(ctx context.Context) error {
	d := p.backgroundFolder
	if d != nil && d.running != nil && (d.running.pass.Generation != p.Generation || d.running.erasedAt != p.erasedAt(d.running.ids...)) {
		d.stop() // what it would write must not land after an erasure has ended
	}
	if d.finished() {
		folded := d.running
		if hash := xxhash.Sum64String(folded.player); p.owns(folded.player) {
			if d.stop(); folded.err != nil {
				p.logger.Warn("a long history will be folded again", zap.Error(folded.err))
			} else if err := p.catchUpWith(ctx, folded, hash); err != nil {
				return err
			}
		}
	}
	for len(p.Deferred) > 0 && (d == nil || d.running == nil) {
		j, err := p.deferredJob(ctx, p.Deferred[0])
		switch {
		case err != nil:
			return err
		case j != nil && d != nil:
			d.start(p, j)
			return nil
		case j != nil:
			if err := p.reduce(ctx, []*job{j}); err != nil {
				return err
			}
		}
		p.Deferred = p.Deferred[1:]
	}
	return nil
}

func (d *backgroundFolder) start(p *pass, j *job) {
	ctx, cancel := context.WithCancel(d.ctx)
	own := &pass{Reducer: p.Reducer, progress: p.progress, all: &generation{start: p.all.start, sealedBefore: p.all.sealedBefore}, notices: p.notices}
	running := &backgroundFold{job: j, pass: p.progress, cancel: cancel, done: make(chan struct{})}
	d.running = running
	go func() {
		defer close(running.done)
		running.err = own.reduce(own.store.Consistent(ctx), []*job{new(*j)})
	}()
}

// catchUpWith folds what a person has sent since their fold began.
func (p *pass) catchUpWith(ctx context.Context, folded *backgroundFold, hash uint64) error {
	p.Deferred = slices.DeleteFunc(slices.Clone(p.Deferred), func(other uint64) bool { return other == hash })
	people, err := resolve(ctx, p.store, []string{folded.player}, p.Version, p.notices)
	if err != nil {
		return err
	}
	since := &pass{Reducer: p.Reducer, progress: progress{Done: folded.pass.Target, Target: p.Target}}
	changes, _, err := since.changesAfter(ctx, "", changesSQL(since.isNew()+" AND player IN {ids:Array(String)}"), clickhouse.Named("ids", people[folded.player]))
	if err != nil {
		return err
	}
	return p.apply(ctx, append(changes, untouched(folded.player)))
}

// deferredJob returns the job of folding the whole history of a person who was deferred, or nil if they are gone or not of this pass's shards.
func (p *pass) deferredJob(ctx context.Context, hash uint64) (*job, error) {
	var player string
	err := p.store.QueryRow(ctx, "SELECT any(player) FROM "+pageTable+" WHERE xxHash64(player) = {hash:UInt64}", clickhouse.Named("hash", hash)).Scan(&player)
	if err != nil {
		return nil, fmt.Errorf("find whose facts were deferred: %w", err)
	}
	if player == "" || !p.owns(player) {
		return nil, nil
	}
	planned, err := p.plan(ctx, []change{everything(player)})
	if i := slices.IndexFunc(planned, func(j *job) bool { return j.player == player }); i >= 0 {
		return planned[i], err
	}
	return nil, err
}
