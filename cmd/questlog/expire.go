package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/expiry"
	"github.com/questlog/questlog/internal/facts"
)

type expireCommand struct {
	Now bool `env:"-" help:"Delete them now, and do not wait for the services to."`
}

func (e *expireCommand) Run(ctx context.Context, c *cli) error {
	need := configuring
	if e.Now {
		need = maintaining
	}
	return c.with(ctx, need, func(ctx context.Context, w *workspace) error {
		keep := w.Config.Current().KeepEvents
		if keep == 0 {
			return errors.New("the config in force keeps every event: set keep_events, such as 180d, and run `questlog config apply`")
		}
		service := w.Expiry()
		plan, err := service.Plan(ctx, time.Duration(keep))
		if err != nil {
			return err
		}
		if plan.HeldBy != "" {
			fmt.Printf("Later events are kept until %s ends, as its SQL metrics read them.\n", plan.HeldBy)
		}
		if !e.Now {
			fmt.Printf("With keep_events at %s, %s will go. Add --now to delete them.\n", keep, plan)
			return nil
		}
		if err := unlessRunning(ctx, expiry.Group, app.Expiring)(w.Process); err != nil {
			return err
		}
		if err := service.Now(ctx); err != nil {
			return err
		}
		left, err := facts.CountOld(w.Store.Consistent(ctx), w.Store, plan.Before)
		if err != nil {
			return err
		}
		if left.Events > 0 {
			return fmt.Errorf("%s are still stored: if a metric in sql fails in an ended experiment's report, mend it, and then run this again", left)
		}
		fmt.Printf("Deleted %s.\n", plan)
		return nil
	})
}
