// Package web is the site that shows what Questlog knows, and the mailable form of a report.
//
// Each route builds a page, a plain value made of panels, which one set of
// templates renders. A panel's table is also what its CSV download holds. Nothing
// that a visitor sends becomes SQL, and nothing that a player sends becomes markup.
package web

import (
	"cmp"
	"context"
	"errors"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/internal/explore"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/internal/report"
	"github.com/questlog/questlog/internal/revisions"
	"github.com/questlog/questlog/pipeline"
)

const (
	// pageTimeout bounds all the queries of one page.
	pageTimeout = 3 * time.Minute
	// kafkaTimeout bounds what a page asks of Kafka, whose client would wait for ever.
	kafkaTimeout = 5 * time.Second
	// startPatience is how long a page waits for the tables, and for the first facts.
	startPatience = 5 * time.Second
	maxForm       = 64 << 10
)

// Site serves the pages. It needs Kafka and ClickHouse, and for what the director has learned, a learner somewhere.
type Site struct {
	// Learner is the URL of a learner. If it is empty, one is found through Kafka.
	Learner string

	log       *pipeline.Log
	store     *pipeline.Store
	revisions *revisions.Service
	config    *config.Live
	logger    *zap.Logger
	reports   *report.Service
	explorer  *explore.Service
	results   *cache
	// moving makes the job board's moves take turns, so that each sees the one before.
	moving sync.Mutex
}

// New returns a site that does nothing until it is asked.
func New(log *pipeline.Log, store *pipeline.Store, r *revisions.Service, reports *report.Service, explorer *explore.Service, logger *zap.Logger) *Site {
	return &Site{log: log, store: store, revisions: r, config: r.Live, logger: logger, reports: reports, explorer: explorer, results: &cache{erasures: func() int { return log.Notices().Finished }}}
}

// Register adds the site's routes. Pages sit side by
// side and link to each other relatively, so a proxy may serve them under any prefix.
func (s *Site) Register(router *httpapi.Router) {
	for pattern, build := range map[string]func(*http.Request) *page{
		"GET /{$}":         s.overview,
		"GET /explore":     s.explore,
		"GET /experiments": s.forEditors(s.experiments, linkTo("New experiment", link("edit", "item", config.Experiments))),
		"GET /experiment":  s.forEditors(s.experiment, addControls),
		"GET /quests":      s.forEditors(s.quests, linkTo("Edit quests", "config#quests")),
		"GET /player":      s.forEditors(s.player, addOverrides),
		"GET /story":       s.story,
		"GET /board":       s.board,
		"POST /board":      s.play,
		"GET /config":      s.settings,
		"GET /history":     s.history,
		"GET /edit":        s.edit,
		"POST /edit":       s.edit,
	} {
		router.Handle(pattern, s.serve(build))
	}
	router.Handle("GET /experiments/{id}", toExperiment)
	router.Handle("GET /static/{name}", serveAsset)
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
func (s *Site) serve(build func(*http.Request) *page) httpapi.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		ctx, cancel := context.WithTimeout(r.Context(), pageTimeout)
		defer cancel()
		r = r.Clone(context.WithValue(ctx, freshnessKey{}, freshnessOf(r)))
		r.Body = http.MaxBytesReader(w, r.Body, maxForm)
		query := r.URL.Query()
		wanted := query.Get("csv")
		query.Del("csv")
		r.URL.RawQuery = query.Encode()

		var p *page
		if !slices.Contains(storeless, r.URL.Path) {
			p = s.starting(ctx)
		}
		if p == nil {
			p = build(r)
		}
		p.Visitor = httpapi.CallerOf(r)
		if p.redirect != "" {
			w.Header().Set("Location", p.redirect)
			w.WriteHeader(http.StatusSeeOther)
			return nil
		}
		p.Waiting = p.Waiting && r.Method == http.MethodGet
		if wanted != "" {
			return serveCSV(w, p, wanted)
		}
		for panel := range p.all() {
			query.Set("csv", panel.ID)
			panel.Download = "?" + query.Encode()
		}
		return p.serve(w)
	}
}

// starting returns the page that stands for all others until the tables are there, and then nil.
func (s *Site) starting(ctx context.Context) *page {
	patient, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	if s.store.Migrated() || s.store.Migrate(patient) == nil {
		return nil
	}
	return s.failPage(ctx, &page{Title: "Starting"}, httpapi.Errorf(http.StatusServiceUnavailable, "ClickHouse does not answer yet, or its tables are still being made"))
}

// awaitFacts returns once the facts have been built, and it is known whom they leave out. A page would rather say that it is waiting than take long.
func (s *Site) awaitFacts(ctx context.Context) error {
	patient, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	switch err := facts.Await(patient, s.store); {
	case err != nil && patient.Err() != nil:
		return facts.ErrBuilding
	case err != nil:
		return err
	}
	return s.reports.RefreshLeftOut(ctx)
}

func serveCSV(w http.ResponseWriter, p *page, id string) error {
	for panel := range p.all() {
		if panel.ID == id && panel.Table != nil {
			w.Header().Set("Content-Type", "text/csv; charset=utf-8")
			w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": panel.FileName()}))
			_, _ = w.Write(panel.Table.CSV()) // the caller has gone
			return nil
		}
	}
	for panel := range p.all() {
		if panel.Failure != "" {
			return httpapi.Errorf(cmp.Or(p.status, http.StatusServiceUnavailable), "%s", panel.Failure)
		}
	}
	return httpapi.Errorf(http.StatusNotFound, "this page has no table %.60q", id)
}

// expected reports whether an error is a state that the site knows and words well, and not a fault.
func expected(err error) bool {
	return errors.As(err, new(*httpapi.Error)) || errors.Is(err, facts.ErrBuilding)
}

// fail puts an error in place of a panel's content. Only the studio sees pages, so it may say all.
func (s *Site) fail(ctx context.Context, p *panel, err error) *panel {
	failed := &panel{ID: p.ID, Title: p.Title, Width: p.Width, Failure: display.Shorten(err.Error(), 600)}
	if !expected(err) && !errors.Is(ctx.Err(), context.Canceled) {
		s.logger.Warn("part of a page could not be shown", zap.String("panel", p.ID), zap.Error(err))
		failed.Advice = "Reload the page to try again. If it fails again, the service's log has the whole error."
	}
	return failed
}

// failPage ends a page with the error that kept the rest of it from being shown.
func (s *Site) failPage(ctx context.Context, p *page, err error) *page {
	p.status = http.StatusServiceUnavailable
	if refusal, ok := errors.AsType[*httpapi.Error](err); ok {
		p.status = refusal.Status
	}
	failed := s.fail(ctx, &panel{ID: "failure"}, err)
	if p.Waiting = expected(err) && p.status == http.StatusServiceUnavailable; p.Waiting {
		failed.Advice = "This page tries again by itself."
	}
	return p.add(failed)
}

// refusePage ends a page that was asked for wrongly, and says what to do instead.
func (s *Site) refusePage(ctx context.Context, p *page, err error, advice string) *page {
	if s.failPage(ctx, p, err); p.status < http.StatusInternalServerError {
		p.Panels[len(p.Panels)-1].Advice = advice
	}
	return p
}

// link returns the address of a page, with parameters given as names and values. Empty ones are left out.
func link(path string, parameters ...string) string {
	query := url.Values{}
	for i := 0; i < len(parameters); i += 2 {
		if parameters[i+1] != "" {
			query.Set(parameters[i], parameters[i+1])
		}
	}
	return (&url.URL{Path: path, RawQuery: query.Encode()}).String()
}
