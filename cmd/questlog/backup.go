package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/questlog/questlog/internal/embedded"
)

type backupCommand struct {
	File string `arg:"" help:"The file to write, a .tar.gz, or - for standard output."`
}

var errFolderOnly = errors.New("this command is for a data folder: on a cluster, use ClickHouse's own BACKUP DATABASE and RESTORE")

func (b *backupCommand) Run(ctx context.Context, c *cli) error {
	if c.onCluster() {
		return errFolderOnly
	}
	if b.File == "-" {
		return embedded.Backup(ctx, c.Data, os.Stdout, c.Logger())
	}
	// An earlier backup of that name stays until this one is whole.
	err := embedded.WriteWhole(b.File, filepath.Dir(b.File), func(file io.Writer) error { return embedded.Backup(ctx, c.Data, file, c.Logger()) })
	if err != nil {
		return err
	}
	fmt.Printf("Backed up %s to %s.\n", c.Data, b.File)
	return nil
}

type restoreCommand struct {
	File *os.File `arg:"" help:"A file that backup wrote, or - for standard input."`
}

func (r *restoreCommand) Run(ctx context.Context, c *cli) error {
	if c.onCluster() {
		return errFolderOnly
	}
	manifest, err := embedded.Restore(ctx, c.Data, r.File, c.Logger())
	if err != nil {
		return fmt.Errorf("restore %s: %w", r.File.Name(), err)
	}
	fmt.Printf("Restored %s as it was at %s.\n", c.Data, manifest.Taken.Format(time.RFC3339))
	fmt.Println("If anyone has been forgotten since, import your latest `questlog export --erasures` now.")
	fmt.Println("The keys and the config are as they were then too: see `questlog keys list`, and remove again any key that you have removed since.")
	return nil
}
