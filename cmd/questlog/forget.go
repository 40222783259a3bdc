package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/questlog/questlog/internal/privacy"
)

type forgetCommand struct {
	Players []string `arg:"" name:"player" sep:"none" help:"The ids of the players."`
}

func (f *forgetCommand) Run(ctx context.Context, c *cli) error {
	for _, player := range f.Players {
		if err := privacy.CheckID(player); err != nil {
			return err
		}
	}
	return c.with(ctx, writing, func(ctx context.Context, w *workspace) error {
		forgotten, err := w.People().Forget(ctx, f.Players...)
		if err != nil {
			return fmt.Errorf("%w: run the command again", err)
		}
		for _, player := range f.Players {
			printErased(player, forgotten[player])
		}
		if w.Purge == nil {
			fmt.Println("Questlog never reads their records again, but Kafka keeps them until its retention has passed.")
		}
		return nil
	})
}

func printErased(player string, erased privacy.Erased) {
	if erased.Events+erased.Rejects == 0 {
		fmt.Printf("Nothing was stored for %q: check the id, unless they were forgotten before.\n", player)
		return
	}
	var also string
	if others := slices.DeleteFunc(slices.Clone(erased.IDs), func(id string) bool { return id == player }); len(others) > 0 {
		also = fmt.Sprintf(", also known as %q", others)
	}
	fmt.Printf("Forgot %q%s: %d events and %d rejects erased.\n", player, also, erased.Events, erased.Rejects)
}
