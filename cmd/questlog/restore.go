package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"go.uber.org/zap"

	"github.com/questlog/questlog/internal/embedded"
	"github.com/questlog/questlog/pipeline"
)

type restoreCommand struct {
	File  *os.File `arg:"" help:"A file that backup wrote, or - for standard input."`
	Later []string `placeholder:"PATH" sep:"none" env:"-" help:"The data folder that was in use last, or a later backup, to take erasures and changes of keys from. May be repeated."`
}

func (r *restoreCommand) Run(ctx context.Context, c *cli) error {
	if c.onCluster() {
		return errFolderOnly
	}
	var sequels []embedded.Sequel
	for _, path := range r.Later {
		sequel, err := embedded.ReadSequel(path, true)
		if err != nil {
			return fmt.Errorf("--later: %w", err)
		}
		sequels = append(sequels, sequel)
	}
	manifest, err := embedded.Restore(ctx, c.Data, r.File, c.Logger())
	if err != nil {
		return fmt.Errorf("restore %s: %w", r.File.Name(), err)
	}
	for _, sequel := range sequels {
		if !sequel.Continues(c.Data) {
			return fmt.Errorf("--later: %s is of another deployment than the backup: run the command again without it", sequel.Path)
		}
	}
	for _, path := range embedded.FindSequels(manifest, c.Data, r.File.Name()) {
		if sequel, err := embedded.ReadSequel(path, path == manifest.Folder); err != nil {
			c.Logger().Warn("what this knows of later erasures and keys cannot be applied", zap.Error(err))
		} else {
			sequels = append(sequels, sequel)
		}
	}
	for _, c.TopicPrefix = range embedded.Prefixes(c.Data) {
		var caughtUp bool
		err := c.with(ctx, restoring, func(ctx context.Context, w *workspace) error {
			if err := catchUpWith(ctx, w, sequels, c.TopicPrefix); err != nil {
				return err
			}
			err := adoptErasures(w.Store.Consistent(ctx), w)
			caughtUp = err == nil || w.folder.Damage() != nil // no erasure completes in a damaged folder, and every command will say so
			return err
		})
		if !caughtUp {
			return fmt.Errorf("apply what has happened since the backup (%w): run the command again", err)
		} else if err != nil {
			c.Logger().Error("the folder is restored, but needs attention", zap.Error(err))
		}
	}
	if err := embedded.FinishRestore(c.Data); err != nil {
		return err
	}
	fmt.Printf("Restored %s as it was at %s.\n", c.Data, manifest.Taken.Format(time.RFC3339))
	current := false
	for _, sequel := range sequels {
		fmt.Printf("Applied the later erasures and changes of keys in %s.\n", sequel.Path)
		current = current || sequel.Current
	}
	if !current {
		fmt.Println("If anyone else has been forgotten since, import your latest `questlog export --erasures` now.")
	}
	fmt.Println("Alerts are signed with a new secret, which `questlog keys alert-secret` prints.")
	return nil
}

// catchUpWith gives a restored log the erasures and the changes of keys that came after its backup.
func catchUpWith(ctx context.Context, w *workspace, sequels []embedded.Sequel, prefix string) error {
	var (
		later   []*pipeline.Notices
		current *pipeline.Notices
	)
	for _, sequel := range sequels {
		if notices := sequel.Notices[prefix]; notices != nil {
			if later = append(later, notices); sequel.Current && current == nil {
				current = notices
			}
		}
	}
	if err := w.Keys.CatchUp(ctx, later, current); err != nil {
		return err
	}
	w.printSuspended()
	if err := w.noteKeys(ctx); err != nil {
		return err
	}
	for _, notices := range later {
		erasures, _ := notices.All()
		if err := w.Log.LogErasures(ctx, erasures); err != nil {
			return err
		}
	}
	return w.Log.Settle(ctx, pipeline.IngestGroup)
}
