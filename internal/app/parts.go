package app

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/internal/ingest"
	"github.com/questlog/questlog/internal/learner"
	"github.com/questlog/questlog/pipeline"
)

// The parts of each production service, and of all three in one process.
var (
	IngestParts  = []Part{Ingest}
	LearnerParts = []Part{Declare, Learner, Training, Forecasts, Privacy}
	ReportParts  = []Part{Queries, Reporting, Models, Web}
	AllParts     = slices.Concat(IngestParts, LearnerParts, ReportParts)
)

// Ingest takes events in, stores the log in ClickHouse, and reduces it to facts.
func Ingest(p *Process) error {
	s := ingest.New(p.Log, p.Store, p.Config, p.Metrics, p.Logger)
	p.Router.Handle("POST /v1/events", httpapi.Game, s.Collect)
	p.ReadyWhen(p.kafkaAnswers)
	p.Go(s.Run)

	p.Facts = facts.New(p.Log, p.Store, p.Logger)
	// A command's config file need not have been logged, and holds for that command as it does in its reports.
	if c := p.Config.Current(); p.Server == nil && c.Path != "" {
		p.Facts.Passive = &c.PassiveEvents
	}
	p.Go(p.Facts.Run)
	return nil
}

// StateIn is the part that has the learner keep its players in a folder. It goes before Learner.
func StateIn(folder string) Part {
	return func(p *Process) error {
		p.StateFolder = folder
		return nil
	}
}

// Learner folds the log into players' state and serves their boards and assignments.
func Learner(p *Process) error {
	var address string
	if p.Server != nil {
		address = p.Server.Advertised
	}
	s := learner.New(p.Log, p.Store, p.Config, address, p.Metrics, p.Logger)
	if s.Folder = p.StateFolder; p.Clock != nil {
		s.Clock = p.Clock
	}
	p.Router.Handle("POST /v1/proposals", httpapi.Game, s.Propose)
	p.Router.Handle("POST /v1/assignments", httpapi.Game, s.Assign)
	p.Router.Handle("POST /ofrep/v1/evaluate/flags", httpapi.Game, s.EvaluateFlags)
	p.Router.Handle("POST /ofrep/v1/evaluate/flags/{key}", httpapi.Game, s.EvaluateFlag)
	p.Router.Handle("GET /v1/players/{id}", httpapi.Admin, s.Player)
	p.Router.Handle("GET /v1/quests", httpapi.Admin, s.Quests)
	// These check for themselves that the caller is a learner.
	p.Router.Handle("GET /peer/player", httpapi.Anyone, s.PeerPlayer)
	p.Router.Handle("GET /peer/census/{partition}", httpapi.Anyone, s.PeerCensus)
	p.ReadyWhen(p.kafkaAnswers)
	p.ReadyWhen(s.Ready)
	p.Go(s.Run)
	return nil
}

// Queries prepares ClickHouse for a process that answers from it, and is not ready without it.
func Queries(p *Process) error {
	p.ReadyWhen(p.storeAnswers)
	p.Go(p.Store.Migrate)
	return nil
}

// Declare logs the config's experiments and staff now, and again whenever the config changes.
// With no config file it logs nothing, so that starting in the wrong folder ends no experiment.
func Declare(p *Process) error {
	if p.Config.Current().Path == "" {
		return nil
	}
	declare := func(ctx context.Context, c *config.Config) error {
		lines, err := c.Declaration(p.Config.Since())
		if err != nil {
			return err
		}
		entries := make([]pipeline.Entry, len(lines))
		for i, line := range lines {
			entries[i] = pipeline.Valid(events.SystemPlayer, line)
		}
		return p.Log.Deliver(ctx, entries...)
	}
	current, replaced := p.Config.Watch()
	// The first is logged before any request is served, so that no assignment comes before its experiment.
	ctx, cancel := context.WithTimeout(p.ctx, time.Minute)
	defer cancel()
	if err := declare(ctx, current); err != nil {
		return fmt.Errorf("log the config: %w", err)
	}
	p.Go(func(ctx context.Context) error {
		for {
			select {
			case <-ctx.Done():
				return nil
			case <-replaced:
			}
			current, replaced = p.Config.Watch()
			if err := declare(ctx, current); err != nil {
				return err
			}
		}
	})
	return nil
}
