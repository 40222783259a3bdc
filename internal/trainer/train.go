package trainer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/pipeline"
)

// Trainer runs training jobs on a migrated store.
type Trainer struct {
	Store *pipeline.Store
	// IsStaff says whose traces to leave out.
	IsStaff   func(player string) bool
	Resources irl.Resources
	// Progress, if set, is told how a job is getting on.
	Progress func(doing string, done float64)
}

// Model is a trained model as it is stored and served.
type Model struct {
	irl.Trained
	Job          string    `json:"job"`
	StoryVersion string    `json:"story_version"`
	TrainedAt    time.Time `json:"trained_at"`
	// Promoted says whether it became current when it was trained.
	Promoted bool `json:"promoted"`
	// Contest is nil if there was no model of the same group and story version to beat.
	Contest *irl.Contest `json:"contest"`
}

// Outcome is what came of a job.
type Outcome struct {
	irl.Result
	// Models hides the field of that name in Result.
	Models  []Model `json:"models"`
	Job     Job     `json:"job"`
	Staff   int     `json:"staff_traces"` // left out
	Seconds float64 `json:"seconds"`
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
	if err := saveStory(ctx, t.Store, s); err != nil {
		return nil, err
	}
	return outcome, saveOutcome(ctx, t.Store, outcome, nil)
}

// Run does a job and decides which models deserve promotion. It stores nothing.
func (t *Trainer) Run(ctx context.Context, s *story.Story, job Job) (*Outcome, error) {
	started := time.Now()
	records, err := readRecords(ctx, t.Store, s.ID, covered, "true", job.Settings.MaxTraces, offsetsParameter(job.Offsets))
	if err != nil {
		return nil, err
	}
	options := irl.Options{Settings: job.Settings.Settings, Resources: t.Resources, Progress: t.Progress}
	if slices.Contains(options.GroupBy, irl.ByProfile) {
		if options.Profiles, err = readProfiles(ctx, t.Store, job); err != nil {
			return nil, err
		}
	}
	traces := irl.Replay(s, records)
	read := len(traces)
	traces = slices.DeleteFunc(traces, func(trace irl.Trace) bool { return t.IsStaff(trace.Player) })
	result, err := irl.Train(ctx, s, traces, options)
	if err != nil {
		return nil, &failure{err}
	}

	o := &Outcome{Result: *result, Models: []Model{}, Job: job, Staff: read - len(traces)}
	if o.Staff > 0 {
		o.Warnings = append(o.Warnings, fmt.Sprintf("left out %d traces of staff", o.Staff))
	}
	if read == job.Settings.MaxTraces {
		o.Warnings = append(o.Warnings, fmt.Sprintf("read no more than the latest %d traces", read))
	}
	now := time.Now().UTC().Truncate(time.Microsecond)
	for _, trained := range result.Models {
		o.Models = append(o.Models, Model{Trained: trained, Job: job.ID, StoryVersion: s.Version, TrainedAt: now})
	}
	if !job.Settings.Paper {
		err = t.promote(ctx, s, o)
	}
	o.Seconds = time.Since(started).Seconds()
	return o, err
}

// failure is an error that trying the job again would not cure.
type failure struct{ error }

func (f *failure) Unwrap() error { return f.error }

// seat is what a model competes for. The styles of a mixture hold one together.
type seat struct {
	by    irl.GroupBy
	group string
}

func bySeat(models []Model) map[seat][]irl.Trained {
	seats := map[seat][]irl.Trained{}
	for _, m := range models {
		seats[m.seat()] = append(seats[m.seat()], m.Trained)
	}
	return seats
}

func (m *Model) seat() seat {
	if m.GroupBy == irl.ByStyle {
		return seat{by: irl.ByStyle}
	}
	return seat{m.GroupBy, m.Group}
}

// promote scores each new model and the one that it would replace on the new one's held-out traces.
func (t *Trainer) promote(ctx context.Context, s *story.Story, o *Outcome) error {
	reigning, err := Reigning(ctx, t.Store, s)
	if err != nil {
		return err
	}
	incumbents, contests := bySeat(reigning), map[seat]*irl.Contest{}
	for seat, challenger := range bySeat(o.Models) {
		if incumbents[seat] == nil {
			continue
		}
		contest, err := irl.Compare(ctx, s, challenger, incumbents[seat], t.Resources)
		if err != nil {
			return &failure{fmt.Errorf("compare with the current model of %s: %w", challenger[0].Group, err)}
		}
		contests[seat] = &contest
	}
	for i := range o.Models {
		m := &o.Models[i]
		m.Contest = contests[m.seat()]
		m.Promoted = m.Contest == nil || m.Contest.NoWorse()
	}
	return nil
}
