package app

import (
	"slices"

	"github.com/questlog/questlog/internal/web"
	"github.com/questlog/questlog/internal/web/backend"
)

// Web serves the site.
func Web(p *Process) error {
	site := web.Site{Backend: backend.New(p.Log, p.Store, p.Revisions, p.Reports(), p.Explorer(), p.Logger)}
	if p.Server != nil && slices.Contains(p.Router.Patterns(), "POST /v1/proposals") {
		site.Learner = p.Server.URL
	}
	site.Register(p.Router)
	return nil
}
