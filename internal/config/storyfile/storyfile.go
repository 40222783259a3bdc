// Package storyfile reads stories, models and traces from files, gzipped or not.
package storyfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/dataio/table"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/load"
)

// read returns a file's content, and a byte more than limit if it is longer.
func read(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := table.Unzip(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	data, err := io.ReadAll(io.LimitReader(content, limit+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, nil
}

var extensions = regexp.MustCompile(`(?i)(\.(gz|json|js|ink|twee|tw|html?|txt))+$`)

func gameOf(entry config.Story) story.Game {
	return story.Game{Entries: entry.Entries, Interrupts: entry.Interrupts, Endings: entry.Endings, Externals: entry.Externals, Variables: entry.Variables}
}

func open(entry config.Story) (*story.Story, error) { return openFor(entry, gameOf(entry)) }

func openFor(entry config.Story, game story.Game) (*story.Story, error) {
	path, options := entry.File, load.Options{ID: entry.ID, Game: game}
	paths, isFolder, err := files(path)
	if err != nil {
		return nil, err
	}
	var s *story.Story
	var fault error
	if isFolder {
		folder, err := join(path, paths)
		if err != nil {
			return nil, err
		}
		s, fault = folder.parse(options)
	} else {
		source, err := read(path, story.MaxBytes)
		if err != nil {
			return nil, err
		}
		s, fault = load.Parse(source, options)
	}
	if fault != nil {
		return nil, errors.New(path + ": " + strings.ReplaceAll(fault.Error(), "\n", "\n"+path+": "))
	}
	absolute, err := filepath.Abs(path) // so that the folder "." has a name
	name := filepath.Base(absolute)
	s.ID = cmp.Or(s.ID, extensions.ReplaceAllString(name, ""), name)
	for _, file := range entry.Versions {
		game.Borrowed = true
		other, err := openFor(config.Story{ID: s.ID, File: file}, game)
		if err != nil {
			return nil, err
		}
		s.Others = append(s.Others, other)
	}
	return s, err
}

// Stories reads the stories that it can, and joins the errors of the others.
func Stories(configured []config.Story) ([]*story.Story, error) {
	var stories []*story.Story
	var errs []error
	pathOf := map[string]string{}
	for _, entry := range configured {
		s, err := open(entry)
		if err == nil && pathOf[s.ID] != "" {
			err = fmt.Errorf("%s and %s are both story %q: list only one, or give one another id", pathOf[s.ID], entry.File, s.ID)
		}
		if err != nil {
			errs = append(errs, err)
			continue
		}
		stories, pathOf[s.ID] = append(stories, s), entry.File
	}
	return stories, errors.Join(errs...)
}

// Find returns the configured story with the given id, or else reads name as a
// file, with what the config says of that file.
func Find(name string, configured []config.Story) (*story.Story, error) {
	entry := entryOf(name, configured)
	return find(name, configured, entry, gameOf(entry))
}

// IsDraft reports whether the config lists a story with the id of s, and that one has other rules.
func IsDraft(s *story.Story, configured []config.Story) bool {
	stories, _ := Stories(configured) // one that cannot be read is not being served
	return slices.ContainsFunc(stories, func(listed *story.Story) bool { return listed.ID == s.ID && listed.Digest != s.Digest })
}

// FindOlder is Find for an older version of s. A file that the config does not list gets the game of s.
func FindOlder(name string, s *story.Story, configured []config.Story) (*story.Story, error) {
	entry := entryOf(name, configured)
	game := gameOf(entry)
	if game.IsZero() {
		game = s.Game
		game.Borrowed = true
	}
	return find(name, configured, entry, game)
}

func find(name string, configured []config.Story, otherwise config.Story, game story.Game) (*story.Story, error) {
	stories, broken := Stories(configured)
	var ids []string
	for _, s := range stories {
		if s.ID == name {
			return s, nil
		}
		ids = append(ids, s.ID)
	}
	s, err := openFor(otherwise, game)
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		return s, err
	case broken != nil:
		return nil, broken
	case len(ids) == 0:
		return nil, fmt.Errorf("%q is not a file, and the config lists no stories", name)
	}
	return nil, fmt.Errorf("%q is neither a file nor a configured story (%s)", name, strings.Join(ids, ", "))
}

// entryOf returns the config's entry for a file, or else one that says nothing of it.
func entryOf(path string, configured []config.Story) config.Story {
	if info, err := os.Stat(path); err == nil {
		for _, entry := range configured {
			if other, err := os.Stat(entry.File); err == nil && os.SameFile(info, other) {
				return entry
			}
		}
	}
	return config.Story{File: path}
}
