// Package app joins the parts of Questlog into a running process. The
// production binaries run one part each, and `questlog up` runs them all.
package app

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/questlog/questlog/internal/access"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/explore"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/internal/report"
	"github.com/questlog/questlog/internal/revisions"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// Options are what a process is made from.
type Options struct {
	Kafka      pipeline.KafkaConfig
	ClickHouse warehouse.ClickHouseConfig
	Config     *config.Config
	Logger     *zap.Logger
	// Server is nil for a process that serves no requests. The process closes it.
	Server *Server
}

// Part adds routes and background work to a process that is starting. It must
// not wait for ClickHouse: call Store.Migrate inside Go, and in handlers RequireStore.
type Part func(*Process) error

// Process is some parts running on one log and one store.
type Process struct {
	Log   *pipeline.Log
	Store *warehouse.Store
	// Config is the config in force, which Revisions keeps in step with the log.
	Config    *config.Live
	Revisions *revisions.Service
	Keys      *access.Keys
	Logger    *zap.Logger
	Metrics   *prometheus.Registry
	Router    *httpapi.Router
	// Server is nil if the process serves no requests.
	Server *Server
	// Facts is nil unless the process runs Ingest.
	Facts *facts.Reducer
	// StateFolder, if an earlier part sets it, is where the learner keeps its players from one run to the next.
	StateFolder string
	// Clock, if an earlier part sets it, gives the time of each player's board. Simulated players live through days in seconds.
	Clock func(player string) time.Time

	ctx    context.Context
	cancel context.CancelFunc
	work   *errgroup.Group
	checks []func(context.Context) error
	stop   func() error

	reportService *report.Service
	explorer      *explore.Service
}

// Start connects to Kafka, waiting for it while ctx lasts, and starts the parts.
// They run until Stop, whatever becomes of ctx.
func Start(ctx context.Context, options Options, parts ...Part) (*Process, error) {
	CollectSeldom()
	p := &Process{Logger: options.Logger, Metrics: prometheus.NewRegistry(), Server: options.Server}
	p.ctx, p.cancel = context.WithCancel(context.WithoutCancel(ctx))
	p.work, p.ctx = errgroup.WithContext(p.ctx)
	p.stop = sync.OnceValue(p.shutDown)
	if err := p.start(ctx, options, parts); err != nil {
		return nil, errors.Join(err, p.Stop())
	}
	return p, nil
}

func (p *Process) start(ctx context.Context, options Options, parts []Part) (err error) {
	if p.Store, err = warehouse.OpenStore(options.ClickHouse, p.Logger); err != nil {
		return err
	}
	if err := p.openLog(ctx, options.Kafka); err != nil {
		return err
	}
	p.Revisions = revisions.New(p.Log, p.Store, options.Config, p.Logger)
	p.Config = p.Revisions.Live
	p.ReadyWhen(p.Revisions.Ready)
	p.Go(p.Revisions.Run)
	p.Metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	p.makeRouter()
	p.serveStatus()
	for _, part := range parts {
		if err := part(p); err != nil {
			return err
		}
	}
	if p.Server != nil && options.Config.Path != "" {
		p.Go(func(ctx context.Context) error { return p.Revisions.WatchFile(ctx, options.Config) })
	}
	if p.Server != nil {
		p.Server.router.Store(p.Router)
	}
	return nil
}

// Go runs work in the background until the process stops. An error from it stops the process.
func (p *Process) Go(work func(context.Context) error) {
	p.work.Go(func() error {
		if err := work(p.ctx); p.ctx.Err() == nil {
			return err
		}
		return nil
	})
}

// ReadyWhen adds a condition to /readyz. Its error is shown to anyone who asks.
func (p *Process) ReadyWhen(check func(context.Context) error) { p.checks = append(p.checks, check) }

// Failed is closed when a part has failed or the process has stopped.
func (p *Process) Failed() <-chan struct{} { return p.ctx.Done() }

// Wait runs until ctx ends or a part fails, and then stops the process.
func (p *Process) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
	case <-p.Failed():
	}
	return p.Stop()
}

// Stop drains the process: requests finish first, then consumers commit and
// leave their groups. It returns the error of a part that failed.
func (p *Process) Stop() error { return p.stop() }

func (p *Process) shutDown() error {
	if p.Server != nil {
		p.Server.Close()
	}
	p.cancel()
	err := p.work.Wait()
	if p.Log != nil {
		p.Log.Close()
	}
	if p.Store != nil {
		_ = p.Store.Close() // it holds nothing unwritten
	}
	return err
}
