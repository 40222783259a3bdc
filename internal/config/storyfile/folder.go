package storyfile

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/load"
)

// files lists a story's files: the path itself, or the Twee files under a folder.
func files(path string) (paths []string, isFolder bool, err error) {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		return []string{path}, false, err
	}
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch hidden := name != "." && strings.HasPrefix(filepath.Base(name), "."); {
		case err != nil:
			return err
		case entry.IsDir() && (hidden || entry.Name() == "node_modules"):
			return fs.SkipDir
		case !entry.IsDir() && !hidden && slices.Contains([]string{".twee", ".tw"}, strings.ToLower(filepath.Ext(name))):
			paths = append(paths, filepath.Join(path, name))
		}
		return nil
	})
	if err == nil && len(paths) == 0 {
		err = fmt.Errorf("%s is a folder with no .twee or .tw files: name the story's file", path)
	}
	return paths, true, err
}

// Stamp changes whenever one of the stories may have.
func Stamp(stories []config.Story) string {
	var stamp strings.Builder
	fmt.Fprint(&stamp, stories)
	for _, s := range stories {
		var paths []string
		for _, file := range s.Files() {
			found, _, _ := files(file) // a missing file is a change too
			paths = append(paths, found...)
		}
		for _, path := range paths {
			if info, err := os.Stat(path); err == nil {
				fmt.Fprint(&stamp, path, info.Size(), info.ModTime())
			}
		}
	}
	return stamp.String()
}

// joined is the Twee files of a folder, one after another.
type joined struct {
	text  []byte
	names []string // within the folder
	first []int    // each file's first line in text
}

func join(folder string, paths []string) (*joined, error) {
	j, line := new(joined), 1
	for _, path := range paths {
		source, err := read(path, story.MaxBytes)
		if err != nil {
			return nil, err
		}
		text, err := load.Decode(source)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		name, err := filepath.Rel(folder, path)
		if err != nil {
			return nil, err
		}
		j.text, j.names, j.first = append(append(j.text, text...), '\n'), append(j.names, name), append(j.first, line)
		if line += 1 + bytes.Count(text, []byte("\n")); len(j.text) > story.MaxBytes {
			break // which parsing refuses
		}
	}
	return j, nil
}

// locate turns a line of the joined text into a line of one file.
func (j *joined) locate(at story.Position) story.Position {
	if at.Line == 0 {
		return at
	}
	next, _ := slices.BinarySearch(j.first, at.Line+1)
	return story.Position{File: j.names[next-1], Line: at.Line - j.first[next-1] + 1}
}

func (j *joined) locateError(err error) error {
	if several, ok := err.(interface{ Unwrap() []error }); ok {
		var errs []error
		for _, one := range several.Unwrap() {
			errs = append(errs, j.locateError(one))
		}
		return errors.Join(errs...)
	}
	if problem, ok := errors.AsType[story.Problem](err); ok {
		problem.Position = j.locate(problem.Position)
		return problem
	}
	return err
}

func (j *joined) parse(options load.Options) (*story.Story, error) {
	s, err := load.Parse(j.text, options)
	if err != nil {
		return nil, j.locateError(err)
	}
	for i := range s.Warnings {
		s.Warnings[i].Position = j.locate(s.Warnings[i].Position)
	}
	for i := range s.Passages {
		s.Passages[i].Position = j.locate(s.Passages[i].Position)
	}
	return s, nil
}
