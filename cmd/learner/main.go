// Command learner keeps each player's director state, serves boards and trains player models.
package main

import (
	"context"

	"github.com/questlog/questlog/internal/service"
)

type cli struct {
	service.Common `embed:""`
	Service        serveCommand `cmd:"" name:"serve" default:"withargs" help:"Run until stopped (the default)."`
	trainCommands  `embed:""`
}

type serveCommand struct {
	service.HTTP `embed:""`
}

func (s *serveCommand) Run(ctx context.Context, c *cli) error {
	return c.Serve(ctx, s.HTTP, service.LearnerParts...)
}

func main() {
	service.Main[cli]("learner", "Questlog's learner service: it keeps each player's director state, serves boards and trains player models.")
}
