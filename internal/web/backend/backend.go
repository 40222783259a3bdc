// Package backend is what every page reads through: queries, a cache of their results and the learner.
// It also puts their failures into words.
package backend

import (
	"context"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/explore"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/internal/report"
	"github.com/questlog/questlog/internal/revisions"
	"github.com/questlog/questlog/internal/web/ui"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
)

const (
	// KafkaTimeout bounds what a page asks of Kafka, whose client would wait for ever.
	KafkaTimeout = 5 * time.Second
	// startPatience is how long a page waits for the tables, and for the first facts.
	startPatience = 5 * time.Second
	// MaxForm limits the body of a request, in bytes.
	MaxForm = 64 << 10
)

// Backend is the servers and services that pages read from.
type Backend struct {
	// Learner is the URL of a learner. If it is empty, one is found through Kafka.
	Learner string

	Log       *pipeline.Log
	Store     *warehouse.Store
	Revisions *revisions.Service
	Config    *config.Live
	Reports   *report.Service
	Explorer  *explore.Service
	Results   *cache
	logger    *zap.Logger
}

// New does nothing until it is asked.
func New(log *pipeline.Log, store *warehouse.Store, r *revisions.Service, reports *report.Service, explorer *explore.Service, logger *zap.Logger) *Backend {
	results := &cache{erasures: func() int { return log.Notices().Finished }}
	return &Backend{Log: log, Store: store, Revisions: r, Config: r.Live, Reports: reports, Explorer: explorer, Results: results, logger: logger}
}

// Starting returns the page that stands for all others until the tables are there, and then nil.
func (s *Backend) Starting(ctx context.Context) *ui.Page {
	patient, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	if s.Store.Migrated() || s.Store.Migrate(patient) == nil {
		return nil
	}
	return s.FailPage(ctx, &ui.Page{Title: "Starting"}, httpapi.Errorf(http.StatusServiceUnavailable, "ClickHouse does not answer yet, or its tables are still being made"))
}

// AwaitFacts returns once the facts have been built, and it is known whom they leave out. A page would rather say that it is waiting than take long.
func (s *Backend) AwaitFacts(ctx context.Context) error {
	patient, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	switch err := facts.Await(patient, s.Store); {
	case err != nil && patient.Err() != nil:
		return facts.ErrBuilding
	case err != nil:
		return err
	}
	return s.Reports.RefreshLeftOut(ctx)
}

// MayEdit reports whether the visitor may change the config.
func MayEdit(r *http.Request) bool { return httpapi.RoleOf(r).May("POST /edit") }
