package trainer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/robfig/cron/v3"
	"go.uber.org/zap"

	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/config/storyfile"
	"github.com/questlog/questlog/internal/storylog"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// storyCache keeps the configured stories parsed, reading them again when a file changes.
type storyCache struct {
	stamp   string
	stories []*story.Story
}

func (l *storyCache) load(configured []config.Story, logger *zap.Logger) []*story.Story {
	stamp := storyfile.Stamp(configured)
	if stamp == l.stamp {
		return l.stories
	}
	var err error
	if l.stories, err = storyfile.Stories(configured); err != nil {
		logger.Error("a story will not be trained until its file is fixed", zap.Error(err))
	}
	for _, s := range l.stories {
		for _, warning := range s.Warnings {
			logger.Warn("a story has a fault", zap.String("story", s.ID), zap.Error(warning))
		}
	}
	l.stamp = stamp
	return l.stories
}

// history is what a story's finished jobs say about the next.
type history struct {
	Jobs      uint64    `ch:"jobs"`
	Offsets   []int64   `ch:"latest_offsets"`
	Scheduled time.Time `ch:"scheduled"` // the last scheduled time that was served, or else the first job's
}

// readHistory ignores manual jobs, which may have trained only some groups.
func readHistory(ctx context.Context, store *warehouse.Store, storyID string) (history, error) {
	var h history
	err := store.QueryRow(ctx, `
		SELECT count() AS jobs, argMax(offsets, arraySum(offsets)) AS latest_offsets,
			if(countIf(trigger = 'schedule') > 0, maxIf(due_at, trigger = 'schedule'), min(due_at)) AS scheduled
		FROM training_runs WHERE story = {story:String} AND trigger != 'manual'`, clickhouse.Named("story", storyID)).ScanStruct(&h)
	if err != nil {
		return history{}, fmt.Errorf("read the jobs of story %q: %w", storyID, err)
	}
	return h, nil
}

func finished(ctx context.Context, store *warehouse.Store, job Job) (bool, error) {
	var rows uint64
	err := store.QueryRow(ctx, `SELECT count() FROM training_log WHERE story = {story:String} AND job = {job:String}`,
		clickhouse.Named("story", job.Story), clickhouse.Named("job", job.ID)).Scan(&rows)
	return rows > 0, err
}

// queueDue queues a job for each story that needs one, and reports whether any did.
func (s *Service) queueDue(ctx context.Context) (queued bool, err error) {
	c, now := s.config.Current(), s.Now()
	for _, story := range s.stories.load(c.Stories, s.logger) {
		h, err := readHistory(ctx, s.Trainer.Store, story.ID)
		if err != nil {
			return queued, err
		}
		if h.Jobs == 0 {
			h.Scheduled = s.started
		}
		trigger, dueAt := BySchedule, lastDue(c.Training.Schedule, h.Scheduled, now)
		if outdated, err := s.outdated(ctx, story.ID); err != nil {
			return queued, err
		} else if outdated && dueAt.IsZero() {
			trigger, dueAt = ByUpgrade, now
		}
		if dueAt.IsZero() {
			if enough, err := s.enoughNew(ctx, story, h.Offsets, c.Training.MinNewTraces, now); err != nil {
				return queued, err
			} else if !enough {
				continue
			}
			trigger, dueAt = ByCount, now
		}
		job, err := s.Trainer.Plan(ctx, story, trigger, dueAt, Routine())
		if err != nil {
			return queued, err
		}
		done, err := finished(ctx, s.Trainer.Store, job)
		if err == nil && !done {
			err = s.queue(ctx, story, job)
		}
		if err != nil {
			return queued, err
		}
		queued, s.upgradeChecked[story.ID] = queued || !done, true
	}
	return queued, nil
}

