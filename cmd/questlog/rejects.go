package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/questlog/questlog/internal/cli/plaintext"
	"github.com/questlog/questlog/internal/dataio/rejects"
)

type rejectsCommand struct {
	List    listRejectsCommand    `cmd:"" default:"withargs" help:"List what was refused, oldest first (the default)."`
	Resend  resendRejectsCommand  `cmd:"" help:"Send rejects again, as they are or as corrected in a copy of the JSON list."`
	Dismiss dismissRejectsCommand `cmd:"" help:"Delete rejects for good."`

	ID     []string `help:"Only the rejects with these ids."`
	Source string   `placeholder:"TEXT" help:"Only those whose source has this text, such as a file's name."`
	Reason string   `placeholder:"TEXT" help:"Only those whose reason has this text."`
	Since  moment   `placeholder:"TIME" help:"Only those received at or after this date or time."`
}

func (r *rejectsCommand) filter() rejects.Filter {
	return rejects.Filter{IDs: r.ID, Source: r.Source, Reason: r.Reason, Since: r.Since.at}
}

type listRejectsCommand struct {
	textOrJSON `embed:""`
	Limit      *uint `placeholder:"N" help:"Only the latest N (100 as text, all as JSON)."`
}

func (l *listRejectsCommand) Run(ctx context.Context, c *cli) error {
	if l.Limit == nil && l.Format == "text" {
		l.Limit = new(uint(100))
	}
	return c.with(ctx, reading, func(ctx context.Context, w *workspace) error {
		total, err := rejects.Count(ctx, w.Store, c.Rejects.filter())
		if err != nil {
			return err
		}
		skip := 0
		if l.Limit != nil && uint(total) > *l.Limit {
			skip = total - int(*l.Limit)
			defer fmt.Fprintf(os.Stderr, "These are the latest %d of %d; --limit shows more.\n", *l.Limit, total)
		}
		if l.Format == "json" {
			return rejects.WriteJSON(ctx, w.Store, c.Rejects.filter(), skip, playerTextOutput())
		}
		if total == 0 {
			fmt.Fprintln(os.Stderr, "There are no rejects.")
		}
		return rejects.Each(ctx, w.Store, c.Rejects.filter(), skip, func(r *rejects.Reject) error {
			text := fmt.Sprintf("%.200s", r.Raw)
			if int64(len(text)) < r.Size {
				text += fmt.Sprintf("... (%d bytes)", r.Size)
			}
			_, err := fmt.Printf("%s  %s  %s\n  %s\n  %s\n", r.ID, r.ReceivedAt.UTC().Format(time.RFC3339),
				plaintext.Line(r.Source), plaintext.Line(r.Reason), plaintext.Line(text))
			return err
		})
	})
}

type resendRejectsCommand struct {
	File *os.File `arg:"" optional:"" help:"A corrected copy of the JSON list; - is standard input."`
}

func (r *resendRejectsCommand) Run(ctx context.Context, c *cli) (err error) {
	var corrections rejects.Corrections
	if r.File != nil {
		defer r.File.Close()
		if corrections, err = rejects.ReadCorrections(r.File); err != nil {
			return fmt.Errorf("%s: %w", r.File.Name(), err)
		}
	}
	return c.with(ctx, writing, func(ctx context.Context, w *workspace) error {
		shown := 0
		outcome, err := rejects.Resend(ctx, w.Log, w.Store, c.Rejects.filter(), corrections, func(r *rejects.Reject, fault error) {
			if shown++; shown <= rejectsShown {
				fmt.Fprintln(os.Stderr, plaintext.Line(fmt.Sprintf("%s (%s): %v", r.ID, r.Source, fault)))
			}
		})
		if err != nil {
			return err
		}
		if len(outcome.Unlisted) > 0 {
			fmt.Fprintf(os.Stderr, "%s not on the list, and not sent, such as %.40q\n",
				counted(len(outcome.Unlisted), "entry is", "entries are"), outcome.Unlisted[0])
		}
		fmt.Println(counted(outcome.Accepted, "reject", "rejects"), "accepted")
		if outcome.Refused > 0 {
			return fmt.Errorf("%s refused again: correct a copy of questlog rejects --format json, and pass it to questlog rejects resend",
				counted(outcome.Refused, "reject was", "rejects were"))
		}
		return nil
	})
}

type dismissRejectsCommand struct {
	All bool `env:"-" help:"Delete every reject."`
}

func (d *dismissRejectsCommand) Run(ctx context.Context, c *cli) error {
	filter := c.Rejects.filter()
	if !d.All && len(filter.IDs) == 0 && filter.Source == "" && filter.Reason == "" && filter.Since.IsZero() {
		return errors.New("say which rejects to delete, with --id, --source, --reason or --since, or pass --all")
	}
	return c.with(ctx, reading, func(ctx context.Context, w *workspace) error {
		count, err := rejects.Count(ctx, w.Store, filter)
		if err == nil {
			err = rejects.Dismiss(ctx, w.Store, filter)
		}
		if err == nil {
			fmt.Println(counted(count, "reject", "rejects"), "deleted")
		}
		return err
	})
}
