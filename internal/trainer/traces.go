package trainer

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/internal/storylog"
	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// covered is true of the events before some offsets. Past the end of the array, a partition has none.
const covered = `offset < {offsets:Array(Int64)}[partition + 1]`

func offsetsParameter(offsets []int64) any {
	return clickhouse.Named("offsets", strings.ReplaceAll(fmt.Sprint(offsets), " ", ","))
}

// storedOffsets returns, for each partition, the offset after the last stored event that training would read.
func storedOffsets(ctx context.Context, store *warehouse.Store, storyID string) ([]int64, error) {
	var rows []struct {
		Partition int32 `ch:"partition"`
		Next      int64 `ch:"next"`
	}
	err := store.Select(ctx, &rows, `
		SELECT partition, max(offset) + 1 AS next FROM event_log
		WHERE type = 'story_action' AND story = {story:String} OR type = 'player_profile' AND NOT startsWith(id, '`+ratingPrefix+`')
		GROUP BY partition ORDER BY partition`, clickhouse.Named("story", storyID))
	if err != nil {
		return nil, fmt.Errorf("find the latest events of story %q: %w", storyID, err)
	}
	offsets := []int64{}
	for _, row := range rows {
		offsets = append(append(offsets, make([]int64, int(row.Partition)-len(offsets))...), row.Next)
	}
	return offsets, nil
}

// readProfiles returns the latest value of each trait of the players who have played a job's story, but for their styles.
func readProfiles(ctx context.Context, store *warehouse.Store, job Job) (irl.Profiles, error) {
	var rows []struct {
		Player string  `ch:"player"`
		Trait  string  `ch:"trait"`
		Value  float64 `ch:"value"`
	}
	err := store.Select(ctx, &rows, `
		SELECT player, toString(name) AS trait, argMax(number, (time, offset)) AS value
		FROM event_log FINAL ARRAY JOIN names AS name, numbers AS number
		WHERE type = 'player_profile' AND NOT match(toString(name), '`+styleTraits+`') AND `+covered+`
			AND player IN (SELECT player FROM event_log WHERE story = {story:String})
		GROUP BY player, name`, clickhouse.Named("story", job.Story), offsetsParameter(job.Offsets))
	if err != nil {
		return nil, fmt.Errorf("read players' profiles: %w", err)
	}
	profiles := irl.Profiles{}
	for _, row := range rows {
		if profiles[row.Player] == nil {
			profiles[row.Player] = map[string]float64{}
		}
		profiles[row.Player][row.Trait] = row.Value
	}
	return profiles, nil
}

// Logged is some steps of a story, with the versions that they may have been played on.
type Logged struct {
	Records  []trace.Record
	Versions []trace.Version
	At       time.Time // when they were read

	accounts storylog.Accounts
	// Traces that were left out: those of staff, and those whose first steps have expired.
	staff, partial int
	full           bool // as many traces were read as may be
	expired        bool // some events have
}

// Replay plays the steps on a story, and opens the traces that may still be going on.
func (l Logged) Replay(s *story.Story) []trace.Trace {
	traces := trace.Replay(s, l.Records, l.Versions...)
	trace.MarkInPlay(s, traces, l.At, storylog.IdleAfter)
	return traces
}

// Logged returns the stored steps of a story that training would learn from now.
func (t *Trainer) Logged(ctx context.Context, s *story.Story) (Logged, error) {
	job, err := t.Plan(ctx, s, Manual, time.Now(), Settings{})
	if err != nil {
		return Logged{}, err
	}
	return t.read(ctx, s, job)
}

// read gives guests' steps to their accounts, and leaves out the traces of staff and those that have lost their beginning.
func (t *Trainer) read(ctx context.Context, s *story.Story, job Job) (l Logged, err error) {
	if l.accounts, err = storylog.ReadAccounts(ctx, t.Store, s.ID); err != nil {
		return l, err
	}
	l.Records, err = storylog.Records(ctx, t.Store, s.ID, storylog.Selection{Steps: covered, Args: []any{offsetsParameter(job.Offsets)}, Limit: job.Settings.MaxTraces})
	if err != nil {
		return l, err
	}
	count := func() int {
		traces := map[[2]string]bool{}
		for _, r := range l.Records {
			traces[[2]string{r.Player, r.Trace}] = true
		}
		return len(traces)
	}
	l.full, l.At = count() == job.Settings.MaxTraces, job.DueAt
	l.accounts.Join(l.Records)
	all, isStaff := count(), l.accounts.Staff(t.IsStaff)
	l.Records = slices.DeleteFunc(l.Records, func(r trace.Record) bool { return isStaff(r.Player) })
	l.staff = all - count()
	if l.Records, l.expired, err = storylog.WithBeginnings(ctx, t.Store, l.Records); err != nil {
		return l, err
	}
	l.partial = all - l.staff - count()
	l.Versions, err = storylog.Versions(ctx, t.Store, s, l.Records)
	return l, err
}
