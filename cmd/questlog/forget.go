package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/questlog/questlog/internal/privacy"
)

type forgetCommand struct {
	Players         []string `arg:"" name:"player" sep:"none" help:"The ids of the players."`
	privacy.Rulings `embed:""`
	authorFlag
}

func (f *forgetCommand) Run(ctx context.Context, c *cli) error {
	requests, err := requestsFor(f.Players, f.Rulings, f.author())
	if err != nil {
		return err
	}
	return c.with(ctx, writing, func(ctx context.Context, w *workspace) error {
		results, err := w.People().Forget(ctx, requests...)
		if err != nil {
			return fmt.Errorf("%w: run the command again", err)
		}
		for i, erased := range results {
			if err = errors.Join(err, erased.Unsettled); erased.Unsettled == nil {
				printErased(f.Players[i], erased)
			}
		}
		if slices.ContainsFunc(results, func(e privacy.Erased) bool { return e.Unsettled == nil && !e.Purged }) {
			fmt.Println("Questlog never reads their records again, but Kafka keeps them until its retention has passed.")
		}
		return askForRulings(err)
	})
}

func requestsFor(players []string, rulings privacy.Rulings, by string) (requests []privacy.Request, err error) {
	for _, player := range players {
		request := privacy.Request{Player: player, Rulings: rulings, By: by}
		requests, err = append(requests, request), errors.Join(err, request.Check())
	}
	return requests, err
}

// askForRulings adds to an *UnsettledError how to settle it.
func askForRulings(err error) error {
	if errors.As(err, new(*privacy.UnsettledError)) {
		return fmt.Errorf("%w\nRun the command again with --with NAME or --without NAME for each, or with --others with or --others without for all", err)
	}
	return err
}

func printErased(player string, erased privacy.Erased) {
	if erased.Events == 0 && erased.Rejects == 0 {
		fmt.Printf("Nothing was stored for %q: check the id, unless they were forgotten before.\n", player)
		return
	}
	var also string
	if others := slices.DeleteFunc(slices.Clone(erased.IDs), func(id string) bool { return id == player }); len(others) > 0 {
		also = fmt.Sprintf(", also known as %q", others)
	}
	fmt.Printf("Forgot %q%s: %d events and %d rejects erased.\n", player, also, erased.Events, erased.Rejects)
}
