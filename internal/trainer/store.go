package trainer

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/storymap"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// Run is a finished job, as the view training_runs has it.
type Run struct {
	Story        string    `ch:"story"`
	Job          string    `ch:"job"`
	StoryVersion string    `ch:"story_version"`
	Trigger      string    `ch:"trigger"`
	DueAt        time.Time `ch:"due_at"`
	TrainedAt    time.Time `ch:"trained_at"`
	Seconds      float64   `ch:"seconds"`
	Offsets      []int64   `ch:"offsets"`
	Settings     string    `ch:"settings"`
	Traces       uint64    `ch:"traces"`
	LeftOut      uint64    `ch:"left_out"`
	Models       uint64    `ch:"models"`
	Promoted     uint64    `ch:"promoted"`
	Notes        []string  `ch:"notes"`
	Error        string    `ch:"error"`
}

type jobRow struct {
	Run
	Digest     string   `ch:"digest"`
	Paper      bool     `ch:"paper"`
	Groupings  []string `ch:"groupings"`
	GroupNames []string `ch:"group_names"`
	Promotions []bool   `ch:"promotions"`
	Bodies     []string `ch:"bodies"`
	Map        string   `ch:"story_map"`
}

// saveOutcome stores a job as one row, which replaces any earlier one of the same
// job. It stores no player's id, so erasing a player has nothing to do here.
func saveOutcome(ctx context.Context, store *warehouse.Store, o *Outcome, failed error) error {
	settings, err := json.Marshal(o.Job.Settings)
	if err != nil {
		return err
	}
	row := &jobRow{Digest: o.Job.Digest, Paper: o.Job.Settings.Paper, Run: Run{
		Story: o.Job.Story, Job: o.Job.ID, StoryVersion: o.StoryVersion, Trigger: string(o.Job.Trigger), DueAt: o.Job.DueAt,
		TrainedAt: time.Now(), Seconds: o.Seconds, Offsets: o.Job.Offsets, Settings: string(settings),
		Traces: uint64(o.Intake.Traces), LeftOut: uint64(o.Intake.Broken + o.Intake.Excess.Traces + o.Staff + o.Partial), Notes: slices.Clone(o.Warnings),
	}}
	for _, n := range o.Intake.OtherVersions {
		row.LeftOut += uint64(n)
	}
	for _, u := range o.Untrained {
		row.Notes = append(row.Notes, u.String())
	}
	if failed != nil {
		row.Error = failed.Error()
	}
	if o.Map != nil {
		encoded, err := json.Marshal(o.Map)
		if err != nil {
			return &failure{fmt.Errorf("encode the map of the story: %w", err)}
		}
		row.Map = string(encoded)
	}
	for _, m := range o.Models {
		body, err := json.Marshal(m)
		if err != nil {
			return &failure{fmt.Errorf("encode the model of %s: %w", m.Group, err)}
		}
		row.Groupings, row.GroupNames = append(row.Groupings, string(m.GroupBy)), append(row.GroupNames, m.Group)
		row.Promotions, row.Bodies = append(row.Promotions, m.Promoted), append(row.Bodies, string(body))
	}
	if err := warehouse.Insert(ctx, store, "training_log", []*jobRow{row}); err != nil {
		return fmt.Errorf("store the models of story %q: %w", o.Job.Story, err)
	}
	return nil
}

// Runs returns a story's latest jobs, newest first.
func Runs(ctx context.Context, store *warehouse.Store, storyID string, limit int) ([]Run, error) {
	var runs []Run
	err := store.Select(ctx, &runs, `SELECT * EXCEPT story_map FROM training_runs WHERE story = {story:String} ORDER BY trained_at DESC LIMIT {limit:UInt64}`,
		clickhouse.Named("story", storyID), clickhouse.Named("limit", fmt.Sprint(limit)))
	if err != nil {
		return nil, fmt.Errorf("read the training runs of story %q: %w", storyID, err)
	}
	return runs, nil
}

// MapOf returns the map that a job made of a story, or nil if it made none.
func MapOf(ctx context.Context, store *warehouse.Store, storyID, job string) (*storymap.Summary, error) {
	var rows []struct {
		Map string `ch:"story_map"`
	}
	err := store.Select(ctx, &rows, `SELECT story_map FROM training_runs WHERE story = {story:String} AND job = {job:String} AND story_map != ''`,
		clickhouse.Named("story", storyID), clickhouse.Named("job", job))
	if err != nil {
		return nil, fmt.Errorf("read the map of story %q: %w", storyID, err)
	}
	if len(rows) == 0 {
		return nil, nil
	}
	summary := new(storymap.Summary)
	if err := json.Unmarshal([]byte(rows[0].Map), summary); err != nil {
		return nil, fmt.Errorf("decode the map of story %q: %w", storyID, err)
	}
	if summary.Format != storymap.Format {
		return nil, fmt.Errorf("the map of story %q is in format %d, which this version of Questlog cannot read", storyID, summary.Format)
	}
	return summary, nil
}

