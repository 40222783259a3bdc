package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/pipeline"
)

type forgetCommand struct {
	Players []string `arg:"" name:"player" sep:"none" help:"The ids of the players."`
}

func (f *forgetCommand) Run(ctx context.Context, c *cli) error {
	for _, reserved := range []string{"", events.SystemPlayer} {
		if slices.Contains(f.Players, reserved) {
			return fmt.Errorf("%q is not a player's id", reserved)
		}
	}
	return c.with(ctx, writing, func(ctx context.Context, w *workspace) error {
		forgotten, err := pipeline.Forget(ctx, w.Log, w.Store, f.Players...)
		if err != nil {
			return fmt.Errorf("%w: run the command again", err)
		}
		for _, player := range f.Players {
			erased := forgotten[player]
			if erased == (pipeline.Forgotten{}) {
				fmt.Printf("Nothing was stored for %q: check the id, unless they were forgotten before.\n", player)
				continue
			}
			fmt.Printf("Forgot %q: %d events and %d rejects erased.\n", player, erased.Events, erased.Rejects)
		}
		until := "until its retention has passed"
		if w.folder != nil {
			until = "until newer ones push them out; to be rid of them now, export, import into a new folder and delete this one"
		}
		fmt.Printf("Questlog never reads their records again, but Kafka keeps them %s.\n", until)
		return w.Log.Settle(ctx)
	})
}
