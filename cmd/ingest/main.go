// Command ingest takes events over HTTP and stores the log in ClickHouse.
package main

import (
	"context"

	"github.com/questlog/questlog/internal/service"
)

type cli struct {
	service.Common `embed:""`
	service.HTTP   `embed:""`
}

func (c *cli) Run(ctx context.Context) error {
	return c.Serve(ctx, c.HTTP, service.IngestParts...)
}

func main() {
	service.Main[cli]("ingest", "Questlog's ingest service: it takes events over HTTP and stores the log in ClickHouse.")
}
