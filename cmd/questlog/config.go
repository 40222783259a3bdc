package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"os/user"

	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/config/catalogfile"
	"github.com/questlog/questlog/internal/revisions"
)

type configCommand struct {
	Show     configShowCommand     `cmd:"" help:"Print the config in force, with its catalog."`
	Apply    configApplyCommand    `cmd:"" help:"Put a config file and its catalog in force."`
	History  configHistoryCommand  `cmd:"" help:"List who changed what, when and why."`
	Rollback configRollbackCommand `cmd:"" help:"Put an earlier revision in force again."`
}

type configShowCommand struct {
	Revision int    `placeholder:"N" env:"-" help:"An earlier revision."`
	Quests   string `placeholder:"FILE" env:"-" help:"Write the catalog to this CSV file, and name that in place of listing the quests."`
	Format   string `short:"f" enum:"yaml,json" default:"yaml" env:"-" help:"One of ${enum}."`
}

func (s *configShowCommand) Run(ctx context.Context, c *cli) error {
	return c.with(ctx, configuring, func(_ context.Context, w *workspace) error {
		h := w.Revisions.History()
		if h.Number() == 0 {
			return errors.New("no config has been logged yet: start `questlog up` with one, or run `questlog config apply FILE`")
		}
		number := cmp.Or(s.Revision, h.Number())
		document, err := h.RollBack(number)
		if err == nil && s.Quests != "" {
			document, err = moveCatalog(document, s.Quests)
		}
		if err != nil {
			return err
		}
		if s.Format == "json" {
			return printJSON(document)
		}
		_, err = fmt.Printf("%s# Revision %d\n%s", config.SchemaLine, number, document.YAML())
		return err
	})
}

// moveCatalog writes a document's quests to a CSV file, and returns the rest with that file named.
func moveCatalog(document config.Document, path string) (config.Document, error) {
	rest, rows := document.WithCatalogAt(path)
	if len(rows) == 0 {
		return document, nil
	}
	var out bytes.Buffer
	table, columns := csv.NewWriter(&out), catalogfile.Columns(rows...)
	_ = table.Write(columns) // a buffer takes all
	for _, row := range rows {
		cells := make([]string, len(columns))
		for i, column := range columns {
			cells[i] = row[column]
		}
		_ = table.Write(cells)
	}
	table.Flush()
	return rest, os.WriteFile(path, out.Bytes(), 0o644)
}

// editFlags are those of a command that makes a revision.
type editFlags struct {
	authorFlag
	Reason string `short:"m" placeholder:"TEXT" env:"-" help:"Why, for the history."`
	DryRun bool   `env:"-" help:"Show the changes and who they affect, and save nothing."`
	Expect *int   `placeholder:"N" env:"-" help:"Fail unless this revision is the one in force."`
	textOrJSON
}

type authorFlag struct {
	Author string `placeholder:"NAME" help:"Who is asking, for the record (your user name)."`
}

func (a authorFlag) author() string {
	if account, err := user.Current(); a.Author == "" && err == nil {
		return account.Username
	}
	return cmp.Or(a.Author, "command line")
}

func (f editFlags) run(ctx context.Context, c *cli, edit revisions.Edit) error {
	revise := edit.Revise
	edit.Revise = func(h *revisions.History) (config.Document, error) {
		if f.Expect != nil && h.Expect(*f.Expect) != nil {
			return h.Document, h.Expect(*f.Expect)
		}
		return revise(h)
	}
	return c.with(ctx, configuring, func(ctx context.Context, w *workspace) error {
		plan, err := w.Revisions.Plan(ctx, edit)
		if err != nil {
			return err
		}
		saved := revisions.Saved{Revision: plan.Base.Number()}
		outcome := "Nothing was saved, as this is a dry run."
		if f.DryRun {
			saved.Effects, err = w.Revisions.Effects(ctx, plan)
		} else if plan, saved.Revision, err = w.Revisions.Save(ctx, edit); err == nil {
			outcome, err = fmt.Sprintf("Revision %d is in force.", saved.Revision), w.catchUp(ctx)
		}
		if err != nil {
			return err
		}
		if saved.Changes, saved.Effects = plan.Changes, append(saved.Effects, plan.Overwrites()...); len(plan.Changes) == 0 {
			outcome = "Nothing differs. " + outcome
		}
		if err := f.print(saved); err != nil || f.Format == "json" {
			return err
		}
		_, err = fmt.Println(outcome)
		return err
	})
}

type configApplyCommand struct {
	File      string `arg:"" help:"The config file."`
	KeepEdits bool   `env:"-" xor:"edits" help:"Apply only what has changed in the file since it was last applied, and keep what was done on the site."`
	Resume    bool   `env:"-" xor:"edits" help:"Serve again any variant that was stopped from the site or by on_harm, unless the file stops it."`
	editFlags
}

func (a *configApplyCommand) Run(ctx context.Context, c *cli) error {
	file, err := config.Load(a.File)
	if err != nil {
		return err
	}
	for _, warning := range file.Warnings {
		c.Logger().Warn(warning)
	}
	merging := revisions.ReplaceEdits
	if a.KeepEdits {
		merging = revisions.KeepEdits
	} else if a.Resume {
		merging = revisions.ReplaceStops
	}
	return a.run(ctx, c, revisions.FromFile(file, a.author(), a.Reason, merging))
}

type configRollbackCommand struct {
	Revision int `arg:"" help:"Its number in the history."`
	editFlags
}

func (r *configRollbackCommand) Run(ctx context.Context, c *cli) error {
	return r.run(ctx, c, revisions.Edit{
		Author: r.author(), Reason: cmp.Or(r.Reason, revisions.RollbackReason(r.Revision)),
		Revise: func(h *revisions.History) (config.Document, error) { return h.RollBack(r.Revision) },
	})
}

type configHistoryCommand struct {
	Limit int `default:"20" env:"-" help:"How many revisions, from the latest."`
	textOrJSON
}

func (h *configHistoryCommand) Run(ctx context.Context, c *cli) error {
	return c.with(ctx, configuring, func(_ context.Context, w *workspace) error {
		return h.print(w.Revisions.History().Before(0, max(h.Limit, 0)))
	})
}
