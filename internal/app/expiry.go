package app

import "github.com/questlog/questlog/internal/expiry"

// Expiry returns what deletes old events on this process's servers.
func (p *Process) Expiry() *expiry.Service {
	return &expiry.Service{Log: p.Log, Store: p.Store, Revisions: p.Revisions, Reports: p.Reports(), Logger: p.Logger}
}

// Expiring deletes the events that are older than keep_events.
func Expiring(p *Process) error {
	p.Go(p.Expiry().Run)
	return nil
}
