package main

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/questlog/questlog/internal/access"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/cli/plaintext"
	"github.com/questlog/questlog/pipeline/warehouse"
)

type keysCommand struct {
	Add         keysAddCommand     `cmd:"" help:"Make a key, and print it once."`
	List        keysListCommand    `cmd:"" help:"List the keys' names and roles."`
	Remove      keysRemoveCommand  `cmd:"" help:"End a key on every service."`
	Resume      keysResumeCommand  `cmd:"" help:"Have keys that a restore suspended work again."`
	AlertSecret alertSecretCommand `cmd:"" help:"Print the secret that alerts are signed with."`
}

type keysAddCommand struct {
	Name string       `arg:"" help:"Whose it is. The history and the audit show this."`
	Role httpapi.Role `required:"" placeholder:"ROLE" env:"-" help:"game, server, viewer, editor, support or admin, or several with commas."`
	authorFlag
}

func (a *keysAddCommand) Run(ctx context.Context, c *cli) error {
	return c.with(ctx, configuring, func(ctx context.Context, w *workspace) error {
		if err := w.Keys.Restore(ctx, w.Store); err != nil { // a log that has one key is never given the others
			return err
		}
		key, err := w.Keys.Add(ctx, a.Name, a.Role, a.author())
		if err != nil {
			return err
		}
		fmt.Println(key)
		fmt.Fprintf(os.Stderr, "That is the key of %q, which is not kept and cannot be shown again. Every service now asks for a key.\n", a.Name)
		return w.noteKeys(ctx)
	})
}

type keysRemoveCommand struct {
	Name string `arg:"" help:"The key's name."`
	authorFlag
}

func (r *keysRemoveCommand) Run(ctx context.Context, c *cli) error {
	return c.with(ctx, configuring, func(ctx context.Context, w *workspace) error {
		if err := w.Keys.Remove(ctx, r.Name, r.author()); err != nil {
			return err
		}
		fmt.Printf("Removed the key of %q.\n", r.Name)
		return w.noteKeys(ctx)
	})
}

type keysResumeCommand struct {
	Names []string `arg:"" name:"name" sep:"none" help:"The keys' names. Leave out any that was removed after the backup."`
	authorFlag
}

func (r *keysResumeCommand) Run(ctx context.Context, c *cli) error {
	return c.with(ctx, configuring, func(ctx context.Context, w *workspace) error {
		for _, name := range r.Names {
			if err := w.Keys.Resume(ctx, name, r.author()); err != nil {
				return err
			}
			fmt.Printf("The key of %q works again.\n", name)
		}
		return nil
	})
}

// printSuspended says which keys wait for `keys resume`, if any do.
func (w *workspace) printSuspended() {
	var names []string
	for _, key := range w.Keys.List() {
		if key.Suspended {
			names = append(names, strconv.Quote(key.Name))
		}
	}
	if len(names) > 0 {
		fmt.Printf("These keys are suspended, as any may have been removed after the copy that they came from: %s.\n", strings.Join(names, ", "))
		fmt.Println("Run `questlog keys resume NAME...` for those that should work.")
	}
}

// noteKeys has a data folder's broker ask for a password for as long as there are named keys.
func (w *workspace) noteKeys(ctx context.Context) error {
	return warehouse.SetKeyed(ctx, w.Store, len(w.Keys.List()) > 0)
}

type keysListCommand struct{ textOrJSON }

type keyList struct {
	Keys []access.Key `json:"keys"`
}

func (l keyList) Text() string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "Name\tRole\tAdded\tBy")
	for _, key := range l.Keys {
		role := key.Role.String()
		if key.Suspended {
			role += " (suspended)"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", key.Name, role, key.AddedAt.Format(time.DateOnly), plaintext.Line(key.AddedBy))
	}
	_ = table.Flush() // a builder takes all
	return out.String()
}

func (l *keysListCommand) Run(ctx context.Context, c *cli) error {
	return c.with(ctx, configuring, func(_ context.Context, w *workspace) error {
		return l.print(keyList{append([]access.Key{}, w.Keys.List()...)})
	})
}

type alertSecretCommand struct{}

func (*alertSecretCommand) Run(ctx context.Context, c *cli) error {
	return c.with(ctx, configuring, func(ctx context.Context, w *workspace) error {
		err := w.Log.EnsureSecret(ctx)
		if err == nil {
			fmt.Println(access.AlertSecret(w.Log.Notices()))
		}
		return err
	})
}
