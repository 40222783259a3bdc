package config

import (
	"fmt"
	"math"
	"os"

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
	// Externals gives what each external function of an ink story returns.
	Externals map[string]any `yaml:"externals"`
}

// Files lists the file of the story, and then those of its other versions.
func (s Story) Files() []string { return append([]string{s.File}, s.Versions...) }

// UnmarshalYAML takes a path or a mapping.
func (s *Story) UnmarshalYAML(node *yaml.Node) error {
	type fields Story
	switch node.Kind {
	case yaml.ScalarNode:
		s.File = node.Value
	case yaml.MappingNode:
		if err := node.Decode((*fields)(s)); err != nil {
			return err
		}
	}
	if s.File == "" {
		return errorAt(node, "a story is a file's path, or {id: NAME, file: PATH}")
	}
	for name, value := range s.Externals {
		switch value := value.(type) {
		case nil, bool, int, string:
			continue
		case float64:
			if !math.IsNaN(value) && !math.IsInf(value, 0) {
				continue
			}
		}
		return errorAt(node, "external %q must be a number, true or false, text, or null", name)
	}
	return nil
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
