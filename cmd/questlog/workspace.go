package main

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"time"

	"go.uber.org/zap"

	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/embedded"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/internal/report"
	"github.com/questlog/questlog/pipeline"
)

// embeddedPartitions is few, as one broker syncs each partition to the same disk in turn.
const embeddedPartitions = 4

// workspace is a command's connection to the data, wherever that is served.
type workspace struct {
	*app.Process
	// folder is nil on a cluster.
	folder *embedded.Folder
}

// start runs a process on the cluster that the flags name, or else on the data
// folder's servers. parts is told of the folder, which is nil on a cluster.
func (c *cli) start(ctx context.Context, cfg *config.Config, hold embedded.Options, server *app.Server, parts func(*embedded.Folder) []app.Part) (_ *workspace, err error) {
	w, cluster, logger := new(workspace), c.Cluster, c.Logger()
	if !c.onCluster() {
		if w.folder, err = c.open(ctx, hold, logger); err != nil {
			return nil, err
		}
		cluster = app.Cluster{
			Kafka: []string{w.folder.Kafka}, ClickHouse: w.folder.ClickHouse, TopicPrefix: cluster.TopicPrefix,
			Partitions: cmp.Or(cluster.Partitions, embeddedPartitions), SessionTimeout: cluster.SessionTimeout,
		}
	}
	options := app.Options{Config: cfg, Logger: logger, Server: server}
	if options.Kafka, options.ClickHouse, err = cluster.Configs(); err == nil {
		all := parts(w.folder)
		if w.folder != nil {
			options.Kafka.SASL = w.folder.KafkaConfig().SASL
			all = append([]app.Part{w.useFolder, app.StateIn(filepath.Join(c.Data, embedded.StateDir))}, all...)
		}
		w.Process, err = app.Start(ctx, options, all...)
	}
	if err != nil {
		return nil, errors.Join(err, w.close(ctx))
	}
	return w, nil
}

func (c *cli) onCluster() bool { return len(c.Kafka) > 0 || c.ClickHouse != "" }

func (c *cli) open(ctx context.Context, hold embedded.Options, logger *zap.Logger) (*embedded.Folder, error) {
	hold.TopicPrefix, hold.Derived = c.TopicPrefix, embedded.Derived{Tables: append([]string{facts.PlayerTable, report.LatestTable}, facts.Tables...), Reset: facts.Reset}
	return embedded.Open(ctx, c.Data, hold, logger)
}

// useFolder is the part that ties a process's readiness to the data folder.
func (w *workspace) useFolder(p *app.Process) error {
	p.ReadyWhen(w.folder.Ready)
	return nil
}

// close lets commands that use this one's servers finish, then stops everything.
func (w *workspace) close(ctx context.Context) (err error) {
	if w.folder != nil {
		defer w.folder.Close()
		w.folder.AwaitGuests(ctx)
	}
	if w.Process != nil {
		err = w.Stop()
	}
	return err
}

// use is what a command does with the data.
type use int

const (
	// reading needs ClickHouse to be up to date with the log. Changes in the command's own config file hold for it alone.
	reading use = iota
	// configuring is reading with the logged config, and no file.
	configuring
	// writing also needs a learner to be running, so that Log.Settle returns.
	writing
	// maintaining is writing with the logged config, and no file.
	maintaining
	// restoring is maintaining, of a folder that has just been filled from a backup.
	restoring
	// importing also logs the config, as a learner would, unless another process holds the data.
	importing
)

// catchUpPatience is how long a command waits for another process's ingest to catch up before it reads.
const catchUpPatience = 3 * time.Second

// with runs do on a migrated workspace. If no other process holds the data
// folder, its servers and consumers run here until do returns, or the disk has
// refused them for some seconds. On a damaged folder do runs, so that what is
// left can be seen and exported, and the command then fails.
func (c *cli) with(ctx context.Context, need use, do func(context.Context, *workspace) error) (err error) {
	work, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer func() {
		if err != nil && work.Err() != nil && !errors.Is(context.Cause(work), context.Canceled) {
			err = context.Cause(work)
		}
	}()
	hold := embedded.Options{Holder: embedded.Holder{Learner: need >= writing}, Stuck: cancel, Restoring: need == restoring}
	cfg, err := config.Parse(nil, "")
	if need != configuring && need != maintaining && need != restoring {
		cfg, err = config.Load(c.Config)
	}
	if err != nil {
		return err
	}
	w, err := c.start(work, cfg, hold, nil, func(folder *embedded.Folder) []app.Part {
		return consumers(work, need, folder)
	})
	if err != nil {
		return err
	}
	defer func() {
		// A consumer's failure is the cause of whatever do then met.
		err = cmp.Or(w.close(ctx), err)
	}()
	go func() {
		select {
		case <-w.Failed():
			cancel(nil)
		case <-work.Done():
		}
	}()

	if err := w.Store.Migrate(work); err != nil {
		return err
	}
	if err := w.catchUp(work); err != nil {
		return err
	}
	if err := w.chooseConfig(work, need); err != nil {
		return err
	}
	if err = do(w.Store.Consistent(work), w); w.folder == nil {
		return err
	}
	if err != nil && work.Err() == nil {
		_ = w.folder.Inspect(work) // in case a corrupt part was the cause; the next failure looks again
	}
	return errors.Join(err, w.folder.Damage())
}

// chooseConfig gives a command that only reads the config in force with the changes in its own file.
func (w *workspace) chooseConfig(ctx context.Context, need use) error {
	if err := w.Revisions.Restore(ctx); err != nil || need != reading {
		return err
	}
	private, err := w.Revisions.Private()
	if err == nil {
		w.Config = config.NewLive(private)
	}
	return err
}

// consumers returns those that a command has to run for itself.
func consumers(ctx context.Context, need use, folder *embedded.Folder) (parts []app.Part) {
	var ingest, learner app.Part
	switch {
	case folder == nil || (!folder.Held && folder.Holder.Learner): // they run elsewhere
	case folder.Held:
		if ingest, learner = app.Ingest, app.Learner; need == importing {
			parts = append(parts, app.Declare)
		}
	case folder.Holder.Lasting: // `questlog infra`, with whatever the user has started beside it
		ingest, learner = unlessRunning(ctx, pipeline.IngestGroup, app.Ingest), unlessRunning(ctx, pipeline.LearnerGroup, app.Learner)
	default: // a command that only reads
		learner = app.Learner
	}
	if ingest != nil {
		parts = append(parts, ingest)
	}
	if learner != nil && need >= writing {
		parts = append(parts, learner)
	}
	return parts
}

// unlessRunning runs a part only if its group has no member. Joining one that has would take partitions from a live service.
func unlessRunning(ctx context.Context, group pipeline.Group, part app.Part) app.Part {
	return func(p *app.Process) error {
		if running, err := p.Log.HasMembers(ctx, group); running || err != nil {
			return err
		}
		return part(p)
	}
}

func (w *workspace) catchUp(ctx context.Context) error {
	if w.Facts != nil { // this process runs ingest
		if err := w.Log.Settle(ctx, pipeline.IngestGroup); err != nil {
			return err
		}
		return w.Facts.CatchUp(ctx)
	}
	patient, cancel := context.WithTimeout(ctx, catchUpPatience)
	defer cancel()
	if w.Log.Settle(patient, pipeline.FactsGroup) != nil && ctx.Err() == nil {
		lag, _ := w.Log.Lag(ctx, pipeline.FactsGroup) // only for the message
		w.Logger.Warn("ingest is behind, so the latest events are not in the views yet", zap.Int64("lag", lag.Total))
	}
	return ctx.Err()
}
