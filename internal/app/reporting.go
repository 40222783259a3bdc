package app

import (
	"context"
	"time"

	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/report"
)

// refreshEvery is the least time between two refreshes of experiment_results.
const refreshEvery = 30 * time.Second

// Reporting serves experiment reports, and keeps their figures in SQL up to date.
func Reporting(p *Process) error {
	s := report.NewService(p.Store, p.Config, p.Logger)
	p.Router.Handle("GET /v1/experiments", httpapi.Admin, p.RequireStore(s.List))
	p.Router.Handle("GET /v1/experiments/{id}", httpapi.Admin, p.RequireStore(s.Report))
	p.Go(func(ctx context.Context) error { return s.Run(ctx, refreshEvery) })
	return nil
}