// DigestOf returns the digest of the story that a job was for.
func DigestOf(ctx context.Context, store *warehouse.Store, storyID, job string) (digest string, err error) {
	err = store.QueryRow(ctx, `SELECT any(digest) FROM training_log WHERE story = {story:String} AND job = {job:String}`,
		clickhouse.Named("story", storyID), clickhouse.Named("job", job)).Scan(&digest)
	if err != nil {
		return "", fmt.Errorf("read a job of story %q: %w", storyID, err)
	}
	return digest, nil
}

// trainedJob is a job that made models.
type trainedJob struct {
	Job       string    `ch:"job"`
	Digest    string    `ch:"digest"`
	TrainedAt time.Time `ch:"trained_at"`
}

// latestWithModels returns the job whose version of a story is served, or nil.
func latestWithModels(ctx context.Context, store *warehouse.Store, storyID string) (*trainedJob, error) {
	var jobs []trainedJob
	err := store.Select(ctx, &jobs, `
		SELECT job, digest, trained_at FROM training_log WHERE story = {story:String} AND notEmpty(promotions) AND NOT paper
		ORDER BY trained_at DESC LIMIT 1`, clickhouse.Named("story", storyID))
	if err != nil || len(jobs) == 0 {
		return nil, err
	}
	return &jobs[0], nil
}

// Current returns the models that are served for a story, and the digest of the version that they are for.
func Current(ctx context.Context, store *warehouse.Store, storyID string) (models []Model, digest string, err error) {
	return readModels(ctx, store, storyID, "current")
}

// LatestPromoted returns the latest promoted models of exactly this version of a story.
func LatestPromoted(ctx context.Context, store *warehouse.Store, s *story.Story) ([]Model, error) {
	models, _, err := readModels(ctx, store, s.ID, "reigning AND digest = {digest:String}", clickhouse.Named("digest", s.Digest))
	return models, err
}

// latestStyles returns the last mixture of several styles that was promoted, on any version of a story.
func latestStyles(ctx context.Context, store *warehouse.Store, storyID string) ([]irl.Trained, error) {
	models, _, err := readModels(ctx, store, storyID, `group_by = 'style' AND job = (
		SELECT job FROM models WHERE story = {story:String} AND group_by = 'style' AND promoted
		GROUP BY job HAVING count() > 1 ORDER BY max(trained_at) DESC LIMIT 1)`)
	return bySlot(models)[modelSlot{by: irl.ByStyle}], err
}

// OfJob returns the models that one job made, promoted or not.
func OfJob(ctx context.Context, store *warehouse.Store, storyID, job string) ([]Model, error) {
	models, _, err := readModels(ctx, store, storyID, "job = {job:String}", clickhouse.Named("job", job))
	return models, err
}

// readModels finds models in the view and takes their bodies from the table, by
// key: asking the view for them would read those of every night.
func readModels(ctx context.Context, store *warehouse.Store, storyID, condition string, args ...any) (models []Model, digest string, err error) {
	var rows []struct {
		Digest string `ch:"digest"`
		Body   string `ch:"body"`
	}
	err = store.Select(ctx, &rows, `
		WITH wanted AS (SELECT job, group_by, "group" FROM models WHERE story = {story:String} AND `+condition+`)
		SELECT digest, body FROM training_log FINAL
		ARRAY JOIN groupings AS grouped, group_names AS name, bodies AS body, arrayEnumerate(bodies) AS position
		WHERE story = {story:String} AND job IN (SELECT job FROM wanted) AND (job, grouped, name) IN wanted
		ORDER BY indexOf(['none', 'ending', 'profile', 'style'], grouped), position, name`,
		append(args, clickhouse.Named("story", storyID))...)
	if err != nil {
		return nil, "", fmt.Errorf("read the models of story %q: %w", storyID, err)
	}
	for _, row := range rows {
		var m Model
		if err := json.Unmarshal([]byte(row.Body), &m); err != nil {
			return nil, "", &failure{fmt.Errorf("decode a model of story %q: %w", storyID, err)}
		}
		if m.Format < 1 || m.Format > irl.Format {
			return nil, "", &failure{fmt.Errorf("a model of story %q is in format %d, which this version of Questlog cannot read", storyID, m.Format)}
		}
		models, digest = append(models, m), row.Digest
	}
	return models, digest, nil
}
