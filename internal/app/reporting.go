package app

import (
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

// Reporting serves experiment reports, and keeps their figures in SQL up to date.
func Reporting(p *Process) error {
	s := p.Reports()
	p.Router.Handle("GET /v1/experiments", p.RequireStore(s.ServeList))
	p.Router.Handle("GET /v1/experiments/{id}", p.RequireStore(s.ServeReport))
	p.Go(s.Run)
	return nil
}
