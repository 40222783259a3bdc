package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/questlog/questlog/internal/cli/plaintext"
	"github.com/questlog/questlog/internal/cli/storytext"
	"github.com/questlog/questlog/internal/config/storyfile"
	"github.com/questlog/questlog/internal/trainer"
	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/model"
	"github.com/questlog/questlog/irl/story"
)

type trainCommand struct {
	Story string `arg:"" help:"A configured story's id, or a story file."`

	GroupBy     []irl.GroupBy `placeholder:"HOW" help:"Which traces share a model: none, ending, profile or style (none, and style if there are several)."`
	Paper       bool          `help:"Run the protocol of the RHIRL paper, and print its Table 2 and Figure 1."`
	Horizon     *int          `placeholder:"H" help:"Actions to look ahead (chosen from 1 to 5 on validation players). With --paper, the last of the grid (4)."`
	Beta        *float64      `placeholder:"B" help:"How sharply better actions are preferred (1, or 0.1 with --paper)."`
	Gamma       *float64      `placeholder:"G" help:"The discount for each action ahead (0.95)."`
	Reward      model.Reward  `placeholder:"KIND" help:"progress, or the paper's state."`
	Styles      int           `placeholder:"N" help:"How many styles to find (chosen from 1 to 4 on validation players)."`
	NoGoals     bool          `help:"Do not try the model of players' goals."`
	Runs        int           `placeholder:"N" help:"Sampled playthroughs of each model (200)."`
	Seed        uint64        `placeholder:"N" help:"Fixes which players are held out, and every random draw."`
	MaxTraces   int           `placeholder:"N" help:"How many of the latest traces to read (10000)."`
	graphMemory `embed:""`
	DryRun      bool `help:"Print the models, but do not store or serve them."`
	textOrJSON  `embed:""`
}

// given reads a flag whose zero would otherwise pass for "use the default".
func given[T int | float64](flag string, value *T, errs *[]error) T {
	if value == nil {
		return 0
	}
	if *value == 0 {
		*errs = append(*errs, fmt.Errorf("--%s must be above 0", flag))
	}
	return *value
}

func (t *trainCommand) settings() (trainer.Settings, error) {
	var errs []error
	settings := trainer.Settings{MaxTraces: t.MaxTraces, Settings: irl.Settings{
		GroupBy: t.GroupBy, Paper: t.Paper, Reward: t.Reward, Styles: t.Styles, NoGoals: t.NoGoals, Runs: t.Runs, Seed: t.Seed,
		Horizon: given("horizon", t.Horizon, &errs), Beta: given("beta", t.Beta, &errs), Gamma: given("gamma", t.Gamma, &errs),
	}}
	return settings, errors.Join(append(errs, settings.Validate())...)
}

func (t *trainCommand) Run(ctx context.Context, c *cli) error {
	settings, err := t.settings()
	if err != nil {
		return err
	}
	s, err := c.findStory(t.Story)
	if err != nil {
		return err
	}
	return c.with(ctx, reading, func(ctx context.Context, w *workspace) error {
		outcome, err := t.train(ctx, w, s, settings)
		if err != nil {
			return err
		}
		if t.Format == "text" {
			storytext.Outcome(os.Stdout, outcome)
		} else if err := printJSON(outcome); err != nil {
			return err
		} else {
			for _, note := range storytext.Notes(outcome) {
				fmt.Fprintln(os.Stderr, plaintext.Line(note))
			}
		}
		switch {
		case len(outcome.Models) > 0:
			return nil
		case outcome.Intake.Traces == 0:
			return fmt.Errorf("story %q has no traces to learn from: send story_action events, or record some with questlog play", s.ID)
		}
		return errors.New("no group could be trained")
	})
}

func (t *trainCommand) train(ctx context.Context, w *workspace, s *story.Story, settings trainer.Settings) (*trainer.Outcome, error) {
	tr := &trainer.Trainer{Store: w.Store, IsStaff: w.Config.Current().IsStaff, Resources: t.resources(), Progress: trainingProgress()}
	isDraft := storyfile.IsDraft(s, w.Config.Current().Stories)
	if !t.DryRun && !isDraft {
		return tr.TrainNow(ctx, s, trainer.Manual, settings)
	}
	job, err := tr.Plan(ctx, s, trainer.Manual, time.Now(), settings)
	if err != nil {
		return nil, err
	}
	outcome, err := tr.Run(ctx, s, job)
	if err != nil {
		return nil, err
	}
	why := "this was a dry run"
	if isDraft {
		why = fmt.Sprintf("this file differs from the story %q that the config lists", s.ID)
	}
	outcome.Warnings = append(outcome.Warnings, why+": nothing was stored or promoted")
	return outcome, nil
}

// trainingProgress draws a bar on a terminal, and elsewhere writes a line every few seconds.
func trainingProgress() func(doing string, done float64) {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		var last time.Time
		return func(doing string, done float64) {
			if time.Since(last) > 3*time.Second {
				last = time.Now()
				fmt.Fprintf(os.Stderr, "training, %.0f%%: %s\n", 100*done, plaintext.Line(doing))
			}
		}
	}
	bar := progressbar.NewOptions(1000, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionClearOnFinish(),
		progressbar.OptionShowDescriptionAtLineEnd(), progressbar.OptionSetPredictTime(false))
	return func(doing string, done float64) {
		bar.Describe(plaintext.Line(doing))
		_ = bar.Set(int(1000 * done)) // only a display
	}
}
