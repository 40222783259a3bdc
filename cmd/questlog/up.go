package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/embedded"
	"github.com/questlog/questlog/internal/lab/demo"
)

// ports are the flags of a command that serves the data folder until it is stopped.
type ports struct {
	KafkaPort      int `placeholder:"PORT" help:"The embedded broker's loopback port (that of the last run, or any)."`
	ClickHousePort int `name:"clickhouse-port" placeholder:"PORT" help:"The embedded ClickHouse's loopback port (that of the last run, or any)."`
}

func (p ports) hold(holder embedded.Holder, keys ...[]string) embedded.Options {
	return embedded.Options{Holder: holder, KafkaPort: p.KafkaPort, ClickHousePort: p.ClickHousePort, Keyed: len(slices.Concat(keys...)) > 0}
}

type upCommand struct {
	app.HTTP `embed:""`
	ports    `embed:""`
	// alone refuses to join the learner of another process that holds the folder.
	alone bool
}

func (u *upCommand) Run(ctx context.Context, c *cli) error {
	w, err := u.start(ctx, c)
	if err != nil {
		return err
	}
	if w.folder != nil {
		if simulated, _ := demo.Played(ctx, w.Store); simulated { // only for the warning
			w.Logger.Warn("this folder holds the demo's simulated players, which directors and models learn from: give a real game its own --data")
		}
	}
	return w.serve(ctx)
}

// start runs every service, after the parts given.
func (u *upCommand) start(ctx context.Context, c *cli, first ...app.Part) (*workspace, error) {
	cfg, err := config.Load(c.Config)
	if err != nil {
		return nil, err
	}
	server, err := app.Listen(u.HTTP)
	if err != nil {
		return nil, err
	}
	hold := u.hold(embedded.Holder{Lasting: true, Learner: true}, u.GameKeys, u.AdminKeys)
	hold.Keyed = hold.Keyed || u.Issuer != ""
	w, err := c.start(ctx, cfg, hold, server, func(folder *embedded.Folder) []app.Part {
		switch {
		case folder == nil || folder.Held:
		case u.alone:
			return refuse(fmt.Errorf("another process is serving %s: stop it, or name another folder with --data", c.Data))
		case hold.Keyed && folder.KafkaOpen:
			return refuse(fmt.Errorf("another process is serving %s with no keys, so its broker lets anyone in: give it the keys too", c.Data))
		}
		return append(first, app.AllParts...)
	})
	if err != nil {
		server.Close()
		return nil, err
	}
	fields := []zap.Field{zap.String("url", server.URL), zap.String("topic", w.Log.Events.Name)}
	if w.folder != nil {
		// The user's own SQL tools must find the tables as soon as we say that we serve.
		if err := w.Store.Migrate(ctx); err != nil {
			return nil, errors.Join(err, w.close(ctx))
		}
		if err := w.folder.Damage(); err != nil {
			w.Logger.Error("not ready", zap.Error(err))
		}
		fields = append(fields, zap.String("kafka", w.folder.Kafka), zap.String("data", c.Data))
	}
	w.Logger.Info("serving", fields...)
	return w, nil
}

func refuse(err error) []app.Part { return []app.Part{func(*app.Process) error { return err }} }

// serve runs until ctx ends or a service fails.
func (w *workspace) serve(ctx context.Context) error {
	_ = w.Wait(ctx) // close returns the same error
	return w.close(ctx)
}
