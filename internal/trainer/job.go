// Package trainer learns player models from the traces in ClickHouse: on
// request, when enough traces are new, and on a schedule. It stores each model
// with its evaluation, and serves the current ones.
package trainer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"

	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/story"
)

// jobFormat is the version of a Job's JSON on the jobs topic.
const jobFormat = 1

// DefaultMaxTraces is how many of a story's latest traces a job reads.
const DefaultMaxTraces = 10_000

// Trigger is what started a job.
type Trigger string

// The triggers.
const (
	ByCount    Trigger = "count"    // enough new traces
	BySchedule Trigger = "schedule" // training.schedule
	ByUpgrade  Trigger = "upgrade"  // the models are of a release that read the story otherwise
	External   Trigger = "external" // learner train
	Manual     Trigger = "manual"   // questlog train
)

// Settings are what a job trains, and on how much.
type Settings struct {
	irl.Settings
	// MaxTraces is how many of the latest traces to read; 0 is DefaultMaxTraces.
	MaxTraces int `json:"max_traces"`
}

// Routine returns the settings of a job that nobody asked for in particular: every grouping.
func Routine() Settings { return Settings{Settings: irl.Settings{GroupBy: irl.Groupings}} }

// Job names all that a training run depends on, so that it can be repeated exactly.
type Job struct {
	Format  int       `json:"format"`
	ID      string    `json:"id"`
	Story   string    `json:"story"`
	Digest  string    `json:"digest"`
	Trigger Trigger   `json:"trigger"`
	DueAt   time.Time `json:"due_at"`
	// Offsets gives, for each partition, the offset before which events are read.
	Offsets  []int64  `json:"offsets"`
	Settings Settings `json:"settings"`
}

// Plan makes a job for all that is stored of a story now.
//
// A scheduled job's id comes from its story and time, and any other's from what
// it would read and do. Two learners that plan the same job therefore give it
// one id, and it is stored once.
func (t *Trainer) Plan(ctx context.Context, s *story.Story, trigger Trigger, dueAt time.Time, settings Settings) (Job, error) {
	if err := settings.Validate(); err != nil {
		return Job{}, err
	}
	if settings.MaxTraces < 0 {
		return Job{}, fmt.Errorf("max-traces is %d: it must be at least 1", settings.MaxTraces)
	}
	settings = Settings{settings.WithDefaults(), cmp.Or(settings.MaxTraces, DefaultMaxTraces)}
	job := Job{Format: jobFormat, Story: s.ID, Digest: s.Digest, Trigger: trigger, DueAt: dueAt.UTC(), Settings: settings}
	var err error
	if job.Offsets, err = storedOffsets(ctx, t.Store, s.ID); err != nil {
		return Job{}, err
	}
	identity := job
	if identity.DueAt = (time.Time{}); trigger == BySchedule {
		identity = Job{Story: job.Story, DueAt: job.DueAt}
	}
	data, err := json.Marshal(identity)
	if err != nil {
		return Job{}, err
	}
	sum := sha256.Sum256(data)
	job.ID = hex.EncodeToString(sum[:8])
	return job, nil
}
