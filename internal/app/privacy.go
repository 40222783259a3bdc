package app

import (
	"github.com/questlog/questlog/internal/privacy"
)

// People returns what exports and erases people on this process's servers.
func (p *Process) People() *privacy.Service { return privacy.New(p.Log, p.Store, p.Logger) }

// Privacy serves the export and the erasure of a person.
func Privacy(p *Process) error {
	s := p.People()
	p.Router.Handle("GET /v1/players/{id}/export", p.RequireStore(s.ServeExport))
	p.Router.Handle("DELETE /v1/players/{id}", p.RequireStore(s.ServeDelete))
	p.Go(s.Run)
	return nil
}
