// Package storyfile reads stories, models and traces from files, gzipped or not.
package storyfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/questlog/questlog/internal/dataio/table"
	"github.com/questlog/questlog/irl/story"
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

// Story reads a story. Each line of its error names the file.
func Story(path string) (*story.Story, error) {
	source, err := read(path, story.MaxBytes)
	if err != nil {
		return nil, err
	}
	s, err := story.Parse(source)
	if err != nil {
		return nil, errors.New(path + ": " + strings.ReplaceAll(err.Error(), "\n", "\n"+path+": "))
	}
	return s, nil
}

// Stories reads the stories that it can, and joins the errors of the others.
func Stories(paths []string) ([]*story.Story, error) {
	var stories []*story.Story
	var errs []error
	pathOf := map[string]string{}
	for _, path := range paths {
		s, err := Story(path)
		if err == nil && pathOf[s.ID] != "" {
			err = fmt.Errorf("%s and %s are both story %q: list only one", pathOf[s.ID], path, s.ID)
		}
		if err != nil {
			errs = append(errs, err)
			continue
		}
		stories, pathOf[s.ID] = append(stories, s), path
	}
	return stories, errors.Join(errs...)
}

// Find returns the configured story with the given id, or else reads name as a file.
func Find(name string, configured []string) (*story.Story, error) {
	stories, broken := Stories(configured)
	var ids []string
	for _, s := range stories {
		if s.ID == name {
			return s, nil
		}
		ids = append(ids, s.ID)
	}
	s, err := Story(name)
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
