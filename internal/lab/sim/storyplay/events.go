package storyplay

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/irl/story"
)

// Events plays the story once, a few seconds to an action, and returns what a
// game would send: the player's profile, then a story_action for each step.
func (p Player) Events(s *story.Story, trace string, start time.Time, rng *rand.Rand) []events.Draft {
	drafts := []events.Draft{{ID: trace + "-profile", Type: events.PlayerProfile, Time: start, Player: p.ID, Traits: p.Traits()}}
	at := start
	for _, r := range p.Play(s, trace, rng) {
		at = at.Add(time.Duration(2+rng.IntN(8)) * time.Second)
		drafts = append(drafts, events.Draft{
			ID: fmt.Sprintf("%s-%d", trace, r.Step), Type: events.StoryAction, Time: at, Player: p.ID,
			Story: s.ID, Version: r.Version, Trace: trace, Step: &r.Step, Verb: r.Command.Verb, Args: r.Command.Args,
		})
	}
	return drafts
}
