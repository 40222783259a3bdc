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
	"time"

	"go.uber.org/zap"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/internal/report"
	"github.com/questlog/questlog/pipeline"
)

const (
	// pageTimeout bounds all the queries of one page.
	pageTimeout = 3 * time.Minute
	// kafkaTimeout bounds what a page asks of Kafka, whose client would wait for ever.
	kafkaTimeout = 5 * time.Second
)

// Site serves the pages. It needs only Kafka and ClickHouse, and for the job board a learner somewhere.
type Site struct {
	// Learner is the URL of a learner. If it is empty, one is found through Kafka.
	Learner string

	log     *pipeline.Log
	store   *pipeline.Store
	config  *config.Live
	logger  *zap.Logger
	reports *report.Service

	listings   cache[[]report.Listing]
	built      cache[*report.Report]
	funnels    cache[counted]
	reasons    cache[[]reason]
	population cache[*bandit.Model]
}

// New returns a site that does nothing until it is asked.
func New(log *pipeline.Log, store *pipeline.Store, c *config.Live, reports *report.Service, logger *zap.Logger) *Site {
	erasures := func() int { return log.Notices().Finished }
	return &Site{
		log: log, store: store, config: c, logger: logger, reports: reports,
		listings:   cache[[]report.Listing]{erasures: erasures},
		built:      cache[*report.Report]{erasures: erasures},
		funnels:    cache[counted]{erasures: erasures},
		reasons:    cache[[]reason]{erasures: erasures},
		population: cache[*bandit.Model]{erasures: erasures, atLeast: sampleAge},
	}
}

// Register adds the site's routes, all of them for admins only. Pages sit side by
// side and link to each other relatively, so a proxy may serve them under any prefix.
func (s *Site) Register(router *httpapi.Router) {
	for pattern, build := range map[string]func(*http.Request) *page{
		"GET /{$}":        s.overview,
		"GET /experiment": s.experiment,
		"GET /quests":     s.quests,
		"GET /player":     s.player,
		"GET /story":      s.story,
		"GET /board":      s.board,
		"POST /board":     s.play,
	} {
		router.Handle(pattern, httpapi.Admin, s.serve(build))
	}
	router.Handle("GET /experiments/{id}", httpapi.Admin, toExperiment)
	router.Handle("GET /static/{name}", httpapi.Admin, serveAsset)
}

// toExperiment takes the address of a report's JSON, less its /v1, to the report's page.
func toExperiment(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	query.Set("id", r.PathValue("id"))
	w.Header().Set("Location", "../experiment?"+query.Encode())
	w.WriteHeader(http.StatusSeeOther)
	return nil
}

// serve answers with a page or, given ?csv=ID, with the table of one of its panels.
func (s *Site) serve(build func(*http.Request) *page) httpapi.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		ctx, cancel := context.WithTimeout(r.Context(), pageTimeout)
		defer cancel()
		r = r.Clone(ctx)
		r.Body = http.MaxBytesReader(w, r.Body, maxForm)
		query := r.URL.Query()
		wanted := query.Get("csv")
		query.Del("csv")
		r.URL.RawQuery = query.Encode()

		// Browsers say this when their visitor reloads a page, and also when they post a form.
		if r.Method == http.MethodGet && r.Header.Get("Cache-Control") != "" {
			s.listings.drop()
			s.built.drop()
			s.funnels.drop()
		}
		p := build(r)
		if wanted != "" {
			return serveCSV(w, p, wanted)
		}
		if p.query != nil {
			query = p.query
		}
		for panel := range p.all() {
			query.Set("csv", panel.ID)
			panel.Download = "?" + query.Encode()
		}
		return p.serve(w)
	}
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

// fail puts an error in place of a panel's content. Only admins see pages, so it may say all.
func (s *Site) fail(ctx context.Context, p *panel, err error) *panel {
	if !errors.As(err, new(*httpapi.Error)) && !errors.Is(ctx.Err(), context.Canceled) {
		s.logger.Warn("part of a page could not be shown", zap.String("panel", p.ID), zap.Error(err))
	}
	return &panel{ID: p.ID, Title: p.Title, Width: p.Width, Failure: display.Shorten(err.Error(), 600)}
}

// failPage ends a page with the error that kept the rest of it from being shown.
func (s *Site) failPage(ctx context.Context, p *page, err error) *page {
	p.status = http.StatusServiceUnavailable
	if refusal, ok := errors.AsType[*httpapi.Error](err); ok {
		p.status = refusal.Status
	}
	return p.add(s.fail(ctx, &panel{ID: "failure"}, err))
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
