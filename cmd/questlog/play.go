package main

import (
	"cmp"
	"context"
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/cli/plaintext"
	"github.com/questlog/questlog/internal/cli/storytext"
	"github.com/questlog/questlog/internal/config/storyfile"
	"github.com/questlog/questlog/internal/embedded"
	"github.com/questlog/questlog/internal/trainer"
	"github.com/questlog/questlog/irl/model"
	"github.com/questlog/questlog/irl/policy"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/ink"
	"github.com/questlog/questlog/pipeline"
)

type playCommand struct {
	Story      string  `arg:"" help:"A configured story's id, a story file, or a folder of Twee files."`
	Player     string  `default:"local" placeholder:"ID" help:"Whose trace this is (${default})."`
	At         string  `placeholder:"PASSAGE" help:"Where to start a choice or Twine story, or the knot that the game starts in ink."`
	Route      string  `type:"existingfile" placeholder:"FILE" help:"Follow the route to a trap in the JSON of a check, and play on from there. Nothing is recorded."`
	Trap       string  `placeholder:"PLACE" help:"Which trap, by its place or its number from 1, if the file has several."`
	NoRecord   bool    `help:"Play without recording, and so without any server."`
	Seed       *uint64 `placeholder:"N" help:"Fixes the story's random numbers, as storySeed does in inkjs, or a model's draws."`
	textOrJSON `embed:""`

	Model  string `placeholder:"MODEL" help:"Watch a model play: a model file, or a trained group such as all or style-1. Nothing is recorded."`
	Group  string `placeholder:"NAME" help:"Which model, if the file has several."`
	Sample bool   `help:"Have the model draw its actions, instead of taking its likeliest way."`
	Limit  uint16 `default:"100" placeholder:"N" help:"The most actions that the model takes (${default})."`
}

// recorder is given each step before its result is shown.
type recorder func(story.Step) error

func (p *playCommand) Run(ctx context.Context, c *cli) error {
	s, err := c.findStory(p.Story)
	if err != nil {
		return err
	}
	start, known := s.Start(p.At)
	if driver, isInk := s.Mechanics.(story.Driver); isInk && p.At != "" {
		if known = driver.Has(p.At); known {
			start = driver.Jump(nil, p.At)[0].State
		}
	}
	switch {
	case p.At != "" && s.Kind == story.World:
		return fmt.Errorf("story %q has no passage %q: a world has one beginning", s.ID, p.At)
	case !known:
		return s.NoPassage(p.At)
	case p.Route != "" && (p.At != "" || p.Seed != nil || p.Model != ""):
		return errors.New("a route has its own start and seed: leave out --at, --seed and --model")
	case p.Trap != "" && p.Route == "":
		return errors.New("--trap needs --route, with the JSON of a check")
	case p.Model != "" && p.Format == "json":
		return errors.New("--format json is for choices that you give: leave it out to watch a model")
	case p.Model != "":
		return p.watch(ctx, c, s, start)
	case !p.NoRecord && p.Route == "" && embedded.ErrPlatform != nil && !c.onCluster():
		fmt.Fprintln(os.Stderr, "This game is not recorded, as there is no data folder on Windows. To record it, name servers with --kafka and --clickhouse.")
		fallthrough
	case p.NoRecord || p.Route != "":
		return p.play(ctx, s, start, func(story.Step) error { return nil })
	}
	return c.with(ctx, reading, func(ctx context.Context, w *workspace) error { return p.record(ctx, w, s, start) })
}

func (p *playCommand) seed(otherwise uint64) int64 { return int64(*cmp.Or(p.Seed, &otherwise)) }

func (p *playCommand) play(ctx context.Context, s *story.Story, start story.State, record recorder) error {
	if p.Format == "text" && p.Route == "" && (s.Kind == story.World || s.Kind == story.Choice) {
		return storytext.Play(ctx, os.Stdin, os.Stdout, s, start, func(_ int, c story.Command) error { return record(story.Step{Command: c, At: p.At}) })
	}
	session, err := p.begin(s, record)
	if err != nil {
		return err
	}
	var last story.Turn
	if p.Format == "json" {
		last, err = session.PlayJSON(ctx, os.Stdin, os.Stdout)
	} else {
		last, err = session.PlayTurns(ctx, os.Stdin, os.Stdout)
	}
	switch {
	case err != nil || last.Fault == "":
		return err
	case last.Fault == ink.RanOut: // many drafts end so
		warnOfStory("in %s, %s", last.Place, last.Fault)
		return nil
	}
	return fmt.Errorf("runtime error in %s: %s", plaintext.Line(last.Place), plaintext.Line(last.Fault))
}

