package storyfile

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/jsonrecord"
	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/story"
)

// Records reads one story's story_action events from JSON Lines or a JSON array,
// and counts those of other stories. A record that is no event is an error, since
// a score without it would be wrong.
func Records(path, storyID string) (records []irl.Record, others map[string]int, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	var e events.Event
	others, now := map[string]int{}, time.Now()
	err = jsonrecord.Each(file, func(r jsonrecord.Record) error {
		if r.Fault == nil {
			r.Fault = e.Decode(r.Text, now)
		}
		switch {
		case r.Fault != nil:
			return fmt.Errorf("line %d: %w (traces are events, as JSON Lines or a JSON array)", r.Line, r.Fault)
		case e.Type != events.StoryAction:
		case e.Story != storyID:
			others[e.Story]++
		default:
			records = append(records, irl.Record{
				Player: e.Player, Trace: e.Trace, Step: e.Step, Command: story.Command{Verb: e.Verb, Args: e.Args}, At: e.At, Version: e.StoryVersion,
			})
		}
		return nil
	})
	switch {
	case err != nil || len(records) > 0:
	case len(others) > 0:
		err = fmt.Errorf("no story_action is of story %q, though some are of %q", storyID, slices.Min(slices.Collect(maps.Keys(others))))
	default:
		err = errors.New("the file has no story_action events")
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	return records, others, nil
}
