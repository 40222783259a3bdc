package main

import (
	"cmp"
	"context"
	"io"
	"os"

	"go.uber.org/zap"

	"github.com/questlog/questlog/internal/report"
	"github.com/questlog/questlog/internal/web"
)

type reportCommand struct {
	Experiment string `arg:"" help:"The experiment's id."`
	Control    string `placeholder:"VARIANT" help:"The variant to compare the others with (the experiment's first)."`
	Primary    string `placeholder:"METRIC" help:"The metric that the verdict rests on (the config's, or acceptance_rate)."`
	Paired     bool   `help:"Compare each player with themselves, for a crossover playtest."`
	From       string `placeholder:"TIME" help:"Count only events from this date or time, in UTC."`
	To         string `placeholder:"TIME" help:"Count only events before this date or time."`
	By         string `placeholder:"FIELD" help:"Also report on slices of the players, by a context field or a trait that they had when assigned."`
	Format     string `short:"f" enum:"text,json,markdown,html" default:"text" help:"One of ${enum}."`
}

var reportFormats = map[string]func(*report.Report, io.Writer) error{
	"text":     (*report.Report).WriteText,
	"json":     (*report.Report).WriteJSON,
	"markdown": (*report.Report).WriteMarkdown,
	"html":     web.WriteReport,
}

func (r *reportCommand) Run(ctx context.Context, c *cli) error {
	from, badFrom := report.ParseTime("--from", r.From)
	to, badTo := report.ParseTime("--to", r.To)
	if err := cmp.Or(badFrom, badTo); err != nil {
		return err
	}
	options := report.Options{Control: r.Control, Primary: r.Primary, Paired: r.Paired, From: from, To: to, By: r.By}
	return c.with(ctx, reading, func(ctx context.Context, w *workspace) error {
		result, err := report.Build(ctx, w.Store, w.Config.Current(), r.Experiment, options)
		if err != nil {
			return err
		}
		if options == (report.Options{}) {
			// An analyst who may only read still gets the report.
			if err := report.Save(ctx, w.Store, result); err != nil {
				w.Logger.Warn("experiment_results was not updated", zap.Error(err))
			}
		}
		return reportFormats[r.Format](result, os.Stdout)
	})
}

type experimentsCommand struct {
	textOrJSON
}

func (e *experimentsCommand) Run(ctx context.Context, c *cli) error {
	return c.with(ctx, reading, func(ctx context.Context, w *workspace) error {
		listings, err := report.ListCurrent(ctx, w.Store, w.Config.Current())
		switch {
		case err != nil:
			return err
		case e.Format == "json":
			return listings.WriteJSON(os.Stdout)
		}
		return listings.WriteText(os.Stdout)
	})
}
