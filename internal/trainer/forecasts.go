package trainer

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/storylog"
	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/forecast"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
	"github.com/questlog/questlog/pipeline/warehouse"
)

const (
	// modelsFreshFor is how long a story's models are served before a request looks for newer ones.
	modelsFreshFor = time.Second
	// A request waits so long for newer models, or for its player's traces, and then does without.
	forecastPatience = 500 * time.Millisecond
	loadTimeout      = 2 * time.Minute
	// What a player's finished traces say of their style is kept so long, for so many players.
	priorsFreshFor = 10 * time.Minute
	maxPriors      = 100_000
)

// Forecasts serves forecasts from memory. Once it has a story's models it
// goes on without ClickHouse, if it must.
type Forecasts struct {
	Store  *warehouse.Store
	Logger *zap.Logger

	stories sync.Map // of *servedStory, by id
	loads   singleflight.Group
}

// servedStory is the latest trained version of a story.
type servedStory struct {
	story      *story.Story
	forecaster *forecast.Forecaster
	styles     int
	warnings   []string
	trainedAt  time.Time    // of the story's latest job
	checked    atomic.Int64 // when that was last seen to be the latest, in Unix nanoseconds

	guessing *semaphore.Weighted

	mu          sync.Mutex
	priors      map[string][]float64 // by player
	priorsSince time.Time
}

// replay follows a request's steps. Working out what a story's dice did can take long, so that gets one core.
func (s *servedStory) replay(ctx context.Context, steps []story.Step) (story.Path, error) {
	if s.story.Random {
		if err := s.guessing.Acquire(ctx, 1); err != nil {
			return story.Path{}, err
		}
		defer s.guessing.Release(1)
	}
	return s.story.Replay(steps), nil
}

func (f *Forecasts) served(ctx context.Context, id string) (*servedStory, error) {
	var held *servedStory
	var impatient <-chan time.Time
	if value, known := f.stories.Load(id); known {
		held = value.(*servedStory)
		now, checked := time.Now().UnixNano(), held.checked.Load()
		if now-checked < int64(modelsFreshFor) || !held.checked.CompareAndSwap(checked, now) {
			return held, nil
		}
		impatient = time.After(forecastPatience)
	}
	// A load serves other requests too, so it outlives this one.
	loaded := f.loads.DoChan(id, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), loadTimeout)
		defer cancel()
		return f.load(ctx, id, held)
	})
	select {
	case result := <-loaded:
		if result.Err == nil {
			return result.Val.(*servedStory), nil
		} else if held == nil {
			return nil, result.Err
		}
		f.Logger.Warn("forecasts go on with the models in memory", zap.String("story", id), zap.Error(result.Err))
	case <-impatient:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	return held, nil
}

// load returns held, unless a job has made models since.
func (f *Forecasts) load(ctx context.Context, id string, held *servedStory) (*servedStory, error) {
	job, err := latestWithModels(ctx, f.Store, id)
	switch {
	case err != nil:
		f.Logger.Warn("could not look for a story's models", zap.Error(err))
		return nil, httpapi.Errorf(http.StatusServiceUnavailable, "the story's models cannot be read from ClickHouse now: try again shortly")
	case job == nil:
		return nil, noModels(id)
	case held != nil && held.trainedAt.Equal(job.TrainedAt):
		return held, nil
	}
	served := &servedStory{trainedAt: job.TrainedAt, guessing: semaphore.NewWeighted(1)}
	current, _, err := Current(ctx, f.Store, id)
	if err != nil {
		return nil, err
	}
	models := ofEveryone(current)
	if models == nil {
		latest, err := OfJob(ctx, f.Store, id, job.Job)
		if models = ofEveryone(latest); err != nil || models == nil {
			return nil, errors.Join(err, httpapi.Errorf(http.StatusNotFound, "story %.100q has no model of all its players: run questlog train without --group-by", id))
		}
		models = []irl.Trained{models[0].Uniform()}
		served.warnings = []string{"no model has beaten uniform play yet, so every choice is taken to be as likely as the next"}
	}
	if served.story, err = storylog.LoadTrained(ctx, f.Store, id, job.Digest); errors.Is(err, storylog.ErrDigestChanged) {
		return nil, httpapi.Errorf(http.StatusNotFound, "story %.100q must be trained again, as %v: run questlog train", id, err)
	} else if err != nil {
		return nil, err
	}
	if served.forecaster, err = forecast.New(ctx, served.story, models); err != nil {
		return nil, fmt.Errorf("prepare forecasts of story %q: %w", id, err)
	}
	if served.styles, served.warnings = len(models), append(served.warnings, models[0].Warnings...); models[0].Quitting == nil {
		served.warnings = append(served.warnings, "these models are older than forecasts, and know nothing of quitting: train again")
	}
	served.checked.Store(time.Now().UnixNano())
	f.stories.Store(id, served)
	return served, nil
}

// ofEveryone picks the models that stand for all players: the styles, unless the model of all is newer or predicts better.
func ofEveryone(models []Model) []irl.Trained {
	trainedAt := func(by irl.GroupBy) (at time.Time) {
		if i := slices.IndexFunc(models, func(m Model) bool { return m.GroupBy == by }); i >= 0 {
			at = models[i].TrainedAt
		}
		return at
	}
	all, styles := bySlot(models)[modelSlot{irl.ByNone, "all"}], bySlot(models)[modelSlot{by: irl.ByStyle}]
	if all != nil && (trainedAt(irl.ByNone).After(trainedAt(irl.ByStyle)) || len(styles) > 0 && styles[0].Behind) {
		return all
	}
	return styles
}

// prior returns what a player's finished traces say of their style, or nil. The playthrough
// that is being forecast has not finished, so it does not count twice.
func (f *Forecasts) prior(ctx context.Context, served *servedStory, player string) (prior []float64, known bool) {
	if served.styles == 1 || player == "" {
		return nil, true
	}
	served.mu.Lock()
	if len(served.priors) >= maxPriors || time.Since(served.priorsSince) > priorsFreshFor {
		served.priors, served.priorsSince = map[string][]float64{}, time.Now()
	}
	prior, known = served.priors[player]
	served.mu.Unlock()
	if known {
		return prior, true
	}
	ctx, cancel := context.WithTimeout(ctx, forecastPatience)
	defer cancel()
	traces, _, err := tracesOfPlayer(ctx, f.Store, served.story, player)
	if err == nil {
		prior, err = served.forecaster.Styles(ctx, nil, slices.DeleteFunc(traces, func(t *trace.Trace) bool {
			return served.story.Ending(t.Last()) == ""
		})...)
	}
	if err != nil {
		return nil, false
	}
	served.mu.Lock()
	defer served.mu.Unlock()
	served.priors[player] = prior
	return prior, true
}