func (p *playCommand) begin(s *story.Story, record recorder) (*storytext.Session, error) {
	seed := p.seed(rand.Uint64N(100)) // as inkjs picks one
	session := &storytext.Session{Story: s, Record: func(turn story.Turn, taken story.RouteStep) error {
		step := story.Step{Command: taken.Command, At: p.At}
		switch s.Kind {
		case story.Twine:
			step.Index, step.Offered, step.At = taken.Index, turn.Choices, turn.Place
		case story.Ink:
			step.Index, step.Offered, step.Seed, step.At = taken.Index, turn.Choices, &seed, ""
		}
		return record(step)
	}}
	if p.Route != "" {
		trap, err := storyfile.Trap(p.Route, p.Trap)
		if err != nil {
			return nil, err
		}
		session.Telling, session.Route = s.Prepare(*cmp.Or(trap.Seed, new(int64))), trap.Steps[1:]
		return session, session.Telling.Follow(trap.Steps[0])
	}
	var err error
	if session.Telling, err = s.Tell(p.At, seed); err == nil && s.Kind == story.Ink && p.At != "" {
		err = record(story.Step{Command: s.Command(story.JumpTo(p.At)), Seed: &seed})
	}
	return session, err
}

// record appends each action as it is played, so that an interrupted game is kept too.
func (p *playCommand) record(ctx context.Context, w *workspace, s *story.Story, start story.State) error {
	trace, steps := strings.ToLower(cryptorand.Text()[:12]), 0
	err := p.play(ctx, s, start, func(step story.Step) error {
		if steps > 0 {
			step.Seed = nil
		}
		entry, err := pipeline.Drafted(events.Draft{
			ID: fmt.Sprintf("%s-%d", trace, steps), Type: events.StoryAction, Time: time.Now(), Player: p.Player,
			Story: s.ID, Version: s.Version, Trace: trace, Step: &steps, Verb: step.Verb, Args: fitEvent(step.Args), At: step.At,
			Choice: events.Choice{Index: step.Index, Offered: fitEvent(step.Offered), Seed: step.Seed},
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
	if steps == 0 || ctx.Err() != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Recorded %d actions as trace %s of player %q.\n", steps, trace, p.Player)
	return cmp.Or(err, w.catchUp(ctx))
}

// fitEvent cuts the texts of choices to what an event can hold.
func fitEvent(texts []string) []string {
	texts = slices.Clone(texts)
	for i, text := range texts {
		texts[i] = strings.ToValidUTF8(text[:min(len(text), events.MaxChoiceLength)], "")
	}
	return texts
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
	policy, err := policy.New(ctx, s, model)
	if err != nil {
		return err
	}
	var rng *rand.Rand
	if p.Sample {
		rng = rand.New(rand.NewPCG(uint64(p.seed(0)), 0))
	}
	storytext.Watch(os.Stdout, s, policy.Play(start, int(p.Limit), rng))
	return nil
}

func (p *playCommand) storedModel(ctx context.Context, w *workspace, s *story.Story) (model.Model, error) {
	models, err := trainer.LatestPromoted(ctx, w.Store, s)
	if err != nil {
		return model.Model{}, err
	}
	var groups []string
	for _, m := range models {
		if m.Group == p.Model {
			return m.Model, nil
		}
		groups = append(groups, m.Group)
	}
	if len(groups) == 0 {
		return model.Model{}, fmt.Errorf("%q is not a file, and this version of story %q has no models: run questlog train", p.Model, s.ID)
	}
	return model.Model{}, fmt.Errorf("%q is neither a file nor a trained group (%s)", p.Model, strings.Join(groups, ", "))
}
