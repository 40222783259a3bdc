package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/cli/storytext"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/config/storyfile"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/internal/trainer"
	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/fit"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/check"
	"github.com/questlog/questlog/irl/story/load"
	"github.com/questlog/questlog/irl/storymap"
	"github.com/questlog/questlog/irl/trace"
)

type checkCommand struct {
	Story       string   `arg:"" help:"A configured story's id, a story file, or a folder of Twee files."`
	Against     string   `placeholder:"OLD" help:"The version that players played: show what the edit would change."`
	Traces      string   `xor:"traces" placeholder:"FILE" help:"Read story_action events from a file, instead of the stored ones."`
	NoTraces    bool     `xor:"traces" help:"Check the story alone, and so start no server even if there is a data folder."`
	Entry       []string `placeholder:"KNOT" help:"A path that the game starts in an ink story, in place of the config's entries. May be repeated."`
	Baseline    string   `placeholder:"FILE" help:"The JSON of an earlier check, whose findings are accepted."`
	MaxStates   uint32   `default:"500000" placeholder:"N" help:"The most states to go through, which also sets the time and memory (${default})."`
	Strict      bool     `help:"Fail also on content that cannot be reached, and on a check that is not complete."`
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
	if cmd.Entry != nil {
		if s.Kind != story.Ink {
			return fmt.Errorf("--entry is for ink, and %s is a %s story", cmd.Story, s.Kind)
		}
		if s, err = load.WithEntries(s, cmd.Entry); err != nil {
			return fmt.Errorf("%s: %w", cmd.Story, err)
		}
	}
	old, err := cmd.oldVersion(c, s)
	if err != nil {
		return err
	}
	var baseline check.Baseline
	if cmd.Baseline != "" {
		if baseline, err = storyfile.Baseline(cmd.Baseline); err != nil {
			return err
		}
	}
	logged, err := cmd.readLog(ctx, c, s, old)
	if err != nil {
		return err
	}
	if s, err = load.WithJumps(s, trace.Jumps(logged.Records)); err != nil {
		return err
	}
	if slices.ContainsFunc(logged.Records, func(r trace.Record) bool { return r.Flow != logged.Records[0].Flow }) {
		s = new(*s)
		s.Assumptions = append(slices.Clip(s.Assumptions), "The traces switch between flows, but conversations were checked one at a time.")
	}
	if old != nil {
		// Traces that name no version were played on the old one.
		logged.Versions = append(logged.Versions, trace.Version{Story: old, Until: time.Now().AddDate(100, 0, 0)})
	}
	traces := cmd.usable(logged, s)
	report, err := check.Run(ctx, s, check.Options{MaxStates: int(cmd.MaxStates), Playthroughs: storymap.Playthroughs(traces)})
	if err != nil {
		return err
	}
	for _, gone := range report.Accept(baseline) {
		warnOfStory("%s: its trap in %s was not found", cmd.Baseline, gone.Place)
	}
	if cmd.Format == "text" {
		storytext.Check(os.Stdout, s, report)
	}
	result := checkResult{s.ID, s.Kind, s.Version, append([]story.Problem{}, s.Warnings...), report, storymap.Build(s, report, traces), nil}
	if old != nil {
		if result.Against, err = cmd.compare(ctx, old, s, report, logged); err != nil {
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

// readLog reads the players' steps. It starts servers only for a data folder that exists.
func (cmd *checkCommand) readLog(ctx context.Context, c *cli, s, old *story.Story) (logged trainer.Logged, err error) {
	// Two files of one story may differ in id, and the events name one of them.
	readEither := func(read func(*story.Story) (trainer.Logged, error)) error {
		if logged, err = read(s); len(logged.Records) == 0 && old != nil && old.ID != s.ID {
			logged, err = read(old)
		}
		return err
	}
	_, folderErr := os.Stat(c.Data)
	switch {
	case cmd.Traces != "":
		err = readEither(func(of *story.Story) (trainer.Logged, error) {
			records, _, err := storyfile.Records(ctx, cmd.Traces, of.ID, func(note string) { warnOfStory("%s: %s", cmd.Traces, note) })
			return trainer.Logged{Records: records, Versions: trace.Listed(s), At: time.Now()}, err
		})
	case !cmd.NoTraces && (c.onCluster() || folderErr == nil):
		err = c.with(ctx, reading, func(ctx context.Context, w *workspace) error {
			tr := &trainer.Trainer{Store: w.Store, IsStaff: w.Config.Current().IsStaff}
			return readEither(func(of *story.Story) (trainer.Logged, error) { return tr.Logged(ctx, of) })
		})
	}
	return logged, err
}

func (cmd *checkCommand) usable(logged trainer.Logged, s *story.Story) []*trace.Trace {
	replayed := logged.Replay(s)
	traces, intake := trace.Usable(s, replayed)
	if lost := len(replayed) - len(traces) - intake.Excess.Traces; lost > 0 {
		warnOfStory("%s: %d of its %d playthroughs do not replay on version %s, and are left out", cmp.Or(cmd.Traces, s.ID), lost, len(replayed), s.Version)
	}
	return traces
}

func (cmd *checkCommand) compare(ctx context.Context, old, edited *story.Story, report *check.Report, logged trainer.Logged) (*comparison, error) {
	old, err := load.WithJumps(old, trace.Jumps(logged.Records))
	if err != nil {
		return nil, err
	}
	logged.Versions = append(logged.Versions, trace.Version{Story: edited})
	traces, _ := trace.Usable(old, logged.Replay(old))
	before, err := check.Run(ctx, old, check.Options{MaxStates: int(cmd.MaxStates), Playthroughs: storymap.Playthroughs(traces)})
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

// exitSawLittle says that the check found no trap, but saw too little of the story for that to mean much.
const exitSawLittle = 3

func (cmd *checkCommand) judge(s *story.Story, r *check.Report) error {
	traps := slices.DeleteFunc(slices.Clone(r.Traps), func(t check.Trap) bool { return t.Accepted })
	switch {
	case len(traps) > 0 && cmd.Baseline != "":
		return fmt.Errorf("story %q has %s that the baseline does not", s.ID, display.Plural(len(traps), "trap"))
	case len(traps) > 0:
		return fmt.Errorf("story %q has %s", s.ID, display.Plural(len(traps), "trap"))
	case cmd.Strict && slices.ContainsFunc(r.Unreachable, func(c check.Content) bool { return !c.Accepted }):
		return fmt.Errorf("story %q has content that cannot be reached", s.ID)
	case cmd.Strict && (!r.Coverage.Complete || len(r.Unconfirmed) > 0):
		return fmt.Errorf("story %q was not covered whole", s.ID)
	case len(r.Traps) == check.MaxTraps:
		return &app.ExitCode{Code: exitSawLittle, Err: fmt.Errorf("story %q has more accepted traps than a check looks for, so it may have new ones", s.ID)}
	case r.SawLittle():
		return &app.ExitCode{Code: exitSawLittle, Err: fmt.Errorf("the check reached under half of story %q, so it cannot say that there is no trap", s.ID)}
	}
	return nil
}
