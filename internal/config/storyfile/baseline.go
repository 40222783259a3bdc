package storyfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/check"
)

const maxReportBytes = 512 << 20

const howToSave = "save one with questlog check STORY --format json"

// Baseline reads the findings of a check from its JSON.
func Baseline(path string) (b check.Baseline, err error) {
	data, err := read(path, maxReportBytes)
	if err != nil {
		return b, fmt.Errorf("%w: %s", err, howToSave)
	}
	if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err == nil {
		err = json.Unmarshal(data, &b)
	}
	if err == nil && b.Traps == nil && b.Unreachable == nil {
		err = errors.New(`it has no "traps"`)
	}
	if err != nil {
		return b, fmt.Errorf("%s is not the JSON of a check (%w): %s", path, err, howToSave)
	}
	return b, nil
}

// Trap reads one trap from the JSON of a check, by its place or its number from 1. With "" there must be only one.
func Trap(path, which string) (check.Trap, error) {
	b, err := Baseline(path)
	if err != nil {
		return check.Trap{}, err
	}
	i := slices.IndexFunc(b.Traps, func(t check.Trap) bool { return t.Place == which || which == "" && len(b.Traps) == 1 })
	if n, err := strconv.Atoi(which); err == nil && i < 0 && n <= len(b.Traps) {
		i = n - 1
	}
	var places []string
	for _, t := range b.Traps {
		places = append(places, t.Place)
	}
	switch {
	case len(b.Traps) == 0:
		return check.Trap{}, fmt.Errorf("%s has no traps", path)
	case i < 0:
		return check.Trap{}, fmt.Errorf("choose one of the %d traps of %s with --trap%s", len(b.Traps), path, story.Nearest(which, places))
	case len(b.Traps[i].Steps) == 0:
		return check.Trap{}, fmt.Errorf("%s has no steps for the trap in %s: %s", path, b.Traps[i].Place, howToSave)
	}
	return b.Traps[i], nil
}
