// Command learner keeps each player's director state, serves boards and trains player models.
package main

import (
	"context"

	"github.com/questlog/questlog/internal/app"
)

type cli struct {
	app.Common    `embed:""`
	Service       serveCommand `cmd:"" name:"serve" default:"withargs" help:"Run until stopped (the default)."`
	trainCommands `embed:""`
}

type serveCommand struct {
	app.HTTP `embed:""`
}

func (s *serveCommand) Run(ctx context.Context, c *cli) error {
	return c.Serve(ctx, s.HTTP, app.LearnerParts...)
}

func main() {
	app.Main[cli]("learner", "Questlog's learner service: it keeps each player's director state, serves boards and trains player models.")
}
