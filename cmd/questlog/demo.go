package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/jedib0t/go-pretty/v6/table"

	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/cli/plaintext"
	"github.com/questlog/questlog/internal/embedded"
	"github.com/questlog/questlog/internal/lab/demo"
	"github.com/questlog/questlog/internal/report"
	"github.com/questlog/questlog/internal/trainer"
)

type demoCommand struct {
	Exit      bool `help:"Stop after printing the results."`
	upCommand `embed:""`
}

func (d *demoCommand) Run(ctx context.Context, c *cli) (err error) {
	if embedded.ErrPlatform != nil && !c.onCluster() {
		return embedded.ErrPlatform
	}
	dir := filepath.Join(c.Data, "demo")
	if err := os.MkdirAll(c.Data, 0o700); err != nil {
		return fmt.Errorf("make the data folder (%w): name a writable one with --data", err)
	}
	if c.Config, err = demo.WriteExamples(dir); err != nil {
		return err
	}
	if d.Exit && d.Listen == app.DefaultListen {
		d.Listen = "127.0.0.1:0" // nobody will visit, so a busy port is no reason to fail
	}
	playtest := &demo.Playtest{End: time.Now()}
	if keys := slices.Concat(d.GameKeys, d.AdminKeys); len(keys) > 0 {
		playtest.Key = keys[0]
	}
	d.alone = true
	var played bool
	w, err := d.start(ctx, c, playtest.Clock, func(p *app.Process) (err error) {
		played, err = demo.Claim(ctx, p, playtest)
		return err
	})
	if err != nil {
		return err
	}
	if !played {
		w.Logger.Info(fmt.Sprintf("playing a simulated playtest of %d players", demo.Players))
		err = playtest.Play(ctx, w.Process)
	}
	if err == nil {
		err = printDemo(ctx, w, os.Stdout)
	}
	if err != nil || d.Exit {
		return errors.Join(err, w.close(ctx))
	}
	fmt.Printf("\nSee it all at %s (Ctrl-C stops). To go on from this config: questlog up --config %s\n", w.Server.URL, c.Config)
	return w.serve(ctx)
}

func printDemo(ctx context.Context, w *workspace, out io.Writer) error {
	result, err := w.Reports().Report(ctx, w.Config.Current(), demo.Experiment, report.Options{})
	if err != nil {
		return err
	}
	fmt.Fprint(out, "The players below are simulated.\n\n")
	if err := result.WriteText(out); err != nil {
		return err
	}
	fmt.Fprint(out, "\nAll three experiments\n")
	listings, err := w.Reports().ListCurrent(ctx, w.Config.Current())
	if err == nil {
		err = listings.WriteText(out)
	}
	if err != nil {
		return err
	}
	w.Logger.Info("learning how they played the story")
	models, err := demo.Train(ctx, w.Process)
	if err == nil {
		printModels(out, models)
	}
	return err
}

func printModels(out io.Writer, models []trainer.Model) {
	t := plaintext.NewTable(table.Row{"Group", "Traces", "Held-out log-likelihood", "Uniform play", "Its agent reaches"})
	for _, m := range models {
		row := table.Row{m.Group, m.Traces, "", "", *cmp.Or(m.Playthrough.Ending, new("no ending"))}
		if m.HeldOut != nil {
			row[2], row[3] = fmt.Sprintf("%.2f", m.HeldOut.LogLikelihoodPerStep), fmt.Sprintf("%.2f", m.HeldOut.Uniform)
		}
		t.AppendRow(row)
	}
	fmt.Fprintf(out, "\nPlayer models of the story %s (log-likelihood is per step)\n%s\n", demo.Story, t.Render())
}
