// Package load reads a story of any kind, which it tells by the content.
package load

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/choice"
	"github.com/questlog/questlog/irl/story/ink"
	"github.com/questlog/questlog/irl/story/internal/document"
	"github.com/questlog/questlog/irl/story/twine"
	"github.com/questlog/questlog/irl/story/world"
)

// Options are what a story's file does not say.
type Options struct {
	// ID replaces the story's own id. ink and Twine stories have none.
	ID string
	// Game is for an ink story.
	Game story.Game
}

var (
	// inkSource matches a knot, a declaration, a choice or a divert.
	inkSource = regexp.MustCompile(`(?m)^\s*(?:={2,}\s*\w|(?:VAR|LIST|CONST|INCLUDE|EXTERNAL) \w|[*+][\s\[]|~ ?\w)|->\s*\w`)
	storyKey  = regexp.MustCompile(`\b(?:passages|rooms)"?\s*:`)
)

const howToCompile = "compile it to JSON, with File, Export to JSON in Inky, or inklecate -o story.ink.json story.ink, and name that file"

// Decode returns a story file as UTF-8 with no byte order mark.
func Decode(source []byte) ([]byte, error) {
	if len(source) > story.MaxBytes {
		return nil, fmt.Errorf("the story is larger than the limit of %d MiB", story.MaxBytes>>20)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), source)
	if err != nil {
		return nil, story.ProblemAt(1+bytes.Count(text, []byte("\n")), "the text is not UTF-8: save the file as UTF-8")
	}
	return text, nil
}

// Parse reads a story. Its error may join several of [story.Problem].
func Parse(source []byte, options Options) (*story.Story, error) {
	text, err := Decode(source)
	if err != nil {
		return nil, err
	}
	var s *story.Story
	switch {
	case twine.Is(text):
		s, err = twine.Parse(text)
	case ink.Is(text):
		s, err = ink.Parse(text, options.Game)
	case inkSource.Match(text) && !storyKey.Match(text):
		err = errors.New("this is ink source: " + howToCompile)
	default:
		s, err = parseDocument(text)
	}
	if err != nil {
		return nil, err
	}
	if !options.Game.IsZero() && s.Kind != story.Ink {
		return nil, errors.New("the config gives it entries, interrupts, endings, externals or variables, which only ink stories have")
	}
	s.ID, s.Version = cmp.Or(options.ID, s.ID), cmp.Or(s.Version, s.Digest)
	if s.Source == nil {
		s.Source = source
	}
	slices.SortStableFunc(s.Warnings, func(a, b story.Problem) int { return a.Line - b.Line })
	return s, nil
}

func parseDocument(text []byte) (*story.Story, error) {
	root, err := document.Read(text)
	if err != nil {
		return nil, err
	}
	for key := range root.Entries() {
		switch key.Text {
		case "passages":
			return choice.Parse(root)
		case "rooms":
			return world.Parse(root)
		}
	}
	return nil, story.ProblemAt(root.Line, `a story is a mapping with "passages" (a choice story) or "rooms" (a world story); or Twine; or compiled ink. If this is ink source, %s`, howToCompile)
}

// WithEntries returns an ink story whose game starts some paths, in place of the entries that it had.
func WithEntries(s *story.Story, entries []string) (*story.Story, error) {
	game := s.Game
	game.Entries = entries
	return reparse(s, game)
}

// reparse keeps the story's version.
func reparse(s *story.Story, game story.Game) (*story.Story, error) {
	again, err := Parse(s.Source, Options{ID: s.ID, Game: game})
	if err != nil {
		return nil, err
	}
	again.Digest, again.Version, again.Others = s.Digest, s.Version, s.Others
	return again, nil
}

// WithJumps returns an ink story in which the game may also start some paths, such as those that traces
// jump to. Paths that it does not have are passed over. If that adds nothing, it returns s itself.
func WithJumps(s *story.Story, paths []string) (*story.Story, error) {
	driver, isInk := s.Mechanics.(story.Driver)
	if !isInk {
		return s, nil
	}
	game := s.Game
	game.Jumps = slices.Clone(game.Jumps)
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		if driver.Has(path) && !slices.Contains(s.Entries, path) && !slices.Contains(game.Interrupts, path) && !slices.Contains(s.Game.Jumps, path) {
			game.Jumps = append(game.Jumps, path)
		}
	}
	if len(game.Jumps) == len(s.Game.Jumps) {
		return s, nil
	}
	return reparse(s, game)
}
