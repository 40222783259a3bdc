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
// pass records that the person is owed their facts, and goes on. They are folded beside the passes, which leave them alone meanwhile.

// longHistory is how many old events a pass will fold again for one person.
const longHistory = 50_000

// debtor folds the people who are owed their facts, one at a time.
type debtor struct {
	// ctx lasts as long as the reducer's claim.
	ctx context.Context
	// paying is nil while nobody is being folded.
	paying *payment
}

// A payment is one person's whole history, folded up to the target of the pass that began it.
type payment struct {
	*job
	pass   progress
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

// stop ends any payment, and waits for it.
func (d *debtor) stop() {
	if d.paying != nil {
		d.paying.cancel()
		<-d.paying.done
		d.paying = nil
	}
}

// finished reports whether a payment has ended, and waits for a pass to take it up.
func (d *debtor) finished() bool {
	if d == nil || d.paying == nil {
		return false
	}
	select {
	case <-d.paying.done:
		return true
	default:
		return false
	}
}

// putOff reports whether a job is left for later, and records that.
func (p *pass) putOff(j *job) bool {
	hash := xxhash.Sum64String(j.player)
	if slices.Contains(p.Owed, hash) {
		return true
	}
	if p.debtor == nil || j.refolded <= longHistory {
		return false
	}
	if len(p.Owed) == 0 {
		p.OwedSince = p.Version
	}
	p.Owed = append(slices.Clip(p.Owed), hash)
	return true
}

// settleDebts ends a pass. Without a debtor it folds all who are owed. With one it brings a person
// who has been folded up to date, and starts on the next.
func (p *pass) settleDebts(ctx context.Context) error {
	d := p.debtor
	if d != nil && d.paying != nil && (d.paying.pass.Generation != p.Generation || d.paying.erasedAt != p.erasedAt(d.paying.ids...)) {
		d.stop() // what it would write must not land after an erasure has ended
	}
	if d.finished() {
		paid := d.paying
		if hash := xxhash.Sum64String(paid.player); p.owns(paid.player) {
			if d.stop(); paid.err != nil {
				p.logger.Warn("a long history will be folded again", zap.Error(paid.err))
			} else if err := p.catchUpWith(ctx, paid, hash); err != nil {
				return err
			}
		}
	}
	for len(p.Owed) > 0 && (d == nil || d.paying == nil) {
		j, err := p.owedJob(ctx, p.Owed[0])
		switch {
		case err != nil:
			return err
		case j != nil && d != nil:
			d.pay(p, j)
			return nil
		case j != nil:
			if err := p.reduce(ctx, []*job{j}); err != nil {
				return err
			}
		}
		p.Owed = p.Owed[1:]
	}
	return nil
}

func (d *debtor) pay(p *pass, j *job) {
	ctx, cancel := context.WithCancel(d.ctx)
	own := &pass{Reducer: p.Reducer, progress: p.progress, all: &generation{start: p.all.start, sealedBefore: p.all.sealedBefore}, notices: p.notices}
	paying := &payment{job: j, pass: p.progress, cancel: cancel, done: make(chan struct{})}
	d.paying = paying
	go func() {
		defer close(paying.done)
		paying.err = own.reduce(own.store.Consistent(ctx), []*job{new(*j)})
	}()
}

// catchUpWith folds what a person has sent since their payment began.
func (p *pass) catchUpWith(ctx context.Context, paid *payment, hash uint64) error {
	p.Owed = slices.DeleteFunc(slices.Clone(p.Owed), func(other uint64) bool { return other == hash })
	people, err := resolve(ctx, p.store, []string{paid.player}, p.Version, p.notices)
	if err != nil {
		return err
	}
	since := &pass{Reducer: p.Reducer, progress: progress{Done: paid.pass.Target, Target: p.Target}}
	changes, _, err := since.changesAfter(ctx, "", changesSQL(since.isNew()+" AND player IN {ids:Array(String)}"), clickhouse.Named("ids", people[paid.player]))
	if err != nil {
		return err
	}
	return p.apply(ctx, append(changes, untouched(paid.player)))
}

// owedJob returns the job of folding the whole history of a person who is owed, or nil if they are gone or not of this pass's shards.
func (p *pass) owedJob(ctx context.Context, hash uint64) (*job, error) {
	var player string
	err := p.store.QueryRow(ctx, "SELECT any(player) FROM "+pageTable+" WHERE xxHash64(player) = {hash:UInt64}", clickhouse.Named("hash", hash)).Scan(&player)
	if err != nil {
		return nil, fmt.Errorf("find who is owed their facts: %w", err)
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
