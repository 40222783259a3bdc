// Command ingest takes events over HTTP and stores the log in ClickHouse.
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
	return c.Serve(ctx, c.HTTP, app.IngestParts...)
}

func main() {
	app.Main[cli]("ingest", "Questlog's ingest service: it takes events over HTTP and stores the log in ClickHouse.")
}
