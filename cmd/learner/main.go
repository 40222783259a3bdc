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
	State    string `placeholder:"FOLDER" help:"Where to keep players' state, so that a restart resumes at once (a temporary folder)."`
}

func (s *serveCommand) Run(ctx context.Context, c *cli) error {
	return c.Serve(ctx, s.HTTP, append([]app.Part{app.StateIn(s.State)}, app.LearnerParts...)...)
}

func main() {
	app.Main[cli]("learner", "Questlog's learner service: it keeps each player's director state, serves boards and trains player models.")
}
