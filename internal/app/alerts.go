package app

import (
	"context"

	"github.com/questlog/questlog/internal/alerts"
	"github.com/questlog/questlog/internal/report"
)

// Alerting acts on the stored verdicts.
func Alerting(p *Process) error {
	reports := p.Reports()
	s := &alerts.Service{Log: p.Log, Revisions: p.Revisions, Logger: p.Logger, Read: func(ctx context.Context) ([]report.Standing, error) {
		if err := p.Store.Migrate(ctx); err != nil || len(p.Config.Current().Experiments) == 0 {
			return nil, err
		}
		return reports.Standings(ctx)
	}}
	p.Go(s.Watch)
	if p.Server != nil && len(p.Server.flags.URLs) > 0 {
		p.Go(func(ctx context.Context) error {
			return s.Send(ctx, p.Server.flags.Receivers, p.Server.flags.PublicURL)
		})
	}
	return p.Metrics.Register(s)
}
