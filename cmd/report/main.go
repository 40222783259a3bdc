// Command report serves experiment reports, player models and the web pages.
package main

import (
	"context"

	"github.com/questlog/questlog/internal/app"
)

type cli struct {
	app.Common `embed:""`
	app.HTTP   `embed:""`
}

func (c *cli) Run(ctx context.Context) error {
	return c.Serve(ctx, c.HTTP, app.ReportParts...)
}

func main() {
	app.Main[cli]("report", "Questlog's report service: it serves experiment reports, player models and the web pages.")
}
