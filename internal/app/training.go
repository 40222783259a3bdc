package app

import (
	"github.com/questlog/questlog/internal/trainer"
)

// Training queues and runs the jobs that learn player models.
func Training(p *Process) error {
	s := trainer.NewService(p.Log, p.Store, p.Config, p.Logger)
	p.Go(s.Run)
	return p.Metrics.Register(s)
}

// Models serves the current player models.
func Models(p *Process) error {
	api := &trainer.API{Store: p.Store}
	p.Router.Handle("GET /v1/models/{story}", p.RequireStore(api.Serve))
	return nil
}

// Forecasts tells a game how a playthrough is likely to go on.
func Forecasts(p *Process) error {
	f := &trainer.Forecasts{Store: p.Store, Logger: p.Logger}
	p.Router.Handle("POST /v1/stories/{id}/forecast", f.Serve)
	return nil
}
