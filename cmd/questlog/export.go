package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/questlog/questlog/internal/cli/plaintext"
	"github.com/questlog/questlog/internal/dataio/exporter"
	"github.com/questlog/questlog/internal/dataio/table"
	"github.com/questlog/questlog/internal/privacy"
)

type exportCommand struct {
	Player          []string `placeholder:"ID" sep:"none" help:"Only this person's events, under all their ids, and their rejects. May be repeated."`
	From            moment   `placeholder:"TIME" help:"Only events at or after this date or time (UTC unless it has an offset)."`
	To              moment   `placeholder:"TIME" help:"Only events before this date or time."`
	Erasures        bool     `env:"-" help:"Only the record of who was forgotten, as hashes, to import beside an older export."`
	privacy.Rulings `embed:""`
	authorFlag
}

// moment is a flag that takes a date, or a date and time.
type moment struct{ at time.Time }

func (m *moment) UnmarshalText(text []byte) (err error) {
	m.at, err = new(table.Times).Parse(string(text))
	return err
}

func (e *exportCommand) Run(ctx context.Context, c *cli) error {
	if !e.To.at.IsZero() && !e.From.at.Before(e.To.at) {
		return fmt.Errorf("--from (%s) must be before --to, which is itself left out", e.From.at.Format(time.RFC3339))
	}
	requests, err := requestsFor(e.Player, e.Rulings, e.author())
	if err != nil {
		return err
	}
	return c.with(ctx, reading, func(ctx context.Context, w *workspace) error {
		if e.Erasures {
			count, err := w.People().ExportErasures(ctx, os.Stdout)
			if err == nil {
				fmt.Fprintln(os.Stderr, counted(count, "erasure", "erasures"), "exported")
			}
			return err
		}
		var count privacy.Exported
		if filter := (exporter.Filter{From: e.From.at, To: e.To.at}); len(requests) == 0 {
			count, err = w.People().ExportAll(ctx, e.author(), filter, playerTextOutput())
		} else {
			count, err = w.People().Export(ctx, requests, filter, playerTextOutput())
		}
		if err == nil {
			what := counted(count.Events, "event", "events")
			if count.Rejects > 0 {
				what += " and " + counted(count.Rejects, "reject", "rejects")
			}
			fmt.Fprintln(os.Stderr, what, "exported")
		}
		if !count.ExpiredBefore.IsZero() {
			fmt.Fprintf(os.Stderr, "Events from before %s have expired, so this is not a whole copy: take a backup for that.\n", count.ExpiredBefore.Format(time.DateOnly))
		}
		return askForRulings(err)
	})
}

// playerTextOutput is standard output, guarded if it is a terminal.
func playerTextOutput() io.Writer {
	if term.IsTerminal(int(os.Stdout.Fd())) {
		return plaintext.NewWriter(os.Stdout)
	}
	return os.Stdout
}
