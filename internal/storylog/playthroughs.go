package storylog

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
	"github.com/questlog/questlog/pipeline"
)

// IdleAfter is how long an unfinished trace must be silent, at most, to count as over.
const IdleAfter = 30 * time.Minute

// stepsAtOnce is about how many steps [Playthroughs] holds in memory.
const stepsAtOnce = 500_000

// Playthrough is how one trace ended, on the version that was played.
// With no Ending and no Quit it is still in play, or could not be followed to its end.
type Playthrough struct {
	Player         string // the id that it was sent under, or the account that this guest has joined
	Trace, Version string
	Began, Stopped time.Time // its first step and its last
	Ending         string
	Quit           bool
	Place          string // where it stopped
}

// Playthroughs replays all the stored traces of a story, as they stand at a time. Its error wraps
// [ErrNoStory] if the story is neither in the config nor stored.
func Playthroughs(ctx context.Context, store *pipeline.Store, configured []config.Story, id string, now time.Time) ([]Playthrough, error) {
	s, err := Find(ctx, store, configured, id)
	if err != nil {
		return nil, err
	}
	accounts, err := ReadAccounts(ctx, store, id)
	if err != nil {
		return nil, err
	}
	var steps uint64
	if err := store.QueryRow(ctx, `SELECT count() FROM event_log WHERE story = {story:String}`, clickhouse.Named("story", id)).Scan(&steps); err != nil {
		return nil, fmt.Errorf("count the steps of story %q: %w", id, err)
	}
	var all []Playthrough
	parts := 1 + steps/stepsAtOnce
	for part := range parts {
		// A guest's trace keeps its name when they sign in, so it stays in one part.
		records, err := Records(ctx, store, id, Selection{Steps: fmt.Sprintf("cityHash64(trace) %% %d = %d", parts, part), Limit: math.MaxInt32})
		if err != nil {
			return nil, err
		}
		accounts.Join(records)
		traces, err := Replay(ctx, store, s, records)
		if err != nil {
			return nil, err
		}
		trace.MarkInPlay(s, traces, now, IdleAfter)
		all = append(all, playthroughsOf(s, traces)...)
	}
	return all, nil
}

// Replay plays records on a story, and on the versions of it that they were logged on.
func Replay(ctx context.Context, store *pipeline.Store, s *story.Story, records []trace.Record) ([]trace.Trace, error) {
	versions, err := Versions(ctx, store, s, records)
	if err != nil {
		return nil, err
	}
	return trace.Replay(s, records, versions...), nil
}

func playthroughsOf(s *story.Story, traces []trace.Trace) []Playthrough {
	all := make([]Playthrough, len(traces))
	for i := range traces {
		t := &traces[i]
		all[i] = Playthrough{Player: t.Player, Trace: t.ID, Version: t.Stop(s).Version, Began: t.Began, Stopped: t.Latest}
	}
	trace.CarryOver(s, traces)
	for i := range traces {
		if t := &traces[i]; t.OtherVersion == "" {
			stop := t.Stop(s)
			all[i].Ending, all[i].Quit, all[i].Place = stop.Ending, stop.Quit(), stop.Place
		}
	}
	return all
}

// Endings lists the endings of all the known versions of a story, in order.
func Endings(ctx context.Context, store *pipeline.Store, configured []config.Story, id string) ([]string, error) {
	s, err := Find(ctx, store, configured, id)
	if err != nil {
		return nil, err
	}
	versions, err := Versions(ctx, store, s, []trace.Record{{}}) // one from before them all
	endings := slices.Clone(s.Endings)
	for _, v := range versions {
		if v.Until.IsZero() {
			endings = append(endings, v.Endings...)
		}
	}
	slices.Sort(endings)
	return slices.Compact(endings), err
}
