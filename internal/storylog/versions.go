package storylog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/config/storyfile"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/load"
	"github.com/questlog/questlog/irl/trace"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// versionsRead is how many of a story's stored versions its traces are replayed on: the latest.
const versionsRead = 16

type storyRow struct {
	Story  string `ch:"story"`
	Digest string `ch:"digest"`
	Source string `ch:"source"`
}

// Save stores a story and its other versions, so that they can be read without their files.
func Save(ctx context.Context, store *warehouse.Store, s *story.Story) error {
	rows := []*storyRow{{s.ID, s.Digest, string(s.Source)}}
	for _, other := range s.Others {
		rows = append(rows, &storyRow{s.ID, other.Digest, string(other.Source)})
	}
	if err := warehouse.Insert(ctx, store, "story_files", rows); err != nil {
		return fmt.Errorf("store story %q: %w", s.ID, err)
	}
	return nil
}

// ErrNoStory says that a story, or a version of it, is not stored or cannot be read. Trying again would not cure it.
var ErrNoStory = errors.New("the story is not at hand")

// ErrDigestChanged says that a story's models were trained by a release that found other links in its file.
var ErrDigestChanged = errors.New("its models were trained by an earlier release, which did not find all its links")

// Load reads a stored version of a story, even if this release finds other rules in its file.
func Load(ctx context.Context, store *warehouse.Store, id, digest string) (*story.Story, error) {
	s, err := parseStored(ctx, store, id, digest)
	if err == nil {
		s.Digest = digest
	}
	return s, err
}

// LoadTrained reads the version that some models were trained on. It returns [ErrDigestChanged] if they do not fit it any more.
func LoadTrained(ctx context.Context, store *warehouse.Store, id, digest string) (*story.Story, error) {
	s, err := parseStored(ctx, store, id, digest)
	if err == nil && s.Digest != digest {
		return nil, ErrDigestChanged
	}
	return s, err
}

func parseStored(ctx context.Context, store *warehouse.Store, id, digest string) (*story.Story, error) {
	var rows []storyRow
	err := store.Select(ctx, &rows, `SELECT story, digest, source FROM story_files FINAL WHERE story = {story:String} AND digest = {digest:String}`,
		clickhouse.Named("story", id), clickhouse.Named("digest", digest))
	if err != nil {
		return nil, fmt.Errorf("read story %q: %w", id, err)
	}
	if len(rows) == 0 {
		return nil, fmt.Errorf("%w: version %s of %q is not in story_files", ErrNoStory, digest, id)
	}
	s, err := load.Parse([]byte(rows[0].Source), load.Options{ID: id})
	if err != nil {
		return nil, fmt.Errorf("%w: version %s of %q: %w", ErrNoStory, digest, id, err)
	}
	return s, nil
}

// storedVersion is a version of a story with the times when it was trained.
type storedVersion struct {
	Digest  string      `ch:"digest"`
	Trained []time.Time `ch:"trained"`
}

// storedVersions lists a story's versions, the latest to be trained first.
func storedVersions(ctx context.Context, store *warehouse.Store, id string) (versions []storedVersion, err error) {
	err = store.Select(ctx, &versions, `
		SELECT digest, trained
		FROM (SELECT DISTINCT digest FROM story_files WHERE story = {story:String}) AS files
		LEFT JOIN (SELECT digest, groupArray(trained_at) AS trained FROM training_log WHERE story = {story:String} GROUP BY digest) AS jobs USING digest
		ORDER BY arrayMax(trained) DESC, digest`, clickhouse.Named("story", id))
	if err != nil {
		return nil, fmt.Errorf("list the versions of story %q: %w", id, err)
	}
	// Versions that were never trained are those that the config lists as being played.
	untrained := slices.IndexFunc(versions, func(v storedVersion) bool { return len(v.Trained) == 0 })
	if untrained > versionsRead {
		versions = slices.Delete(versions, versionsRead, untrained)
	}
	return versions[:min(len(versions), 2*versionsRead)], nil
}

// Versions returns the versions of s that some records may have been played on: those that the config lists, and stored ones.
func Versions(ctx context.Context, store *warehouse.Store, s *story.Story, records []trace.Record) ([]trace.Version, error) {
	named, earliest := false, time.Now() // of the steps that name no version
	for _, r := range records {
		if named = named || !s.Accepts(r.Version); r.Version == "" && r.Received.Before(earliest) {
			earliest = r.Received
		}
	}
	stored, err := storedVersions(ctx, store, s.ID)
	if err != nil {
		return nil, err
	}
	versions := trace.Listed(s)
	for _, v := range stored {
		other := s
		if v.Digest != s.Digest {
			if !named && !slices.ContainsFunc(v.Trained, earliest.Before) {
				continue
			}
			if other, err = Load(ctx, store, s.ID, v.Digest); errors.Is(err, ErrNoStory) {
				continue
			} else if err != nil {
				return nil, err
			}
		}
		versions = append(versions, trace.Version{Story: other})
		for _, at := range v.Trained {
			versions = append(versions, trace.Version{Story: other, Until: at})
		}
	}
	return versions, nil
}

// find returns a story as the config has it or, where its file is not at hand, as it was last trained.
func find(ctx context.Context, store *warehouse.Store, configured []config.Story, id string) (*story.Story, error) {
	stories, unread := storyfile.Stories(configured)
	if i := slices.IndexFunc(stories, func(s *story.Story) bool { return s.ID == id }); i >= 0 {
		return stories[i], nil
	}
	stored, err := storedVersions(ctx, store, id)
	if err != nil {
		return nil, err
	}
	if len(stored) == 0 {
		return nil, errors.Join(fmt.Errorf("%w: list the file of %q under stories in the config", ErrNoStory, id), unread)
	}
	return Load(ctx, store, id, stored[0].Digest)
}
