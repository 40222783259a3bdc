package main

import (
	"context"
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/cli/storytext"
	"github.com/questlog/questlog/internal/trainer"
	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/pipeline"
)

type playCommand struct {
	Story    string `arg:"" help:"A configured story's id, or a story file."`
	Player   string `default:"local" placeholder:"ID" help:"Whose trace this is (${default})."`
	At       string `placeholder:"PASSAGE" help:"Where to start a choice story."`
	NoRecord bool   `help:"Play without recording, and so without any server."`

	Model  string `placeholder:"MODEL" help:"Watch a model play: a model file, or a trained group such as all or style-1. Nothing is recorded."`
	Group  string `placeholder:"NAME" help:"Which model, if the file has several."`
	Sample bool   `help:"Have the model draw its actions, instead of taking the best."`
	Seed   uint64 `placeholder:"N" help:"Fixes those draws."`
	Limit  uint16 `default:"100" placeholder:"N" help:"The most actions that the model takes (${default})."`
}

func (p *playCommand) Run(ctx context.Context, c *cli) error {
	s, err := c.findStory(p.Story)
	if err != nil {
		return err
	}
	start, known := s.Start(p.At)
	switch {
	case !known || p.At != "" && s.Kind != story.Choice:
		return fmt.Errorf("story %q has no passage %q", s.ID, p.At)
	case p.Model != "":
		return p.watch(ctx, c, s, start)
	case p.NoRecord:
		return storytext.Play(ctx, os.Stdin, os.Stdout, s, start, func(int, story.Command) error { return nil })
	}
	return c.with(ctx, reading, func(ctx context.Context, w *workspace) error { return p.record(ctx, w, s, start) })
}

// record appends each action as it is played, so that an interrupted game is kept too.
func (p *playCommand) record(ctx context.Context, w *workspace, s *story.Story, start story.State) error {
	trace, steps := strings.ToLower(cryptorand.Text()[:12]), 0
	err := storytext.Play(ctx, os.Stdin, os.Stdout, s, start, func(step int, c story.Command) error {
		entry, err := pipeline.Drafted(events.Draft{
			ID: fmt.Sprintf("%s-%d", trace, step), Type: events.StoryAction, Time: time.Now(), Player: p.Player,
			Story: s.ID, Version: s.Version, Trace: trace, Step: &step, Verb: c.Verb, Args: c.Args, At: p.At,
		})
		if err == nil {
			err = w.Log.Deliver(ctx, entry)
		}
		if err != nil {
			return fmt.Errorf("record the action: %w", err)
		}
		steps++
		return nil
	})
	if err != nil || steps == 0 {
		return err
	}
	fmt.Fprintf(os.Stderr, "Recorded %d actions as trace %s of player %q.\n", steps, trace, p.Player)
	return w.catchUp(ctx)
}

func (p *playCommand) watch(ctx context.Context, c *cli, s *story.Story, start story.State) error {
	model, err := readModel(p.Model, p.Group, s)
	if errors.Is(err, fs.ErrNotExist) {
		err = c.with(ctx, reading, func(ctx context.Context, w *workspace) (err error) {
			model, err = p.storedModel(ctx, w, s)
			return err
		})
	}
	if err != nil {
		return err
	}
	policy, err := irl.NewPolicy(ctx, s, model)
	if err != nil {
		return err
	}
	var rng *rand.Rand
	if p.Sample {
		rng = rand.New(rand.NewPCG(p.Seed, 0))
	}
	storytext.Watch(os.Stdout, s, policy.Play(start, int(p.Limit), rng))
	return nil
}

func (p *playCommand) storedModel(ctx context.Context, w *workspace, s *story.Story) (irl.Model, error) {
	models, err := trainer.Reigning(ctx, w.Store, s)
	if err != nil {
		return irl.Model{}, err
	}
	var groups []string
	for _, m := range models {
		if m.Group == p.Model {
			return m.Model, nil
		}
		groups = append(groups, m.Group)
	}
	if len(groups) == 0 {
		return irl.Model{}, fmt.Errorf("%q is not a file, and this version of story %q has no models: run questlog train", p.Model, s.ID)
	}
	return irl.Model{}, fmt.Errorf("%q is neither a file nor a trained group (%s)", p.Model, strings.Join(groups, ", "))
}
