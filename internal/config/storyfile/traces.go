package storyfile

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/dataio/eventfile"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

// Records reads one story's story_action events from JSON or a table, and counts
// those of other stories. It calls note with what the reader assumed. A record
// that is no event is an error, since a score without it would be wrong.
func Records(ctx context.Context, path, storyID string, note func(string)) (records []trace.Record, others map[string]int, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	others = map[string]int{}
	notes, err := eventfile.Each(ctx, file, func(e *events.Event) {
		switch {
		case e.Type != events.StoryAction:
		case e.Story != storyID:
			others[e.Story]++
		default:
			records = append(records, RecordOf(e))
		}
	})
	for _, text := range notes {
		note(text)
	}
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

// RecordOf reads a story_action. It sets no times.
func RecordOf(e *events.Event) trace.Record {
	choice := e.Choice()
	r := trace.Record{
		Player: e.Player, Trace: e.Trace, Step: e.Step, Command: story.Command{Verb: e.Verb, Args: e.Args}, At: e.At, Version: e.StoryVersion,
		Index: choice.Index, Offered: choice.Offered, Seed: choice.Seed, Flow: choice.Flow, Branch: choice.Branch,
	}
	if len(choice.Variables) > 0 {
		r.Variables = map[string]any{}
	}
	for name, raw := range choice.Variables {
		var value any
		if json.Unmarshal(raw, &value) == nil {
			r.Variables[name] = value
		}
	}
	return r
}
