package storylog

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// IdleAfter is how long an unfinished trace must be silent, at most, to count as over.
const IdleAfter = 30 * time.Minute

// Story is a story with all its known versions. It does no I/O, and is safe for concurrent use.
type Story struct {
	present  *story.Story
	versions []trace.Version
}

// Open reads a story from the config's files or else from the store, with its other versions.
// Its error wraps [ErrNoStory] if the story is in neither.
func Open(ctx context.Context, store *warehouse.Store, configured []config.Story, id string) (*Story, error) {
	s, err := find(ctx, store, configured, id)
	if err != nil {
		return nil, err
	}
	versions, err := Versions(ctx, store, s, []trace.Record{{}}) // a step from before them all
	return &Story{s, versions}, err
}

// Stamp changes whenever the same steps may give other playthroughs.
func (s *Story) Stamp() string {
	digests := []string{}
	for _, v := range s.versions {
		if v.Digest != s.present.Digest {
			digests = append(digests, v.Digest)
		}
	}
	slices.Sort(digests)
	return fmt.Sprint(s.present.Digest, slices.Compact(digests))
}

// Endings lists the endings of all the versions, in order.
func (s *Story) Endings() []string {
	endings := slices.Clone(s.present.Endings)
	for _, v := range s.versions {
		if v.Until.IsZero() {
			endings = append(endings, v.Endings...)
		}
	}
	slices.Sort(endings)
	return slices.Compact(endings)
}

// Playthrough is how one trace ended, on the version that was played.
// With no Ending and no Quit, it could not be followed to its end.
type Playthrough struct {
	Player, Trace, Version string
	Began, Stopped         time.Time // its first step and its last
	Ending                 string
	// Quit says that it stopped short of an ending. Until [IdleAfter] has passed since Stopped, the player may yet go on.
	Quit  bool
	Place string // where it stopped
}

// Playthroughs replays some steps, given in the order they arrived. Those of one person's ids must name one Player.
func (s *Story) Playthroughs(records []trace.Record) []Playthrough {
	traces := trace.Replay(s.present, records, s.versions...)
	all := make([]Playthrough, len(traces))
	for i := range traces {
		t := &traces[i]
		all[i] = Playthrough{Player: t.Player, Trace: t.ID, Version: t.Stop(s.present).Version, Began: t.Began, Stopped: t.Latest}
	}
	trace.CarryOver(s.present, traces)
	for i := range traces {
		if t := &traces[i]; t.OtherVersion == "" {
			stop := t.Stop(s.present)
			all[i].Ending, all[i].Quit, all[i].Place = stop.Ending, stop.Quit(), stop.Place
		}
	}
	return all
}
