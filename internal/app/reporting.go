package app

import (
	"context"
	"time"

	"github.com/questlog/questlog/internal/report"
)

// refreshEvery is the least time between two refreshes of experiment_results.
const refreshEvery = 30 * time.Second

// reports returns the process's one report service, so that its parts share the limit on builds. Only a starting part may call it.
func (p *Process) reports() *report.Service {
	if p.reportService == nil {
		p.reportService = report.NewService(p.Store, p.Config, p.Logger)
	}
	return p.reportService
}

// Reporting serves experiment reports, and keeps their figures in SQL up to date.
func Reporting(p *Process) error {
	s := p.reports()
	p.Router.Handle("GET /v1/experiments", p.RequireStore(s.List))
	p.Router.Handle("GET /v1/experiments/{id}", p.RequireStore(s.Report))
	p.Go(func(ctx context.Context) error { return s.Run(ctx, refreshEvery) })
	return nil
}
