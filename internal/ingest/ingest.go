// Package ingest takes events in over HTTP, and moves the log into ClickHouse.
package ingest

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// Service is one ingest. Any number can run on the same log.
type Service struct {
	log    *pipeline.Log
	store  *warehouse.Store
	config *config.Live
	logger *zap.Logger

	accepted, stored, rejected, moved, missed prometheus.Counter
}

// New returns an ingest that has not started.
func New(log *pipeline.Log, store *warehouse.Store, cfg *config.Live, metrics prometheus.Registerer, logger *zap.Logger) *Service {
	counter := func(name, help string) prometheus.Counter {
		return promauto.With(metrics).NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	return &Service{
		log: log, store: store, config: cfg, logger: logger,
		accepted: counter("questlog_events_accepted_total", "Valid events acknowledged over HTTP."),
		stored:   counter("questlog_events_stored_total", "Events written to ClickHouse, copies included."),
		rejected: counter("questlog_events_rejected_total", "Records written to rejects."),
		moved:    counter("questlog_events_moved_total", "Events produced again because they were on the wrong partition."),
		missed:   counter("questlog_records_missed_total", "Records that left Kafka before they were read."),
	}
}

// Run stores and routes the log until ctx ends, or ClickHouse refuses us for good.
func (s *Service) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	// The consumer waits for this too, but would take a refusal for a reason to try again.
	group.Go(func() error { return s.store.Migrate(ctx) })
	group.Go(func() error { return s.log.Events.Consume(ctx, pipeline.IngestGroup, s.load) })
	return group.Wait()
}
