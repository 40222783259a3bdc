package app

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/internal/ingest"
	"github.com/questlog/questlog/internal/learner"
)

// The parts of each production service, and of all three in one process.
var (
	IngestParts  = []Part{Ingest, Expiring}
	LearnerParts = []Part{Declare, Learner, Training, Forecasts, Privacy}
	ReportParts  = []Part{Queries, Reporting, Alerting, Editing, Models, Web}
	AllParts     = slices.Concat(IngestParts, LearnerParts, ReportParts)
)

// Ingest takes events in, stores the log in ClickHouse, and reduces it to facts.
func Ingest(p *Process) error {
	s := ingest.New(p.Log, p.Store, p.Config, p.Metrics, p.Logger)
	p.Router.Handle("POST /v1/events", s.Collect)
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
	p.Router.Handle("POST /v1/proposals", s.Propose)
	p.Router.Handle("POST /v1/assignments", s.Assign)
	p.Router.Handle("POST /ofrep/v1/evaluate/flags", s.EvaluateFlags)
	p.Router.Handle("POST /ofrep/v1/evaluate/flags/{key}", s.EvaluateFlag)
	p.Router.Handle("GET /v1/players/{id}", s.Player)
	p.Router.Handle("GET /v1/quests", s.Quests)
	p.Router.Handle("GET /peer/player", s.PeerPlayer)
	p.Router.Handle("GET /peer/census/{partition}", s.PeerCensus)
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

// Declare applies the process's config file to the log, now and whenever it changes, and sees that reports have each revision.
func Declare(p *Process) error {
	// This is done before any request is served, so that no assignment comes before its experiment.
	ctx, cancel := context.WithTimeout(p.ctx, time.Minute)
	defer cancel()
	if err := p.Revisions.ApplyFile(ctx); err != nil {
		return fmt.Errorf("log the config: %w", err)
	}
	p.Go(p.Revisions.KeepDeclaring)
	if p.Server != nil {
		p.Go(p.Revisions.KeepStored)
	}
	return nil
}
