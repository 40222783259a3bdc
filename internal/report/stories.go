package report

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/storylog"
	"github.com/questlog/questlog/metric"
)

const (
	storyAction = string(events.StoryAction)
	// storiesLast is how long an opened story is used before its files and stored versions are read again.
	storiesLast = 10 * time.Second
)

// stories keeps those that were opened lately.
type stories struct {
	// configured says where their files are.
	configured func() []config.Story

	mu     sync.Mutex
	opened map[string]*storylog.Story
	since  time.Time
}

// storiesOf returns the stories that a design's metrics are about, with nil for one that is not at hand, and a hash of their versions.
func (l *loader) storiesOf(ctx context.Context, d *design) (found map[string]*storylog.Story, digest uint64, err error) {
	s := l.stories
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.since) > storiesLast {
		s.opened, s.since = map[string]*storylog.Story{}, time.Now()
	}
	for _, m := range d.Metrics.All() {
		story, known := s.opened[m.Story]
		if m.Story == "" {
			continue
		}
		if !known {
			if story, err = storylog.Open(ctx, l.store, s.configured(), m.Story); err != nil && !errors.Is(err, storylog.ErrNoStory) {
				return nil, 0, err
			}
			s.opened[m.Story] = story
		}
		if found == nil {
			found = map[string]*storylog.Story{}
		}
		if found[m.Story] = story; story != nil {
			digest += xxhash.Sum64String(story.Stamp())
		}
	}
	return found, digest, nil
}

// openStories gives a task its stories, and fails the metrics that could never be true.
func (l *loader) openStories(ctx context.Context, t *task) (err error) {
	t.stories, _, err = l.storiesOf(ctx, t.design)
	for _, m := range t.design.Metrics.All() {
		if failure := storylog.CannotMeasure(m, t.stories[m.Story]); failure != "" && err == nil {
			t.Failed[m.Name] = failure
		}
	}
	return err
}

// replay returns how a person's playthroughs of the task's stories ended.
func (t *task) replay(player string, h *metric.History, now time.Time) []metric.Playthrough {
	ended, known := storylog.Ended(t.stories, player, h, now)
	if !known.IsZero() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.mayResumeUntil[player] = known
	}
	return ended
}
