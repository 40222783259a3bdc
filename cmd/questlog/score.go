package main

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/questlog/questlog/internal/config/storyfile"
	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/trace"
)

type scoreCommand struct {
	Model       string `arg:"" help:"A model file, or the JSON that train prints."`
	Story       string `required:"" placeholder:"FILE" help:"A story file, or a configured story's id."`
	Traces      string `required:"" placeholder:"FILE" help:"story_action events, as JSON Lines, a JSON array, CSV, TSV or xlsx."`
	Group       string `placeholder:"NAME" help:"Which model, if the file has several."`
	graphMemory `embed:""`
	textOrJSON  `embed:""`
}

func (cmd *scoreCommand) Run(ctx context.Context, c *cli) error {
	s, err := c.findStory(cmd.Story)
	if err != nil {
		return err
	}
	model, err := readModel(cmd.Model, cmd.Group, s)
	if err != nil {
		return err
	}
	records, others, err := storyfile.Records(ctx, cmd.Traces, s.ID, func(note string) { warnOfStory("%s: %s", cmd.Traces, note) })
	if err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(others))[:min(len(others), 10)] {
		warnOfStory("%s: passed over %d actions of another story, %q", cmd.Traces, others[id], id)
	}
	traces := trace.Replay(s, records)
	if slices.ContainsFunc(traces, func(t trace.Trace) bool { return t.OtherVersion != "" }) {
		warnOfStory("some traces were recorded on another version of the story, and are scored on version %s all the same", s.Version)
	}
	score, err := irl.ScoreOf(ctx, model, s, traces, cmd.resources())
	if err != nil {
		return err
	}
	if cmd.Format == "json" {
		return printJSON(score)
	}
	fmt.Printf("Log-likelihood %.6f over %d steps of %d traces\n", score.LogLikelihood, score.Steps, score.Traces)
	if steps := float64(score.Steps); steps > 0 {
		fmt.Printf("Per step %.4f, against %.4f for uniform play\n", score.LogLikelihood/steps, score.Uniform/steps)
	}
	fmt.Printf("Steps: %d impossible and skipped, %d repeated, %d missing, %d out of order\n", score.Skipped, score.Repeated, score.Missing, score.OutOfOrder)
	return nil
}
