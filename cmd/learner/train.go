package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/cli/storytext"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/config/storyfile"
	"github.com/questlog/questlog/internal/trainer"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// exitTooFewTraces tells a scheduler that nothing is broken, and that trying again at once will not help.
const exitTooFewTraces = 3

// trainCommands are for an outside scheduler.
type trainCommands struct {
	Train trainCommand `cmd:"" help:"Train the configured stories once. Exits with 0 if models were stored, 3 if no story had enough traces, and 1 if any failed."`
}

type trainCommand struct {
	Story string        `arg:"" optional:"" help:"Only this story: a configured id, or a file."`
	Wait  time.Duration `default:"1m" help:"How long to wait for ClickHouse."`
}

func (t *trainCommand) stories(configured []config.Story) ([]*story.Story, error) {
	if t.Story == "" && len(configured) == 0 {
		return nil, errors.New("the config lists no stories: add them under stories, or name a story file")
	}
	if t.Story == "" {
		return storyfile.Stories(configured)
	}
	s, err := storyfile.Find(t.Story, configured)
	if err != nil {
		return nil, err
	}
	return []*story.Story{s}, nil
}

func (t *trainCommand) Run(ctx context.Context, c *cli) error {
	options, err := c.Options()
	if err != nil {
		return err
	}
	// One story's fault does not keep the others from being trained.
	stories, failed := t.stories(options.Config.Stories)
	if len(stories) == 0 {
		return failed
	}
	store, err := warehouse.OpenStore(options.ClickHouse, options.Logger)
	if err != nil {
		return err
	}
	defer store.Close()
	patient, cancel := context.WithTimeout(ctx, t.Wait)
	defer cancel()
	if err := store.Migrate(patient); err != nil {
		return err
	}

	isStaff, err := leftOutBy(ctx, store, options.Config)
	if err != nil {
		return fmt.Errorf("read the config in force: %w", err)
	}
	tr, models := &trainer.Trainer{Store: store, IsStaff: isStaff}, 0
	for _, s := range stories {
		outcome, err := tr.TrainNow(ctx, s, trainer.External, trainer.Routine())
		if err != nil {
			failed = errors.Join(failed, fmt.Errorf("train story %q: %w", s.ID, err))
			continue
		}
		storytext.Outcome(os.Stdout, outcome)
		models += len(outcome.Models)
	}
	if failed == nil && models == 0 {
		return &app.ExitCode{Code: exitTooFewTraces, Err: errors.New("no story has enough traces to train on")}
	}
	return failed
}

// leftOutBy returns whether the config in force, or this process's file, lists a player as staff or as excluded.
func leftOutBy(ctx context.Context, store *warehouse.Store, file *config.Config) (func(player string) bool, error) {
	settings, err := store.LatestSettings(ctx)
	if err != nil {
		return nil, err
	}
	logged, err := config.ParseDeclaration(cmp.Or(settings, "{}"))
	leftOut := person.NewLeftOut(logged.Staff, logged.Excluded)
	return func(player string) bool { return file.IsStaff(player) || leftOut.Reason(player) != "" }, err
}
