package app

import (
	"cmp"
	"context"
	"fmt"

	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/internal/learner"
	"github.com/questlog/questlog/pipeline"
)

// Rebuild makes all that is derived afresh from the stored events, once it has applied every known erasure to those again.
func (p *Process) Rebuild(ctx context.Context) (done learner.Rebuilt, err error) {
	// The keys come first: Repeat waits for ingest, which may not start without them.
	if err := p.Keys.Restore(ctx, p.Store); err != nil {
		return done, fmt.Errorf("restore the keys: %w", err)
	}
	erased, err := p.People().Repeat(ctx)
	if err != nil {
		return done, fmt.Errorf("erase the forgotten players again: %w", err)
	}
	cfg, err := p.Revisions.Logged(ctx)
	if err != nil {
		return done, fmt.Errorf("read the logged config: %w", err)
	}
	if done, err = learner.Rebuild(ctx, p.Log, p.Store, cfg, cmp.Or(p.Facts, facts.New(p.Log, p.Store, p.Logger))); err != nil {
		return done, fmt.Errorf("the rebuild stopped, and the players' old state stays in force: %w", err)
	}
	if !erased {
		return done, nil
	}
	if running, err := p.Log.HasMembers(ctx, pipeline.LearnerGroup); err != nil {
		return done, err
	} else if running { // it has files and snapshots of its own to replace
		if err := p.Log.SettleNotices(ctx, pipeline.LearnerGroup); err != nil {
			return done, err
		}
	}
	_, err = p.People().Finish(ctx)
	return done, err
}
