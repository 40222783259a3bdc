package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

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
