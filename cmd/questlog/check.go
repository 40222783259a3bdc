package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/questlog/questlog/internal/cli/storytext"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/config/storyfile"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/internal/storylog"
	"github.com/questlog/questlog/internal/trainer"
	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/fit"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/check"
	"github.com/questlog/questlog/irl/storymap"
	"github.com/questlog/questlog/irl/trace"
)

type checkCommand struct {
	Story       string `arg:"" help:"A configured story's id, a story file, or a folder of Twee files."`
	Against     string `placeholder:"OLD" help:"The version that players played: show what the edit would change."`
	Traces      string `xor:"traces" placeholder:"FILE" help:"Read story_action events from a file, instead of the stored ones."`
	NoTraces    bool   `xor:"traces" help:"Check the story alone, and so start no server even if there is a data folder."`
	MaxStates   uint32 `default:"500000" placeholder:"N" help:"The most states to go through (${default})."`
	Strict      bool   `help:"Fail also on content that cannot be reached, and on a check that is not complete."`
	graphMemory `embed:""`
	textOrJSON  `embed:""`
}

// checkResult is the JSON of the command.
type checkResult struct {
	Story    string          `json:"story"`
	Kind     story.Kind      `json:"kind"`
	Version  string          `json:"version"`
	Warnings []story.Problem `json:"warnings"`
	*check.Report
	*storymap.Map
	Against *comparison `json:"against,omitempty"`
}

// comparison is what an edit changes.
type comparison struct {
	Version string `json:"version"`
	check.Difference
	// Forecast is nil if the old version has too few traces, which NoForecast then says.
	Forecast   *irl.Edit `json:"forecast"`
	NoForecast string    `json:"no_forecast,omitempty"`
}

func (cmd *checkCommand) Run(ctx context.Context, c *cli) error {
	if cmd.MaxStates == 0 {
		return errors.New("--max-states must be above 0")
	}
	s, err := c.findStory(cmd.Story)
	if err != nil {
		return err
	}
	old, err := cmd.oldVersion(c, s)
	if err != nil {
		return err
	}
	report, err := check.Run(ctx, s, int(cmd.MaxStates))
	if err != nil {
		return err
	}
	if cmd.Format == "text" {
		storytext.Check(os.Stdout, s, report)
	}
	traces, oldTraces, err := cmd.readTraces(ctx, c, s, old)
	if err != nil {
		return err
	}
	result := checkResult{s.ID, s.Kind, s.Version, append([]story.Problem{}, s.Warnings...), report, storymap.Build(s, report, traces), nil}
	if old != nil {
		if result.Against, err = cmd.compare(ctx, old, s, report, oldTraces); err != nil {
			return err
		}
	}
	if cmd.Format == "text" {
		cmd.printPlayers(result)
	} else if err := printJSON(result); err != nil {
		return err
	}
	return cmd.judge(s, report)
}

func (cmd *checkCommand) oldVersion(c *cli, s *story.Story) (*story.Story, error) {
	if cmd.Against == "" {
		return nil, nil
	}
	cfg, err := config.Load(c.Config)
	if err != nil {
		return nil, err
	}
	old, err := storyfile.FindOlder(cmd.Against, s, cfg.Stories)
	if err == nil && old.Kind != s.Kind {
		err = fmt.Errorf("%s is a %s story and %s is not: --against takes an older version of the same story", cmd.Against, old.Kind, cmd.Story)
	}
	return old, err
}

// readTraces replays the players on each version. It starts servers only for a data folder that exists.
func (cmd *checkCommand) readTraces(ctx context.Context, c *cli, s, old *story.Story) (traces, oldTraces []*trace.Trace, err error) {
	// Two files of one story may differ in id, and the events name one of them.
	readBoth := func(read func(*story.Story) ([]*trace.Trace, error)) error {
		traces, err = read(s)
		if old == nil {
			return err
		}
		oldTraces, err = read(withID(old, s.ID))
		if len(oldTraces) == 0 && old.ID != s.ID {
			if oldTraces, err = read(old); err == nil {
				traces, err = read(withID(s, old.ID))
			}
		}
		return err
	}
	_, noFolder := os.Stat(c.Data)
	switch onCluster := len(c.Kafka) > 0 || c.ClickHouse != ""; {
	case cmd.Traces != "":
		err = readBoth(func(s *story.Story) ([]*trace.Trace, error) { return cmd.fileTraces(ctx, s) })
	case !cmd.NoTraces && (onCluster || noFolder == nil):
		err = c.with(ctx, reading, func(ctx context.Context, w *workspace) error {
			tr := &trainer.Trainer{Store: w.Store, IsStaff: w.Config.Current().IsStaff}
			return readBoth(func(s *story.Story) ([]*trace.Trace, error) { return tr.Traces(ctx, s) })
		})
	}
	return traces, oldTraces, err
}

func withID(s *story.Story, id string) *story.Story {
	renamed := *s
	renamed.ID = id
	return &renamed
}

func (cmd *checkCommand) fileTraces(ctx context.Context, s *story.Story) ([]*trace.Trace, error) {
	records, _, err := storyfile.Records(ctx, cmd.Traces, s.ID, func(note string) { warnOfStory("%s: %s", cmd.Traces, note) })
	if err != nil {
		return nil, err
	}
	replayed := trace.Replay(s, records)
	trace.MarkInPlay(s, replayed, time.Now(), storylog.IdleAfter)
	traces, _ := trace.Usable(s, replayed)
	if len(traces) < len(replayed) {
		warnOfStory("%s: %d of its %d playthroughs do not replay on version %s, and are left out", cmd.Traces, len(replayed)-len(traces), len(replayed), s.Version)
	}
	return traces, nil
}

func (cmd *checkCommand) compare(ctx context.Context, old, edited *story.Story, report *check.Report, traces []*trace.Trace) (*comparison, error) {
	before, err := check.Run(ctx, old, int(cmd.MaxStates))
	if err != nil {
		return nil, err
	}
	result := &comparison{Version: old.Version, Difference: check.Compare(old, before, edited, report)}
	if len(traces) < fit.MinTraces {
		result.NoForecast = fmt.Sprintf("the old version has %s, and a forecast needs %d", display.Plural(len(traces), "trace"), fit.MinTraces)
		return result, nil
	}
	result.Forecast, err = irl.ForecastEdit(ctx, old, edited, traces, irl.Options{Resources: cmd.resources(), Progress: trainingProgress()})
	return result, err
}

func (cmd *checkCommand) printPlayers(result checkResult) {
	switch {
	case result.Players != nil:
		storytext.Players(os.Stdout, result.Players)
	case !cmd.NoTraces:
		fmt.Println("\nWith traces of this story, check also says where players quit and what none has seen.")
	}
	if result.Against == nil {
		return
	}
	storytext.Difference(os.Stdout, result.Against.Version, result.Against.Difference)
	if result.Against.Forecast == nil {
		fmt.Printf("\nNo forecast of what players would do: %s.\n", result.Against.NoForecast)
		return
	}
	storytext.Edit(os.Stdout, result.Against.Forecast)
}

func (cmd *checkCommand) judge(s *story.Story, r *check.Report) error {
	switch {
	case len(r.Traps) > 0:
		return fmt.Errorf("story %q has %s", s.ID, display.Plural(len(r.Traps), "trap"))
	case cmd.Strict && len(r.Unreachable) > 0:
		return fmt.Errorf("story %q has content that cannot be reached", s.ID)
	case cmd.Strict && !r.Coverage.Complete:
		return fmt.Errorf("story %q was not covered whole", s.ID)
	}
	return nil
}
