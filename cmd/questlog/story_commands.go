package main

import (
	"fmt"
	"os"

	"github.com/questlog/questlog/internal/cli/plaintext"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/config/storyfile"
	"github.com/questlog/questlog/irl/lookahead"
	"github.com/questlog/questlog/irl/model"
	"github.com/questlog/questlog/irl/story"
)

type storyCommands struct {
	Train trainCommand `cmd:"" help:"Learn player models from a story's traces."`
	Score scoreCommand `cmd:"" help:"Give the log-likelihood of a file of traces under a model."`
	Play  playCommand  `cmd:"" help:"Play a story in the terminal, or watch a model play it."`
	Check checkCommand `cmd:"" help:"Find a story's traps, what cannot be reached, where players quit, and what an edit would change."`
}

// findStory reads a story by its configured id or its path, and prints its warnings.
func (c *cli) findStory(name string) (*story.Story, error) {
	cfg, err := config.Load(c.Config)
	if err != nil {
		return nil, err
	}
	s, err := storyfile.Find(name, cfg.Stories)
	if err != nil {
		return nil, err
	}
	for _, warning := range s.Warnings {
		warnOfStory("%s: %v", name, warning)
	}
	return s, nil
}

func warnOfStory(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "warning:", plaintext.Line(fmt.Sprintf(format, args...)))
}

// readModel reads a model file, and warns of weights that the story has no feature for.
func readModel(path, group string, s *story.Story) (model.Model, error) {
	m, err := storyfile.Model(path, group)
	if unknown := m.UnknownFeatures(s); len(unknown) > 0 {
		warnOfStory("%s: %d of its weights, such as %q, name no feature of story %q and have no effect", path, len(unknown), unknown[0], s.ID)
	}
	return m, err
}

// graphMemory is the flag that bounds the lookahead graph.
type graphMemory struct {
	MemoryLimit uint32 `default:"2048" placeholder:"MIB" help:"The most memory that looking ahead may take (${default})."`
}

func (g graphMemory) resources() lookahead.Resources {
	return lookahead.Resources{MemoryLimit: int64(g.MemoryLimit) << 20}
}
