// Package web is the site that shows what Questlog knows, and the mailable form of a report.
//
// It has the routes, the Overview and the pages of experiments. Each of the other pages has a package below it.
// A page reads through package backend, and is a plain value that package ui renders.
// Nothing that a visitor sends becomes SQL, and nothing that a player sends becomes markup.
package web

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/web/backend"
	"github.com/questlog/questlog/internal/web/configpage"
	"github.com/questlog/questlog/internal/web/explorepage"
	"github.com/questlog/questlog/internal/web/playerpage"
	"github.com/questlog/questlog/internal/web/questpage"
	"github.com/questlog/questlog/internal/web/storypage"
	"github.com/questlog/questlog/internal/web/ui"
)

// pageTimeout bounds all the queries of one page.
const pageTimeout = 3 * time.Minute

// Site serves the pages. It needs Kafka and ClickHouse, and for what the director has learned, a learner somewhere.
type Site struct{ *backend.Backend }

// Register adds the site's routes. Pages sit side by
// side and link to each other relatively, so a proxy may serve them under any prefix.
func (s *Site) Register(router *httpapi.Router) {
	explore, quests, story := &explorepage.Pages{Backend: s.Backend}, &questpage.Pages{Backend: s.Backend}, &storypage.Pages{Backend: s.Backend}
	players, settings := &playerpage.Pages{Backend: s.Backend}, &configpage.Pages{Backend: s.Backend}
	for pattern, build := range map[string]func(*http.Request) *ui.Page{
		"GET /{$}":         s.overview,
		"GET /explore":     explore.Explore,
		"GET /experiments": s.forEditors(s.experiments, linkTo("New experiment", ui.Link("edit", "item", config.Experiments))),
		"GET /experiment":  s.forEditors(s.experiment, configpage.AddControls),
		"GET /quests":      s.forEditors(quests.Quests, linkTo("Edit quests", "config#quests")),
		"GET /player":      s.forEditors(players.Player, configpage.AddOverrides),
		"GET /story":       story.Story,
		"GET /board":       players.Board,
		"POST /board":      players.Play,
		"GET /config":      settings.ConfigPage,
		"GET /history":     settings.History,
		"GET /edit":        settings.Edit,
		"POST /edit":       settings.Edit,
	} {
		router.Handle(pattern, s.serve(build))
	}
	router.Handle("GET /experiments/{id}", toExperiment)
	router.Handle("GET /static/{name}", ui.ServeAsset)
}

// toExperiment takes the address of a report's JSON, less its /v1, to the report's page.
func toExperiment(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	query.Set("id", r.PathValue("id"))
	w.Header().Set("Location", "../experiment?"+query.Encode())
	w.WriteHeader(http.StatusSeeOther)
	return nil
}

// storeless are the pages that work without ClickHouse, so that a variant can always be stopped.
var storeless = []string{"/config", "/history", "/edit"}

// serve answers with a page or, given ?csv=ID, with the table of one of its panels.
func (s *Site) serve(build func(*http.Request) *ui.Page) httpapi.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		ctx, cancel := context.WithTimeout(r.Context(), pageTimeout)
		defer cancel()
		r = r.Clone(backend.WithFreshness(ctx, r))
		r.Body = http.MaxBytesReader(w, r.Body, backend.MaxForm)
		query := r.URL.Query()
		wanted := query.Get("csv")
		query.Del("csv")
		r.URL.RawQuery = query.Encode()

		var p *ui.Page
		if !slices.Contains(storeless, r.URL.Path) {
			p = s.Starting(ctx)
		}
		if p == nil {
			p = build(r)
		}
		p.Visitor = httpapi.CallerOf(r)
		if p.Redirect != "" {
			w.Header().Set("Location", p.Redirect)
			w.WriteHeader(http.StatusSeeOther)
			return nil
		}
		p.Waiting = p.Waiting && r.Method == http.MethodGet
		if wanted != "" {
			return p.ServeCSV(w, wanted)
		}
		for panel := range p.All() {
			query.Set("csv", panel.ID)
			panel.Download = "?" + query.Encode()
		}
		return p.Serve(w)
	}
}

// forEditors adds to a page what only an editor can use.
func (s *Site) forEditors(build func(*http.Request) *ui.Page, add func(*ui.Page, *config.Config, *http.Request)) func(*http.Request) *ui.Page {
	return func(r *http.Request) *ui.Page {
		p := build(r)
		if backend.MayEdit(r) {
			add(p, s.Config.Current(), r)
		}
		return p
	}
}

func linkTo(label, address string) func(*ui.Page, *config.Config, *http.Request) {
	return func(p *ui.Page, _ *config.Config, _ *http.Request) {
		p.Links = append(p.Links, ui.Anchor{Label: label, URL: address})
	}
}
