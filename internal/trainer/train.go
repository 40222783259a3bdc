package trainer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/questlog/questlog/internal/storylog"
	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/lookahead"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/load"
	"github.com/questlog/questlog/irl/storymap"
	"github.com/questlog/questlog/irl/trace"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// Trainer runs training jobs on a migrated store.
type Trainer struct {
	Store *warehouse.Store
	// IsStaff says whose traces to leave out.
	IsStaff   func(player string) bool
	Resources lookahead.Resources
	// Progress, if set, is told how a job is getting on.
	Progress func(doing string, done float64)
}

// Model is a trained model as it is stored and served.
type Model struct {
	irl.Trained
	Job          string    `json:"job"`
	StoryVersion string    `json:"story_version"`
	TrainedAt    time.Time `json:"trained_at"`
	Promotion
}

// StylesLead reports whether some models have several styles, which are the ones that forecasts use.
func StylesLead(models []Model) bool { return len(ofEveryone(models)) > 1 }

// StylesFirst returns some models with the styles moved to the front.
func StylesFirst(models []Model) []Model {
	isStyle := func(m Model) bool { return m.GroupBy == irl.ByStyle }
	others := slices.DeleteFunc(slices.Clone(models), isStyle)
	return append(slices.DeleteFunc(slices.Clone(models), func(m Model) bool { return !isStyle(m) }), others...)
}

// Outcome is what came of a job.
type Outcome struct {
	irl.Result
	// Models hides the field of that name in Result.
	Models  []Model `json:"models"`
	Job     Job     `json:"job"`
	Staff   int     `json:"staff_traces"`                    // left out
	Partial int     `json:"partly_expired_traces,omitempty"` // left out
	Seconds float64 `json:"seconds"`
	// Map is of the job's traces. It is nil if the job failed.
	Map *storymap.Summary `json:"-"`

	story *story.Story // with the entries that its traces show
}

// TrainNow trains on all that is stored of a story, and stores the outcome if it has models.
func (t *Trainer) TrainNow(ctx context.Context, s *story.Story, trigger Trigger, settings Settings) (*Outcome, error) {
	job, err := t.Plan(ctx, s, trigger, time.Now(), settings)
	if err != nil {
		return nil, err
	}
	outcome, err := t.Run(ctx, s, job)
	if err != nil || len(outcome.Models) == 0 {
		return outcome, err
	}
	if err := storylog.Save(ctx, t.Store, outcome.story); err != nil {
		return nil, err
	}
	return outcome, saveOutcome(ctx, t.Store, outcome, nil)
}

// Run does a job and decides which models deserve promotion. It stores nothing.
func (t *Trainer) Run(ctx context.Context, s *story.Story, job Job) (*Outcome, error) {
	started := time.Now()
	read, err := t.read(ctx, s, job)
	if err != nil {
		return nil, err
	}
	if s, err = load.WithJumps(s, trace.Jumps(read.Records)); err != nil {
		return nil, &failure{err}
	}
	traces := read.Replay(s)
	options := irl.Options{Settings: job.Settings.Settings, Resources: t.Resources, Progress: t.Progress}
	if slices.Contains(options.GroupBy, irl.ByProfile) {
		if options.Profiles, err = readProfiles(ctx, t.Store, job); err != nil {
			return nil, err
		}
		read.accounts.Fill(options.Profiles)
	}
	if slices.Contains(options.GroupBy, irl.ByStyle) {
		if options.Earlier, err = latestStyles(ctx, t.Store, s.ID); err != nil {
			return nil, err
		}
	}
	result, err := irl.Train(ctx, s, traces, options)
	if err != nil {
		return nil, &failure{err}
	}

	o := &Outcome{Result: *result, Models: []Model{}, Job: job, Staff: read.staff, Partial: read.partial, story: s}
	if o.Staff > 0 {
		o.Warnings = append(o.Warnings, fmt.Sprintf("left out %d traces of staff", o.Staff))
	}
	if o.Partial > 0 {
		o.Warnings = append(o.Warnings, fmt.Sprintf("left out %d traces whose first steps have expired", o.Partial))
	}
	if read.full {
		o.Warnings = append(o.Warnings, fmt.Sprintf("read no more than the latest %d traces", job.Settings.MaxTraces))
	}
	usable, _ := trace.Usable(s, traces)
	if o.Map, err = storymap.Summarize(ctx, s, usable); err != nil {
		return nil, err
	}
	now := time.Now().UTC().Truncate(time.Microsecond)
	for _, trained := range result.Models {
		o.Models = append(o.Models, Model{Trained: trained, Job: job.ID, StoryVersion: s.Version, TrainedAt: now})
	}
	if !job.Settings.Paper {
		err = t.promote(ctx, s, o, read)
	}
	o.Seconds = time.Since(started).Seconds()
	return o, err
}

// failure is an error that trying the job again would not cure.
type failure struct{ error }

func (f *failure) Unwrap() error { return f.error }
