package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/internal/learner"
)

type rebuildCommand struct{}

func (*rebuildCommand) Run(ctx context.Context, c *cli) error {
	return c.with(ctx, reading, func(ctx context.Context, w *workspace) error {
		done, err := learner.Rebuild(ctx, w.Log, w.Store, w.Config.Current())
		if err != nil {
			return fmt.Errorf("the rebuild stopped, and the old state stays in force: %w", err)
		}
		if err := cmp.Or(w.Facts, facts.New(w.Log, w.Store, w.Logger)).Rebuild(ctx); err != nil {
			return fmt.Errorf("the players were rebuilt, but not yet the facts, which ingest will go on with: %w", err)
		}
		fmt.Printf("Rebuilt %d players from %d events.\n", done.Players, done.Events)
		return nil
	})
}
