package app

import (
	"github.com/questlog/questlog/internal/explore"
	"github.com/questlog/questlog/internal/report"
)

// Reports returns the process's one report service, so that its parts share what it has measured.
// It must not be called by two at once: a starting part may call it, or whoever started the process.
func (p *Process) Reports() *report.Service {
	if p.reportService == nil {
		p.reportService = report.NewService(p.Store, p.Config, p.Logger)
	}
	return p.reportService
}

// Explorer returns the process's one service for questions outside experiments. It is called as Reports is.
func (p *Process) Explorer() *explore.Service {
	if p.explorer == nil {
		p.explorer = explore.NewService(p.Store, p.Config.Current)
	}
	return p.explorer
}

// Reporting serves metrics, funnels and experiment reports, and keeps the reports' figures in SQL up to date.
func Reporting(p *Process) error {
	s := p.Reports()
	p.Router.Handle("GET /v1/experiments", p.RequireStore(s.ServeList))
	p.Router.Handle("GET /v1/experiments/{id}", p.RequireStore(s.ServeReport))
	p.Router.Handle("GET /v1/metrics/{name}", p.RequireStore(p.Explorer().ServeMetric))
	p.Router.Handle("GET /v1/funnels/{name}", p.RequireStore(p.Explorer().ServeFunnel))
	p.Go(s.Run)
	return nil
}