// outdated reports whether a story's models were trained by a release that read it otherwise.
// A service asks until they are found current, or a job has been queued to replace them.
func (s *Service) outdated(ctx context.Context, storyID string) (bool, error) {
	if s.upgradeChecked[storyID] {
		return false, nil
	}
	job, err := latestWithModels(ctx, s.Trainer.Store, storyID)
	if job != nil {
		_, err = storylog.LoadTrained(ctx, s.Trainer.Store, storyID, job.Digest)
	}
	outdated := errors.Is(err, storylog.ErrDigestChanged)
	if err != nil && !outdated && !errors.Is(err, storylog.ErrNoStory) {
		return false, err
	}
	s.upgradeChecked[storyID] = !outdated
	return outdated, nil
}

// lastDue returns the latest time in a schedule that is after since and not after
// now, or zero. Nights missed while no learner ran thus become one job.
func lastDue(expression string, since, now time.Time) (due time.Time) {
	if expression == config.ScheduleOff {
		return due
	}
	schedule, err := cron.ParseStandard(expression)
	if err != nil {
		return due // the config has checked it
	}
	for next := schedule.Next(since.UTC()); !next.IsZero() && !next.After(now); next = schedule.Next(next) {
		due = next
	}
	return due
}

func (s *Service) queue(ctx context.Context, story *story.Story, job Job) error {
	if err := storylog.Save(ctx, s.Trainer.Store, story); err != nil {
		return err
	}
	data, err := json.Marshal(job)
	if err != nil {
		return err
	}
	_, err = s.log.Jobs.Produce(ctx, 0, pipeline.Record{Key: []byte(job.ID), Value: data})
	return err
}

// lowCount remembers a count that came out too low, so that it is not repeated
// until ingest has stored more or a minute has let traces go idle.
type lowCount struct {
	positions []pipeline.Position
	needed    int
	until     time.Time
}

// enoughNew reports whether enough traces with steps past the given offsets have ended or gone idle.
func (s *Service) enoughNew(ctx context.Context, story *story.Story, since []int64, needed int, now time.Time) (bool, error) {
	positions, err := s.log.Events.Positions(ctx, pipeline.IngestGroup)
	if err != nil {
		return false, err
	}
	if q := s.lowCounts[story.ID]; q.needed == needed && now.Before(q.until) && slices.Equal(q.positions, positions) {
		return false, nil
	}
	over, err := countOver(ctx, s.Trainer.Store, story, since, needed, now)
	if err == nil && over < needed {
		s.lowCounts[story.ID] = lowCount{positions, needed, now.Add(time.Minute)}
	}
	return over >= needed, err
}

// countOver counts new traces that are over, or fewer if the count cannot reach needed.
// ClickHouse can tell which are idle, but only playing a trace tells whether it has ended.
func countOver(ctx context.Context, store *warehouse.Store, story *story.Story, since []int64, needed int, now time.Time) (int, error) {
	const isNew = `NOT min(` + covered + `)`
	const isIdle = `toUnixTimestamp64Milli(max(least(time, received_at))) < {idle:Int64}`
	args := []any{offsetsParameter(since), clickhouse.Named("idle", fmt.Sprint(now.Add(-storylog.IdleAfter).UnixMilli()))}
	var fresh, idle uint64
	err := store.QueryRow(ctx, `
		SELECT count(), countIf(idle) FROM (
			SELECT `+isIdle+` AS idle FROM story_actions WHERE story = {story:String} AND NOT `+covered+` GROUP BY player, trace)`,
		append(args, clickhouse.Named("story", story.ID))...).Scan(&fresh, &idle)
	if err != nil {
		return 0, fmt.Errorf("count the new traces of story %q: %w", story.ID, err)
	}
	over := int(idle)
	if over >= needed || int(fresh) < needed {
		return over, nil
	}
	records, err := storylog.Records(ctx, store, story.ID, storylog.Selection{Traces: isNew + " AND NOT " + isIdle, Args: args, Limit: max(DefaultMaxTraces, 2*needed)})
	if err != nil {
		return 0, err
	}
	for _, trace := range trace.Replay(story, records) {
		if story.Ending(trace.Last()) != "" {
			over++
		}
	}
	return over, nil
}
