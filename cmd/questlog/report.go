package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/questlog/questlog/internal/report"
	"github.com/questlog/questlog/internal/report/wording"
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
	Players    bool   `help:"Write a row for each player who counts, with their value of each metric, in place of the report."`
	Format     string `short:"f" enum:",text,json,markdown,html,csv,parquet" default:"" help:"One of text (the default), json, markdown and html. With --players, csv (the default) or parquet."`
}

var playerFormats = map[string]func(*report.Players, io.Writer) error{
	"":        (*report.Players).WriteCSV,
	"csv":     (*report.Players).WriteCSV,
	"parquet": (*report.Players).WriteParquet,
}

var reportFormats = map[string]func(*wording.Report, io.Writer) error{
	"":         (*wording.Report).WriteText,
	"text":     (*wording.Report).WriteText,
	"json":     (*wording.Report).WriteJSON,
	"markdown": (*wording.Report).WriteMarkdown,
	"html":     web.WriteReport,
}

func (r *reportCommand) Run(ctx context.Context, c *cli) error {
	from, badFrom := report.ParseTime("--from", r.From)
	to, badTo := report.ParseTime("--to", r.To)
	if err := cmp.Or(badFrom, badTo); err != nil {
		return err
	}
	options := report.Options{Control: r.Control, Primary: r.Primary, Paired: r.Paired, From: from, To: to, By: r.By}
	switch {
	case r.Players && playerFormats[r.Format] == nil:
		return fmt.Errorf("--players writes csv or parquet, and not %s", r.Format)
	case !r.Players && reportFormats[r.Format] == nil:
		return fmt.Errorf("the format %s is for --players: add that, or use text, json, markdown or html", r.Format)
	}
	return c.with(ctx, reading, func(ctx context.Context, w *workspace) error {
		if r.Players {
			players, err := w.Reports().Players(ctx, w.Config.Current(), r.Experiment, options)
			if err != nil {
				return err
			}
			return playerFormats[r.Format](players, os.Stdout)
		}
		result, err := w.Reports().Report(ctx, w.Config.Current(), r.Experiment, options)
		if err != nil {
			return err
		}
		return reportFormats[r.Format](result, os.Stdout)
	})
}

type experimentsCommand struct {
	textOrJSON
}

func (e *experimentsCommand) Run(ctx context.Context, c *cli) error {
	return c.with(ctx, reading, func(ctx context.Context, w *workspace) error {
		listings, err := w.Reports().ListCurrent(ctx, w.Config.Current())
		switch {
		case err != nil:
			return err
		case e.Format == "json":
			return listings.WriteJSON(os.Stdout)
		}
		return listings.WriteText(os.Stdout)
	})
}
