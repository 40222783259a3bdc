package main

import (
	"context"
	"fmt"
)

type rebuildCommand struct{}

func (*rebuildCommand) Run(ctx context.Context, c *cli) error {
	return c.with(ctx, configuring, func(ctx context.Context, w *workspace) error {
		done, err := w.Rebuild(ctx)
		if err != nil {
			return err
		}
		fmt.Printf("Rebuilt %d players from %d events.\n", done.Players, done.Events)
		w.printSuspended()
		return nil
	})
}

// adoptErasures forgets here the players whose erasures have been imported.
func adoptErasures(ctx context.Context, w *workspace) error {
	found, err := w.People().Adopt(ctx)
	if found {
		w.Logger.Info("the import has erasures of players who have events here: rebuilding without what they sent before")
		_, err = w.Rebuild(ctx)
	}
	return err
}
