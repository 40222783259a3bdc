package storyplay

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

// Events plays the story once, a few seconds to an action, and returns what a
// game would send: the player's profile, then a story_action for each step.
func (p Player) Events(s *story.Story, id string, start time.Time, rng *rand.Rand) []events.Draft {
	profile := events.Draft{ID: id + "-profile", Type: events.PlayerProfile, Time: start, Player: p.ID, Traits: p.Traits()}
	return append([]events.Draft{profile}, Drafts(s, p.Play(s, id, rng), start, rng)...)
}

// Drafts returns the story_action events of one trace's steps, a few seconds apart.
func Drafts(s *story.Story, records []trace.Record, start time.Time, rng *rand.Rand) (drafts []events.Draft) {
	at := start
	for _, r := range records {
		at = at.Add(time.Duration(2+rng.IntN(8)) * time.Second)
		drafts = append(drafts, events.Draft{
			ID: fmt.Sprintf("%s-%d", r.Trace, r.Step), Type: events.StoryAction, Time: at, Player: r.Player,
			Story: s.ID, Version: r.Version, Trace: r.Trace, Step: &r.Step, Verb: r.Command.Verb, Args: r.Command.Args, At: r.At,
			Choice: events.Choice{Index: r.Index, Offered: r.Offered, Seed: r.Seed},
		})
	}
	return drafts
}

// Records returns what a game would log of a trace, such as a model's run.
func Records(s *story.Story, t trace.Trace) []trace.Record {
	records := make([]trace.Record, len(t.Actions))
	for i, action := range t.Actions {
		records[i] = record(s, t.Player, t.ID, i, t.States[i], action)
	}
	return records
}

func record(s *story.Story, player, id string, i int, state story.State, action story.Action) trace.Record {
	step := s.StepOf(state, action)
	return trace.Record{
		Player: player, Trace: id, Step: i, Version: s.Version, Command: step.Command, At: step.At, Index: step.Index, Offered: step.Offered,
	}
}
