// Command report serves experiment reports, player models and the web pages.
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
	return c.Serve(ctx, c.HTTP, service.ReportParts...)
}

func main() {
	service.Main[cli]("report", "Questlog's report service: it serves experiment reports, player models and the web pages.")
}
