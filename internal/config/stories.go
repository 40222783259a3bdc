package config

import (
	"fmt"
	"math"
	"os"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Story is an entry of stories: a path alone, or a mapping of these.
type Story struct {
	// ID is the story of its events. It defaults to the id in the file, or else the file's name.
	ID string `yaml:"id"`
	// File is a story file, or a folder of Twee files.
	File string `yaml:"file"`
	// Versions are the files of other versions that are being played, as in an experiment between two.
	Versions []string `yaml:"versions"`

	// The rest says how the game drives an ink story, as in a story.Game.
	Entries    []string       `yaml:"entries"`
	Interrupts []string       `yaml:"interrupts"`
	Endings    []string       `yaml:"endings"`
	Externals  map[string]any `yaml:"externals"`
	Variables  map[string]any `yaml:"variables"`
}

// Files lists the file of the story, and then those of its other versions.
func (s Story) Files() []string { return append([]string{s.File}, s.Versions...) }

// UnmarshalYAML takes a path or a mapping.
func (s *Story) UnmarshalYAML(node *yaml.Node) error {
	type fields Story
	const help = "a story is a file's path, or {id: NAME, file: PATH}"
	if err := decodeNameOr(node, &s.File, (*fields)(s), help); err != nil {
		return err
	}
	if s.File == "" {
		return errorAt(node, help)
	}
	for what, given := range map[string]map[string]any{"external": s.Externals, "variable": s.Variables} {
		for name, value := range given {
			values, isList := value.([]any)
			if !isList && !isInkValue(value) || slices.ContainsFunc(values, func(v any) bool { return !isInkValue(v) }) {
				return errorAt(node, "%s %q must be a number, true or false, text, or null, or a list of those", what, name)
			}
		}
	}
	return nil
}

func isInkValue(value any) bool {
	switch value := value.(type) {
	case nil, bool, int, string:
		return true
	case float64:
		return !math.IsNaN(value) && !math.IsInf(value, 0)
	}
	return false
}

func (c *Config) completeStories() error {
	for i := range c.Stories {
		s := &c.Stories[i]
		s.File = resolve(c.Path, s.File)
		for j, file := range s.Versions {
			s.Versions[j] = resolve(c.Path, file)
		}
		for _, file := range s.Files() {
			if _, err := os.Stat(file); err != nil {
				return fmt.Errorf("stories: %w", err)
			}
		}
	}
	return nil
}
